"""The command, the demo and the report, as a user meets them."""

import html
import json
import re
import subprocess
import sys

import pytest

from hepgrove import Results
from hepgrove.study.results import format_z
from support import QUICK, command, examples, sample, search, small_samples, write_study


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = command("demo", cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return folder / "hepgrove-demo", done.stdout


def test_the_demo_beats_the_cuts_with_every_learner(demo):
    folder, printed = demo
    results = Results.load(folder / "results.json")
    assert results.methods == ("lightgbm", "xgboost", "random_forest", "adaboost")
    for signal in ("wino_400_350", "wino_800_100"):
        for method in results.methods:
            assert results.get(signal, method, 0).gain > 1
            assert format_z(results.get(signal, method)) in printed
            assert (folder / "models" / signal / f"{method}.onnx").is_file()
    assert "Simulate more: ttbar_2l" in printed
    assert "\x1b" not in printed


def test_the_report_is_self_contained_and_its_plots_are_pdfs_too(demo):
    folder, _ = demo
    page = (folder / "report.html").read_text()
    links = re.findall(r'(?:src|href)="(.{0,22})', page)
    assert all(link.startswith(("#", "data:image/png;base64,")) for link in links)
    plots = list(folder.glob("plots/**/*.pdf"))
    assert page.count("<img") == len(plots) == 1 + 22 + 2 + 8 + 8
    assert all(plot.read_bytes().startswith(b"%PDF") for plot in plots)
    for row in Results.load(folder / "results.json").results:
        assert format_z(row) in page


def test_the_manuals_python_examples_run(demo):
    script = "\n".join(examples("python.md", "python"))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=demo[0], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "wino_800_100: " in done.stdout


def test_the_manuals_study_runs(demo):
    (demo[0] / "manual.yaml").write_text(*examples("study-file.md", "yaml"))
    done = command("evaluate", "manual.yaml", "-o", "manual", cwd=demo[0])
    assert (done.returncode, done.stderr) == (0, "")
    assert "shallow" in done.stdout


def test_the_demos_study_is_a_template_and_edits_are_kept(demo):
    folder, _ = demo
    study = folder / "study.yaml"
    edited = study.read_text().replace("3000 /fb", "300 /fb")
    study.write_text(edited)
    assert command("select", study, "-o", folder / "mine").returncode == 0
    assert json.loads((folder / "mine/cutflow.json").read_text())["luminosity_per_fb"] == 300
    again = command("demo", "-o", folder)
    assert again.returncode == 1
    assert "hepgrove run" in again.stderr
    assert study.read_text() == edited


def test_each_stage_is_a_command(tmp_path):
    study = write_study(tmp_path)
    stages = {
        "select": "features",
        "train": "models",
        "evaluate": "results.json",
        "report": "report.html",
    }
    for stage, output in stages.items():
        assert not (tmp_path / "out" / output).exists()
        done = command(stage, study, "-o", tmp_path / "out")
        assert (done.returncode, done.stderr) == (0, "")
        assert (tmp_path / "out" / output).exists()
        assert output in done.stdout


def test_users_text_stays_text(tmp_path, capsys):
    from hepgrove.report import terminal

    names = ["<script>$x^$ [bold]", "_t#bar{t} & \\frac{ é 中", "<i>SR [red] $"]
    wino, wz, _ = small_samples().values()
    results = search(
        tmp_path,
        {names[0]: wino, names[1]: wz},
        learners=[QUICK | {"name": "<u>{{ 7 * 7 }}"}],
        regions={names[2]: ["met > 50"]},
        report=True,
    )
    page = (tmp_path / "out/report.html").read_text()
    assert not re.search("<script|<i>|<u>", page)
    assert all(html.escape(name) in page for name in [*names, "<u>{{ 7 * 7 }}"])
    terminal.show_results(results)
    printed = capsys.readouterr().out
    assert names[0] in printed
    assert names[2] in printed


def test_errors_are_one_line_without_a_traceback(tmp_path):
    study = write_study(tmp_path, {"zz": sample("zz.00.root")})
    (tmp_path / "file").touch()
    for arguments, message in (
        (["run", tmp_path / "absent.yaml", "-o", tmp_path], "absent.yaml: No such file"),
        (["run", study, "-o", tmp_path], "use 'hepgrove select'"),
        (["select", study, "-o", tmp_path / "file"], "is a file"),
        (["select", study, "-o", tmp_path / "file/below"], "Not a directory"),
        (["select", study, "-o", tmp_path, "--executor", "desk"], "did you mean 'dask'"),
    ):
        done = command(*arguments)
        assert done.returncode == 1
        assert re.fullmatch(f"error: .*{message}.*\n", done.stderr)


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "hepgrove", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert not re.search(r"\| +(numpy|pydantic|rich)$", done.stderr, re.MULTILINE)
