"""One coffea processor per analysis."""

from hepgrove.processors.registry import make_analysis
from hepgrove.processors.trilepton import Trilepton

__all__ = ["Trilepton", "make_analysis"]
