"""The versions of the software behind a result."""

import platform
from functools import cache
from importlib import metadata

from hepgrove._version import VERSION

_LIBRARIES = (
    *("coffea", "uproot", "awkward", "numpy"),
    *("scikit-learn", "xgboost", "lightgbm", "onnx", "onnxruntime"),
)


@cache
def version_of(library: str) -> str:
    """Without importing it. XGBoost is also distributed as ``xgboost-cpu``."""
    for name in (library, f"{library}-cpu"):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return "unknown"


def versions(*more: str) -> dict[str, str]:
    libraries = {library: version_of(library) for library in (*_LIBRARIES, *more)}
    return {"hepgrove": VERSION, "python": platform.python_version(), **libraries}
