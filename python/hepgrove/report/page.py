"""The last stage: one self-contained page, and its plots as PDF files."""

from collections.abc import Mapping

import jinja2

from hepgrove.execution.executor import Executor
from hepgrove.report import figures, words
from hepgrove.report.figures import Plot
from hepgrove.stats import thresholds
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Results, format_z
from hepgrove.study.select import Selection
from hepgrove.study.train import Training

_SECONDS_PER_PLOT = 0.5


def write_report(
    plan: Plan,
    selection: Selection,
    training: Training,
    results: Results,
    folder: Folder,
    executor: Executor,
) -> None:
    plots = figures.plan_plots(plan, selection, training, results, folder)
    missing = [plot for plot in plots.values() if not plot.cached.exists()]
    executor.run(figures.draw, missing, label="Plotting", seconds=_SECONDS_PER_PLOT * len(missing))
    outputs = {folder.plot(name): Output.copy_of(plot.cached) for name, plot in plots.items()}
    title = plan.study.path.name
    key = digest(title, results.model_dump_json(), [plot.cached.name for plot in plots.values()])
    outputs[folder.report] = Output.of_text(key, lambda: render(title, results, plots))
    folder.publish("report", outputs)


def render(title: str, results: Results, plots: Mapping[str, Plot]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hepgrove.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=words.amount,
        cautions=words.cautions,
        gain=words.gain,
        percent=words.percent,
        z=format_z,
    )
    return environment.get_template("report.html").render(
        title=title,
        results=results,
        plots=plots,
        remarks=words.remarks(results),
        checks=words.checks(results.samples),
        most_overlaid=figures.MOST_SIGNALS_OVERLAID,
        floor=thresholds.MIN_EFFECTIVE_BACKGROUND,
        least_efficiency=thresholds.MIN_SIGNAL_EFFICIENCY,
    )
