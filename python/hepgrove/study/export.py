"""A study's tables as ROOT trees, and its distributions as TH1."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hepgrove.errors import HepgroveError
from hepgrove.stats import histograms
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.select import Selection, Table
from hepgrove.study.train import Training
from hepgrove.tables import formats, root


def export(plan: Plan, selection: Selection, training: Training, folder: Folder) -> list[Path]:
    scores = {
        f"margin_{_identifier(s)}_{_identifier(m)}": t for (s, m), t in training.scores.items()
    }
    for names in (list(selection.tables), [f"{s}_{m}" for s, m in training.scores]):
        spelt = list(map(_identifier, names))
        if alike := [name for name in names if spelt.count(_identifier(name)) > 1]:
            raise HepgroveError(f"{alike} differ only in signs that ROOT cannot hold: rename one")
    key = digest(
        list(scores),
        list(selection.tables),
        [t.key for t in (*selection.tables.values(), *scores.values())],
    )
    outputs = {
        folder.tree(name): Output(key, partial(root.write_tree, parts=_scored(name, table, scores)))
        for name, table in selection.tables.items()
    }
    outputs[folder.histograms] = Output(
        key, lambda path: root.write_histograms(path, _histograms(plan, selection, scores))
    )
    folder.publish("export", outputs)
    return list(outputs)


def _identifier(name: str) -> str:
    """TMVA and TTree::Draw read any other sign as arithmetic."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _scored(sample: str, table: Table, scores: Mapping[str, Table]) -> Iterator[Any]:
    """A sample has the held-out margins of each model in whose search it took part."""
    margins = {}
    for name, source in scores.items():
        columns = source.read("sample", "margin")
        if (own := columns["sample"] == sample).any():
            margins[name] = columns["margin"][own]
    start = 0
    for batch in formats.read(table.path):
        for name, values in margins.items():
            batch = batch.append_column(name, pa.array(values[start : start + len(batch)]))
        start += len(batch)
        yield batch


def _histograms(plan: Plan, selection: Selection, scores: Mapping[str, Table]) -> dict[str, Any]:
    """By sample and column. A column's bins are the same in all samples."""
    found = {}
    for name in (*plan.columns, *scores):
        if name in scores:
            columns = scores[name].read("sample", "margin", "weight")
            masks = {sample: columns["sample"] == sample for sample in selection.tables}
            values = {
                s: (columns["margin"][m], columns["weight"][m]) for s, m in masks.items() if m.any()
            }
            edges = np.histogram_bin_edges(columns["margin"], histograms.BINS)
        else:
            parts = {
                sample: table.read(name, "weight") for sample, table in selection.tables.items()
            }
            values = {sample: (part[name], part["weight"]) for sample, part in parts.items()}
            edges = histograms.common_edges([x for x, _ in values.values()])
        for sample, (x, weights) in values.items():
            found[f"{_identifier(sample)}/{_identifier(name)}"] = histograms.fill(
                edges, x, weights, label=name
            )
    return found
