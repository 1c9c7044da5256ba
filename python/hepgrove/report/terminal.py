"""Results as tables in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from hepgrove.report import words
from hepgrove.study.folder import Folder
from hepgrove.study.results import Cutflows, Results, format_z
from hepgrove.study.train import Training


def _console() -> Console:
    """Names are never read as markup, and a table in a log file is never squeezed."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    return console


def _table(left: list[str], right: list[str]) -> Table:
    gap = int(_console().width >= 100)  # Without it, the usual results fit into 80 columns.
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap, 0, 0))
    for header in left:
        table.add_column(header, overflow="fold")
    for header in right:
        table.add_column(header, justify="right", overflow="fold")
    return table


def show_cutflows(cutflows: Cutflows) -> None:
    table = _table(["Sample", "Cut"], ["Simulated", "Expected", "Error"])
    for name, sample in cutflows.samples.items():
        for i, step in enumerate(sample.cutflow):
            numbers = f"{step.events:,}", words.amount(step.expected), words.amount(step.error)
            table.add_row("" if i else name, step.cut, *numbers)
        table.add_section()
    _console().print(table, *words.checks(cutflows.samples), sep="\n")


def show_training(training: Training, folder: Folder) -> None:
    for signal, method in training.scores:
        print(folder.model(signal, method))
    for (signal, method), reason in training.reasons.items():
        print(f"{signal}, {method}: no model: {reason}.")


def show_results(results: Results) -> None:
    headline = words.percent(results.headline_syst)
    columns = [f"Z, {words.percent(syst)}" for syst in results.systematics]
    gains = bool(results.methods and results.regions)
    table = _table(["Signal", "Method"], columns + [f"Gain, {headline}"] * gains)
    for signal in results.signals:
        for i, method in enumerate((*results.methods, *results.regions)):
            cells = [format_z(results.get(signal, method, syst)) for syst in results.systematics]
            cells += [words.gain(results.get(signal, method))] * gains
            table.add_row("" if i else signal, method, *cells, style=None if i else "bold")
        table.add_section()
    console = _console()
    console.print(table)
    console.print("Percentages are the background's systematic; errors are the simulation's.\n")
    for signal in results.signals:
        row = results.get(signal)
        console.print(f"{signal}: Z = {format_z(row)} ({row.method}, {headline})", style="bold")
        for caution in words.cautions(row):
            console.print(f"  {caution}")
    console.print()
    for remark in [*words.remarks(results), *words.checks(results.samples)]:
        console.print(remark)
