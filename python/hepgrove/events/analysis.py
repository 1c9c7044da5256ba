"""The base of every processor: one selection, for our own driver and for coffea's Runner."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import awkward as ak
import numpy as np
from coffea.processor import ProcessorABC

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming
from hepgrove.events import low_level
from hepgrove.events.cutflow import Cutflow, Step, add_steps
from hepgrove.events.delphes import Branches, Events
from hepgrove.events.objects import only
from hepgrove.events.settings import Settings
from hepgrove.particles import Particles

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Chunk:
    """The selected events of a range of entries."""

    columns: dict[str, Array]  # Features, spectators, `generator_weight` and `entry`.
    cutflow: tuple[Step, ...]
    has_negative_weights: bool  # Before any cut.
    particles: Particles | None = None

    @staticmethod
    def join(chunks: Sequence["Chunk"]) -> "Chunk":
        if len(chunks) == 1:
            return chunks[0]
        return Chunk(
            {name: np.concatenate([c.columns[name] for c in chunks]) for name in chunks[0].columns},
            add_steps([chunk.cutflow for chunk in chunks]),
            any(chunk.has_negative_weights for chunk in chunks),
            Particles.join(found)
            if (found := [c.particles for c in chunks if c.particles is not None])
            else None,
        )


@dataclass(frozen=True)
class Selected:
    """What coffea's Runner returns for a dataset. Weights are the generator's, not normalised."""

    chunks: Mapping[tuple[str, int], Chunk]  # By file and first entry.

    def __add__(self, other: "Selected") -> "Selected":
        if repeated := self.chunks.keys() & other.chunks.keys():
            raise HepgroveError(f"{min(repeated)[0]} is listed twice in one dataset: remove one")
        return Selected({**self.chunks, **other.chunks})

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The features and spectators, ``generator_weight``, ``file`` and ``entry``, in order."""
        keys = sorted(self.chunks)
        files = np.array([file for file, _ in keys], dtype=object)
        sizes = [self.chunks[key].cutflow[-1].events for key in keys]
        joined = Chunk.join([self.chunks[key] for key in keys])
        return {**joined.columns, "file": np.repeat(files, sizes)}

    @property
    def particles(self) -> Particles | None:
        """With the setting ``low_level``, the tracks and towers of the events in `columns`."""
        return Chunk.join([self.chunks[key] for key in sorted(self.chunks)]).particles

    @property
    def cutflow(self) -> tuple[Step, ...]:
        return add_steps([chunk.cutflow for chunk in self.chunks.values()])


class Analysis(ProcessorABC, Generic[S]):  # type: ignore[misc]
    """A coffea processor that declares its branches and selects on columns.

    Keyword arguments are the analysis's settings, as in a study file.
    """

    settings_schema: type[S] = Settings  # type: ignore[assignment]
    features: ClassVar[Sequence[str]] = ()
    spectators: ClassVar[Sequence[str]] = ()  # Stored and usable in cuts, but not trained on.
    extended: ClassVar[Sequence[str]] = ()  # More features, computed if `settings.extended`.
    optional: ClassVar[Mapping[str, Sequence[str]]] = {}  # Yet more, by the setting that adds them.
    feature_sets: ClassVar[Mapping[str, Sequence[str]]] = {}  # Names for a study's `features`.
    labels: ClassVar[Mapping[str, str]] = {}  # Axis titles, in matplotlib's notation.
    paper: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # By learner, that preset's parameters.

    def __init__(self, /, **settings: Any) -> None:
        self.settings = self.settings_schema.parse(settings, "settings")
        lists = self.features, self.spectators, self.extended
        names = [name for part in lists for name in part]
        if not self.features or any(isinstance(part, str) for part in lists):
            raise HepgroveError('list the features\' names, like: features = ("met", "mt")')
        if repeated := {name for name in names if names.count(name) > 1}:
            raise HepgroveError(f"the feature '{min(repeated)}' is listed twice: remove one")

    @property
    def columns(self) -> tuple[str, ...]:
        more = (own for setting, own in self.on_demand.items() if getattr(self.settings, setting))
        return (*self.features, *self.spectators, *(name for own in more for name in own))

    @property
    def on_demand(self) -> Mapping[str, Sequence[str]]:
        return {"extended": self.extended, **self.optional}

    @abstractmethod
    def branches(self) -> Branches | Iterable[tuple[str, Sequence[str]]]:
        """Each collection that `select` reads, with its leaves."""

    @abstractmethod
    def select(self, events: Events, cutflow: Cutflow) -> Mapping[str, Any]:
        """Apply the cuts to `cutflow`, and return the columns by name.

        A column has a value for each event in ``cutflow.kept``, or for each of `events`.
        """

    def all_branches(self) -> Branches:
        wanted: dict[str, list[str]] = {}
        own = self.branches()
        pairs = own.items() if isinstance(own, Mapping) else own
        more = low_level.branches(self.settings.low_level) if self.settings.low_level else ()
        for collection, leaves in [("Event", ["Weight"]), *pairs, *more]:
            wanted[collection] = list(dict.fromkeys([*wanted.get(collection, []), *leaves]))
        return wanted

    def trigger_settings(self) -> Sequence[float]:
        """The settings that ``hepgrove-trigger`` needs to compute the features."""
        return ()

    def trigger_objects(self, events: Events, cutflow: Cutflow) -> Sequence[ak.Array]:
        """As `select`, but return the objects that the features are computed from."""
        raise HepgroveError(f"hepgrove-trigger does not know the {type(self).__name__} analysis")

    def start(self, events: Events, first_entry: int) -> Cutflow:
        _refuse_non_finite(events, first_entry)
        return Cutflow(ak.to_numpy(only(events, "Event").Weight).astype(np.float64))

    def run(self, events: Events, first_entry: int) -> Chunk:
        cutflow = self.start(events, first_entry)
        has_negative_weights = bool((cutflow.weights < 0).any())
        found = self.select(events, cutflow)
        columns = {name: _column(name, found, cutflow) for name in self.columns}
        columns["generator_weight"] = cutflow.weights
        columns["entry"] = cutflow.kept + first_entry
        wanted = self.settings.low_level
        particles = low_level.particles(events, cutflow.kept, wanted) if wanted else None
        return Chunk(columns, tuple(cutflow.steps), has_negative_weights, particles)

    def process(self, events: Any) -> dict[str, Selected]:
        """coffea's entry point, for BaseSchema or DelphesSchema."""
        file, start = events.metadata["filename"], events.metadata["entrystart"]
        with blaming(file):
            collections = {
                name: _from_nanoevents(events, name, leaves)
                for name, leaves in self.all_branches().items()
            }
            chunk = self.run(collections, start)
        return {events.metadata["dataset"]: Selected({(file, start): chunk})}


def _column(name: str, found: Mapping[str, Any], cutflow: Cutflow) -> Array:
    """None becomes NaN, which stands for a missing value."""
    if not isinstance(found, Mapping) or name not in found:
        raise HepgroveError(f"select() must return a dictionary with the feature '{name}'")
    values = found[name]
    if type(values) is np.ndarray and values.shape == cutflow.kept.shape:
        return values.astype(np.float32, copy=False)
    if isinstance(values, ak.Array):
        values = ak.to_numpy(values) if values.ndim == 1 else None
    if np.ndim(values) != 1 or (own := cutflow.of_kept(np.ma.asarray(values))) is None:
        raise HepgroveError(f"'{name}' must have one value for each selected event")
    return np.asarray(np.ma.filled(own.astype(np.float32, copy=False), np.nan))


def _refuse_non_finite(events: Events, first_entry: int) -> None:
    """NaN fails every cut, so its event would vanish without a word."""
    for name, collection in events.items():
        layout = collection.layout
        for leaf, content in zip(layout.content.fields, layout.content.contents, strict=True):
            values = content.data if content.is_numpy else content.to_backend_array()
            if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                place = np.nonzero(~finite)[0][0]
                entry = first_entry + np.searchsorted(layout.offsets.data, place, "right") - 1
                raise HepgroveError(
                    f"{name}.{leaf} is NaN or infinite in entry {entry}: make the file again"
                )


def _from_nanoevents(events: Any, name: str, leaves: Sequence[str]) -> ak.Array:
    fields = {}
    for leaf in leaves:
        spellings = [f"{name}/{name}.{leaf}", f"{name}.{leaf}"]
        if field := next((field for field in spellings if field in events.fields), None):
            values = events[field]
        elif (
            name in events.fields
            and (own := leaf.replace("[", "_").rstrip("]")) in events[name].fields
        ):
            values = events[name][own]  # DelphesSchema calls Tau[5] Tau_5.
        else:
            raise HepgroveError(f"has no branch '{name}.{leaf}', which the analysis needs")
        values = ak.without_parameters(ak.materialize(values))
        # DelphesSchema strips the lists from Event and MissingET.
        fields[leaf] = values if values.ndim > 1 else ak.from_regular(values[:, np.newaxis])
    return ak.Array(ak.to_packed(ak.zip(fields, depth_limit=2), highlevel=False))
