"""Formulas of columns, such as ``met / sqrt(ht)``. They are parsed, never evaluated as code."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array
from hepgrove.config import quantities
from hepgrove.errors import HepgroveError, resolve

MAX_LENGTH = 2000
MAX_DEPTH = 100

_UNSIGNED = quantities.NUMBER.removeprefix("[-+]?")
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>{_UNSIGNED})|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?"
    r"|(?P<sign>\*\*|[<>=!]=|&&|\|\||[-+*/^<>=≤≥≠(),&|!]))"
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "^": "**", "!": "not"}
_SPELLINGS |= {"&&": "and", "&": "and", "||": "or", "|": "or"}
_WORDS = ("and", "or", "not")
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    # A condition is 1, 0, or NaN if it rests on a missing value.
    ast.Not: lambda a: 1 - a,
    ast.And: lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    ast.Or: lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
}
_PLAIN = ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
# Each function, and its number of arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _PLAIN},
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "hypot": (np.hypot, 2),
    "atan2": (np.arctan2, 2),
    "delta_phi": (lambda a, b: np.abs((a - b + np.pi) % (2 * np.pi) - np.pi), 2),
    "missing": (lambda a: 1.0 * np.isnan(a), 1),
    "where": (lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b)), 3),
}


class Unreadable(HepgroveError):
    """The text is no formula. The caller knows what kind of one to suggest."""


@dataclass(frozen=True)
class Expression:
    text: str
    columns: tuple[str, ...]
    tree: ast.expr  # Column i has the name `_i`.

    @classmethod
    def parse(cls, text: str, known: Iterable[str]) -> Self:
        if len(text) > MAX_LENGTH:
            raise HepgroveError(f"a formula can have {MAX_LENGTH} characters: define it in parts")
        source, columns = _translate(text, list(known))
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise Unreadable from None
        _check(tree, 0)
        if not columns:
            raise Unreadable
        return cls(text, tuple(columns), tree)

    @property
    def is_condition(self) -> bool:
        return _is_condition(self.tree)

    def values(self, table: Mapping[str, Array]) -> Array:
        """In double precision. Whatever rests on a missing value (NaN) is NaN."""
        with np.errstate(all="ignore"):
            found = _evaluate(self.tree, [table[name] for name in self.columns])
        return np.asarray(found, dtype=np.float64)


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _WORDS
    return name if plain else f"`{name}`"


def _translate(text: str, known: list[str]) -> tuple[str, list[str]]:
    """To Python's syntax, with nothing of the user's spelling left."""
    pieces = re.split("(`[^`]*`)", text)
    text = " ".join(piece if i % 2 else quantities.plain(piece) for i, piece in enumerate(pieces))
    tokens, position = [], 0
    while position < len(text.rstrip()):
        if not (token := _TOKEN.match(text, position)):
            raise Unreadable
        tokens.append(token)
        position = token.end()
    words: list[str] = []
    columns: list[str] = []
    for token in tokens:
        name = token["name"] or ""
        if token["number"]:
            words.append(repr(quantities.number(token["number"])))
        elif token["sign"]:
            words.append(_SPELLINGS.get(token["sign"], token["sign"]))
        elif name.lower() in _WORDS:
            words.append(token[0].lower().strip())
        elif token["call"]:
            words.append(resolve(name, _FUNCTIONS, "function") + "(")
        elif words and (words[-1][-1].isdigit() or words[-1] == ")"):  # Such as a unit.
            raise Unreadable
        else:
            columns.append(resolve(name or token["quoted"], known, "feature"))
            words.append(f"_{len(columns) - 1}")
    return " ".join(words), columns


def _is_condition(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Call(func=ast.Name(id="missing")):
            return True
    return False


def _check(node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise HepgroveError(f"a formula can be {MAX_DEPTH} operations deep: define it in parts")
    parts: list[ast.expr]
    match node:
        case ast.Constant() | ast.Name():
            parts = []
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            parts = [node.left, node.right]
        case ast.UnaryOp(op=op) if not isinstance(op, ast.Not) or _is_condition(node.operand):
            parts = [node.operand]
        case ast.BoolOp() if all(map(_is_condition, node.values)):
            parts = node.values
        case ast.Compare() if len(node.ops) == 1 or _is_range(node):
            parts = [node.left, *node.comparators]
            if any(_is_number(a) and _is_number(b) for a, b in pairwise(parts)):
                raise Unreadable
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
            parts = node.args
            if len(parts) != _FUNCTIONS[name][1]:
                raise HepgroveError(f"{name}() takes {_FUNCTIONS[name][1]} argument(s)")
        case _:
            raise Unreadable
    for part in parts:
        _check(part, depth + 1)


def _is_range(node: ast.Compare) -> bool:
    signs = {type(op) for op in node.ops}
    return signs <= {ast.Lt, ast.LtE} or signs <= {ast.Gt, ast.GtE}


def _is_number(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _evaluate(node: Any, columns: list[Array]) -> Any:
    def of(part: ast.expr) -> Any:
        return _evaluate(part, columns)

    def compare(op: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        # In the precision of the columns: in double precision, a stored 0.1 is above 0.1.
        a, b = np.float32(of(left)), np.float32(of(right))
        return np.where(np.isnan(a) | np.isnan(b), np.nan, _OPERATORS[type(op)](a, b))

    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return columns[int(node.id[1:])].astype(np.float64)
        case ast.BinOp():
            a, b = of(node.left), of(node.right)
            # NaN to the power of zero would be one.
            return np.where(np.isnan(a) | np.isnan(b), np.nan, _OPERATORS[type(node.op)](a, b))
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](of(node.operand))
        case ast.BoolOp():
            return reduce(_OPERATORS[type(node.op)], map(of, node.values))
        case ast.Compare():
            tests = map(compare, node.ops, [node.left, *node.comparators], node.comparators)
            return reduce(_OPERATORS[ast.And], tests)
    return _FUNCTIONS[node.func.id][0](*map(of, node.args))
