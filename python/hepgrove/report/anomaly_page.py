"""The report of an anomaly study."""

from collections.abc import Iterator

from hepgrove.anomaly import hunt, idealised
from hepgrove.anomaly.records import AnomalyResults, Idealised, Sic
from hepgrove.execution.executor import Executor
from hepgrove.report import anomaly_words, figures, page
from hepgrove.report.figures import Content
from hepgrove.study.folder import Folder


def write_report(title: str, results: AnomalyResults, folder: Folder, executor: Executor) -> None:
    studies = _studies(results.idealised) if results.idealised else ()
    page.publish(
        "anomaly.html",
        title + results.model_dump_json(),
        figures.keyed([*studies, *_hunts(results)], folder),
        folder,
        executor,
        title=title,
        results=results,
        say=anomaly_words,
        fewest_left=idealised.FEWEST_LEFT,
        tested=1 - hunt.FIRST_TESTED / hunt.FOLDS,
    )


def _studies(ideal: Idealised) -> Iterator[Content]:
    headline = ideal.curves[0].case

    def varying(key: str) -> list[Sic]:
        """The curves that differ from the headline in nothing else."""
        same = {"features", "noise", "injected"} - {key}
        return [
            c
            for c in ideal.curves
            if c.case.model_dump(include=same) == headline.model_dump(include=same)
        ]

    by_size = sorted(
        (c for c in varying("injected") if c.case.injected is not None),
        key=lambda c: c.case.injected or 0,
    )
    ends = [c for c in varying("injected") if c.case.injected in (None, headline.injected)]
    studies = {
        "supervision": [
            ("supervised" if c.case.injected is None else "weakly supervised", c) for c in ends
        ],
        "noise features": [(f"{c.case.noise} noise", c) for c in varying("noise")],
        "feature sets": [(c.case.features, c) for c in varying("features")],
        "injected events": [(f"{c.case.injected} events", c) for c in by_size],
    }
    for name, curves in studies.items():
        if len({label for label, _ in curves}) > 1:
            yield f"sic/{name.split()[0]}", "anomaly_plots.sic", (name.capitalize(), curves)
    if len({c.case.injected for c in by_size}) > 1:
        methods = dict.fromkeys(c.case.method for c in by_size)
        own = {method: [c for c in by_size if c.case.method == method] for method in methods}
        yield "sic/strength", "anomaly_plots.injections", (own, ideal.data_events)


def _hunts(results: AnomalyResults) -> Iterator[Content]:
    mass = results.settings["mass"]
    for found in results.hunts:
        place, window = f"hunt/{found.name.split()[0]}", found.excesses[found.best].window
        own = [excess for excess in found.excesses if excess.window == window]
        yield f"{place}/p_values", "anomaly_plots.p_values", (found, mass)
        yield f"{place}/spectrum", "anomaly_plots.spectrum", (found.name, own, mass)
        yield f"{place}/sculpting", "anomaly_plots.sculpting", (found.name, own, mass)
