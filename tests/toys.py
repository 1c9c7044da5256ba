"""Studies of small tables whose answers are known."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support import QUICK


def columns(seed, centre, n=3000, total=1000.0):
    """Unit Gaussians around `centre` in a and b, and noise."""
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(3, n)).T + np.append(centre, 0)).T.astype(np.float32)
    return {"a": x[0], "b": x[1], "noise": x[2], "w": rng.uniform(0.5, 1.5, n) * total / n}


def sample(path, values, role="background", **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(values), path)
    return {"role": role, "files": [str(path)], "weight": "w", **more}


def study(folder, **keys):
    """The signal differs from `left` in a alone, and from `low` in b alone."""
    samples = {
        "sig": sample(folder / "sig.parquet", columns(0, (2, 2), total=100), "signal"),
        "left": sample(folder / "left.parquet", columns(1, (0, 2))),
        "low": sample(folder / "low.parquet", columns(2, (2, 0))),
    }
    usual = {"analysis": "table", "features": "*", "systematics": [0.1], "learners": [QUICK]}
    return {"samples": samples, **usual, **keys}
