"""The analyses that a study can name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hepgrove.config.schema import TABLE
from hepgrove.errors import HepgroveError, resolve
from hepgrove.events.analysis import Analysis
from hepgrove.processors.dihiggs import DiHiggs
from hepgrove.processors.dijet import Dijet
from hepgrove.processors.own import Script
from hepgrove.processors.stop import Stop
from hepgrove.processors.trilepton import Trilepton

ANALYSES: dict[str, type[Analysis[Any]]] = {
    "dihiggs": DiHiggs,
    "dijet": Dijet,
    "stop": Stop,
    "trilepton": Trilepton,
}


def make_analysis(name: str, settings: Mapping[str, Any], folder: Path = Path()) -> Analysis[Any]:
    """A built-in analysis, or ``file.py:Class`` with a path that starts from `folder`."""
    file, _, kind = (part.strip() for part in name.rpartition(":"))
    if file and kind:
        return Script.read(folder / Path(file).expanduser()).make(kind, settings)
    if (file or kind).lower().endswith(".py"):
        raise HepgroveError(f"name the class too, as in 'analysis: {file or kind}:MyAnalysis'")
    if (known := resolve(name, [*ANALYSES, TABLE], "analysis")) == TABLE:
        raise HepgroveError("a study of tables has no Delphes analysis")
    return ANALYSES[known](**settings)
