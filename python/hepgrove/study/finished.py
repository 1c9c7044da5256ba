"""A finished study, read from its folder: its definition, and its models with their cuts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError
from hepgrove.learn.inputs import Inputs
from hepgrove.learn.margins import signal_margin
from hepgrove.learn.models import Model, load_model
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder
from hepgrove.study.results import Result, Results, SampleSummary
from hepgrove.study.seen import Seen
from hepgrove.study.select import Table


@dataclass(frozen=True)
class Finished:
    folder: Folder
    results: Results

    @classmethod
    def open(cls, root: Path) -> Self:
        folder = Folder(root.absolute())
        if not folder.results.is_file():
            raise HepgroveError(
                f"{root} holds no results.json: give the folder of a 'hepgrove run'"
            )
        results = Results.load(folder.results)
        if "applied" in results.settings:
            raise HepgroveError(f"{root} holds no models: give {results.settings['applied']}")
        if results.scan:
            raise HepgroveError(f"{root} holds a scan: give the folder of a 'hepgrove run'")
        return cls(folder, results)

    @property
    def definition(self) -> dict[str, Any]:
        """The keys of a study file that selects as this one did, and trains nothing."""
        settings = self.results.settings
        _, own_file, name = settings["analysis"].rpartition(":")
        keys = ("features", "define", "preselection", "missing", "regions", "folds", "seed")
        return {
            **{key: settings[key] for key in keys if settings.get(key) is not None},
            "analysis": f"{self.folder.script}:{name}" if own_file else name,
            "luminosity": f"{settings['luminosity_per_fb']!r} /fb",
            "systematics": self.results.systematics,
            "settings": settings["selection"],
            "learners": [],
        }

    def table(self, sample: str) -> Table:
        path = self.folder.table(sample)
        has_particles = self.results.settings["selection"].get("low_level") is not None
        particles = self.folder.particles(sample) if has_particles else None
        return Table(path, str(path.stat().st_mtime_ns), particles=particles)

    def source(
        self, signal: str, summaries: Mapping[str, SampleSummary], tables: Mapping[str, Table]
    ) -> Source:
        settings = self.results.settings
        features, n_folds, seed = (settings[key] for key in ("features", "folds", "seed"))
        return Source.assemble(signal, summaries, tables, features, n_folds, seed)

    def models(self, signal: str) -> Iterator[tuple[list[Model], list[Result]]]:
        """Each set of fold models that was trained for `signal`, and the results that it gave."""
        rows = [r for r in self.results.results if r.signal == signal and r.fold_thresholds]
        for name, own in groupby(rows, key=lambda row: row.model or row.method):
            folds = range(self.results.settings["folds"])
            yield [load_model(self.folder.model(signal, name, fold)) for fold in folds], list(own)

    def seen(self, signal: str) -> Seen:
        tables = {name: self.table(name) for name in self.results.samples}
        return Seen(self.source(signal, self.results.samples, tables))


def held_out_margins(models: list[Model], inputs: Inputs, folds: Array) -> Floats:
    margins = np.empty(len(folds), dtype=np.float32)
    for fold, model in enumerate(models):
        margins[folds == fold] = signal_margin(model, inputs[folds == fold])
    return margins
