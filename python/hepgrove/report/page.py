"""The last stage: one self-contained page, and its plots as PDF files."""

from collections.abc import Mapping
from typing import Any

import jinja2

from hepgrove.execution.executor import Executor
from hepgrove.report import figures, words
from hepgrove.report.figures import Plot
from hepgrove.stats import thresholds
from hepgrove.stats.binning import FEW_EVENTS
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.results import Results, format_z

_SECONDS_PER_PLOT = 0.5


def write_report(
    title: str,
    results: Results,
    plots: Mapping[str, Plot],
    folder: Folder,
    executor: Executor,
    *,
    template: str = "report.html",
) -> None:
    publish(
        template,
        title + results.model_dump_json(),
        plots,
        folder,
        executor,
        title=title,
        results=results,
        cutflows=words.by_cuts(results.samples),
        group_systematics=words.group_systematics(results),
        compared=words.compared,
        few_events=FEW_EVENTS,
        remarks=words.remarks(results),
        checks=words.checks(results.samples),
        most_overlaid=figures.MOST_SIGNALS_OVERLAID,
        floor=thresholds.MIN_EFFECTIVE_BACKGROUND,
        least_efficiency=thresholds.MIN_SIGNAL_EFFICIENCY,
    )


def publish(
    template: str,
    shown: str,
    plots: Mapping[str, Plot],
    folder: Folder,
    executor: Executor,
    **values: Any,
) -> None:
    """Draw the plots and fill the template. `shown` changes whenever the `values` do."""
    missing = [plot for plot in plots.values() if not plot.cached.exists()]
    executor.run(figures.draw, missing, label="Plotting", seconds=_SECONDS_PER_PLOT * len(missing))
    outputs = {folder.plot(name): Output.copy_of(plot.cached) for name, plot in plots.items()}
    key = digest(template, shown, [plot.cached.name for plot in plots.values()])
    outputs[folder.report] = Output.of_text(key, lambda: _render(template, plots=plots, **values))
    folder.publish("report", outputs)


def _render(template: str, **values: Any) -> str:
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
        chance=words.chance,
        gain=words.gain,
        parameters=words.parameters,
        percent=words.percent,
        scan_models=words.scan_models,
        share=words.share,
        z=format_z,
    )
    return environment.get_template(template).render(**values)
