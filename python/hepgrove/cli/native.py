"""The headers, libraries and program that the package carries."""

import os
import sys
from pathlib import Path

PREFIX = Path(__file__).resolve().parent.parent / "_native"
CFLAGS = f"-I{PREFIX / 'include'} -std=c++17 -ffp-contract=off"
LDFLAGS = f"-L{PREFIX / 'lib'} -lhepgrove -pthread"
CMAKE_DIR = PREFIX / "lib" / "cmake" / "hepgrove"
SHARED_LIBRARY = (
    PREFIX / "lib" / f"libhepgrove_shared.{'dylib' if sys.platform == 'darwin' else 'so'}"
)


def trigger() -> None:
    """Become the C++ program."""
    os.execv(PREFIX / "bin" / "hepgrove-trigger", ["hepgrove-trigger", *sys.argv[1:]])
