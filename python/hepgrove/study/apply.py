"""A finished study's models and cuts, frozen, on new samples."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array
from hepgrove.config.load import read_yaml, with_included
from hepgrove.config.schema import Group, Study, require_distinct
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import require_finite
from hepgrove.processors import make_analysis
from hepgrove.stats.thresholds import Cut, passes
from hepgrove.study import binned, dataset
from hepgrove.study.chunks import helper_keys
from hepgrove.study.counting import count, count_regions, with_gain
from hepgrove.study.finished import Finished, held_out_margins
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Result, Results, SampleSummary
from hepgrove.study.select import Selection, Table
from hepgrove.study.versions import versions

_OWN_KEYS = (
    "format",
    "include",
    "samples",
    "luminosity",
    "groups",
    "settings",
    "systematics",
    "fit",
)


@dataclass(frozen=True)
class Request:
    """A file of new samples, completed to a study by the finished one."""

    study: Study
    kept: tuple[str, ...]  # Samples of the finished study that stay.
    ignored: tuple[str, ...]  # Keys of the file that are frozen.

    @classmethod
    def load(cls, path: Path, finished: Finished) -> Self:
        with blaming(path):
            if not isinstance(data := with_included(read_yaml(path), path.absolute().parent), dict):
                raise HepgroveError("expected lines of 'key: value', with 'samples' among them")
            given = {
                resolve(str(k), [*Study.model_fields, "keep"], "key"): v for k, v in data.items()
            }
            if len(given) < len(data):
                raise HepgroveError("a key is given twice: remove one")
            own = {key: value for key, value in given.items() if key in _OWN_KEYS}
            study = Study.from_file_data(finished.definition | own, path.absolute())
            study = study.model_copy(
                update={"settings": _settings(study, finished), "groups": _groups(study, finished)}
            )
            if unknown := {*study.systematics} - {*finished.results.systematics}:
                raise HepgroveError(
                    f"systematics: the study chose no cuts for {min(unknown):g}: remove it"
                )
            _require_clear_samples(study, finished.results)
            with blaming("keep"):
                kept = _kept(study, finished.results.samples, given.get("keep"))
        return cls(study, kept, tuple(key for key in given if key not in (*_OWN_KEYS, "keep")))


def _settings(study: Study, finished: Finished) -> dict[str, Any]:
    """Another detector card may name its collections and tags otherwise; thresholds are frozen."""
    frozen = finished.results.settings["selection"]
    if study.is_of_tables:
        return {}
    collections = make_analysis(study.analysis, frozen, study.path.parent).all_branches()
    with blaming("settings"):
        return _renamed(frozen, study.settings, collections)


def _renamed(
    frozen: Mapping[str, Any], given: Mapping[str, Any], collections: Collection[str]
) -> dict[str, Any]:
    own = {resolve(str(key), frozen, "key"): value for key, value in given.items()}
    for key, value in own.items():
        is_name = str(frozen[key]) in collections or key == "tree" or key.endswith("_bit")
        if isinstance(value, dict) and isinstance(frozen[key], dict):
            own[key] = _renamed(frozen[key], value, collections)
        elif not is_name and _plain(value) != _plain(frozen[key]):
            raise HepgroveError(f"'{key}' is frozen at {frozen[key]}: remove it")
    return {**frozen, **own}


def _plain(value: Any) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value).lower()


def _groups(study: Study, finished: Finished) -> dict[str, Group]:
    frozen = finished.results.settings.get("groups", {})
    groups = {name.lower(): Group.parse(group) for name, group in frozen.items()}
    for name, group in study.groups.items():
        given = group.model_dump(exclude_unset=True)
        groups[name.lower()] = groups.get(name.lower(), group).model_copy(update=given)
    return groups


def _require_clear_samples(study: Study, old: Results) -> None:
    for name, sample in study.samples.items():
        if sample.role == "data":
            raise HepgroveError(f"samples.{name}: only 'hepgrove anomaly' takes data: remove it")
        if name in old.samples and old.samples[name].role != sample.role:
            raise HepgroveError(
                f"samples.{name}: the study has a {old.samples[name].role} of that name: rename it"
            )
        if sample.cross_section is None and study.luminosity != old.settings["luminosity_per_fb"]:
            raise HepgroveError(
                f"samples.{name}: its weights could be for the old luminosity or the new: "
                "add 'cross_section'"
            )


def _kept(study: Study, old: Mapping[str, SampleSummary], named: Any) -> tuple[str, ...]:
    """By default the old backgrounds if there is no new one, and likewise the signals."""
    roles = {sample.role for sample in study.samples.values()}
    if named is None:
        others = [n for n, s in old.items() if s.role == "background" and n not in study.samples]
        if study.backgrounds and others:
            raise HepgroveError(
                f"say whether the new backgrounds join the study's, with 'keep: "
                f"[{', '.join(others)}]', or replace them, with 'keep: []'"
            )
        named = []
    kept = [resolve(str(n), old, "sample") for n in (named if isinstance(named, list) else [named])]
    require_distinct([*kept, *study.samples], "samples")
    roles |= {old[name].role for name in kept}
    return (*kept, *(n for n, s in old.items() if s.role not in roles and n not in study.samples))


def apply(
    request: Request,
    finished: Finished,
    plan: Plan,
    selection: Selection,
    folder: Folder,
    executor: Executor,
) -> Results:
    study, old = plan.study, finished.results
    if changed := _changed_modules(plan, old):
        raise HepgroveError(
            f"the module '{changed[0]}' has changed since the study selected its events: restore "
            "it, or run the study again"
        )
    factor = study.luminosity / old.settings["luminosity_per_fb"]
    summaries = {
        **selection.cutflows.samples,
        **{n: old.samples[n].scaled(factor) for n in request.kept},
    }
    tables = {
        **selection.tables,
        **{n: replace(finished.table(n), scale=factor) for n in request.kept},
    }
    _require_one_systematic_per_group(summaries)
    signals = [name for name, summary in summaries.items() if summary.role == "signal"]
    if not signals or len(signals) == len(summaries):
        raise HepgroveError(f"{study.path.name}: it takes a signal and a background: add one")
    passing = dict(_passing(plan, finished, tables))
    rows: list[Result] = []
    for signal in signals:
        source = finished.source(signal, summaries, tables)
        with blaming(study.path.name):
            dataset.refuse_repeated_events(source, plan.columns)
        own = {name: summaries[name] for name in source.samples}
        regions = count_regions(plan.regions, study.systematics, source, own)
        learned = []
        for (method, syst), (row, weights) in passing.items():
            parts = [weights[name] for name in own]
            sample = np.repeat(np.arange(len(own)), list(map(len, parts)))
            found = count(method, syst, np.concatenate(parts), sample, own)
            frozen = {
                key: getattr(row, key) for key in ("threshold", "fold_thresholds", "cuts", "note")
            }
            learned.append(found.model_copy(update=frozen))
        baselines = [*regions, *(row for row in learned if row.cuts)]
        rows += [*(row if row.cuts else with_gain(row, baselines) for row in learned), *regions]
    if not rows:
        raise HepgroveError(f"{finished.folder.root} has no model and no region to apply")
    methods = tuple(dict.fromkeys(method for method, _ in passing))
    own_models = {signal: f"{old.get(signal).method} ({signal})" for signal in old.signals}
    results = Results(
        results=tuple(rows),
        diagnostics=(),
        methods=methods,
        headlines={s: name for s, name in own_models.items() if s in signals and name in methods},
        regions=tuple(plan.regions),
        systematics=study.systematics,
        samples=summaries,
        notes=_notes(request),
        settings=old.settings
        | {
            "luminosity_per_fb": study.luminosity,
            "selection": study.settings,
            "applied": str(finished.folder.root),
        },
        versions=versions(),
    )
    outputs: dict[Path, Output] = {}
    if study.fit:
        fits = binned.fit_all(list(map(binned.of_count, rows)), results, folder, executor)
        results = results.model_copy(update={"fits": fits})
        outputs |= binned.workspaces(results, folder)
    text = results.model_dump_json(indent=1)
    folder.publish("train", {})
    folder.publish(
        "evaluate", outputs | {folder.results: Output.of_text(digest(text), lambda: text)}
    )
    return results


def _changed_modules(plan: Plan, old: Results) -> list[str]:
    now, then = helper_keys(plan.analysis), old.settings.get("modules", {})
    return [name for name in then if now.get(name) != then[name]]


def _passing(
    plan: Plan, finished: Finished, tables: Mapping[str, Table]
) -> Iterator[tuple[tuple[str, float], tuple[Result, dict[str, Array]]]]:
    """For each frozen cut, the result that it is from, and each sample's weights that pass it."""
    samples = {name: dataset.load(finished.source(name, {}, tables)) for name in tables}
    for name, data in samples.items():
        with blaming(f"{plan.study.path.name}: samples.{name}"):
            require_finite(data.x, plan.features, may_be_missing=plan.study.missing is not None)
    for trained in finished.results.signals:
        seen = finished.seen(trained)
        folds = {name: seen.folds_of(data) for name, data in samples.items()}
        suffix = f" ({trained})" if len(finished.results.signals) > 1 else ""
        found = []
        for models, rows in finished.models(trained):
            margins = {
                n: held_out_margins(models, data.inputs, folds[n]) for n, data in samples.items()
            }
            for row in (row for row in rows if row.syst in plan.study.systematics):
                cuts = [Cut(threshold, False) for threshold in row.fold_thresholds]
                weights = {
                    n: d.weights[passes(margins[n], folds[n], cuts)] for n, d in samples.items()
                }
                found.append((row, weights))
        methods = [row.method for row, _ in found]
        for row, weights in found:
            if methods.count(row.method) == len(plan.study.systematics):
                yield (row.method + suffix, row.syst), (row, weights)


def _require_one_systematic_per_group(summaries: Mapping[str, SampleSummary]) -> None:
    sizes: dict[str, float] = {}
    for summary in (s for s in summaries.values() if s.role == "background"):
        if sizes.setdefault(summary.group, summary.systematic) != summary.systematic:
            raise HepgroveError(
                f"groups.{summary.group}: its systematic differs from that of the samples that "
                "are kept: remove it, or give the new samples a group of their own"
            )


def _notes(request: Request) -> tuple[str, ...]:
    notes: Sequence[tuple[str, Sequence[str]]] = [
        ("Kept from the finished study", request.kept),
        ("Frozen, so not taken from the new file", request.ignored),
    ]
    return tuple(f"{text}: {', '.join(names)}." for text, names in notes if names)
