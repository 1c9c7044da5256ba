"""The command that makes samples."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hepgrove.cli.options import Kind, Output, Scheduler, Workers


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _list_recipes(asked: bool) -> None:
    if asked:
        from hepgrove.simulate.process import recipes

        print(*(f"{name:15}{text}" for name, text in recipes().items()), sep="\n")
        raise typer.Exit


def simulate(
    process: Annotated[
        str, typer.Argument(metavar="PROCESS", help="A recipe, a Pythia card, or an LHE file.")
    ],
    output: Output,
    events: Annotated[
        str | None, _option("N", "For each point. By default a whole LHE file.")
    ] = None,
    detector: Annotated[
        str | None, _option("CARD", "slim (default), detector, fatjet, CMS, HLLHC, ... or a file.")
    ] = None,
    card: Annotated[Path | None, _option("FILE", "More Pythia settings.")] = None,
    slha: Annotated[
        Path | None, _option("FILE", "A spectrum, perhaps with ${placeholders}.")
    ] = None,
    grid: Annotated[
        list[str] | None, _option("NAME=VALUES", "Like m_lsp=1,100 or m_lsp=0:400:100. May repeat.")
    ] = None,
    points: Annotated[Path | None, _option("TABLE", "A row of parameters for each point.")] = None,
    name: Annotated[str | None, _option("TEXT", "Of the sample. By default the process's.")] = None,
    role: Annotated[str | None, _option("signal|background", "For the study's entry.")] = None,
    group: Annotated[str | None, _option("TEXT", "For the study's entry.")] = None,
    k_factor: Annotated[str | None, _option("K", "For the study's entry.")] = None,
    seed: Annotated[int | None, _option("N", "For other events. By default 0.")] = None,
    events_per_file: Annotated[
        str | None, _option("N", "A file is one job. By default 5000.")
    ] = None,
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    recipes: Annotated[
        bool, typer.Option("--recipes", callback=_list_recipes, is_eager=True, help="List them.")
    ] = False,
) -> None:
    """Make samples with Pythia 8 and Delphes. A second call goes on."""
    from hepgrove import Executor
    from hepgrove.report import terminal
    from hepgrove.simulate import stage

    with Executor(executor, workers=workers, scheduler=scheduler) as pool:
        done = stage.simulate(
            process,
            output,
            executor=pool,
            events=events,
            detector=detector,
            card=card,
            slha=slha,
            grid=grid,
            points=points,
            name=name,
            role=role,
            group=group,
            k_factor=k_factor,
            seed=seed,
            events_per_file=events_per_file,
        )
    terminal.show_simulation(done)
    print(f"For a study's 'include': {done.entries}")
