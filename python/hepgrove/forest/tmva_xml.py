"""Parsing a TMVA weight file within limits, with its trees as columns instead of elements."""

from array import array
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hepgrove import _core
from hepgrove.errors import HepgroveError

MAX_DEPTH = 10_000
MAX_OTHER_ELEMENTS = 200_000
NODE_COLUMNS = ("IVar", "Cut", "cType", "nType", "res", "purity", "left", "right")
_CHILD_COLUMNS = {"l": NODE_COLUMNS.index("left"), "r": NODE_COLUMNS.index("right")}


@dataclass
class RawTree:
    attributes: dict[str, str]
    cells: "array[float]" = field(default_factory=lambda: array("d"))  # NODE_COLUMNS, row by row.


def parse(data: bytes) -> tuple[Element, list[RawTree]]:
    """The document without its trees, and the trees."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    trees: list[RawTree] = []
    open_nodes: list[int] = []  # Where the rows of a node's ancestors start.
    others = 0

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal others
        if tag == "Node":
            _add_node(trees[-1].cells, given, open_nodes)
        elif tag == "BinaryTree" and not open_nodes:
            trees.append(RawTree(given))
        elif open_nodes:
            raise ValueError(f"a node holds <{tag}>")
        else:
            # Checked here, since another method's weights may look like anything.
            if others == 0 and not given.get("Method", "").startswith("BDT"):
                method = given.get("Method", f"<{tag}>").partition("::")[0]
                raise HepgroveError(f"cannot convert {method}: give the weights of one TMVA BDT")
            others += 1
            builder.start(tag, given)
        if others > MAX_OTHER_ELEMENTS or len(trees) > _core.MAX_TREES:
            raise HepgroveError(
                f"has over {_core.MAX_TREES:,} trees or {MAX_OTHER_ELEMENTS:,} elements beside them"
            )

    def end(tag: str) -> None:
        if tag == "Node":
            open_nodes.pop()
        elif tag != "BinaryTree":
            builder.end(tag)

    def text(characters: str) -> None:
        if not open_nodes:
            builder.data(characters)

    def refuse_doctype(*_: object) -> None:
        raise HepgroveError(
            "has a DOCTYPE, which TMVA never writes and which can expand: remove it"
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse_doctype
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return builder.close(), trees


def _add_node(cells: "array[float]", given: dict[str, str], open_nodes: list[int]) -> None:
    if int(given.get("NCoef", 0)) > 0:
        raise HepgroveError("cannot convert Fisher cuts: train without UseFisherCuts")
    if len(open_nodes) >= MAX_DEPTH:
        raise HepgroveError(f"has a tree over {MAX_DEPTH:,} levels deep")
    if open_nodes:
        link = open_nodes[-1] + _CHILD_COLUMNS[given["pos"]]
        if cells[link] >= 0:
            raise ValueError("a node has two children on one side")
        cells[link] = len(cells) // len(NODE_COLUMNS)
    elif cells:
        raise ValueError("a tree has two roots")
    open_nodes.append(len(cells))
    cells.extend([float(given.get(name, "nan")) for name in NODE_COLUMNS[:-2]] + [-1, -1])
