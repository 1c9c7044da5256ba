"""What ``results.json`` and ``cutflow.json`` hold. Yields are expected events."""

import json
import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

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
    role: Literal["signal", "background"]
    group: str
    files: int
    cross_section_fb: float
    sum_of_weights: float
    share_in_files: float  # Of that sum: 1, unless the sample states its own.
    parameters: dict[str, float]
    cutflow: tuple[CutCount, ...]

    @property
    def event_weight(self) -> float:
        """What one more event would weigh: the root mean square at the last cut that any passed."""
        last = next((step for step in reversed(self.cutflow) if step.error > 0), None)
        return float(last.error / last.events**0.5) if last else 0.0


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
    gain: float | None = None  # z over that of `best_region`.
    best_region: str | None = None
    fold_thresholds: tuple[float | None, ...] = ()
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


class Results(_Record):
    """The outcome of a study."""

    format: Literal[1] = 1
    results: tuple[Result, ...]
    diagnostics: tuple[Diagnostics, ...]
    methods: tuple[str, ...]
    regions: tuple[str, ...]
    systematics: tuple[float, ...]
    samples: dict[str, SampleSummary]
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
        return min((syst for syst in self.systematics if syst > 0), default=0.0)

    def get(self, signal: str, method: str | None = None, syst: float | None = None) -> Result:
        """One result. By default the headline: the first method, at `headline_syst`.

        It is fixed in advance because the best of all results would be biased upward.
        """
        wanted = (
            signal,
            method or (*self.methods, *self.regions)[0],
            self.headline_syst if syst is None else syst,
        )
        for row in self.results:
            if (row.signal, row.method, row.syst) == wanted:
                return row
        raise HepgroveError(f"there is no result for {wanted}")

    def __repr__(self) -> str:
        rows = [self.get(signal) for signal in self.signals]
        lines = [f"  {row.signal}: {format_z(row)}" for row in rows]
        title = f"Results: Z of {rows[0].method} at a systematic of {rows[0].syst:g}"
        return "\n".join([title, *lines])

    __str__ = __repr__


def format_z(row: Result) -> str:
    if row.z is None or row.z_error is None:
        return "none"
    digits = 1 if abs(row.z) >= 10 else 2 if abs(row.z) >= 0.1 else 3
    return f"{row.z:.{digits}f} ± {row.z_error:.{digits}f}"
