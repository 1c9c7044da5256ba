"""One coffea processor per analysis."""

from hepgrove.processors.trilepton import Trilepton

# What a study file may name under `analysis`.
ANALYSES = {"trilepton": Trilepton}

__all__ = ["ANALYSES", "Trilepton"]
