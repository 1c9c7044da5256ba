"""An anomaly study with its names resolved, before any long work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from hepgrove.anomaly.ensemble import MAX_FEATURES
from hepgrove.anomaly.settings import AnomalySettings
from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.learn.registry import make_learner
from hepgrove.study.plan import Plan, prepare

_USUAL_SETS = ("extended1", "extended2")


@dataclass(frozen=True)
class Request:
    plan: Plan  # It selects the columns of every set.
    settings: AnomalySettings
    mass: str
    sets: Mapping[str, tuple[str, ...]]  # By name. The first is the study's own features.
    signal: str | None

    @classmethod
    def of(cls, study: Study) -> Self:
        with blaming(study.path.name):
            settings = AnomalySettings.parse(study.anomaly, "anomaly")
            if not study.data and not study.backgrounds:
                raise HepgroveError("no sample has 'role: data' or 'role: background': add one")
            if settings.networks:
                make_learner("dense_network")
            with blaming("anomaly.signal"):
                signal = (
                    resolve(settings.signal, study.signals, "signal") if settings.signal else None
                )
        own = _plan(study, study.features)
        known = own.analysis.feature_sets if own.analysis else {}
        first = next(
            (name for name, names in known.items() if own.features == tuple(names)), "default"
        )
        sets, asked = {first: own.features}, settings.feature_sets
        is_compared = settings.idealised and study.signals and study.backgrounds
        if asked is None and not any(s.is_hdf5 or s.weight for s in study.samples.values()):
            asked = tuple(name for name in _USUAL_SETS if name in known)
        with blaming(f"{study.path.name}: anomaly"):
            for name in (
                resolve(name, known, "feature set") for name in asked or () if is_compared
            ):
                sets[name] = tuple(known[name])
        columns = [name for names in sets.values() for name in names]
        if own.analysis:
            with blaming(f"{study.path.name}: anomaly.mass"):
                offered = (name for more in own.analysis.on_demand.values() for name in more)
                resolve(settings.mass, dict.fromkeys([*own.columns, *offered]), "column")
        plan = _plan(study, (*columns, settings.mass))
        with blaming(f"{study.path.name}: anomaly"):
            if (mass := resolve(settings.mass, plan.columns, "column")) in columns:
                raise HepgroveError(
                    f"'{mass}' sets the regions, so it cannot be a feature: drop it"
                )
            if len(own.features) + max(settings.noise, default=0) > MAX_FEATURES:
                raise HepgroveError(
                    f"noise: there can be {MAX_FEATURES} features in all: add fewer"
                )
        return cls(plan, settings, mass, sets, signal or next(iter(study.signals), None))


def _plan(study: Study, features: tuple[str, ...] | None) -> Plan:
    """`drop` applies to the study's own features alone."""
    drop = study.drop if features == study.features else None
    changes = {"features": features, "drop": drop, "learners": ()}
    return prepare(study.model_copy(update=changes), for_search=False)
