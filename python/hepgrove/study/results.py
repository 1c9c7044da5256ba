"""What ``results.json`` and ``cutflow.json`` hold. Yields are expected events."""

import json
import os
from collections.abc import Mapping
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from hepgrove.config.schema import headline_syst
from hepgrove.errors import HepgroveError


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Count(_Record):
    events: int  # Simulated.
    expected: float
    error: float  # From the size of the simulation.


class CutCount(Count):
    cut: str


class SampleSummary(_Record):
    role: Literal["signal", "background", "data"]
    group: str
    files: int
    cross_section_fb: float  # With the k-factor.
    k_factor: float = 1.0
    systematic: float = 0.0  # Its group's own.
    sum_of_weights: float
    share_in_files: float  # Of that sum: 1, unless the sample states its own.
    parameters: dict[str, float]
    cutflow: tuple[CutCount, ...]

    @property
    def event_weight(self) -> float:
        """What one more event would weigh: the root mean square at the last cut that any passed."""
        last = next((step for step in reversed(self.cutflow) if step.error > 0), None)
        return float(last.error / last.events**0.5) if last else 0.0

    def scaled(self, factor: float) -> Self:
        """For another luminosity."""
        steps = tuple(
            s.model_copy(update={"expected": factor * s.expected, "error": factor * s.error})
            for s in self.cutflow
        )
        return self.model_copy(update={"cutflow": steps})


class Cutflows(_Record):
    format: Literal[1] = 1
    luminosity_per_fb: float
    samples: dict[str, SampleSummary]


class SampleCount(Count):
    z_with_one_more: float | None = None  # For a background that has no event left.


class Confusion(_Record):
    """Among the preselected events. The true and false positives are a result's s and b."""

    false_negative: float
    true_negative: float
    precision: float | None
    recall: float | None
    f_score: float | None


class Result(_Record):
    signal: str
    method: str
    syst: float
    total_syst: float | None = None  # With the groups' own, if they have any.
    model: str | None = None  # The name of its files.
    classes: tuple[str, ...] = ()  # The outputs of a multiclass model.
    cuts: tuple[str, ...] = ()  # What the `cuts` method found on all events.
    threshold: float | None = None
    s: float
    s_error: float
    b: float
    b_error: float
    z: float | None
    z_error: float | None
    reason: str | None  # Why z is None.
    note: str | None = None
    z_with_simulation_error: float | None
    s_over_sqrt_b: float | None = None  # It ignores the systematic.
    s_over_sqrt_b_error: float | None = None
    z_difference: float | None = None  # z less that of the study's first method.
    z_difference_error: float | None = None  # Allowing for the events that they share.
    gain: float | None = None  # z over that of `best_region`.
    best_region: str | None = None
    fold_thresholds: tuple[float | None, ...] = ()
    fold_choices: tuple[str, ...] = ()  # In a scan, each fold's benchmark or region.
    folds_set_by_floor: int = 0
    effective_background_events: float
    needs_simulation: tuple[str, ...]
    samples: dict[str, SampleCount]
    confusion: Confusion


class Overtraining(_Record):
    ks_distance: float
    p_value: float


class Diagnostics(_Record):
    signal: str
    method: str
    auc: float
    auc_training: float
    signal_overtraining: Overtraining | None
    background_overtraining: Overtraining | None
    features: tuple[str, ...] = ()  # Of the model for new data, if it chose among the study's.


class Tuning(_Record):
    signal: str
    method: str
    is_current: bool  # Otherwise it was made for other events or settings, and is not used.
    trials: tuple[int, ...]  # For each fold, then for the model for new data.
    pruned: int
    params: dict[str, int | float]  # Of the model for new data. Empty if no trial beat the untuned.
    fold_params: tuple[dict[str, int | float], ...]


class CurvePoint(_Record):
    value: float
    z: float | None
    z_error: float | None


class Curve(_Record):
    signal: str
    method: str
    syst: float
    quantity: str
    points: tuple[CurvePoint, ...]


class Ranking(_Record):
    signal: str
    ks_distance: dict[str, float]  # By feature, the largest first.


class Explanation(_Record):
    signal: str
    method: str
    mean_abs_shap: dict[str, dict[str, float]]  # By class, then by feature, the largest first.


class Fit(_Record):
    """The expected outcome of a binned fit. Bins run from the highest scores down."""

    signal: str
    method: str
    syst: float
    shared: bool
    calculator: Literal["asymptotic", "exact"]
    z: float
    cls: float
    strength_limits: tuple[float, ...] | None  # At -2, -1, 0, 1 and 2 standard deviations.
    cross_section_limit_fb: float | None
    luminosities_per_fb: tuple[float, ...]
    z_by_luminosity: tuple[float, ...]
    s: tuple[float, ...]
    s_error: tuple[float, ...]
    b: tuple[float, ...]
    b_error: tuple[float, ...]
    b_systematics: tuple[tuple[float, ...], ...]
    fold_edges: tuple[tuple[float, ...], ...]


class ScanSummary(_Record):
    mode: Literal["benchmarks", "parametric"]
    parameters: tuple[str, ...]  # Those that differ between the points.
    axes: tuple[str, ...]
    trained_on: tuple[str, ...]
    models: str | None  # The study that the models are from, if not this one.


class Results(_Record):
    """The outcome of a study."""

    format: Literal[1] = 1
    results: tuple[Result, ...]
    diagnostics: tuple[Diagnostics, ...]
    methods: tuple[str, ...]
    regions: tuple[str, ...]
    systematics: tuple[float, ...]
    samples: dict[str, SampleSummary]
    fits: tuple[Fit, ...] = ()
    tuning: tuple[Tuning, ...] = ()
    curves: tuple[Curve, ...] = ()
    rankings: tuple[Ranking, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    scan: ScanSummary | None = None
    notes: tuple[str, ...] = ()
    headlines: dict[str, str] = {}  # By signal, where its headline is not the first method.
    settings: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a ``results.json``."""
        try:
            return cls.model_validate(json.loads(Path(path).read_bytes()))
        except ValueError as error:
            raise HepgroveError(
                f"{path} does not hold results of format 1: upgrade hepgrove, or run again"
            ) from error

    @property
    def signals(self) -> list[str]:
        return [name for name, sample in self.samples.items() if sample.role == "signal"]

    @property
    def headline_syst(self) -> float:
        """The smallest systematic above zero, if there is one."""
        return headline_syst(self.systematics)

    def get(self, signal: str, method: str | None = None, syst: float | None = None) -> Result:
        """One result. By default the headline: the first method, at `headline_syst`.

        It is fixed in advance because the best of all results would be biased upward.
        """
        wanted = (
            signal,
            method or self.headlines.get(signal) or (*self.methods, *self.regions)[0],
            self.headline_syst if syst is None else syst,
        )
        if row := self._index[0].get(wanted):
            return row
        raise HepgroveError(f"there is no result for {wanted}")

    def fit(self, signal: str, method: str | None = None, syst: float | None = None) -> Fit | None:
        """The limits that go with `get`, if there are any."""
        row = self.get(signal, method, syst)
        return self._index[1].get((row.signal, row.method, row.syst))

    def cls(
        self, signal: str, method: str | None = None, syst: float | None = None
    ) -> float | None:
        """The expected CLs, which is 1 if no signal is left."""
        if fit := self.fit(signal, method, syst):
            return fit.cls
        return 1.0 if self.get(signal, method, syst).s <= 0 else None

    def is_allowed(
        self, signal: str, method: str | None = None, syst: float | None = None
    ) -> bool | None:
        """Whether the point is expected to survive at 95% CL. None if that is not known."""
        cls = self.cls(signal, method, syst)
        return None if cls is None else cls >= 0.05

    @property
    def compared(self) -> tuple[str, ...]:
        """In a scan: the methods, and the regions' best."""
        return (*self.methods, *self.regions[:1])

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("_index", None)
        return copy

    @cached_property
    def _index(self) -> tuple[dict[Any, Result], dict[Any, Fit]]:
        """A scan looks up thousands of results."""
        place = attrgetter("signal", "method", "syst")
        return {place(row): row for row in self.results}, {place(fit): fit for fit in self.fits}

    def __repr__(self) -> str:
        rows = [self.get(signal) for signal in self.signals]
        lines = [f"  {row.signal}: {format_z(row)} ({row.method})" for row in rows]
        title = f"Results: Z at a systematic of {rows[0].syst:g}"
        return "\n".join([title, *lines])

    __str__ = __repr__


def format_z(row: Result) -> str:
    if row.z is None or row.z_error is None:
        return "none"
    digits = 1 if abs(row.z) >= 10 else 2 if abs(row.z) >= 0.1 else 3
    return f"{row.z:.{digits}f} ± {row.z_error:.{digits}f}"
