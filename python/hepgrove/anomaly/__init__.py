"""Searches without a signal model. `train` is the method; the other modules make studies of it."""

from hepgrove.anomaly.ensemble import train

__all__ = ["train"]
