"""Beyond one cut: a fit to bins of the held-out score, with its limits.

The fits are imported late, since SciPy takes as long to import as a finished study to check.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from hepgrove import files
from hepgrove.arrays import Floats
from hepgrove.config.schema import BinnedFit
from hepgrove.execution.executor import Executor
from hepgrove.stats import binning
from hepgrove.stats.binning import Bins
from hepgrove.stats.thresholds import scans_without
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.results import Fit, Result, Results
from hepgrove.study.versions import version_of

_LUMINOSITY_FACTORS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)


def _listed(bins: Bins) -> list[Any]:
    return [np.asarray(own).tolist() for own in astuple(bins)]


def _parsed(given: Any) -> Bins:
    s, s_variance, b, b_variance, shifts = map(np.array, given[:-1])
    return Bins(s, s_variance, b, b_variance, shifts.reshape(-1, len(b)), given[-1])


@dataclass(frozen=True)
class Binned:
    row: Result
    bins: Annotated[Any, PlainValidator(_parsed), PlainSerializer(_listed)]
    edges: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class _Job:
    bins: Bins
    factors: tuple[float, ...]
    cached: Path


def of_scores(
    rows: Sequence[Result], margins: Floats, source: Source, settings: BinnedFit
) -> list[Binned]:
    """Each fold's events go into bins that were chosen on the other folds."""
    from hepgrove.stats import limits

    data, found = dataset.load(source), []
    events = data.is_signal, data.weights
    scans = list(scans_without(margins, *events, data.folds, source.n_folds, data.groups))
    for row in rows:
        edges = binning.fold_edges(scans, row.syst, settings.bins)
        place = binning.place_in_bins(margins, data.folds, edges)
        bins = Bins.fill(place, *events, data.groups, row.syst)
        usable = limits.usable(bins, shared=settings.systematic == "shared")
        found.append(Binned(row, usable, edges.tolist()))
    return found


def of_count(row: Result) -> Binned:
    """One bin: the events that pass."""
    s, s_error, b, b_error = np.array([[row.s], [row.s_error], [row.b], [row.b_error]])
    shifts = (row.syst if row.total_syst is None else row.total_syst) * b[np.newaxis]
    return Binned(row, Bins(s, s_error**2, b, b_error**2, shifts))


def fit_all(
    entries: Sequence[Binned],
    results: Results,
    folder: Folder,
    executor: Executor,
    *,
    by_luminosity: bool = True,
) -> tuple[Fit, ...]:
    """Those without signal or background have no fit."""
    jobs = []
    for entry in (e for e in entries if e.bins.s.sum() > 0 and e.bins.b.min() > 0):
        factors = (
            _LUMINOSITY_FACTORS if by_luminosity and entry.row.syst == results.headline_syst else ()
        )
        key = digest(*astuple(entry.bins), factors, version_of("pyhf"))
        jobs.append((entry, _Job(entry.bins, factors, folder.cached("limits", key, ".json"))))
    missing = list({job.cached: job for _, job in jobs if not job.cached.exists()}.values())
    executor.run(_fit, missing, label="Fitting", seconds=0.7 * len(missing))
    return tuple(_record(entry, job, results) for entry, job in jobs)


def workspaces(results: Results, folder: Folder) -> Mapping[Path, Output]:
    from hepgrove.stats.workspace import workspace

    outputs = {}
    for fit in results.fits:
        s, s_error, b, b_error, shifts = map(
            np.array, (fit.s, fit.s_error, fit.b, fit.b_error, fit.b_systematics)
        )
        bins = Bins(s, s_error**2, b, b_error**2, shifts, fit.shared)
        # pyhf seeks a limit only within the strength's bounds.
        text = json.dumps(workspace(bins, max(2.0, 3 * (fit.strength_limits or [5])[-1])), indent=1)
        path = folder.workspace(fit.signal, fit.method, fit.syst)
        outputs[path] = Output.of_text(digest(text), text.__str__)
    return outputs


def _fit(job: _Job) -> None:
    from hepgrove.stats import limits
    from hepgrove.stats.counts import Exact

    test = limits.hypothesis_test(job.bins)
    scaled = (limits.usable(job.bins.scaled(f), shared=job.bins.shared) for f in job.factors)
    found = {
        "calculator": "exact" if isinstance(test, Exact) else "asymptotic",
        "z": test.discovery(),
        "cls": limits.expected_cls(test),
        "strength_limits": limits.upper_limits(test, job.bins),
        "z_by_luminosity": [limits.hypothesis_test(bins).discovery() for bins in scaled],
    }
    files.write_bytes(job.cached, json.dumps(found).encode())


def _record(entry: Binned, job: _Job, results: Results) -> Fit:
    row, bins, found = entry.row, entry.bins, json.loads(job.cached.read_bytes())
    strengths, cross_section = (
        found["strength_limits"],
        results.samples[row.signal].cross_section_fb,
    )
    return Fit(
        **found,
        signal=row.signal,
        method=row.method,
        syst=row.syst,
        shared=bins.shared,
        cross_section_limit_fb=strengths and strengths[2] * cross_section,
        luminosities_per_fb=[f * results.settings["luminosity_per_fb"] for f in job.factors],  # type: ignore[arg-type]
        s=bins.s.tolist(),
        s_error=np.sqrt(bins.s_variance).tolist(),
        b=bins.b.tolist(),
        b_error=np.sqrt(bins.b_variance).tolist(),
        b_systematics=bins.shifts.tolist(),
        fold_edges=entry.edges,  # type: ignore[arg-type]
    )
