"""The studies with the idealised detector, as jobs."""

from typing import Any

from hepgrove.anomaly.ensemble import FEWEST_EVENTS
from hepgrove.anomaly.idealised import Repeat
from hepgrove.anomaly.pools import Pool
from hepgrove.anomaly.records import Case
from hepgrove.anomaly.request import Request
from hepgrove.errors import HepgroveError
from hepgrove.study.folder import Folder, digest
from hepgrove.study.versions import version_of

_STRENGTH, _OTHER_STRENGTHS = 2.2, (1.0, 1.5, 3.5)  # S/√B of the default injections.


def sizes_of(request: Request, pools: dict[str, Pool]) -> tuple[int, int]:
    """The background and the injected signal of the idealised data."""
    settings = request.settings
    n_background = len(pools["background"].within(settings.signal_region))
    n_data = settings.data_events
    if n_data is None:
        n_data = float(f"{n_background // 3:.3g}")  # A third, as a round number.
    n_data = int(n_data)
    if min(n_data, (n_background - n_data) // 2) < FEWEST_EVENTS:
        raise HepgroveError(
            f"the signal region has {n_background:,} background events, of which {n_data:,} would "
            f"be data; it takes {FEWEST_EVENTS} for that and {2 * FEWEST_EVENTS} more: simulate "
            "more, or change 'signal_region' or 'data_events'"
        )
    return n_data, round(_STRENGTH * n_data**0.5) if settings.injected is None else int(
        settings.injected
    )


def require_signal(request: Request, signal: Pool, injected: int, spare: int) -> None:
    if injected + spare > (n := len(signal.within(request.settings.signal_region))):
        raise HepgroveError(
            f"{request.signal} has {n:,} events in the signal region, too few to inject "
            f"{injected:,}{f' and test on {spare}' * bool(spare)}: inject fewer, or simulate more"
        )


def repeats_of(
    request: Request, pools: dict[str, Pool], n_data: int, injected: int, folder: Folder
) -> dict[Case, list[Repeat]]:
    """The headline, then each change to it."""
    settings, (first, *others) = request.settings, request.sets
    injections = settings.injections
    if injections is None:
        injections = tuple(round(strength * n_data**0.5) for strength in _OTHER_STRENGTHS)
    require_signal(request, pools["signal"], int(max(injected, *injections, 0)), FEWEST_EVENTS)
    changes: list[dict[str, Any]] = [{}, {"injected": None}, *({"injected": n} for n in injections)]
    changes += [*({"noise": n} for n in settings.noise), *({"features": name} for name in others)]
    found = {}
    for method in ("trees", *["network"] * bool(settings.networks)):
        members, n_repeats = (
            (settings.members, settings.repeats) if method == "trees" else (settings.networks, 1)
        )
        library = version_of("lightgbm" if method == "trees" else "torch")
        for change in changes:
            case = Case.model_validate(
                {"method": method, "features": first, "injected": injected} | change
            )
            both = pools["signal"], pools["background"]
            names, region = request.sets[case.features], settings.signal_region
            key = digest(
                case.model_dump(), names, [p.key for p in both], region, n_data, members, library
            )
            found[case] = [
                Repeat(
                    case,
                    names,
                    *both,
                    region,
                    n_data,
                    members,
                    i,
                    folder.cached("sic", digest(key, i), ".json"),
                )
                for i in range(n_repeats)
            ]
    return found
