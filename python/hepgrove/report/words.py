"""Wording and number formats that the terminal and the page share."""

import math
from collections.abc import Mapping
from itertools import pairwise

from hepgrove.study.results import Result, Results, SampleSummary, format_z

_MOST_SKIMS_LISTED = 15


def percent(syst: float) -> str:
    return f"{100 * syst:g}%"


def amount(value: float | None) -> str:
    """Three significant digits, but every digit before the point."""
    if value is None:
        return "–"
    if abs(value) < 1e-9:
        return "0"
    if abs(value) < 1e-3:
        return f"{value:.2e}"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def gain(row: Result) -> str:
    return "" if row.gain is None else f"{row.gain:.2f}× {row.best_region}"


def with_error(value: float | None, error: float | None, sign: str = "") -> str:
    if value is None or error is None:
        return "–"
    digits = 1 if abs(value) >= 10 else 2 if max(abs(value), error) >= 0.1 else 3
    return f"{value:{sign}.{digits}f} ± {error:.{digits}f}"


def compared(results: Results, signal: str, method: str) -> list[str]:
    """At the headline's systematic: Z, its difference, S/√B, s, b, effective events, and AUC."""
    row = results.get(signal, method)
    aucs = [d.auc for d in results.diagnostics if (d.signal, d.method) == (signal, row.model)]
    return [
        format_z(row),
        with_error(row.z_difference, row.z_difference_error, "+"),
        with_error(row.s_over_sqrt_b, row.s_over_sqrt_b_error),
        *map(amount, (row.s, row.b)),
        f"{row.effective_background_events:,.0f}",
        f"{aucs[0]:.3f}" if aucs and not row.cuts else "–",
    ]


def cautions(row: Result) -> list[str]:
    """What a reader must know before quoting a result."""
    said = [text[0].upper() + text[1:] + "." for text in (row.reason, row.note) if text]
    if row.z_with_simulation_error is not None:
        said.append(
            f"With the simulation's error on b, Z is {amount(row.z_with_simulation_error)}."
        )
    if row.folds_set_by_floor:
        said.append(
            f"Too few simulated background events limited the cut in {row.folds_set_by_floor} of "
            f"{len(row.fold_thresholds)} folds."
        )
    said += [
        f"No {name} event is left; with one, Z would be {amount(z)}."
        for name in row.needs_simulation
        if (z := row.samples[name].z_with_one_more) is not None
    ]
    if row.needs_simulation:
        said.append(f"Simulate more: {', '.join(row.needs_simulation)}.")
    return said


def remarks(results: Results) -> list[str]:
    """Why a Z is missing or a cut was not applied, once for each signal and cause."""
    methods: dict[tuple[str, str], dict[str, None]] = {}
    for row in results.results:
        if text := row.reason or row.note:
            methods.setdefault((row.signal, text), {})[row.method] = None
    for tuned in (tuned for tuned in results.tuning if not tuned.is_current):
        text = "not tuned, since the events or settings have changed: run 'hepgrove tune' again"
        methods.setdefault((tuned.signal, text), {})[tuned.method] = None
    return [f"{signal}, {', '.join(names)}: {text}." for (signal, text), names in methods.items()]


def checks(samples: Mapping[str, SampleSummary]) -> list[str]:
    """What only the user can tell from a mistake."""
    skims = {
        name: s.share_in_files for name, s in samples.items() if abs(s.share_in_files - 1) > 1e-6
    }
    said = []
    if skims:
        ends = sorted(skims, key=skims.__getitem__)
        names, joint = (
            (skims, ", ") if len(skims) <= _MOST_SKIMS_LISTED else ((ends[0], ends[-1]), " up to ")
        )
        shares = joint.join(f"{name} {amount(100 * skims[name])}%" for name in names)
        said.append(
            f"Taken as skims, with this share of sum_of_weights in the files: {shares}. "
            "For files that were not skimmed, remove that key."
        )
    for alike in by_cuts(samples):
        steps = list(zip(*(sample.cutflow for sample in alike.values()), strict=True))
        counts = [(step[0].cut, sum(count.events for count in step)) for step in steps]
        said += [
            f"The cut '{cut}' removed no event of any sample: if it should, check its "
            "settings, such as a tag's bit."
            for (_, before), (cut, after) in pairwise(counts)
            if before == after > 0
        ]
    return said


def by_cuts(samples: Mapping[str, SampleSummary]) -> list[dict[str, SampleSummary]]:
    """Tables lack the cuts of an analysis, so their cutflows stand apart."""
    alike: dict[tuple[str, ...], dict[str, SampleSummary]] = {}
    for name, sample in samples.items():
        alike.setdefault(tuple(step.cut for step in sample.cutflow), {})[name] = sample
    return list(alike.values())


def group_systematics(results: Results) -> str:
    sizes = {s.group: percent(s.systematic) for s in results.samples.values() if s.systematic}
    listed = ", ".join(f"{group} {size}" for group, size in sizes.items())
    return f"Every Z also has the groups' own systematics, in quadrature: {listed}." * bool(sizes)


def chance(value: float | None) -> str:
    return "–" if value is None else "< 1e-9" if value < 1e-9 else f"{value:.2g}"


def parameters(params: Mapping[str, float]) -> str:
    """As a study's `params` takes them."""
    return "{" + ", ".join(f"{name}: {value:g}" for name, value in params.items()) + "}"


def share(value: float | None) -> str:
    return "–" if value is None else f"{100 * value:.2f}%"


def scan_models(results: Results) -> str:
    """What a scan's models were trained on."""
    if not (scan := results.scan) or not scan.trained_on:
        return ""
    if scan.mode == "parametric":
        n_points, others = len(results.signals), {*results.signals} - {*scan.trained_on}
        unseen = f" It never saw {', '.join(sorted(others))}." * bool(others)
        return f"One model was trained on {len(scan.trained_on)} of the {n_points} points.{unseen}"
    origin = f", from {scan.models}" * bool(scan.models)
    return f"Each point chose among the models of {', '.join(scan.trained_on)}{origin}."
