"""From Delphes ROOT files to a boosted-tree search for new physics.

Names are imported on first use, so that ``import hepgrove`` and ``hepgrove --help`` are quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hepgrove._version import VERSION as __version__
from hepgrove.errors import HepgroveError

if TYPE_CHECKING:
    from hepgrove import anomaly as anomaly
    from hepgrove import processors as processors
    from hepgrove.config.load import load_study as load_study
    from hepgrove.events import kernels as kernels
    from hepgrove.events import objects as objects
    from hepgrove.events.analysis import Analysis as Analysis
    from hepgrove.events.settings import Settings as Settings
    from hepgrove.execution.executor import Executor as Executor
    from hepgrove.forest.forest import Forest as Forest
    from hepgrove.pipeline import apply as apply
    from hepgrove.pipeline import run as run
    from hepgrove.pipeline import tune as tune
    from hepgrove.stats.significance import asimov_significance as asimov_significance
    from hepgrove.study.results import Results as Results
    from hepgrove.surrogate.model import Surrogate as Surrogate

_MODULES = {
    "anomaly": "hepgrove.anomaly",
    "kernels": "hepgrove.events.kernels",
    "objects": "hepgrove.events.objects",
    "processors": "hepgrove.processors",
}
_HOMES = {
    "Analysis": "hepgrove.events.analysis",
    "Executor": "hepgrove.execution.executor",
    "Forest": "hepgrove.forest.forest",
    "Results": "hepgrove.study.results",
    "Settings": "hepgrove.events.settings",
    "Surrogate": "hepgrove.surrogate.model",
    "apply": "hepgrove.pipeline",
    "asimov_significance": "hepgrove.stats.significance",
    "load_study": "hepgrove.config.load",
    "run": "hepgrove.pipeline",
    "tune": "hepgrove.pipeline",
}
__all__ = ["HepgroveError", "__version__", *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = import_module(_MODULES[name])
    elif name in _HOMES:
        globals()[name] = getattr(import_module(_HOMES[name]), name)
    else:
        raise AttributeError(f"module 'hepgrove' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
