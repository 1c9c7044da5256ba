"""What a study makes of its samples' columns: new ones, cuts, and the choice to train on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array
from hepgrove.config.cuts import Region
from hepgrove.config.expressions import Expression, Unreadable
from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.events.analysis import Chunk
from hepgrove.events.cutflow import Cutflow

_RESERVED = ("weight", "generator_weight", "file", "entry")


@dataclass(frozen=True)
class Recipe:
    """Applied to cached chunks, so that a change to it reads no input file again."""

    defined: Mapping[str, Expression]
    preselection: Region
    missing: float | None

    @classmethod
    def of(cls, study: Study, given: Sequence[str]) -> Self:
        """A definition may use the `given` columns, and those defined above it."""
        defined: dict[str, Expression] = {}
        for name, text in study.define.items():
            with blaming(f"define.{name}"):
                if name.lower() in (taken.lower() for taken in (*given, *defined)):
                    raise HepgroveError("there is such a column already: choose another name")
                try:
                    defined[name] = Expression.parse(text, [*given, *defined])
                except Unreadable:
                    raise HepgroveError(
                        f"cannot read '{text}': write a formula of columns, like 'met / sqrt(ht)'"
                    ) from None
        with blaming("preselection"):
            cuts = Region.parse(study.preselection or (), [*given, *defined])
        return cls(defined, cuts, study.missing)

    @property
    def uses(self) -> list[str]:
        formulas = self.defined.values()
        return [*(name for f in formulas for name in f.columns), *self.preselection.columns]

    @property
    def key(self) -> list[Any]:
        formulas = [(name, formula.text) for name, formula in self.defined.items()]
        return [formulas, [cut.text for cut in self.preselection.cuts], self.missing]

    def apply(self, chunk: Chunk) -> Chunk:
        columns = dict(chunk.columns)
        columns |= {name: self._unmarked(columns[name]) for name in columns.keys() - _RESERVED}
        with np.errstate(over="ignore"):
            for name, formula in self.defined.items():
                columns[name] = self._unmarked(formula.values(columns).astype(np.float32))
        if not self.preselection.cuts:
            return replace(chunk, columns=columns)
        cutflow = Cutflow(columns["generator_weight"])
        for cut, mask in zip(self.preselection.cuts, self.preselection.each(columns), strict=True):
            cutflow.require(cut.text, mask)
        kept = {name: values[cutflow.kept] for name, values in columns.items()}
        particles = None if chunk.particles is None else chunk.particles[cutflow.kept]
        steps = (*chunk.cutflow, *cutflow.steps[1:])
        return replace(chunk, columns=kept, cutflow=steps, particles=particles)

    def _unmarked(self, values: Array) -> Array:
        if self.missing is None:
            return values
        return np.where(values == np.float32(self.missing), np.nan, values)


def choose_features(
    entries: Sequence[str],
    study: Study,
    given: Sequence[str],
    sets: Mapping[str, Sequence[str]],
    *,
    keeps_spelt_out: bool = False,
) -> tuple[str, ...]:
    """Names, patterns and `sets`, less what is dropped. A set brings the defined columns along."""
    columns = [*given, *study.define]
    sets = {name: [*members, *study.define] for name, members in sets.items()}
    with blaming("features"):
        named = _expand(entries, columns, sets)
    with blaming("drop"):
        spelt_out = {entry.lower() for entry in entries if keeps_spelt_out}
        dropped = [n for n in _expand(study.drop or (), columns, {}) if n.lower() not in spelt_out]
        if not (kept := tuple(name for name in named if name not in dropped)) and named:
            raise HepgroveError("no feature is left: drop fewer")
    return kept


def _expand(
    entries: Iterable[str], columns: Sequence[str], sets: Mapping[str, Sequence[str]]
) -> list[str]:
    found: list[str] = []
    for entry in entries:
        if {*"*?["} & {*entry} and entry.lower() not in map(str.lower, columns):
            # A bracket may be part of a name, as in Tau[1].
            patterns = entry.lower().replace("[", "[[]"), entry.lower()
            tried = ([name for name in columns if fnmatchcase(name.lower(), p)] for p in patterns)
            if not (matches := next(filter(None, tried), [])):
                raise HepgroveError(f"no column matches '{entry}'")
            found += matches
        else:
            name = resolve(entry, dict.fromkeys([*columns, *sets]), "feature")
            found += [name] if name in columns else sets[name]
    return list(dict.fromkeys(found))


def refuse_reserved(columns: Iterable[str], weights: Iterable[str]) -> None:
    """A weight among the features would give the label away."""
    weights = [name.lower() for name in weights]
    for name in columns:
        if name.lower() in weights:
            raise HepgroveError(f"'{name}' is a weight, so it cannot be a feature: drop it")
        if name in _RESERVED:
            raise HepgroveError(f"every table has a column '{name}': drop or rename yours")
