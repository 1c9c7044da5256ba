"""Knowing again the events that a model was trained on, so that none scores what it saw."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse, stats

from hepgrove.arrays import Array
from hepgrove.learn.folds import assign_folds
from hepgrove.study import dataset
from hepgrove.study.dataset import Dataset, Source

_COMPARED = 300  # Events at the start of each file.
_WIDTH = 100_003  # Entries wrap around here, which bounds the memory.
# In standard deviations. A false match does no harm: any folds suit independent events.
_ALIKE = 4.0


class Seen:
    """The events that a signal's models were trained on."""

    def __init__(self, source: Source) -> None:
        self._source, self._data = source, dataset.load(source)
        hashes = dataset.event_hashes(self._data.x.T)
        order = np.argsort(hashes)
        self._hashes, self._folds = hashes[order], self._data.folds[order]
        self._starts = _starts(self._data) if len(hashes) else None

    def folds_of(self, new: Dataset) -> Array:
        """Each event's own fold or, under whatever name it was seen, the one that it had then."""
        if self._starts is None:
            return new.folds
        hashes = dataset.event_hashes(new.x.T)
        first, last = (np.searchsorted(self._hashes, hashes, side) for side in ("left", "right"))
        return np.where(last - first == 1, self._folds.take(first, mode="clip"), self._by_file(new))

    def _by_file(self, new: Dataset) -> Array:
        """A file may be an old one with its values shifted, as by an energy scale or a new card.

        Then the features of equal entries are correlated.
        """
        old, source, folds = self._data, self._source, new.folds.copy()
        if not len(new.x) or self._starts is None:
            return folds
        (old_ranks, old_entries), (ranks, entries) = self._starts, _starts(new)
        shared = np.maximum((entries @ old_entries.T).toarray(), 1)
        scores = (ranks @ old_ranks.T).toarray() / np.sqrt(shared) / len(source.features)
        old_rows = _rows_by_file(old)
        for rows, own in zip(_rows_by_file(new), scores, strict=True):
            if own[best := own.argmax()] > _ALIKE:
                names = source.samples[old.sample[old_rows[best].start]], old.file_labels[best]
                folds[rows] = assign_folds(
                    *names, new.entry[rows], n_folds=source.n_folds, seed=source.seed
                )
        return folds


def _rows_by_file(data: Dataset) -> list[slice]:
    starts = np.searchsorted(data.file, np.arange(len(data.file_labels) + 1))
    return [slice(*ends) for ends in pairwise(starts)]


def _starts(data: Dataset) -> tuple[Any, Any]:
    """A row per file: its first events' standardised ranks, by entry and feature; their entries."""
    firsts = [np.arange(rows.start, rows.stop)[:_COMPARED] for rows in _rows_by_file(data)]
    ranks = np.concatenate(
        [
            (stats.rankdata(data.x[own], axis=0, nan_policy="omit") - 0.5) / len(own)
            for own in firsts
        ]
    )
    ranks = np.nan_to_num(ranks - 0.5) * 12**0.5
    rows, n_files, n_features = np.concatenate(firsts), len(firsts), data.x.shape[1]
    file, entry = data.file[rows], data.entry[rows].astype(np.int64) % _WIDTH
    places = np.repeat(file, n_features), (entry[:, None] * n_features + range(n_features)).ravel()
    return (
        sparse.csr_array((ranks.ravel(), places), (n_files, _WIDTH * n_features)),
        sparse.csr_array((np.ones(len(rows)), (file, entry)), (n_files, _WIDTH)),
    )
