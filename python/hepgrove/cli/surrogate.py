"""The commands under ``hepgrove surrogate``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from hepgrove.cli.models import split_names
from hepgrove.cli.options import Kind, Output, Scheduler, Storage, Workers
from hepgrove.errors import HepgroveError, resolve

app = typer.Typer(
    help="Learn which points of a model are excluded.", no_args_is_help=True, rich_markup_mode=None
)

Trained = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of 'surrogate train'.")]
Source = Annotated[
    Path, typer.Argument(metavar="TABLE", help="Labelled points, or a scan's folder.")
]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="By default 'allowed'.")]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a scan. By default the first.")
]
Syst = Annotated[
    float | None, typer.Option(metavar="S", help="Of a scan. By default the headline.")
]
Planes = Annotated[
    list[str] | None, typer.Option("--plane", metavar="A,B", help="A projection. May repeat.")
]
Csv = Annotated[Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The file to write.")]
Seed = Annotated[int, typer.Option(metavar="N", help="For the random numbers.")]


def _tried(default: int) -> Any:
    return typer.Option(
        metavar="N,...", help=f"For the forest's grid search. By default {default}."
    )


@app.command()
def train(
    table: Source,
    output: Output,
    label: Label = None,
    features: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="By default every column of numbers.")
    ] = None,
    method: Method = None,
    syst: Syst = None,
    model: Annotated[
        str, typer.Option(metavar="default|forest", help="'forest' is the SUSY-AI paper's.")
    ] = "default",
    trees: Annotated[str | None, _tried(900)] = None,
    depth: Annotated[str | None, _tried(30)] = None,
    max_features: Annotated[str | None, _tried(12)] = None,
    seed: Seed = 0,
    planes: Planes = None,
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
) -> None:
    """Train on labelled points, SLHA files or a scan."""
    from hepgrove import Executor, surrogate_pipeline

    given = {"trees": trees, "depth": depth, "max_features": max_features}
    grid = {key: values for key, text in given.items() if (values := split_names(text))}
    is_forest = resolve(model, ["default", "forest"], "model") == "forest"
    if grid and not is_forest:
        raise HepgroveError("--trees, --depth and --max-features need '--model forest': add it")
    with Executor(executor, workers=workers, scheduler=scheduler, storage=storage) as pool:
        found = surrogate_pipeline.train(
            table,
            output,
            label=label,
            features=split_names(features),
            method=method,
            syst=syst,
            forest=grid if is_forest else None,
            seed=seed,
            planes=planes or (),
            executor=pool,
        )
    _show(found, output)


@app.command()
def predict(
    trained: Trained,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="SLHA files, folders or tables.")
    ],
    output: Csv,
) -> None:
    """Say which points are allowed, and how surely."""
    from hepgrove.surrogate import answers
    from hepgrove.surrogate.model import Surrogate

    _require_new_csv(output, inputs)
    tally = answers.predict(Surrogate.load(trained), inputs, output)
    print(f"Wrote {output}: {tally.allowed:,} allowed, {tally.excluded:,} excluded.")
    if tally.out_of_range:
        print(f"{tally.out_of_range:,} of them lie outside the training range: see 'out_of_range'.")
    if tally.problems:
        sys.exit("\n  ".join([f"error: {len(tally.problems):,} left out:", *tally.problems]))


@app.command()
def check(
    trained: Trained,
    table: Source,
    output: Output,
    label: Label = None,
    method: Method = None,
    syst: Syst = None,
    planes: Planes = None,
) -> None:
    """Test a trained model on other labelled points."""
    from hepgrove import surrogate_pipeline

    options: dict[str, Any] = {"label": label, "method": method, "syst": syst}
    _show(surrogate_pipeline.check(trained, table, output, planes=planes or (), **options), output)


@app.command()
def suggest(
    trained: Trained,
    output: Csv,
    candidates: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="To choose from. By default random points."),
    ] = None,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many.")] = 100,
    seed: Seed = 0,
) -> None:
    """List the points to simulate next, where the model is least sure."""
    from hepgrove.surrogate import answers, stages
    from hepgrove.surrogate.model import Surrogate

    _require_new_csv(output, candidates or [])
    surrogate = Surrogate.load(trained)
    known = stages.training_points(trained, surrogate)
    count = answers.suggest(surrogate, known, candidates or [], n, abs(seed), output)
    print(f"Wrote {count:,} points to {output}")


def _require_new_csv(output: Path, inputs: list[Path]) -> None:
    if output.suffix.lower() != ".csv":
        raise HepgroveError(f"{output}: the name must end in .csv")
    if output.resolve() in [path.resolve() for path in inputs]:
        raise HepgroveError(f"{output} is an input too: give another name")


def _show(found: Any, output: Path) -> None:
    from hepgrove.report import terminal
    from hepgrove.study.folder import Folder

    terminal.show_assessment(found)
    print(f"Report: {Folder(output).report}")
