"""A study with every name resolved and every file found, before any long work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from hepgrove.config.cuts import Region
from hepgrove.config.schema import Study, require_distinct
from hepgrove.errors import HepgroveError, blaming
from hepgrove.events.analysis import Analysis
from hepgrove.learn.base import Learner
from hepgrove.learn.registry import make_learner
from hepgrove.processors import Dijet, make_analysis
from hepgrove.study.columns import Recipe, choose_features, refuse_reserved
from hepgrove.study.inputs import InputFile, find_inputs, refuse_copies
from hepgrove.tables import formats


@dataclass(frozen=True)
class Variant:
    """What one model is trained for: a method and, if it depends on that, one systematic."""

    name: str
    method: str
    learner: Learner
    syst: float | None
    tune: bool


@dataclass(frozen=True)
class Plan:
    study: Study
    analysis: Analysis[Any] | None  # None for a study of tables.
    given: tuple[str, ...]  # The columns that come from the samples.
    recipe: Recipe
    features: tuple[str, ...]  # Those that any method is trained on.
    learners: Mapping[str, Learner]  # By method name.
    regions: Mapping[str, Region]
    inputs: Mapping[str, tuple[InputFile, ...]]
    bad_files: Sequence[str]  # What is wrong with them. They are not among `inputs`.

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.given, *self.recipe.defined)

    @property
    def has_particles(self) -> bool:
        return bool(self.analysis and self.analysis.settings.low_level)

    @property
    def labels(self) -> Mapping[str, str]:
        return self.analysis.labels if self.analysis else {}

    def variant(self, method: str, syst: float) -> Variant:
        learner = self.learners[method]
        tune = any(m.tune for m in self.study.learners if m.name == method and learner.free_space)
        if learner.per_systematic:
            return Variant(f"{method}_syst{syst:g}", method, learner, syst, tune)
        return Variant(method, method, learner, None, tune)

    @property
    def variants(self) -> list[Variant]:
        systematics = self.study.systematics
        return list(dict.fromkeys(self.variant(m, s) for m in self.learners for s in systematics))


def prepare(study: Study, *, for_search: bool) -> Plan:
    """Check all that can be checked quickly. A search needs more than a selection does."""
    with blaming(study.path.name):
        analysis = None if study.is_of_tables else _analysis(study)
        learners = {}
        for method in study.learners:
            with blaming(f"learners.{method.name}"):
                learner = make_learner(
                    method.learner,
                    method.params,
                    preset=study.preset,
                    published=analysis and analysis.paper,
                )
            learners[method.name] = learner
        if not isinstance(analysis, Dijet) and any(s.is_hdf5 for s in study.samples.values()):
            raise HepgroveError("HDF5 files of the LHC Olympics need 'analysis: dijet'")
        if for_search:
            _require_search(study)
    inputs, bad_files = find_inputs(study)
    for name, sample in study.samples.items():
        # Otherwise a copy enters the sum of weights too, which leaves the yields right.
        if for_search or sample.sum_of_weights or sample.cross_section is None:
            refuse_copies(inputs[name])

    weights = [sample.weight_column for sample in study.samples.values() if sample.weight_column]
    sets = {}
    if analysis:
        offered = [*analysis.features, *analysis.spectators]
        offered += [name for own in analysis.on_demand.values() for name in own]
        sets["default"] = [*analysis.features]
        if analysis.extended:
            sets["extended"] = [*analysis.features, *analysis.extended]
        sets |= {name: [*own] for name, own in analysis.feature_sets.items()}
    else:
        offered = _table_columns(study, inputs, weights)
    with blaming(study.path.name):
        recipe = Recipe.of(study, offered)
        features, learners = _with_features(study, learners, offered, sets)
        regions = {}
        for name, cuts in study.regions.items():
            with blaming(f"regions.{name}"):
                regions[name] = Region.parse(cuts, [*offered, *recipe.defined])
        used = {*features, *recipe.uses, *(n for cuts in regions.values() for n in cuts.columns)}
        needed: dict[str, Any] = {}
        if analysis:
            needed = {key: True for key, own in analysis.on_demand.items() if used & {*own}}
        if any(learner.is_low_level for learner in learners.values()):
            needed["low_level"] = (analysis and analysis.settings.low_level) or {}
        if analysis and needed:
            analysis = _analysis(study, **needed)
        if "low_level" in needed or (analysis and analysis.settings.low_level):
            _require_delphes(study)
        given = analysis.columns if analysis else tuple(name for name in offered if name in used)
        plan = Plan(study, analysis, given, recipe, features, learners, regions, inputs, bad_files)
        refuse_reserved(plan.columns, weights)
        require_distinct((variant.name for variant in plan.variants), "models")
    return plan


def _analysis(study: Study, **settings: Any) -> Analysis[Any]:
    given = {key: value for key, value in study.settings.items() if key.lower() not in settings}
    return make_analysis(study.analysis, given | settings, study.path.parent)


def _with_features(
    study: Study,
    learners: Mapping[str, Learner],
    offered: Sequence[str],
    sets: Mapping[str, Sequence[str]],
) -> tuple[tuple[str, ...], dict[str, Learner]]:
    """All methods' features, and the learners, each told which of those are its own.

    A method's own choice comes first, then the study's, then its preset's.
    """
    shared = choose_features(study.features or ["default"], study, offered, sets)
    chosen = dict.fromkeys(learners, shared)
    for name, learner in learners.items():
        is_own = "features" in learner.given or learner.is_low_level or not study.features
        if is_own and "features" in learner.params:
            with blaming(f"learners.{name}"):
                chosen[name] = choose_features(
                    learner.params["features"],
                    study,
                    offered,
                    sets,
                    keeps_spelt_out="features" in learner.given,
                )
                if not chosen[name] and not learner.is_low_level:
                    raise HepgroveError("features: the list is empty: name at least one")
        elif learner.is_low_level:
            chosen[name] = ()
    features = tuple(dict.fromkeys(chain(shared, *chosen.values())))
    found = {}
    for name, learner in learners.items():
        changes: dict[str, Any] = {}
        if chosen[name] != features or "features" in learner.params:
            changes["features"] = chosen[name]
        if study.top_features and "top_features" not in learner.given:
            changes["top_features"] = study.top_features
        found[name] = learner.with_params(changes)
    return features, found


def _require_delphes(study: Study) -> None:
    for name, sample in study.samples.items():
        if sample.weight is not None or sample.is_hdf5:
            raise HepgroveError(
                f"samples.{name}: a table has no tracks and towers for cnn, efn or pfn: give "
                "Delphes files, or remove those learners"
            )


def _table_columns(
    study: Study, inputs: Mapping[str, tuple[InputFile, ...]], weights: list[str]
) -> list[str]:
    """Those of any sample, so that one that lacks a feature is an error and not a smaller set."""
    found: list[str] = []
    for name, sample in study.samples.items():
        hints = [*(study.features or ()), *weights]
        with inputs[name][0].location.on_disk() as path:
            columns = formats.column_names(path, tree=sample.tree, numeric=hints)
        taken = {*map(str.lower, (*found, *weights))}
        found += [column for column in columns if column.lower() not in taken]
    return found


def _require_search(study: Study) -> None:
    if study.data:
        raise HepgroveError(
            f"samples.{study.data[0]}: only 'hepgrove anomaly' takes data: remove it"
        )
    for role, samples in (("signal", study.signals), ("background", study.backgrounds)):
        if not samples:
            raise HepgroveError(f"no sample has 'role: {role}': add one, or use 'hepgrove select'")
    if not study.learners and not study.regions:
        raise HepgroveError("there are no learners and no regions: add one of either")
