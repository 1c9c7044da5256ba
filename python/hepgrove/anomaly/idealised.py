"""The idealised detector: the template is drawn from the data's own background."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hepgrove import files
from hepgrove.anomaly import ensemble
from hepgrove.anomaly.pools import Pool
from hepgrove.anomaly.records import EFFICIENCIES, Case, Sic
from hepgrove.arrays import Floats
from hepgrove.learn.base import Learner
from hepgrove.learn.models import Model
from hepgrove.learn.registry import make_learner
from hepgrove.stats.thresholds import Scan

FOLDS = 3  # Each third of the background that is not data is the test set in turn.
FEWEST_LEFT = 25


@dataclass(frozen=True)
class Mixture:
    """All that weakly supervised training is given. Nothing says which of `data` are signal."""

    data: Floats
    template: Floats


@dataclass(frozen=True)
class Truth:
    """Events of known kind."""

    signal: Floats
    background: Floats


@dataclass(frozen=True)
class Repeat:
    case: Case
    names: tuple[str, ...]  # Of the features, without the noise.
    signal: Pool
    background: Pool
    region: tuple[float, ...]
    data_events: int
    members: int
    number: int
    cached: Path  # The background that is left at each of `EFFICIENCIES`.

    @property
    def model(self) -> Path:
        return self.cached.with_suffix(".onnx")


@dataclass(frozen=True)
class _Trainer:
    method: str
    names: Sequence[str]
    marker: float | None
    seed: int

    def fit(self, learner: Learner, first: Floats, second: Floats) -> Model:
        x = np.vstack([first, second])
        events = x, np.arange(len(x)) < len(first), np.ones(len(x))
        return learner.fit(*events, feature_names=self.names, seed=self.seed, missing=self.marker)


def run(repeat: Repeat) -> None:
    seed = int(np.random.default_rng([repeat.background.seed, repeat.number]).integers(2**30))
    names = [*repeat.names, *(f"noise_{i + 1}" for i in range(repeat.case.noise))]
    trainer = _Trainer(repeat.case.method, names, repeat.background.marker, seed)
    left = np.zeros(len(EFFICIENCIES))
    for fold, (training, test) in enumerate(_splits(repeat, seed)):
        if isinstance(training, Truth):
            models = [_supervised(training, trainer)]
        else:
            models = _weakly_supervised(training, trainer, repeat.members)
        if fold == repeat.number == 0 and len(models) == 1:
            models[0].save(repeat.model)
        left += _background_left(models, test)
    files.write_bytes(repeat.cached, json.dumps(left.tolist()).encode())


def _splits(repeat: Repeat, seed: int) -> Iterator[tuple[Mixture | Truth, Truth]]:
    """What to train on, and other events to test on. All cases of a repeat get the same draws."""
    order, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])

    def drawn(pool: Pool) -> Floats:
        x = pool.events(repeat.names)[order.permutation(pool.within(repeat.region))]
        return np.hstack([x, rng.standard_normal((len(x), repeat.case.noise), dtype=np.float32)])

    signal, background = drawn(repeat.signal), drawn(repeat.background)
    injected = repeat.case.injected
    used, unused = np.split(signal, [len(signal) // 2 if injected is None else injected])
    data, rest = np.split(background, [repeat.data_events])
    folds = np.arange(len(rest)) % FOLDS
    for fold in range(FOLDS):
        template, test = rest[folds != fold], Truth(unused, rest[folds == fold])
        if injected is None:
            yield Truth(used, np.vstack([data, template])), test
        else:
            yield Mixture(rng.permutation(np.vstack([data, used])), template), test


def _weakly_supervised(mixture: Mixture, trainer: _Trainer, members: int) -> list[Model]:
    events = mixture.data, mixture.template
    if trainer.method == "trees":
        return [
            ensemble.train(*events, members, trainer.seed, feature_names=trainer.names, threads=1)
        ]
    network = make_learner("dense_network", {"validation_fraction": 0.5})
    return [replace(trainer, seed=trainer.seed + i).fit(network, *events) for i in range(members)]


def _supervised(truth: Truth, trainer: _Trainer) -> Model:
    learner = make_learner("lightgbm" if trainer.method == "trees" else "dense_network")
    return trainer.fit(learner, truth.signal, truth.background)


def _background_left(models: Sequence[Model], test: Truth) -> Floats:
    x = np.vstack([test.signal, test.background])
    scores = np.mean([model.predict(x, threads=1) for model in models], axis=0)
    scan = Scan.of(scores, np.arange(len(scores)) < len(test.signal), np.ones(len(scores)))
    # Within a tie, the cut keeps both kinds in proportion.
    wanted = np.array(EFFICIENCIES) * len(test.signal) - 1e-6
    return np.asarray(np.interp(wanted, np.append(0, scan.s), np.append(0, scan.b)))


def summarise(repeats: Sequence[Repeat], test_events: int) -> Sic:
    """The band's upper edge stops at what `FEWEST_LEFT` events can show."""
    left = np.array([json.loads(repeat.cached.read_bytes()) for repeat in repeats])
    quantiles = np.quantile(left, [0.5, 0.84, 0.16, 0], axis=0)
    quantiles[-1] = 0
    *curves, highest = EFFICIENCIES / np.sqrt(np.maximum(quantiles, FEWEST_LEFT) / test_events)
    median, low, high = (
        np.ma.masked_where(quantiles[0] < FEWEST_LEFT, own).tolist() for own in curves
    )
    case, n = repeats[0].case, len(repeats)
    return Sic(case=case, repeats=n, median=median, low=low, high=high, highest=highest.tolist())
