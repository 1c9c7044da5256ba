"""Wording of an anomaly study that the terminal and the page share."""

from hepgrove.anomaly.records import QUOTED, Case, Hunt, Idealised, Sic
from hepgrove.report.words import amount, percent


def setup(ideal: Idealised) -> str:
    return (
        f"Idealised detector: {ideal.data_events:,} background events with {ideal.signal} "
        f"injected, against a template of {ideal.template_events:,}."
    )


def injected(case: Case, ideal: Idealised) -> str:
    if case.injected is None:
        return "supervised"
    return f"{case.injected:,} (S/√B {case.injected / ideal.data_events**0.5:.1f})"


def sic(curve: Sic) -> tuple[str, str]:
    """At the quoted efficiency: the median, and the band."""
    median, low, high = (own[QUOTED] for own in (curve.median, curve.low, curve.high))
    if median is None:
        return f"> {curve.highest[QUOTED]:.1f}", ""
    return f"{median:.1f}", f"{low:.1f} to {high:.1f}" * (curve.repeats > 1)


def outcome(hunt: Hunt) -> str:
    best = hunt.excesses[hunt.best]
    return (
        f"global p = {hunt.global_p:.2g} ({hunt.global_z:.1f}σ) over {len(hunt.excesses)} tests "
        f"from {hunt.mass_range[0]:g} to {hunt.mass_range[1]:g}. "
        f"The largest excess is {best.z:.1f}σ locally, from {best.window[0]:g} to "
        f"{best.window[1]:g} in the top {percent(best.working_point)}: {best.observed:,} events, "
        f"over {amount(best.expected)} ± {amount(best.expected_error)} from the sidebands."
    )
