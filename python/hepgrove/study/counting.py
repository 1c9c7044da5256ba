"""From the events that pass a cut to a result, with all that says how far to trust it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.config.cuts import Region
from hepgrove.stats import thresholds
from hepgrove.stats.significance import asimov_significance, significance_error
from hepgrove.stats.thresholds import Cut, Scan
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.results import Confusion, Result, SampleCount, SampleSummary

# A sample needs more simulation if its error alone can change Z by more than this share.
_NOTABLE = 0.1


def count_regions(
    regions: Mapping[str, Region],
    systematics: Sequence[float],
    source: Source,
    summaries: Mapping[str, SampleSummary],
) -> list[Result]:
    data = dataset.load(source)
    columns = source.read(*dict.fromkeys(n for region in regions.values() for n in region.columns))
    rows = []
    for name, region in regions.items():
        kept, unknown = region.passes(columns), region.is_unknown(columns).sum()
        note = f"missing values alone keep {unknown:,} simulated events out" if unknown else None
        for syst in systematics:
            row = count(name, syst, data.weights[kept], data.sample[kept], summaries)
            rows.append(row.model_copy(update={"note": note}))
    return rows


def count_above_cuts(
    method: str,
    systematics: Sequence[float],
    margins: Array,
    source: Source,
    summaries: Mapping[str, SampleSummary],
    *,
    fixed: float | None,
) -> list[Result]:
    """Each fold's cut is chosen on the others, unless the learner has `fixed` it."""
    data, rows = dataset.load(source), []
    events = margins, data.is_signal, data.weights
    pooled = Scan.of(*events)
    if fixed is None:
        chosen = thresholds.fold_cuts(
            *events, data.folds, n_folds=source.n_folds, systematics=systematics, groups=data.groups
        )
    else:
        chosen = {syst: [Cut(fixed, False)] * source.n_folds for syst in systematics}
    for syst, cuts in chosen.items():
        kept = thresholds.passes(margins, data.folds, cuts)
        floored = sum(cut.set_by_floor for cut in cuts)
        passing = data.weights[kept], data.sample[kept]
        row = count(method, syst, *passing, summaries, folds_set_by_floor=floored)
        update: dict[str, Any] = {"fold_thresholds": tuple(cut.threshold for cut in cuts)}
        if any(cut.threshold is not None for cut in cuts):
            update["threshold"] = fixed or thresholds.threshold_for_yield(pooled, row.s, row.b)
        rows.append(row.model_copy(update=update | {"note": no_cut_note(cuts)}))
    return rows


def no_cut_note(cuts: Sequence[Cut]) -> str | None:
    if not (uncut := sum(cut.threshold is None for cut in cuts)):
        return None
    return (
        f"no cut was applied in {uncut} of {len(cuts)} folds, because none keeps "
        f"{thresholds.MIN_EFFECTIVE_BACKGROUND:g} effective background events and "
        f"{thresholds.MIN_SIGNAL_EFFICIENCY:.0%} of the signal"
    )


def with_gain(row: Result, baselines: Sequence[Result]) -> Result:
    rivals = {r.method: r.z for r in baselines if r.syst == row.syst and r.z and r.z > 0}
    if row.z is None or not rivals:
        return row
    best = max(rivals, key=lambda name: rivals[name])
    return row.model_copy(update={"gain": row.z / rivals[best], "best_region": best})


def count(
    method: str,
    syst: float,
    weights: Floats,
    sample: Array,
    summaries: Mapping[str, SampleSummary],
    *,
    folds_set_by_floor: int = 0,
    reason: str | None = None,
) -> Result:
    """`sample` holds each passing event's position in `summaries`, whose first is the signal."""
    events, yields, variances = (
        np.bincount(sample, terms, len(summaries)).tolist() for terms in (None, weights, weights**2)
    )
    s, b = yields[0], math.fsum(yields[1:])
    s_error, b_error = math.sqrt(variances[0]), math.sqrt(math.fsum(variances[1:]))
    shifts: dict[str, float] = {}
    for summary, expected in zip(summaries.values(), yields, strict=True):
        if summary.systematic:
            shifts[summary.group] = shifts.get(summary.group, 0) + summary.systematic * expected
    total = math.hypot(syst, *(shift / b for shift in shifts.values())) if b > 0 else syst
    z = None if reason else _z(s, b, total)
    if z is None and not reason:
        reason = (
            "negative weights outweigh the rest: simulate more events"
            if sum(events[1:])
            else "no simulated background event is left: simulate more, or loosen the cuts"
        )

    samples, lowered = {}, {}
    for i, (name, summary) in enumerate(summaries.items()):
        one_more = _z_with_one_more(s, b, syst, shifts, summary) if i and not events[i] else None
        samples[name] = SampleCount(
            events=events[i],
            expected=yields[i],
            error=math.sqrt(variances[i]),
            z_with_one_more=one_more,
        )
        if i == 0:
            lowered[name] = _z(s - s_error, b, total)
        else:
            lowered[name] = _z(s, b, total, variances[i]) if events[i] else one_more
    signal, *backgrounds = summaries
    if z is None:
        needed = [signal] * (s <= 0) + (backgrounds if b <= 0 else [])
    else:
        losses = {name: z - (value or 0) for name, value in lowered.items()}
        needed = [name for name in summaries if losses[name] > _NOTABLE * abs(z)]
        needed.sort(key=lambda name: -losses[name])
        if folds_set_by_floor:
            needed.append(max(backgrounds, key=lambda name: samples[name].error))

    return Result(
        signal=signal,
        method=method,
        syst=syst,
        total_syst=total if shifts else None,
        s=s,
        s_error=s_error,
        b=b,
        b_error=b_error,
        z=z,
        z_error=None if z is None else _finite(significance_error(s, s_error, b, b_error, total)),
        s_over_sqrt_b=None if z is None else s / b**0.5,
        s_over_sqrt_b_error=None
        if z is None
        else math.hypot(s_error, s * b_error / (2 * b)) / b**0.5,
        reason=reason,
        z_with_simulation_error=None if z is None else _z(s, b, total, b_error**2),
        folds_set_by_floor=folds_set_by_floor,
        effective_background_events=(b / b_error) ** 2 if b_error else 0.0,
        needs_simulation=tuple(dict.fromkeys(needed)),
        samples=samples,
        confusion=_confusion(
            s, b, [summary.cutflow[-1].expected for summary in summaries.values()]
        ),
    )


def _z(s: float, b: float, syst: float, variance: float = 0.0) -> float | None:
    """With `variance` added to the square of the background's uncertainty."""
    if b <= 0:
        return None
    return _finite(asimov_significance(s, b, math.hypot(syst, math.sqrt(variance) / b)))


def _z_with_one_more(
    s: float, b: float, syst: float, shifts: Mapping[str, float], summary: SampleSummary
) -> float | None:
    own = shifts.get(summary.group, 0) + summary.systematic * summary.event_weight
    variance = math.fsum(shift**2 for shift in {**shifts, summary.group: own}.values())
    return _z(s, b + summary.event_weight, syst, variance)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _confusion(s: float, b: float, preselected: list[float]) -> Confusion:
    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole > 0 else None

    return Confusion(
        false_negative=preselected[0] - s,
        true_negative=math.fsum(preselected[1:]) - b,
        precision=ratio(s, s + b),
        recall=ratio(s, preselected[0]),
        f_score=ratio(2 * s, s + b + preselected[0]),
    )
