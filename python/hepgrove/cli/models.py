"""The commands that work on a model, outside any study."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hepgrove.cli import native
from hepgrove.errors import HepgroveError

Tree = Annotated[
    str | None, typer.Option(metavar="NAME", help="The tree to read, if a ROOT file has several.")
]
Features = Annotated[
    str | None,
    typer.Option(metavar="A,B,...", help="The model's feature names in order, if it has none."),
]


def split_names(features: str | None) -> list[str] | None:
    return None if features is None else [name.strip() for name in features.split(",")]


def convert(
    source: Annotated[Path, typer.Argument(metavar="MODEL", help="A model, or a table.")],
    output: Annotated[
        Path, typer.Argument(metavar="OUT", help=".onnx or .xml; for a table, .root or .parquet.")
    ],
    via: Annotated[
        str | None, typer.Option(metavar="onnxmltools", help="Write that package's ONNX graph.")
    ] = None,
    features: Features = None,
    tree: Tree = None,
) -> None:
    """Convert a model to ONNX or TMVA XML, or a table to a ROOT tree or Parquet."""
    if output.exists() and output.samefile(source):
        raise HepgroveError(f"{output} is the input too: give another name")
    if output.suffix.lower() in (".root", ".parquet") and not via and not features:
        from hepgrove.tables import formats

        formats.write(output, formats.read(source, tree=tree))
    else:
        from hepgrove.forest.forest import Forest

        Forest.load(source, split_names(features)).save(output, via=via)
    print(f"Wrote {output}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="In any format that we read.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Parquet, CSV or a ROOT tree.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help=".parquet or .root.")
    ],
    margin: Annotated[
        bool, typer.Option("--margin", help="Add the margin, on which a study's thresholds lie.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Instead of 'score' or 'margin'.")
    ] = None,
    features: Features = None,
    tree: Tree = None,
    particles: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The table's particles, for cnn, efn or pfn."),
    ] = None,
) -> None:
    """Copy a table with a model's scores added. Columns are matched by name."""
    from hepgrove.learn.models import load_model
    from hepgrove.learn.predict import predict_table

    if output.suffix.lower() == ".root" and output.exists() and output.samefile(table):
        raise HepgroveError(f"{output} is the input too, and may hold more: give another name")
    forest = load_model(model, split_names(features))
    name = name or ("margin" if margin else "score")
    n_rows = predict_table(
        forest, table, output, tree=tree, name=name, margin=margin, particles=particles
    )
    print(f"Wrote {n_rows:,} rows to {output}")


def objects(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A Delphes file.")],
    study: Annotated[
        Path | None,
        typer.Option("--study", metavar="STUDY", help="Take its analysis and settings."),
    ] = None,
    extended: Annotated[
        bool, typer.Option("--extended", help="For a model of 'features: extended'.")
    ] = False,
) -> None:
    """Print the selected events' objects, as hepgrove-trigger reads them."""
    from hepgrove.config.load import load_study
    from hepgrove.events.stream import object_lines
    from hepgrove.processors import make_analysis

    chosen = study and load_study(study)
    name, settings = (chosen.analysis, chosen.settings) if chosen else ("trilepton", {})
    settings = settings | {"extended": True} if extended else settings
    analysis = make_analysis(name, settings, chosen.path.parent if chosen else Path())
    lines = object_lines(name.lower(), analysis, file)
    sys.stdout.writelines(line + "\n" for line in lines)


def config(
    cflags: Annotated[bool, typer.Option("--cflags", help="Flags for compiling.")] = False,
    ldflags: Annotated[bool, typer.Option("--ldflags", help="Flags for linking.")] = False,
    cmake_dir: Annotated[bool, typer.Option("--cmake-dir", help="For hepgrove_DIR.")] = False,
    include_dir: Annotated[bool, typer.Option("--include-dir", help="The headers.")] = False,
    library: Annotated[
        bool, typer.Option("--library", help="The shared library, for ROOT.")
    ] = False,
) -> None:
    """Print what it takes to use the C++ library."""
    answers = {
        native.CFLAGS: cflags,
        native.LDFLAGS: ldflags,
        str(native.CMAKE_DIR): cmake_dir,
        str(native.PREFIX / "include"): include_dir,
        str(native.SHARED_LIBRARY): library,
    }
    if not any(answers.values()):
        raise HepgroveError("ask for --cflags, --ldflags, --cmake-dir, --include-dir or --library")
    print(*(answer for answer, asked in answers.items() if asked))
