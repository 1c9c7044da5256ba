"""Writes the XML that TMVA::Reader loads. A classifier's probability p comes out as 2p - 1."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.sax.saxutils import escape

import numpy as np

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove._version import VERSION
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest import tmva_import
from hepgrove.forest.form import Form, in_rounds, single_leaf
from hepgrove.forest.parity import Witness

# The Reader takes some decisions by these, and looks for the number in brackets.
_RELEASES = {"TMVA Release": "4.2.1 [262657]", "ROOT Release": "6.20/00 [398336]"}


def write(forest: _core.Forest, witness: Witness) -> bytes:
    form = Form.of(forest)
    data = "\n".join(_document(form)).encode()
    # TMVA has no direction for NaN, so the check is on the other rows.
    whole = ~np.isnan(witness.rows).any(axis=1)
    scores = np.asarray(tmva_import.read(data).build(None).score(witness.rows[whole], True, 1))
    if form.task == Task.probability and form.n_outputs == 1:
        scores = (scores.astype(np.float64) + 1) / 2
    expected = replace(witness, rows=witness.rows[whole], scores=witness.scores[whole])
    expected.compare("the TMVA file", scores)
    return data


def _recipe(form: Form) -> tuple[str, bool, float, float]:
    """The analysis type; whether it is a gradient sum or a mean; and how to scale and shift it."""
    if form.missing_range:
        raise HepgroveError("TMVA cannot treat a value such as 0 or -999 as missing: use ONNX")
    single = form.n_outputs == 1
    if form.link == Link.softmax and not single:
        return "Multiclass", True, 1, 0
    if single and form.link in (Link.sigmoid, Link.tanh):  # tanh(m / 2) = 2 sigmoid(m) - 1
        return "Classification", True, 0.5 if form.link == Link.sigmoid else 1, 0
    if single and form.link == Link.identity:
        if form.task == Task.regression:
            return "Regression", True, 1, 0
        return "Classification", False, *((2, -1) if form.task == Task.probability else (1, 0))
    raise HepgroveError(
        f"TMVA cannot hold {form.n_outputs} output(s) with the {form.link.name} link: use ONNX"
    )


def _document(form: Form) -> Iterator[str]:
    kind, is_sum, scale, shift = _recipe(form)
    trees = in_rounds(form)
    if shift:
        trees[0] = single_leaf(form.base[0] + shift / scale)
    names = list(form.feature_names or ())
    # A classifier's Reader answers NaN with -999. The others would give an ordinary number.
    guards = [] if kind == "Classification" else [_nan_guard(len(names))] * form.n_outputs

    yield '<?xml version="1.0"?>\n<MethodSetup Method="BDT::BDT">\n<GeneralInfo>'
    for name, value in {
        **_RELEASES,
        "Creator": f"hepgrove {VERSION}",
        "AnalysisType": kind,
    }.items():
        yield f'<Info name="{name}" value="{value}"/>'
    yield "</GeneralInfo>\n<Options>"
    yield f'<Option name="BoostType" modified="Yes">{"Grad" if is_sum else "AdaBoost"}</Option>'
    yield '<Option name="UseYesNoLeaf" modified="Yes">False</Option>\n</Options>'
    yield f'<Variables NVar="{len(names)}">'
    yield from (f'<Variable VarIndex="{i}" {_described(name)}/>' for i, name in enumerate(names))
    yield '</Variables>\n<Spectators NSpec="0"/>'
    classes = {"Classification": ["Signal", "Background"], "Regression": ["Regression"]}.get(
        kind, [f"class_{i}" for i in range(form.n_outputs)]
    )
    yield f'<Classes NClass="{len(classes)}">'
    yield from (f'<Class Name="{name}" Index="{i}"/>' for i, name in enumerate(classes))
    yield "</Classes>"
    if kind == "Regression":
        yield f'<Targets NTrgt="1"><Target TargetIndex="0" {_described("target")}/></Targets>'
    yield from _transformations(form.matrix, names, 1 if len(classes) == 1 else len(classes) + 1)

    # With AnalysisType 1 the Reader adds up `res`; with 0 it averages `purity`.
    yield f'<MVAPdfs/>\n<Weights NTrees="{len(trees) + len(guards)}" AnalysisType="{int(is_sum)}">'
    weight = 0 if kind == "Regression" else 1  # A regression adds the first tree's.
    for i, nodes in enumerate([*trees, *guards]):
        mark = f' {tmva_import.NAN_GUARD}="1"' * (i >= len(trees))
        yield f'<BinaryTree type="DecisionTree" boostWeight="{weight}" itree="{i}"{mark}>'
        yield from _nodes(nodes, scale if is_sum else scale * len(trees))
        yield "</BinaryTree>"
    yield "</Weights>\n</MethodSetup>\n"


def _quoted(text: str) -> str:
    if not text.isprintable():
        raise HepgroveError(f"XML cannot hold the feature name {text!r}: rename it")
    # TMVA drops the blanks of the names that it is given, and then compares.
    return '"' + escape(text.replace(" ", ""), {'"': "&quot;"}) + '"'


def _described(name: str) -> str:
    text, internal = _quoted(name), re.sub(r"\W", "_", name, flags=re.ASCII)
    return (
        f'Expression={text} Label={text} Title={text} Unit="" Internal="{internal}" '
        'Type="F" Min="0" Max="0"'
    )


def _transformations(matrix: Sequence[float], names: list[str], copies: int) -> Iterator[str]:
    yield f'<Transformations NTransformations="{int(bool(matrix))}">'
    if matrix:
        yield '<Transform Name="Decorrelation">\n<Selection>'
        for side in ("Input", "Output"):
            yield f'<{side} N{side}s="{len(names)}">'
            for name in map(_quoted, names):
                yield f'<{side} Type="Variable" Label={name} Expression={name}/>'
            yield f"</{side}>"
        yield "</Selection>"
        entries = " ".join(map(repr, matrix))
        yield from [
            f'<Matrix Rows="{len(names)}" Columns="{len(names)}">{entries}</Matrix>'
        ] * copies
        yield "</Transform>"
    yield "</Transformations>"


def _nan_guard(n_features: int) -> Array:
    """A chain of tests for ``x >= -inf``, which only NaN fails."""
    rows: list[tuple[int, float, int, int, bool]] = []
    for feature in range(n_features):
        rows += [(feature, np.nan, len(rows) + 1, len(rows) + 2, True), (-1, np.nan, 0, 0, False)]
    return np.array([*rows, (-1, 0, 0, 0, False)], dtype=_core.NODE)


def _nodes(nodes: Array, scale: float) -> Iterator[str]:
    # x > threshold is x >= the next float. A threshold of NaN is the guard's.
    with np.errstate(over="ignore"):
        cuts = np.nextafter(nodes["value"], np.float32(np.inf))
    cuts, rows = np.where(np.isnan(cuts), -np.inf, cuts).tolist(), nodes.tolist()
    pending: list[tuple[int, str, int] | None] = [(0, "s", 0)]
    while pending:
        if (item := pending.pop()) is None:
            yield "</Node>"
            continue
        at, side, depth = item
        feature, value, left, right, _ = rows[at]
        start = f'<Node pos="{side}" depth="{depth}" NCoef="0" IVar="{feature}" cType="1" rms="0"'
        if feature < 0:
            leaf = f"{value * scale:.9g}"
            yield f'{start} Cut="0" res="{leaf}" purity="{leaf}" nType="1"/>'
        elif value == np.inf:  # It only separates NaN, and no cut lies above it.
            pending.append((left, side, depth))
        else:
            yield f'{start} Cut="{cuts[at]:.9g}" res="0" purity="0" nType="0">'
            pending += [None, (right, "r", depth + 1), (left, "l", depth + 1)]
