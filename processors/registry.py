"""The analyses that a study can name."""

from collections.abc import Mapping
from typing import Any

from hepgrove.errors import resolve
from hepgrove.events.analysis import Analysis
from hepgrove.processors.trilepton import Trilepton

ANALYSES: dict[str, type[Analysis[Any]]] = {"trilepton": Trilepton}


def make_analysis(name: str, settings: Mapping[str, Any]) -> Analysis[Any]:
    return ANALYSES[resolve(name, ANALYSES, "analysis")](**settings)
