"""One coffea processor per analysis."""

from hepgrove.processors.dihiggs import DiHiggs
from hepgrove.processors.dijet import Dijet
from hepgrove.processors.registry import make_analysis
from hepgrove.processors.stop import Stop
from hepgrove.processors.trilepton import Trilepton

__all__ = ["DiHiggs", "Dijet", "Stop", "Trilepton", "make_analysis"]
