"""Higgs pairs in four b jets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import awkward as ak
from pydantic import BeforeValidator, Field, model_validator

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.config.schema import lowered
from hepgrove.events import kernels
from hepgrove.events.analysis import Analysis
from hepgrove.events.cutflow import Cutflow
from hepgrove.events.delphes import Events
from hepgrove.events.objects import accepted, count, only, tagged, take
from hepgrove.events.settings import Bit, Settings, Threshold

_EVENT_LEVEL = _core.DIHIGGS_FEATURES[: _core.DIHIGGS_EVENT_LEVEL]
_PAIRED = _core.DIHIGGS_FEATURES[_core.DIHIGGS_EVENT_LEVEL :]
_CHI2 = tuple(f"chi2_{name}" for name in _PAIRED)
_SYMBOLS = {"hh": "hh", "h1": "h_1", "h2": "h_2", **{f"jet{i}": f"j_{i}" for i in (1, 2, 3, 4)}}
_LEAVES = {
    "mass": "$m(X)$ [GeV]",
    "pt": "$p_T(X)$ [GeV]",
    "eta": r"$\eta(X)$",
    "phi": r"$\phi(X)$",
    "btag": "b tag of $X$",
}
_LABELS = {
    "n_jets": "Jets",
    "n_bjets": "b jets",
    "met": r"$E_T^{miss}$ [GeV]",
    "ht": r"$H_T$ [GeV]",
    **{
        f"{name}_{leaf}": label.replace("X", symbol)
        for name, symbol in _SYMBOLS.items()
        for leaf, label in _LEAVES.items()
    },
    **{
        f"{name}_{between}": f"${delta}{text}"
        for name, delta in (("dr", r"\Delta R"), ("dphi", r"\Delta\phi"))
        for between, text in (
            ("h1_h2", "(h_1, h_2)$"),
            ("h1_jets", "$ between the jets of $h_1$"),
            ("h2_jets", "$ between the jets of $h_2$"),
        )
    },
}
_PAPER_BDT = {
    "n_estimators": 100,  # These three are not published, so are XGBoost's defaults.
    "subsample": None,
    "min_child_weight": None,
    "top_features": 17,
    "learning_rate": 0.1,
    "max_depth": 9,
    "gamma": 1.1,
    "reg_alpha": 22.1,
    "reg_lambda": 8.3,
}
_Count = Annotated[int, Field(ge=0)]


class DiHiggsSettings(Settings):
    jets: str = "Jet"
    missing_et: str = "MissingET"
    jet_pt: Threshold = 20.0
    jet_eta: Threshold = 2.5
    b_tag_bit: Bit = 0
    min_jets: _Count = 4
    max_jets: _Count | None = None
    min_b_jets: _Count = 4
    max_b_jets: _Count | None = None
    pairing: Annotated[Literal["equal_mass", "chi2"], BeforeValidator(lowered)] = "equal_mass"
    higgs_mass: Threshold = _core.HIGGS_MASS
    chi2_features: bool = False  # A study sets it when needed.

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for least, most in (
            ("min_jets", "max_jets"),
            ("min_b_jets", "max_b_jets"),
            ("min_b_jets", "max_jets"),
        ):
            if (limit := getattr(self, most)) is not None and limit < getattr(self, least):
                raise ValueError(f"{most} is below {least}, {getattr(self, least)}: lower that too")
        return self


class DiHiggs(Analysis[DiHiggsSettings]):
    """At least four b-tagged jets, paired into two Higgs candidates."""

    settings_schema = DiHiggsSettings
    features = _core.DIHIGGS_FEATURES
    optional: ClassVar[Mapping[str, Sequence[str]]] = {"chi2_features": _CHI2}
    feature_sets: ClassVar[Mapping[str, Sequence[str]]] = {"chi2": (*_EVENT_LEVEL, *_CHI2)}
    labels: ClassVar[Mapping[str, str]] = _LABELS | {
        f"chi2_{name}": rf"$\chi^2$ pairing: {_LABELS[name]}" for name in _PAIRED
    }
    # Tannenwald et al., "Benchmarking Machine Learning Techniques with Di-Higgs Production".
    paper: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "xgboost": _PAPER_BDT,
        "xgboost_forest": {"features": ("chi2",), "top_features": 17},
        "kmeans": _PAPER_BDT,
        "dense_network": {
            "top_features": 22,
            "sizes": (175, 90),
            "batch_norm": True,
            "dropout": 0.2,
            "l2": 1e-4,
            "epochs": 25,
        },
        "autoencoder": {"top_features": 11},
        "cnn": {"features": ("ht", "n_jets", "n_bjets")},
    }

    def branches(self) -> Iterator[tuple[str, Sequence[str]]]:
        yield self.settings.jets, ["PT", "Eta", "Phi", "Mass", "BTag"]
        yield self.settings.missing_et, ["MET"]

    def select(self, events: Events, cutflow: Cutflow) -> dict[str, Array]:
        s, objects = self.settings, self._objects(events, cutflow)
        columns = kernels.dihiggs_features(*objects, s.higgs_mass if s.pairing == "chi2" else None)
        if s.chi2_features:
            other = kernels.dihiggs_features(*objects, s.higgs_mass)
            columns |= {f"chi2_{name}": other[name] for name in _PAIRED}
        return columns

    def trigger_settings(self) -> Sequence[float]:
        return [self.settings.higgs_mass, int(self.settings.pairing == "chi2")]

    def trigger_objects(self, events: Events, cutflow: Cutflow) -> Sequence[ak.Array]:
        *jets, missing = self._objects(events, cutflow)
        return missing[["MET"]], *(own[["PT", "Eta", "Phi", "Mass"]] for own in jets)

    def _objects(self, events: Events, cutflow: Cutflow) -> tuple[ak.Array, ak.Array, ak.Array]:
        s = self.settings
        jets = accepted(events[s.jets], pt=s.jet_pt, eta=s.jet_eta)
        b_jets = tagged(jets, "BTag", s.b_tag_bit)
        for what, counts, least, most in (
            ("jets", count(jets), s.min_jets, s.max_jets),
            ("b jets", count(b_jets), s.min_b_jets, s.max_b_jets),
        ):
            if least:
                cutflow.require(f"{least} or more {what}", counts >= least)
            if most is not None:
                cutflow.require(f"at most {most} {what}", counts <= most)
        kept, light_jets = cutflow.kept, tagged(jets, "BTag", s.b_tag_bit, invert=True)
        return take(b_jets, kept), take(light_jets, kept), take(only(events, s.missing_et), kept)
