"""A scan's results as CSV tables."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hepgrove.scan import contours
from hepgrove.study.folder import Folder, Output
from hepgrove.study.results import Results
from hepgrove.tables import csv_writer


def tables(results: Results, key: str, folder: Folder) -> Mapping[Path, Output]:
    makers = {folder.scan_table: _points, folder.contours: _contours}
    return {
        path: Output(key, partial(csv_writer.write, parts=make(results)))
        for path, make in makers.items()
    }


def _points(results: Results) -> Iterator[dict[str, Any]]:
    assert results.scan
    for row in results.results:
        sample, fit = results.samples[row.signal], results.fit(row.signal, row.method, row.syst)
        produced = sample.cross_section_fb * results.settings["luminosity_per_fb"]
        allowed = results.is_allowed(row.signal, row.method, row.syst)
        limits = (fit and fit.strength_limits) or [None] * 5
        cells = {
            **row.model_dump(include={"method", "syst"}),
            "efficiency": row.s / produced,
            "efficiency_error": row.s_error / produced,
            **row.model_dump(include={"s", "s_error", "b", "b_error", "z", "z_error"}),
            "cls": results.cls(row.signal, row.method, row.syst),
            **dict(zip(("limit_low", "limit", "limit_high"), limits[1:4], strict=True)),
            "limit_fb": fit and fit.cross_section_limit_fb,
            "allowed": None if allowed is None else int(allowed),
            "trained_on": int(row.signal in results.scan.trained_on),
            "chosen": "; ".join(dict.fromkeys(row.fold_choices)),
            "needs_simulation": "; ".join(row.needs_simulation),
            "note": row.reason or row.note,
        }
        place = {_free(key, cells): sample.parameters[key] for key in results.scan.parameters}
        yield {name: [cell] for name, cell in ({"signal": row.signal} | place | cells).items()}


def _contours(results: Results) -> Iterator[dict[str, Any]]:
    assert results.scan
    own = ("method", "syst", "level", "line")
    others = [key for key in results.scan.parameters if key not in results.scan.axes]
    names = [*own, *(_free(key, own) for key in (*results.scan.axes, *others))]
    yield {name: [] for name in names}
    for part in contours.slices(results):
        fixed = [value for _, value in part.fixed]
        for syst in results.systematics:
            for found in contours.contours(results, part, syst):
                for number, line in enumerate(found.lines):
                    rows = [(found.method, syst, found.level, number, *at, *fixed) for at in line]
                    yield dict(zip(names, zip(*rows, strict=True), strict=True))


def _free(name: str, taken: Any) -> str:
    return f"{name}_" if name in taken or name == "signal" else name
