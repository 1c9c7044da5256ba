"""From the events that pass a cut to a result, with all that says how far to trust it."""

import math
from collections.abc import Mapping

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.stats.significance import asimov_significance, significance_error
from hepgrove.study.results import Confusion, Result, SampleCount, SampleSummary

# A sample needs more simulation if its error alone can change Z by more than this share.
_NOTABLE = 0.1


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
    z = None if reason else _z(s, b, syst)
    if z is None and not reason:
        reason = (
            "negative weights outweigh the rest: simulate more events"
            if sum(events[1:])
            else "no simulated background event is left: simulate more, or loosen the cuts"
        )

    samples, lowered = {}, {}
    for i, (name, summary) in enumerate(summaries.items()):
        one_more = _z(s, b + summary.event_weight, syst) if i and not events[i] else None
        samples[name] = SampleCount(
            events=events[i],
            expected=yields[i],
            error=math.sqrt(variances[i]),
            z_with_one_more=one_more,
        )
        if i == 0:
            lowered[name] = _z(s - s_error, b, syst)
        else:
            lowered[name] = _z(s, b, syst, variances[i]) if events[i] else one_more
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
        s=s,
        s_error=s_error,
        b=b,
        b_error=b_error,
        z=z,
        z_error=None if z is None else _finite(significance_error(s, s_error, b, b_error, syst)),
        reason=reason,
        z_with_simulation_error=None if z is None else _z(s, b, syst, b_error**2),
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
