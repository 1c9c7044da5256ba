"""The signal points of a scan: their parameters, and which of them are trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, blaming, resolve

_BENCHMARKS = 4
_LEAST_SHARE = 0.25  # Of the largest point's events, for a benchmark that is chosen by default.


@dataclass(frozen=True)
class Plane:
    parameters: tuple[str, ...]  # Those that differ between points.
    axes: tuple[str, ...]  # One or two of them. Each value of the others gets a plot of its own.
    points: Mapping[str, tuple[float, ...]]
    trainable: tuple[str, ...]

    @classmethod
    def of(cls, study: Study) -> Self:
        given = {name: study.samples[name].parameters for name in study.signals}
        keys = list(dict.fromkeys(key for own in given.values() for key in own))
        for name, own in given.items():
            if absent := [key for key in keys or ["m_nlsp"] if key not in own]:
                raise HepgroveError(
                    f"samples.{name}: a scan needs masses: add 'parameters: {{{absent[0]}: ...}}'"
                )
        keys = [key for key in keys if len({own[key] for own in given.values()}) > 1] or keys
        points = {name: tuple(own[key] for key in keys) for name, own in given.items()}
        places: dict[tuple[float, ...], str] = {}
        for name, place in points.items():
            if places.setdefault(place, name) != name:
                raise HepgroveError(
                    f"samples.{name}: it has the parameters of '{places[place]}': correct them, "
                    "or list the files of both under one sample"
                )
        with blaming("scan"):
            axes = [resolve(key, keys, "parameter that varies") for key in study.scan.axes or ()]
            if len(axes) > 2 or len({*axes}) < len(axes):
                raise HepgroveError("axes: give one or two different parameters")
            left_out = study.signals_for(study.scan.leave_out or ())
            named = [] if study.scan.models else study.signals_for(study.scan.train or ())
            if not (trainable := [n for n in named or study.signals if n not in left_out]):
                raise HepgroveError("no point is left to train on: leave out fewer")
        return cls(tuple(keys), tuple(axes or keys[:2]), points, tuple(sorted(trainable)))

    def benchmarks(self, events: Mapping[str, int]) -> Sequence[str]:
        """Of the well-simulated points the largest, then each time the furthest from those."""
        most = max(events[name] for name in self.trainable)
        names = [name for name in self.trainable if events[name] >= _LEAST_SHARE * most]
        places = np.array([self.points[name] for name in names])
        places /= np.ptp(places, axis=0) + np.finfo(np.float32).tiny
        chosen = [int(np.argmax([events[name] for name in names]))]
        while len(chosen) < min(_BENCHMARKS, len(names)):
            distances = np.linalg.norm(places[:, np.newaxis] - places[chosen], axis=2)
            chosen.append(int(distances.min(axis=1).argmax()))
        return sorted(names[i] for i in chosen)
