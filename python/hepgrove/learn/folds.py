"""Assigning events to folds by who they are, not by where they stand in a table."""

import hashlib
import json

import numpy as np

from hepgrove.arrays import Array


def assign_folds(sample: str, file: str, entries: Array, *, n_folds: int, seed: int) -> Array:
    """The fold of each entry of one file.

    Stored fold models are valid only with this exact function, so it must never change.
    """
    digest = hashlib.blake2b(json.dumps([seed, sample, file]).encode(), digest_size=8).digest()
    # The SplitMix64 sequence that starts at the file's hash, indexed by entry.
    z = entries.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64(int.from_bytes(digest, "little"))
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((z ^ (z >> np.uint64(31))) % np.uint64(n_folds), dtype=np.int8)
