"""A study with every name resolved and every file found, before any long work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hepgrove.config.cuts import Region
from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.events.analysis import Analysis
from hepgrove.learn.base import Learner
from hepgrove.learn.registry import make_learner
from hepgrove.processors import make_analysis
from hepgrove.study.inputs import InputFile, find_inputs, refuse_copies


@dataclass(frozen=True)
class Plan:
    study: Study
    analysis: Analysis[Any]
    features: tuple[str, ...]  # Those that are trained on.
    learners: Mapping[str, Learner]  # By method name.
    regions: Mapping[str, Region]
    inputs: Mapping[str, tuple[InputFile, ...]]

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.analysis.features, *self.analysis.spectators)


def prepare(study: Study, *, for_search: bool) -> Plan:
    """Check all that can be checked quickly. A search needs more than a selection does."""
    with blaming(study.path.name):
        analysis = make_analysis(study.analysis, study.settings)
        columns = (*analysis.features, *analysis.spectators)
        with blaming("features"):
            named = study.features or analysis.features
            features = tuple(dict.fromkeys(resolve(name, columns, "feature") for name in named))
        learners, regions = {}, {}
        for method in study.learners:
            with blaming(f"learners.{method.name}"):
                learner = make_learner(method.learner, method.params, preset=study.preset)
            learners[method.name] = learner
        for name, cuts in study.regions.items():
            with blaming(f"regions.{name}"):
                regions[name] = Region.parse(cuts, columns)
        if for_search:
            _require_search(study)
    inputs = find_inputs(study)
    for name, sample in study.samples.items():
        # Otherwise a copy enters the sum of weights too, which leaves the yields right.
        if for_search or sample.sum_of_weights:
            refuse_copies(inputs[name])
    return Plan(study, analysis, features, learners, regions, inputs)


def _require_search(study: Study) -> None:
    for role, samples in (("signal", study.signals), ("background", study.backgrounds)):
        if not samples:
            raise HepgroveError(f"no sample has 'role: {role}': add one, or use 'hepgrove select'")
    if not study.learners and not study.regions:
        raise HepgroveError("there are no learners and no regions: add one of either")
