"""One step of a search for parameters. Its whole state is the list of trials so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from hepgrove.learn.base import Learner

_RANDOM_TRIALS = 6
_TRIALS_BEFORE_PRUNING = 3


class Trial(BaseModel):
    model_config = ConfigDict(frozen=True)

    params: dict[str, int | float]  # Empty for the untuned method.
    z: tuple[float, ...]  # After each fold that it was tested on, over all of them so far.
    pruned: bool
    seconds: float


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """The earliest of the best, so that the untuned method wins a tie."""
    return max((t for t in trials if not t.pruned), key=lambda trial: trial.z[-1], default=None)


def next_trial(
    learner: Learner,
    earlier: Sequence[Trial],
    measure: Callable[[Learner], Iterable[float]],
    *,
    steps: int,
    seed: int,
) -> tuple[dict[str, Any], tuple[float, ...], bool]:
    """Propose parameters and measure them: the parameters, their Zs, and whether it gave up early.

    `measure` yields a Z after each of `steps` folds. The first trial is the untuned method.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space: dict[str, Any] = {
        name: (
            optuna.distributions.IntDistribution(low, int(high), log=log)
            if isinstance(low, int)
            else optuna.distributions.FloatDistribution(low, high, log=log)
        )
        for name, (low, high, log) in learner.free_space.items()
    }
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
    )
    for known in earlier:
        params = _within(known.params or learner.params, learner)
        study.add_trial(
            optuna.trial.create_trial(
                state=optuna.trial.TrialState["PRUNED" if known.pruned else "COMPLETE"],
                value=known.z[-1],
                params=params,
                distributions={name: space[name] for name in params},
                intermediate_values=dict(enumerate(known.z)),
            )
        )
    trial = study.ask(space if earlier else {})
    params = {n: v if isinstance(v, int) else float(f"{v:.3g}") for n, v in trial.params.items()}
    found: list[float] = []
    for z in measure(learner.with_params(params)):
        trial.report(z, len(found))
        found.append(z)
        if len(found) < steps and trial.should_prune():
            break
    return params, tuple(found), len(found) < steps


def _within(params: Mapping[str, Any], learner: Learner) -> dict[str, Any]:
    return {
        name: params[name]
        for name, (low, high, _) in learner.free_space.items()
        if isinstance(params.get(name), type(low)) and low <= params[name] <= high
    }
