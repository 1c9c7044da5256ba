"""The surrogate's commands: each chains its stage to the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hepgrove.errors import HepgroveError
from hepgrove.execution.executor import Executor
from hepgrove.files import PathLike
from hepgrove.report import surrogate_page
from hepgrove.study.folder import Folder, working_in
from hepgrove.surrogate import model, stages
from hepgrove.surrogate.model import Surrogate
from hepgrove.surrogate.records import Assessment, ForestSettings


def train(
    source: PathLike,
    output: PathLike,
    *,
    label: str | None = None,
    features: Sequence[str] | None = None,
    method: str | None = None,
    syst: float | None = None,
    forest: Mapping[str, Sequence[int | str]] | None = None,
    seed: int = 0,
    planes: Sequence[str] = (),
    executor: Executor | None = None,
    report: bool = True,
) -> Assessment:
    """Train on a labelled table or a scan's folder. `forest`, if only ``{}``, picks the paper's."""
    settings = None if forest is None else ForestSettings.parse(forest)
    if not 0 <= seed < 2**31:
        raise HepgroveError(f"--seed must be from 0 to {2**31 - 1}, not {seed}")
    _require_free(Path(output), Path(source), Folder(Path(output)).cutflow)
    points = stages.load_labelled(Path(source), label, features, method, syst)
    with working_in(output, executor) as (folder, workers):
        found = stages.train(Path(source), points, settings, seed, planes, folder, workers)
        if report:
            surrogate_page.write_report(*found, folder, workers)
    return found[0]


def check(
    trained: PathLike,
    source: PathLike,
    output: PathLike,
    *,
    label: str | None = None,
    method: str | None = None,
    syst: float | None = None,
    planes: Sequence[str] = (),
    executor: Executor | None = None,
    report: bool = True,
) -> Assessment:
    """The report of `train`, for a trained model on other labelled points."""
    names = Surrogate.load(trained).feature_names
    _require_free(
        Path(output), Path(source), Folder(Path(output)).cutflow, Path(output, model.FILE)
    )
    points = stages.load_labelled(Path(source), label, names, method, syst)
    with working_in(output, executor) as (folder, workers):
        found = stages.check(Path(trained), Path(source), points, planes, folder)
        if report:
            surrogate_page.write_report(*found, folder, workers)
    return found[0]


def _require_free(output: Path, source: Path, *signs: Path) -> None:
    ours = [(output / name).resolve() for name in (stages.POINTS, stages.ANSWERS)]
    if source.resolve() in ours:
        raise HepgroveError(f"{source} would be overwritten: give another folder to -o")
    is_foreign = not (output / ".hepgrove").exists() and any(path.exists() for path in ours)
    if is_foreign or any(sign.exists() for sign in signs):
        raise HepgroveError(f"{output} holds other results: give another folder to -o")
