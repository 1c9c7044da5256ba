"""What a fit costs above the library's own call: python benchmarks/training.py"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hepgrove.learn.base import TreeLearner
from hepgrove.learn.registry import LEARNERS
from hepgrove.learn.weights import training_weights
from timing import best_times, print_header, print_row


def measure(learner: TreeLearner, n: int, scratch: Path) -> tuple[float, float, float]:
    """The library's seconds; ours, with the checked conversion; and the checked ONNX file's."""
    rng = np.random.default_rng(0)
    y, weights = rng.random(n) < 0.3, rng.exponential(size=n)
    x = (rng.normal(size=(n, 30)) + np.outer(y, rng.normal(0, 0.3, 30))).astype(np.float32)
    used = training_weights(weights, y, root=True)

    def bare() -> None:
        learner.estimator(n, 0).fit(x, y, sample_weight=used)

    ours = partial(learner.fit, x, y, weights, feature_names=[f"x{i}" for i in range(30)])
    save = partial(ours().save, scratch / "model.onnx")
    with threadpool_limits(1):
        library, fit, saving = best_times({"bare": bare, "ours": ours, "save": save}, 2).values()
    return library, fit, saving


def main(scratch: Path) -> None:
    print_header("learner", "events", "library, s", "our fit over it", "saving adds")
    for name, kind in LEARNERS.items():
        for n in (10_000, 100_000) if issubclass(kind, TreeLearner) else ():
            library, fit, saving = measure(kind(), n, scratch)
            print_row(
                name,
                f"{n:,}",
                f"{library:.2f}",
                f"{fit / library - 1:+.0%}",
                f"{saving / library:.0%}",
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
