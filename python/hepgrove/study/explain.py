"""What the models rest on: SHAP values of held-out events, and how far each feature separates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepgrove.arrays import Array
from hepgrove.execution.executor import Executor
from hepgrove.learn.explain import shap_values
from hepgrove.learn.models import load_model
from hepgrove.learn.weights import training_weights
from hepgrove.stats.separation import ks_distances
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Explanation, Ranking
from hepgrove.study.select import Selection
from hepgrove.study.train import Training
from hepgrove.study.versions import version_of
from hepgrove.tables import arrow

EVENTS_PER_CLASS = 400
_REFERENCE_EVENTS = 2000


@dataclass(frozen=True)
class Job:
    source: Source
    method: str
    models: tuple[Path, ...]  # Each fold's.
    root_weights: bool
    cached: Path  # The table.


def explain(
    plan: Plan, selection: Selection, training: Training, folder: Folder, executor: Executor
) -> list[Job]:
    """Of a method that is trained per systematic, the headline's models are explained.

    Low-level networks are not, since their inputs have no names.
    """
    study, jobs = plan.study, []
    for signal in study.signals_for(study.explain):
        source = Source.of(signal, plan, selection)
        for method in plan.learners:
            name = plan.variant(method, study.headline_syst).name
            if not plan.learners[method].is_low_level and (
                scores := training.scores.get((signal, name))
            ):
                models = tuple(folder.model(signal, name, fold) for fold in range(study.folds))
                key = digest(scores.key, source.samples, source.classes, version_of("shap"))
                cached = folder.cached("shap", key, ".parquet")
                jobs.append(Job(source, method, models, study.preset != "paper", cached))
    missing = [job for job in jobs if not job.cached.exists()]
    missing.sort(key=lambda job: -job.models[0].stat().st_size)
    executor.run(_explain, missing, label="Explaining", seconds=2.0 * len(missing))
    return jobs


def summarise(job: Job) -> Explanation:
    features = job.source.features
    table = arrow.read_parquet(job.cached, ["class", *(f"shap_{name}" for name in features)])
    classes = {name: table["class"] == name for name in dict.fromkeys(table["class"])}
    return Explanation(
        signal=job.source.samples[0],
        method=job.method,
        mean_abs_shap={
            label: _ranked(features, [np.abs(table[f"shap_{n}"][rows]).mean() for n in features])
            for label, rows in classes.items()
        },
    )


def rank(source: Source) -> Ranking | None:
    data = dataset.load(source)
    if min(data.weights[data.is_signal].sum(), data.weights[~data.is_signal].sum()) <= 0:
        return None
    distances = ks_distances(data.x, data.is_signal, data.weights)
    return Ranking(signal=source.samples[0], ks_distance=_ranked(source.features, distances))


def _ranked(names: Sequence[str], values: Sequence[float]) -> dict[str, float]:
    return dict(sorted(zip(names, map(float, values), strict=True), key=lambda item: -item[1]))


def _explain(job: Job) -> None:
    """Events are drawn as the training weighed them, and explained by their fold's model."""
    source, data = job.source, dataset.load(job.source)
    rng = np.random.default_rng(source.seed)
    weights = training_weights(data.weights, data.is_signal, root=job.root_weights).astype(float)

    def draw(among: Array, count: int, *, replace: bool) -> Array:
        rows = np.flatnonzero(among & (weights > 0))
        count = count if replace else min(count, len(rows))
        return rng.choice(rows, count, replace, weights[rows] / weights[rows].sum())

    drawn = [draw(data.is_signal == role, EVENTS_PER_CLASS, replace=False) for role in (1, 0)]
    chosen, parts = np.sort(np.concatenate(drawn)), []
    for fold in np.unique(data.folds[chosen]):
        rows = chosen[data.folds[chosen] == fold]
        reference = draw(data.folds != fold, _REFERENCE_EVENTS, replace=True)
        names = (model := load_model(job.models[fold])).feature_names
        own, means = shap_values(model, *(data.inputs[r].columns(names) for r in (rows, reference)))
        values = np.zeros((len(rows), len(source.features), len(means)))
        values[:, list(map(source.features.index, names))] = own
        parts += [
            {
                "sample": arrow.text_column(source.samples, data.sample[rows]),
                "file": arrow.text_column(data.file_labels, data.file[rows]),
                "entry": data.entry[rows],
                "class": arrow.text_column(source.classes, np.full(len(rows), output)),
                "base": np.full(len(rows), mean),
                **{f"value_{name}": data.x[rows, i] for i, name in enumerate(source.features)},
                **{f"shap_{name}": values[:, i, output] for i, name in enumerate(source.features)},
            }
            for output, mean in enumerate(means)
        ]
    arrow.write_parquet(job.cached, parts, {})
