"""Training a surrogate, and checking it on other points. Each writes a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove import files
from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.execution.executor import Executor
from hepgrove.study.dataset import event_hashes
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.results import Results
from hepgrove.study.select import Table
from hepgrove.study.versions import versions
from hepgrove.surrogate import assessment, calibration, ensemble, model, random_forest
from hepgrove.surrogate.model import Surrogate
from hepgrove.surrogate.points import Labelled, read_labelled
from hepgrove.surrogate.records import Assessment, ForestSettings
from hepgrove.tables import arrow

POINTS, ANSWERS, SUMMARY = "points.parquet", "answers.parquet", "surrogate.json"
MAX_POINTS = 5_000_000
_FEWEST_OF_A_KIND = 3


def load_labelled(
    source: Path, label: str | None, names: Sequence[str] | None, method: str | None, syst: Any
) -> Labelled:
    """From a table, or from a scan's folder or one of its files."""
    scan = source.parent if source.name in ("scan.csv", "results.json") else source
    if Folder(scan).results.is_file():
        with blaming(source):
            return _of_scan(Results.load(Folder(scan).results), names, method, syst)
    if source.is_dir():
        raise HepgroveError(
            f"{source} holds no scan: for SLHA files, give a table with the columns 'file' and a "
            "label"
        )
    if method or syst is not None:
        raise HepgroveError("--method and --syst are for the folder of a scan: remove them")
    return read_labelled(source, label or "allowed", names)


def _of_scan(
    results: Results, names: Sequence[str] | None, method: str | None, syst: float | None
) -> Labelled:
    """A point is allowed unless its expected CLs is below 0.05."""
    if not results.scan:
        raise HepgroveError("holds no scan: run 'hepgrove scan' into it")
    methods = (*results.methods, *results.regions)
    method = resolve(method, methods, "method") if method else methods[0]
    if (syst := results.headline_syst if syst is None else syst) not in results.systematics:
        raise HepgroveError(f"has no systematic {syst:g}: choose from {results.systematics}")
    chosen = [resolve(n, results.scan.parameters, "parameter") for n in names or ()]
    chosen = chosen or list(results.scan.parameters)
    verdicts = {name: results.is_allowed(name, method, syst) for name in results.signals}
    known = {name: verdict for name, verdict in verdicts.items() if verdict is not None}
    x = [[results.samples[name].parameters[key] for key in chosen] for name in known]
    notes = [f"Labels: expected exclusion at 95% CL by {method}, with a systematic of {syst:g}."]
    if unknown := [name for name in verdicts if name not in known]:
        notes.append(f"Left out, since they have no CLs: {', '.join(unknown)}.")
    rows = np.array(x, np.float32).reshape(-1, len(chosen))
    return Labelled(tuple(chosen), rows, np.array([*known.values()], bool), tuple(notes))


def train(
    source: Path,
    points: Labelled,
    forest: ForestSettings | None,
    seed: int,
    planes: Sequence[str],
    folder: Folder,
    executor: Executor,
) -> tuple[Assessment, Table]:
    points = points.distinct()
    n_allowed, n = int(points.allowed.sum()), len(points.x)
    if min(n_allowed, n - n_allowed) < _FEWEST_OF_A_KIND or n > MAX_POINTS:
        raise HepgroveError(
            f"{source}: has {n_allowed:,} allowed and {n - n_allowed:,} excluded points: give at "
            f"least {_FEWEST_OF_A_KIND} of each, and at most {MAX_POINTS:,} in all"
        )
    pairs = assessment.projections(points, planes)
    if forest:
        fitted = random_forest.fit(points, seed, forest)
    else:
        fitted = ensemble.fit(points, seed, folder, executor)
    surrogate = Surrogate(fitted.graph)
    if not np.allclose(surrogate.predict(points.x[fitted.rows]).score, fitted.expected, atol=1e-4):
        raise HepgroveError("ONNX Runtime disagrees with the trained model: please report this")

    known = ~np.isnan(fitted.scores)
    tested = replace(points, x=points.x[known], allowed=points.allowed[known])
    calibrator = calibration.by_shares if forest else calibration.logistic
    chances = calibration.cross_fitted(calibrator, fitted.scores[known], tested.allowed)
    key = digest(fitted.graph, points.x, points.allowed)
    stored = [{**_columns(points), "allowed": points.allowed.astype(np.int8)}]
    outputs = {
        folder.root / model.FILE: Output(key, partial(files.write_bytes, data=fitted.graph)),
        folder.root / POINTS: Output(key, partial(arrow.write_parquet, parts=stored, note={})),
    }
    folder.publish("train", outputs)
    about: dict[str, Any] = {"kind": "out of bag" if forest else "held out", "grid": fitted.grid}
    about |= {"source": source.name, "points": n, "allowed": n_allowed, "projections": pairs}
    return _assess(surrogate, tested, fitted.scores[known], chances, about, folder)


def check(
    trained: Path, source: Path, points: Labelled, planes: Sequence[str], folder: Folder
) -> tuple[Assessment, Table]:
    surrogate, points = Surrogate.load(trained), points.distinct()
    about = {"source": source.name, "points": len(points.x), "allowed": int(points.allowed.sum())}
    new = ~np.isin(event_hashes(points.x.T), event_hashes(training_points(trained, surrogate).T))
    if not new.any():
        raise HepgroveError(
            f"{source}: has no point that the model was not trained on: give others"
        )
    notes = [f"{(~new).sum():,} points that it was trained on are left out."] * (not new.all())
    names = tuple(surrogate.feature_names)
    points = Labelled(names, points.x[new], points.allowed[new], (*points.notes, *notes))
    said = surrogate.predict(points.x)
    chances = np.where(said.allowed, said.confidence, 1 - said.confidence)
    about |= {"kind": "check", "out_of_range": int(said.out_of_range.any(axis=1).sum())}
    about |= {"projections": assessment.projections(points, planes)}
    return _assess(surrogate, points, said.score, chances, about, folder)


def training_points(trained: Path, surrogate: Surrogate) -> Floats:
    path = (trained if trained.is_dir() else trained.parent) / POINTS
    names = list(map(column_of, surrogate.feature_names))
    return np.column_stack(list(arrow.read_parquet(path, names).values()))


def column_of(parameter: str) -> str:
    """Its name in the stored tables, where it must not meet one of ours."""
    return f"{parameter}_" if parameter in ("allowed", "score", "chance") else parameter


def _columns(points: Labelled) -> dict[str, Array]:
    return dict(zip(map(column_of, points.names), points.x.T, strict=True))


def _assess(
    surrogate: Surrogate,
    points: Labelled,
    scores: Floats,
    chances: Floats,
    about: Mapping[str, Any],
    folder: Folder,
) -> tuple[Assessment, Table]:
    found = Assessment(
        **about,
        parameters=surrogate.ranges,
        levels=assessment.levels(points.allowed, scores, chances),
        notes=points.notes,
        versions=versions(),
    )
    text = found.model_dump_json(indent=1)
    answers = Table(folder.root / ANSWERS, digest(points.names, points.x, points.allowed, chances))
    own = {"allowed": points.allowed.astype(np.int8), "score": scores, "chance": chances}
    write = partial(arrow.write_parquet, parts=[_columns(points) | own], note={})
    outputs = {answers.path: Output(answers.key, write)}
    outputs[folder.root / SUMMARY] = Output.of_text(digest(text), lambda: text)
    folder.publish("evaluate", outputs)
    return found, answers
