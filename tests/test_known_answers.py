"""The full samples, against numbers from two other implementations of the analysis."""

import numpy as np
import pytest
import yaml

from support import DEMO, search, select

COUNTS = {
    "wino_400_350": (13554, 1471.29),
    "wino_500_430": (18572, 784.76),
    "wino_800_100": (6333, 116.44),
    "wino_1200_100": (5297, 9.85),
    "wz_pt0to100": (41526, 323072),
    "wz_pt100to250": (28165, 52021),
    "wz_pt250": (24900, 3812),
    "zz": (7008, 68871),
    "ttbar_2l": (219, 48010),
}
# Region; s and b with their errors; Z at 0 and 0.1; LightGBM's mean Z and error at 0 and 0.1.
POINTS = {
    "wino_400_350": ("SR-A", 411.51, 6.68, 2780.4, 626.9, 7.623, 1.389, (12.6, 1.1), (2.2, 0.5)),
    "wino_500_430": ("SR-B", 168.30, 2.67, 4962.8, 674.3, 2.376, 0.332, (4.6, 0.5), (0.85, 0.2)),
    "wino_800_100": ("SR-C", 42.51, 0.88, 25.47, 4.76, 6.960, 5.953, (10.0, 0.6), (9.6, 0.6)),
    "wino_1200_100": ("SR-C", 4.560, 0.092, 25.47, 4.76, 0.878, 0.780, (2.7, 0.2), (2.7, 0.3)),
}


def keys_of(path):
    study = yaml.safe_load(path.read_text())
    for sample in study["samples"].values():
        sample["files"] = [str(path.parent / pattern) for pattern in sample["files"]]
    return study


@pytest.fixture(scope="module")
def results(shared, tmp_path_factory):
    study = keys_of(shared / "samples/trilepton.yaml") | {"learners": ["lightgbm", "cuts"]}
    return search(tmp_path_factory.mktemp("full"), **study)


def test_counts_and_yields(results):
    for name, (events, expected) in COUNTS.items():
        last = results.samples[name].cutflow[-1]
        assert last.events == events
        assert last.expected == pytest.approx(expected, abs=0.5 if expected > 2000 else 0.005)


@pytest.mark.parametrize("point", POINTS)
def test_regions_and_lightgbm(results, point):
    region, s, s_error, b, b_error, z0, z10, *guides = POINTS[point]
    row = results.get(point, region, 0)
    np.testing.assert_allclose([row.s, row.b], [s, b], rtol=2e-4)
    np.testing.assert_allclose([row.s_error, row.b_error], [s_error, b_error], rtol=6e-3)
    assert (row.z, results.get(point, region, 0.1).z) == pytest.approx((z0, z10), abs=6e-4)
    for syst, (mean, error) in zip((0, 0.1), guides, strict=True):
        assert results.get(point, "lightgbm", syst).z == pytest.approx(mean, abs=2.5 * error)


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("syst", [0, 0.1])
def test_the_cut_search_beats_every_published_region(results, point, syst):
    best = max(results.get(point, region, syst).z for region in results.regions)
    assert results.get(point, "cuts", syst).z > best


def test_the_demo_is_normalised_like_the_full_samples(tmp_path):
    samples = select(tmp_path, **keys_of(DEMO / "study.yaml")).cutflows.samples
    for name, sample in samples.items():
        assert sample.cutflow[-1].expected == pytest.approx(COUNTS[name][1], rel=0.01)
    assert sum(path.stat().st_size for path in DEMO.rglob("*")) < 8_000_000
