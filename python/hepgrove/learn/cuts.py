"""The best rectangular region, found by a search. Its model is one tree: 1 inside, 0 outside."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hepgrove._core import Link
from hepgrove._core import Task as Output
from hepgrove.arrays import Array, Bools, Floats
from hepgrove.config.expressions import quote
from hepgrove.forest.forest import Forest
from hepgrove.forest.form import Form, make_nodes
from hepgrove.learn.base import Learner, LearnerParams, NonNegative, Task
from hepgrove.learn.weights import Untrainable
from hepgrove.stats.groups import total_systematic
from hepgrove.stats.significance import asimov_significance
from hepgrove.stats.thresholds import MIN_EFFECTIVE_BACKGROUND, MIN_SIGNAL_EFFICIENCY

# The least signal efficiency at each stage of a search. Tightening slowly keeps the first cut
# from taking all the room that the later ones need.
_SCHEDULES = ((0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1), (0.7, 0.4, 0.2), (0.5,), ())
_MOST_MOVES = 60
_HEAVY = 2.0  # Times the mean weight.
_MOST_COPIES = 30


class Params(LearnerParams):
    max_cuts: Annotated[int, Field(ge=1, le=100)] | None = None
    min_gain: NonNegative | None = None
    steps: Annotated[int, Field(ge=2, le=100)] | None = None


class Cuts(Learner):
    schema = Params
    library = "numpy"
    microseconds_per_event = 15
    defaults: ClassVar[Mapping[str, Any]] = {"max_cuts": 8, "min_gain": 0.05, "steps": 30}
    threshold = 0.5

    @property
    def per_systematic(self) -> bool:
        return True

    def train(self, task: Task) -> Forest:
        search = _Search(task, **{name: self.all_params[name] for name in self.defaults})
        _, windows = max((search.run(stages) for stages in _SCHEDULES), key=lambda found: found[0])
        bounds = [
            (feature, search.edges[feature][position - 1], is_lower)
            for feature, window in enumerate(windows)
            for position, is_lower in zip(window, (True, False), strict=True)
            if 0 < position <= len(search.edges[feature])
        ]
        return _as_forest(bounds, task.names)


class _Search:
    """Coordinate ascent. A move sets the best window of the one feature where that gains most."""

    def __init__(self, task: Task, *, max_cuts: int, min_gain: float, steps: int) -> None:
        self._syst, self._max_cuts, self._price = task.syst, max_cuts, np.log1p(min_gain)
        signal = task.is_signal
        self.edges = [_edges(column, task.expected[signal], steps) for column in task.x[signal].T]
        x, origin = _blurred(task)
        self._bins = np.stack(
            [np.searchsorted(e, own).astype(np.uint8) for e, own in zip(self.edges, x, strict=True)]
        )
        self._n_bins = np.array([len(edges) + 1 for edges in self.edges])
        background = task.expected * ~signal
        shifts = [task.expected * members * size for members, size in task.groups.uncertain()]
        terms = np.stack([task.expected * signal, background, background**2, *shifts])
        self._terms = (terms / np.bincount(origin)).take(origin, axis=1)
        self._all_signal = self._terms[0].sum()
        if self._terms[1].sum() <= 0:
            raise Untrainable("there is no background event to train on: simulate more")

    def run(self, stages: tuple[float, ...]) -> tuple[float, Array]:
        """The merit of the region that it ends in, and each feature's bins [first, last)."""
        windows = np.column_stack([np.zeros_like(self._n_bins), self._n_bins])
        failed = np.zeros(self._bins.shape[1], dtype=np.int8)
        merit = -np.inf
        for efficiency in (*stages, MIN_SIGNAL_EFFICIENCY):
            for _ in range(_MOST_MOVES):
                best, feature, window = self._best_move(windows, failed, efficiency)
                if best <= merit + 1e-9:
                    break
                failed += self._outside(feature, window)
                failed -= self._outside(feature, windows[feature])
                merit, windows[feature] = best, window
        return merit, windows

    def _outside(self, feature: int, window: Array) -> Bools:
        return np.asarray((self._bins[feature] < window[0]) | (self._bins[feature] >= window[1]))

    def _best_move(
        self, windows: Array, failed: Array, efficiency: float
    ) -> tuple[float, int, Array]:
        near = np.flatnonzero(failed <= 1)
        inside, one_off = near[failed[near] == 0], near[failed[near] == 1]
        terms, width = self._terms.take(inside, axis=1), self._n_bins.max()
        own_cuts = (windows[:, 0] > 0).astype(int) + (windows[:, 1] < self._n_bins)
        sums = np.zeros((len(terms), len(windows), width + 1))
        for feature, (low, high) in enumerate(windows):
            bins = self._bins[feature].take(inside).astype(np.intp)
            sums[:, feature, 1:] = [np.bincount(bins, term, width) for term in terms]
            if own_cuts[feature]:
                bins = self._bins[feature].take(one_off)
                own = (bins < low) | (bins >= high)
                extra = self._terms.take(one_off[own], axis=1)
                sums[:, feature, 1:] += [np.bincount(bins[own], term, width) for term in extra]
        sums = sums.cumsum(axis=2)
        lows, highs = np.triu_indices(width + 1, 1)
        found = sums[:, :, highs] - sums[:, :, lows]
        last = self._n_bins[:, None]
        n_cuts = (own_cuts.sum() - own_cuts)[:, None] + (lows > 0) + (highs < last)
        allowed = (highs <= last) & (n_cuts <= self._max_cuts) & (found[1] > 0)
        allowed &= found[0] >= efficiency * self._all_signal
        allowed &= (found[1] ** 2 >= MIN_EFFECTIVE_BACKGROUND * found[2]) | (n_cuts == 0)
        s, b, _, *shifts = found[:, allowed]
        syst = total_systematic(b, self._syst, sum(shift**2 for shift in shifts))
        merit = np.full(allowed.shape, -np.inf)
        merit[allowed] = np.log(asimov_significance(s, b, syst)) - self._price * n_cuts[allowed]
        best, place = np.unravel_index(merit.argmax(), merit.shape)
        return float(merit.max()), int(best), np.array([lows[place], highs[place]])


def _blurred(task: Task) -> tuple[Floats, Array]:
    """The features by column, with each heavy background event as a cloud, and each point's event.

    Otherwise the best cuts weave between the few heavy events, and fail on new ones.
    """
    usual = _HEAVY * task.expected[~task.is_signal].mean()
    copies = np.where(task.is_signal, 1, np.ceil(task.expected / usual).clip(1, _MOST_COPIES))
    origin = np.repeat(np.arange(len(copies)), copies.astype(np.intp))
    heavy, moved = np.flatnonzero(copies > 1), np.flatnonzero(copies[origin] > 1)
    columns, rng = task.x.T.take(origin, axis=1), np.random.default_rng(task.seed)
    places, parents = np.arange(len(heavy)), np.searchsorted(heavy, origin[moved])
    for column, values in zip(columns, task.x[heavy].T, strict=True) if len(heavy) else ():
        # By some ranks among the heavy events, which suits any distribution.
        ranks = values.argsort().argsort()[parents]
        shifted = ranks + rng.normal(0, np.sqrt(len(heavy)), len(moved))
        column[moved] = np.interp(shifted, places, np.sort(values))
    return columns, origin


def _edges(signal: Floats, weights: Floats, steps: int) -> Floats:
    """Round numbers at the signal's quantiles, closer together in its tails."""
    levels = (1 - np.cos(np.linspace(0, np.pi, steps + 1))) / 2
    found = np.quantile(signal, levels, weights=weights, method="inverted_cdf")
    spread = max(found[-2] - found[1], np.finfo(np.float32).tiny)
    # Below each common value too, so that `x > 0` can keep the whole of `x == 1`.
    values = np.unique(signal)
    below = np.append(values[0] - max(abs(values[0]) * 0.01, 1e-3), values)
    common = [found[0], *found[1:][found[1:] == found[:-1]]]
    edges = [*found, *below[np.searchsorted(values, common)]]
    digits = [3 + max(int(np.log10(abs(edge) / spread + 1e-9)), 0) for edge in edges]
    rounded = [f"{edge:.{min(n, 9)}g}" for edge, n in zip(edges, digits, strict=True)]
    return np.unique(np.array(rounded, dtype=np.float32))


def _as_forest(bounds: list[tuple[int, float, bool]], names: list[str]) -> Forest:
    """Split i has two children: a leaf of 0, and split i + 1 or, at the end, a leaf of 1."""
    n = len(bounds)
    features, thresholds, is_lower = (
        np.append([bound[i] for bound in bounds], np.zeros(n + 1)) for i in range(3)
    )
    position = np.arange(2 * n + 1)
    passed, failed = position + 1, position + n + 1
    nodes = make_nodes(
        is_leaf=position >= n,
        feature=features,
        threshold=thresholds,
        value=position == n,
        left=np.where(is_lower, failed, passed),
        right=np.where(is_lower, passed, failed),
        missing_left=is_lower,
    )
    form = Form(
        trees=[(nodes, 0)],
        base=[0.0],
        link=Link.identity,
        task=Output.probability,
        n_outputs=1,
        n_features=len(names),
        feature_names=names,
    )
    return Forest.from_form(form)


def describe(model: Forest, incomplete: Collection[str] = ()) -> tuple[str, ...]:
    """A model's cuts, as a study's `regions` takes them. `incomplete` features can be missing."""
    ((nodes, _),) = model.form.trees
    cuts, node = [], nodes[0]
    while node["feature"] >= 0:
        left, name = nodes[node["left"]], model.feature_names[node["feature"]]
        is_lower = left["feature"] < 0 and left["value"] == 0
        cut = f"{quote(name)} {'>' if is_lower else '<='} {str(node['value']).removesuffix('.0')}"
        if name in incomplete and node["missing_left"] != is_lower:
            cut += f" or missing({quote(name)})"
        cuts.append(cut)
        node = nodes[node["right" if is_lower else "left"]]
    return tuple(cuts)
