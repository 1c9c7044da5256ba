"""Argument parsing. Everything else is imported late, so that ``--help`` is instant."""

import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from hepgrove import files
from hepgrove._version import VERSION
from hepgrove.cli import models, simulation, surrogate
from hepgrove.cli.options import Kind, Output, Scheduler, Storage, StudyFile, Workers
from hepgrove.errors import HepgroveError, describe

app = typer.Typer(
    help="From Delphes ROOT files to a boosted-tree search for new physics.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_STAGES = {
    "run": "Run every stage of a study, redoing only what has changed.",
    "select": "Write the feature tables and cutflows.",
    "train": "Select, then write the models and their held-out scores.",
    "evaluate": "Select and train, then write results.json.",
    "report": "Bring every stage up to date, then write report.html and the plots.",
    "scan": "Search at every point of a mass plane, and draw the contours.",
    "anomaly": "Search for a resonance without a signal model.",
    "export": "Select and train, then write ROOT trees and histograms.",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hepgrove {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    output: Output = Path("hepgrove-demo"),
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
) -> None:
    """Run a wino search on events that ship with hepgrove."""
    from hepgrove.demo.unpack import unpack

    study = unpack(output)
    _run_stage("run", study, output, executor, workers, scheduler, storage)
    print(f"Your template: {study}")


def _stage_command(
    context: typer.Context,
    study: StudyFile,
    output: Output,
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
) -> None:
    _run_stage(str(context.info_name), study, output, executor, workers, scheduler, storage)


for _name, _help in _STAGES.items():
    app.command(_name, help=_help, short_help=_help)(_stage_command)


@app.command(short_help="Search for the learners' parameters, which 'run' then uses.")
def tune(
    study: StudyFile,
    output: Output,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="The time budget. By default 10.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Stop once every search has this many.")
    ] = None,
    signals: Annotated[
        list[str] | None, typer.Option("--signal", metavar="NAME", help="Only this. May repeat.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help="Only this. May repeat.")
    ] = None,
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
) -> None:
    """Search for the learners' parameters, which 'run' then uses. A second call goes on."""
    from hepgrove import Executor, pipeline
    from hepgrove.report import terminal

    with Executor(executor, workers=workers, scheduler=scheduler, storage=storage) as pool:
        terminal.show_tuning(
            pipeline.tune(
                study,
                output,
                minutes=minutes,
                trials=trials,
                signals=signals or (),
                methods=methods or (),
                executor=pool,
            )
        )
    print(f"For the held-out Z: {shlex.join(['hepgrove', 'run', str(study), '-o', str(output)])}")


@app.command(short_help="Take a finished study's models and cuts, frozen, to new samples.")
def apply(
    finished: Annotated[Path, typer.Argument(metavar="FINISHED", help="The folder of a run.")],
    samples: Annotated[Path, typer.Argument(metavar="SAMPLES", help="YAML with the new samples.")],
    output: Output,
    executor: Kind = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
) -> None:
    """Take a finished study's models and cuts, frozen, to new samples."""
    from hepgrove import Executor, pipeline
    from hepgrove.report import terminal
    from hepgrove.study.folder import Folder

    with Executor(executor, workers=workers, scheduler=scheduler, storage=storage) as pool:
        terminal.show_results(pipeline.apply(finished, samples, output, executor=pool), yields=True)
    print(f"Results: {Folder(output).results}\nReport: {Folder(output).report}")


app.add_typer(surrogate.app, name="surrogate")
for _command in (
    simulation.simulate,
    models.convert,
    models.predict,
    models.objects,
    models.config,
):
    app.command(short_help=_command.__doc__)(_command)


def _run_stage(
    stage: str,
    study_file: Path,
    output: Path,
    kind: str | None,
    workers: int | None,
    scheduler: str | None,
    storage: str | None,
) -> None:
    from hepgrove.config.load import load_study
    from hepgrove.execution.executor import Executor

    with Executor(kind, workers=workers, scheduler=scheduler, storage=storage) as executor:
        study = load_study(study_file)
        from hepgrove import pipeline
        from hepgrove.report import terminal
        from hepgrove.study.folder import Folder

        folder = Folder(output)
        if stage == "select":
            terminal.show_cutflows(pipeline.select(study, output, executor=executor).cutflows)
            print(f"Tables: {folder.table('*')}\nCutflows: {folder.cutflow}")
        elif stage == "export":
            print(*pipeline.export(study, output, executor=executor), sep="\n")
        elif stage == "scan":
            terminal.show_scan(pipeline.scan(study, output, executor=executor))
            print(f"Table: {folder.scan_table}\nReport: {folder.report}")
        elif stage == "anomaly":
            terminal.show_anomaly(pipeline.anomaly(study, output, executor=executor))
            print(f"Results: {folder.anomaly}\nReport: {folder.report}")
        elif stage == "train":
            terminal.show_training(pipeline.train(study, output, executor=executor), folder)
        else:
            report = stage != "evaluate"
            terminal.show_results(pipeline.run(study, output, executor=executor, report=report))
            print(f"Results: {folder.results}" + f"\nReport: {folder.report}" * report)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda received, _: files.stop_now(128 + received))
    try:
        app(prog_name="hepgrove")
    except (HepgroveError, OSError) as error:
        sys.exit(f"error: {describe(error)}")
