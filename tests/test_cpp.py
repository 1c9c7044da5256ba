"""The C++ library from separate projects, and the trigger program."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cmake
import ninja
import numpy as np
import pytest
import uproot

from hepgrove import Forest, _core
from hepgrove.forest.onnx_format import to_onnx
from hepgrove.processors import Trilepton
from models import events, fitted, lgbm
from support import (
    EVENTS,
    ROOT,
    command,
    examples,
    output_of_program,
    sample,
    search,
    select,
    table,
)
from test_engine import random_forest

BIN = Path(sys.executable).parent
CMAKE = Path(cmake.CMAKE_BIN_DIR, "cmake")
NINJA = Path(ninja.BIN_DIR, "ninja")


def config(*options):
    return command("config", *options).stdout.split()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return search(folder), folder / "out/models/wino/lightgbm.onnx", folder / "out"


@pytest.fixture
def project(tmp_path, study):
    (tmp_path / "main.cpp").write_text(examples("cpp.md", "cpp")[0])
    (tmp_path / "CMakeLists.txt").write_text(*examples("cpp.md", "cmake"))
    shutil.copy(study[1], tmp_path / "model.onnx")
    return tmp_path


def assert_example_runs(program, project):
    printed = output_of_program(program, cwd=project, env={}).split()
    forest = Forest.load(project / "model.onnx")
    assert printed[:21] == forest.feature_names
    assert np.float32(printed[21:]).tolist() == [forest.predict(np.full(21, 50))[0]] * 2


def build_with_cmake(source, build, *options, env=None):
    generator = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={NINJA}"]
    output_of_program(CMAKE, "-S", source, "-B", build, *generator, *options, env=env)
    output_of_program(CMAKE, "--build", build, env=env)


def test_installed_with_cmake_and_no_python(project):
    (tools := project / "tools").mkdir()
    for name in ("c++", "as", "ld", "ar", "ranlib", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    bare = {"PATH": str(tools)}
    build_with_cmake(ROOT, project / "library", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", env=bare)
    output_of_program(
        CMAKE, "--install", project / "library", "--prefix", project / "prefix", env=bare
    )
    shutil.rmtree(project / "library")
    build_with_cmake(
        project, project / "build", f"-DCMAKE_PREFIX_PATH={project / 'prefix'}", env=bare
    )
    assert_example_runs(project / "build/score", project)
    assert "Usage" in output_of_program(project / "prefix/bin/hepgrove-trigger", "--help", env={})


def test_linked_with_the_packages_flags(project):
    output_of_program(
        "c++", "main.cpp", *config("--cflags", "--ldflags"), "-o", "score", cwd=project
    )
    assert_example_runs(project / "score", project)


def test_found_by_cmake_in_the_package(project):
    build_with_cmake(project, project / "build", f"-Dhepgrove_DIR={config('--cmake-dir')[0]}")
    assert_example_runs(project / "build/score", project)


def test_inside_rdataframe(root_compiler, project, study):
    assert (
        command("convert", study[2] / "features/wz.parquet", project / "table.root").returncode == 0
    )
    (project / "score.C").write_text(examples("cpp.md", "cpp")[1])
    (line,) = (block for block in examples("cpp.md", "sh") if "score.C" in block)
    path = os.pathsep.join([str(BIN), os.environ["PATH"]])
    output_of_program("bash", "-ec", line, cwd=project, env=os.environ | {"PATH": path})
    with uproot.open({project / "scored.root": "events"}) as tree:
        found = tree.arrays(library="np")
    assert len(found["score"]) == len(table(study[2] / "features/wz.parquet")["met"])
    np.testing.assert_array_equal(found["score"], Forest.load(study[1]).predict(found))


def test_scoring_allocates_nothing_and_gives_pythons_bits_on_any_thread(tmp_path):
    source = ROOT / "tests/cpp/promises.cpp"
    output_of_program("c++", source, *config("--cflags", "--ldflags"), "-o", tmp_path / "promises")
    for case in (("xgboost", 2), ("lightgbm", 3), ("extra trees", 2), ("xgboost, 0 is missing", 2)):
        model, x = fitted(*case, missing=True)
        forest, rows = Forest.from_model(model), np.tile(x, (30, 1))
        forest.save(tmp_path / "m.onnx")
        rows.tofile(tmp_path / "rows.bin")
        output_of_program(tmp_path / "promises", "m.onnx", cwd=tmp_path)
        assert (tmp_path / "scores.bin").read_bytes() == forest.predict(rows).tobytes()


def test_the_loader_under_the_sanitizers(tmp_path):
    flags = ["-std=c++17", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O0"]
    sources = [ROOT / "tests/cpp/fuzz_loader.cpp", *ROOT.glob("cpp/src/*.cpp")]
    output_of_program(
        "c++", *flags, f"-I{ROOT}/cpp/include", *sources, "-pthread", "-o", tmp_path / "fuzz"
    )
    for seed, (groups, outputs) in enumerate([(1, 1), (2, 3), (1, 2)]):
        parts, x = random_forest(seed, 3, 5, 3, groups, outputs, _core.Link.softmax)
        rules = [{}, {"missing_range": [0, 1]}, {"matrix": [0.5] * x.shape[1] ** 2, "nan_score": 7}]
        (tmp_path / f"{seed}.onnx").write_bytes(to_onnx(_core.Forest(*parts, **rules[seed])))
    loaded, refused = map(
        int, output_of_program(tmp_path / "fuzz", 3000, *tmp_path.glob("*.onnx")).split()
    )
    assert min(loaded, refused) > 500


def trigger(stream, *arguments):
    line = [BIN / "hepgrove-trigger", *map(str, arguments)]
    return subprocess.run(line, input=stream, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def stream():
    return command("objects", EVENTS / "wz_pt0to100.00.root").stdout


def decisions(path):
    entry, value, accepted = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    return entry, value.astype(np.float32), accepted.astype(bool)


def test_the_trigger_gives_the_bits_of_predict_on_the_table(study, stream, tmp_path):
    results, model, out = study
    columns, forest = table(out / "features/wz.parquet"), Forest.load(model)
    threshold = results.get("wino").threshold
    for options, expected, cut in (
        ([], forest.predict(columns), 0.5),
        (["--min-margin", repr(threshold)], forest.margin(columns), threshold),
    ):
        done = trigger(stream, model, "--output", tmp_path / "d.csv", *options)
        np.testing.assert_equal(
            decisions(tmp_path / "d.csv"), (columns["entry"], expected, expected >= cut)
        )
        assert f"accept rate: {np.mean(expected >= cut):.6g}\n" in done.stdout
        assert re.search(r"median [\d.]+, 99% [\d.]+, 99.9% [\d.]+", done.stdout)


def test_the_trigger_follows_a_studys_settings_and_choice_of_features(tmp_path):
    settings = {"jet_pt": 40, "z_mass": 40}
    columns = table(
        select(tmp_path, {"s": sample("zz.00.root")}, settings=settings).tables["s"].path
    )
    names = list(reversed(Trilepton.features[5:]))
    x = np.column_stack([columns[name] for name in names])
    forest = Forest.from_model(lgbm().fit(x, columns["mt"] + columns["ht_jet"] > 60), names)
    forest.save(tmp_path / "m.onnx")
    stream = command("objects", EVENTS / "zz.00.root", "--study", tmp_path / "study.yaml").stdout
    assert trigger(stream, tmp_path / "m.onnx", "--output", tmp_path / "d.csv").returncode == 0
    np.testing.assert_array_equal(decisions(tmp_path / "d.csv")[1], forest.predict(columns))


def test_the_trigger_refuses_a_model_of_other_features(stream, tmp_path):
    Forest.from_model(lgbm().fit(*events()), ["met", "mt", "m_bb", "n_jets", "m_3l"]).save(
        tmp_path / "m.onnx"
    )
    done = trigger(stream, tmp_path / "m.onnx")
    assert done.returncode == 1
    assert "'m_bb' is not among the trilepton features" in done.stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:-1], "stops before its 'end' line"),
        (lambda lines: lines[:3] + lines[4:], "another number of events"),
        (lambda lines: lines[1:], "line 1: this is no stream"),
        (lambda lines: [*lines[:2], lines[2].replace(".", ","), *lines[3:]], "line 3: expected a"),
        (lambda lines: [lines[0], "0 10 0 1 20 0 0 1 0 0", "end 1"], "line 2: .*three leptons"),
        (lambda lines: [lines[0], "0 10 0 999999999"], "line 2: .*out of range"),
    ],
)
def test_a_bad_stream_leaves_no_output(study, stream, tmp_path, spoil, message):
    done = trigger("\n".join(spoil(stream.splitlines())), study[1], "--output", tmp_path / "d.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(f"error: .*{message}.*\n", done.stderr)
    assert not list(tmp_path.iterdir())


def test_the_trigger_does_not_overwrite_its_model(study, stream, tmp_path):
    model = shutil.copy(study[1], tmp_path / "m.onnx")
    assert "is the model too" in trigger(stream, model, "--output", model).stderr
    assert model.read_bytes() == study[1].read_bytes()


def test_the_trigger_computes_the_extended_features(shared, tmp_path):
    path = shared / "samples/trilepton/wino_400_350.00.root"
    found = select(tmp_path, {"s": sample(path)}, features="extended")
    columns, names = table(found.tables["s"].path), [*Trilepton.extended, *Trilepton.features]
    x = np.column_stack([columns[name] for name in names])
    forest = Forest.from_model(lgbm().fit(x, np.arange(len(x)) % 2), names)
    forest.save(tmp_path / "m.onnx")
    stream = command("objects", path, "--extended").stdout
    assert trigger(stream, tmp_path / "m.onnx", "--output", tmp_path / "d.csv").returncode == 0
    np.testing.assert_array_equal(decisions(tmp_path / "d.csv")[1], forest.predict(columns))
    assert "--extended" in trigger(command("objects", path).stdout, tmp_path / "m.onnx").stderr
