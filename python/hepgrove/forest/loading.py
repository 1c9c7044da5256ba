"""Telling a model file's format from its contents."""

import gzip
import re
import zlib
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from hepgrove import _core
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import Form
from hepgrove.forest.parity import Witness

MAX_ONNX_BYTES = 2**31 - 1
MAX_OTHER_BYTES = 500_000_000  # Of any other format, and of anything once unzipped.
_BLANK = b" \t\r\n\xef\xbb\xbf"  # With the byte-order mark.
_ONNX = b"\x08"
# How a format starts, its name, and the module whose read() takes it.
_FORMATS = [
    (rb"<", "TMVA XML", "hepgrove.forest.tmva_import"),
    (rb"\{", "XGBoost JSON or UBJ", "hepgrove.forest.xgboost_models"),
    (rb"tree\r?\n", "LightGBM text", "hepgrove.forest.lightgbm_models"),
    (_ONNX, "ONNX", "hepgrove.forest.onnx_import"),
]
_OUR_KEYS = b"\x0fhepgrove_format\x12", b"\x10hepgrove_network\x12"
# What damaged contents raise on their way through a reader.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def read(path: Path, names: Sequence[str] | None) -> tuple[_core.Forest, Witness | None]:
    data, name, module = _contents(path)
    try:
        if name == "ONNX" and any(data.rfind(key) >= 0 for key in _OUR_KEYS):
            forest = _core.Forest.from_onnx(data)
            return forest if names is None else Form.of(forest).build(names), None
        with np.errstate(all="ignore"):
            reader = import_module(module)
            forest = reader.read(data).build(names)
        # A graph can compute anything, so what we made of it is checked against running it.
        return forest, reader.check(data, forest) if name == "ONNX" else None
    except (HepgroveError, _core.ModelError) as error:
        raise HepgroveError(str(error)) from None
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {str(error)[:80]}".splitlines()[0]
        raise HepgroveError(
            f"is not a valid {name} model, or is cut off ({cause}): copy or save it again"
        ) from error


def _contents(path: Path) -> tuple[bytes, str, str]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            head = file.read(4096).lstrip(_BLANK)
            found = next((entry[1:] for entry in _FORMATS if re.match(entry[0], head)), None)
            if found is None:
                raise HepgroveError(
                    "is not a model that hepgrove reads: give ONNX, TMVA XML, XGBoost JSON or UBJ, "
                    "or LightGBM text. Pickles are never opened"
                )
            most = MAX_ONNX_BYTES if file is raw and head[:1] == _ONNX else MAX_OTHER_BYTES
            parts, size = [head], path.stat().st_size if file is raw else 0
            while size <= most and (part := file.read(1 << 22)):
                parts.append(part)
                size += 0 if file is raw and path.is_file() else len(part)
    except (OSError, EOFError, zlib.error) as error:
        raise HepgroveError(getattr(error, "strerror", None) or f"is damaged ({error})") from None
    if size > most:
        raise HepgroveError(f"holds over {most:,} bytes, the limit for {found[0]}")
    return b"".join(parts), *found
