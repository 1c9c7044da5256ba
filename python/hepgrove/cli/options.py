"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, in YAML.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The output folder.")]
Kind = Annotated[
    str | None,
    typer.Option(
        "--executor",
        metavar="iterative|futures|dask",
        help="Where work runs. By default on local processes, unless it is short.",
    ),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes. By default one per core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A running dask scheduler to use.")
]
Storage = Annotated[
    str | None,
    typer.Option(metavar="PATH|URL", help="A place that dask workers see, if they do not see DIR."),
]
