"""Results as tables in the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from hepgrove.report import words
from hepgrove.study.folder import Folder
from hepgrove.study.results import Cutflows, Results, Tuning, format_z
from hepgrove.study.train import Training

if TYPE_CHECKING:
    from hepgrove.anomaly.records import AnomalyResults
    from hepgrove.simulate.stage import Simulation
    from hepgrove.surrogate.records import Assessment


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
        if not found.params and any(found.fold_params):
            params += ", but not for every fold"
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


def _compared(results: Results) -> Table:
    headers = [f"Z, {words.percent(results.headline_syst)}", "Difference", "S/√B", "s", "b"]
    table = _table(["Signal", "Method"], [*headers, "N_eff", "AUC"])
    for signal in results.signals:
        for i, method in enumerate((*results.methods, *results.regions)):
            cells = words.compared(results, signal, method)
            table.add_row("" if i else signal, method, *cells, style=None if i else "bold")
        table.add_section()
    return table


def _by_systematic(results: Results, yields: bool) -> Table:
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
    return table


def show_results(results: Results, *, yields: bool = False) -> None:
    console, headline = _console(), words.percent(results.headline_syst)
    is_comparison = len(results.systematics) == 1 and len(results.diagnostics) > len(
        results.signals
    )
    console.print(_compared(results) if is_comparison else _by_systematic(results, yields))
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


def show_scan(results: Results) -> None:
    assert results.scan
    keys, shown = results.scan.parameters, results.compared
    table = _table([], [*keys, *(f"{what}, {name}" for name in shown for what in ("Z", "CLs"))])
    for signal in results.signals:
        cells = [f"{results.samples[signal].parameters[key]:g}" for key in keys]
        for method in shown:
            cells += [
                format_z(results.get(signal, method)),
                words.chance(results.cls(signal, method)),
            ]
        table.add_row(*cells)
    needed = Counter(name for s in results.signals for name in results.get(s).needs_simulation)
    counts = ", ".join(f"{name} ({n})" for name, n in needed.most_common())
    said = [
        f"At a systematic of {words.percent(results.headline_syst)}. Errors are the simulation's; "
        "CLs includes them.",
        words.scan_models(results),
        f"Simulate more, for this many points: {counts}." * bool(needed),
        *words.remarks(results),
        words.group_systematics(results),
        *results.notes,
        *words.checks(results.samples),
    ]
    _console().print(table, *filter(None, said), sep="\n")


def show_simulation(simulation: "Simulation") -> None:
    table = _table(["Sample", "Role"], ["Files", "Events", "Cross-section, fb", "k"])
    for sample in simulation.samples:
        sizes = f"{len(sample.records):,}", f"{sample.events:,}"
        value, error = sample.cross_section
        table.add_row(
            sample.name,
            sample.about.role,
            *sizes,
            f"{value:.4g} ± {error:.2g}",
            f"{sample.about.k_factor:g}",
        )
    skipped = [f"Left out, as the card requires: {simulation.skipped} point(s)."]
    _console().print(table, *skipped * bool(simulation.skipped), sep="\n")


def show_assessment(found: "Assessment") -> None:
    table = _table(["Confidence"], ["Points", "Share", "Accuracy", "Error"])
    for i, level in enumerate(found.levels):
        shares = map(words.share, (level.share, level.accuracy, level.accuracy_error))
        table.add_row(f">= {level.confidence:g}" if i else "any", f"{level.points:,}", *shares)
    said = [f"On points that were not trained on. Inputs: {', '.join(found.parameters)}."]
    if found.grid:
        best = max(found.grid, key=lambda tried: tried.accuracy)
        said.append(
            f"{best.trees} trees of depth {best.depth} with {best.max_features} features a split: "
            f"out-of-bag score {best.accuracy:.4f}."
        )
    if found.out_of_range:
        said.append(f"{found.out_of_range:,} points lie outside the training range.")
    _console().print(table, *said, *found.notes, sep="\n")


def show_anomaly(results: "AnomalyResults") -> None:
    from hepgrove.report import anomaly_words

    console = _console()
    if ideal := results.idealised:
        table = _table(["Method", "Features"], ["Noise", "Injected", "SIC at 40%", "68% band"])
        for curve in ideal.curves:
            case, injected = curve.case, anomaly_words.injected(curve.case, ideal)
            table.add_row(
                case.method, case.features, str(case.noise), injected, *anomaly_words.sic(curve)
            )
        console.print(anomaly_words.setup(ideal), table, "", sep="\n")
    for hunt in results.hunts:
        console.print(f"Hunt, {hunt.name}: {anomaly_words.outcome(hunt)}")
    for note in results.notes:
        console.print(note)
