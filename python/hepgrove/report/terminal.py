"""Results as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from hepgrove.report import words
from hepgrove.study.folder import Folder
from hepgrove.study.results import Cutflows, Results, Tuning, format_z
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


def show_tuning(tuning: Sequence[Tuning]) -> None:
    table = _table(["Signal", "Method", "Trials per search", "Parameters for new data"], [])
    for found in tuning:
        counts = dict.fromkeys([min(found.trials), max(found.trials)])
        params = words.parameters(found.params) if found.params else "as they were"
        table.add_row(found.signal, found.method, " to ".join(map(str, counts)), params)
    _console().print(table)


def _show_fits(results: Results, console: Console) -> None:
    table = _table(["Signal", "Method"], ["Bins", "Z", "CLs", "Limit / signal", "Limit, fb"])
    for signal in results.signals:
        own = [f for f in results.fits if (f.signal, f.syst) == (signal, results.headline_syst)]
        for i, fit in enumerate(own):
            strength = fit.strength_limits[2] if fit.strength_limits else None
            limits = map(words.amount, (strength, fit.cross_section_limit_fb))
            cells = str(len(fit.b)), words.amount(fit.z), words.chance(fit.cls), *limits
            table.add_row("" if i else signal, fit.method, *cells)
        table.add_section()
    headline = words.percent(results.headline_syst)
    console.print(f"Binned fits at {headline}, with the simulation's errors; limits at 95% CL:")
    console.print(table, "")


def show_results(results: Results, *, yields: bool = False) -> None:
    headline = words.percent(results.headline_syst)
    columns = [f"Z, {words.percent(syst)}" for syst in results.systematics]
    columns = [f"s, {headline}", f"b, {headline}"] * yields + columns
    gains = any(row.gain is not None for row in results.results)
    table = _table(["Signal", "Method"], columns + [f"Gain, {headline}"] * gains)
    for signal in results.signals:
        for i, method in enumerate((*results.methods, *results.regions)):
            cells = [format_z(results.get(signal, method, syst)) for syst in results.systematics]
            row = results.get(signal, method)
            cells = [words.amount(row.s), words.amount(row.b)] * yields + cells
            cells += [words.gain(row)] * gains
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
    if results.fits:
        _show_fits(results, console)
    tuned = dict.fromkeys(f"{t.method} ({t.signal})" for t in results.tuning if t.is_current)
    notes = [
        f"Tuned: {', '.join(tuned)}." * bool(tuned),
        words.group_systematics(results),
        *results.notes,
    ]
    for remark in filter(None, [*words.remarks(results), *notes, *words.checks(results.samples)]):
        console.print(remark)
