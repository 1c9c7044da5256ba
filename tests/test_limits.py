"""The binned fit, against pyhf's and cabinetry's own tests, toys, and known limits."""

import json

import cabinetry
import numpy as np
import pyhf
import pytest
from scipy import stats

import toys
from hepgrove import asimov_significance
from hepgrove.stats import binning, limits
from hepgrove.stats.binning import Bins
from hepgrove.stats.counts import Exact
from hepgrove.stats.thresholds import Scan, scans_without
from hepgrove.stats.workspace import Asymptotic
from support import search
from test_objectives import events

# pyhf's schema check uses a part of jsonschema that is deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


HEAVIER = {"low": {"k_factor": 10, "systematic": 0.1}, "left": {"k_factor": 10}}


def bins(s, b, syst=0.0, error=1e-4):
    s, b = np.array(s, dtype=float), np.array(b, dtype=float)
    return Bins(s, (1e-4 * s) ** 2, b, (error * b) ** 2, syst * b[np.newaxis])


@pytest.mark.parametrize(
    ("s", "b"), [([14], [50]), ([300, 300, 0], [500, 3e3, 4e5]), ([1e3, 1e3], [1e7, 1e9])]
)
@pytest.mark.parametrize("syst", [0, 0.3])
def test_independent_bins_add_in_quadrature(s, b, syst):
    expected = np.linalg.norm(asimov_significance(s, b, np.hypot(syst, 0.01)))
    assert Asymptotic(bins(s, b, syst, 0.01)).discovery() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("s", [2, 1e-6, 1e4])
def test_no_background_excludes_three_events_whatever_the_signal(s):
    found = bins([s], [1e-6])
    test = limits.hypothesis_test(found)
    assert limits.expected_cls(test) == pytest.approx(np.exp(-s), abs=1e-6)
    assert s * limits.upper_limits(test, found)[2] == pytest.approx(-np.log(0.05), rel=1e-3)


@pytest.mark.parametrize(("s", "b"), [(4, 0.5), (5, 3), (30, 2)])
def test_one_bin_follows_the_poisson_distribution(s, b):
    test, n = limits.hypothesis_test(bins([s], [b])), stats.poisson.median(b)
    assert limits.expected_cls(test) == pytest.approx(
        stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b), rel=1e-3
    )
    p = stats.poisson.sf(stats.poisson.median(s + b) - 1, b)
    assert test.discovery() == pytest.approx(stats.norm.isf(p), rel=1e-3)


def test_several_small_bins_match_toys():
    s, b, rng = np.array([2, 3, 10]), np.array([0.4, 4, 300]), np.random.default_rng(0)
    means = rng.gamma(1 / 0.2**2, 0.2**2 * b, (400_000, 3))

    def likelihood(counts, mean):
        return stats.nbinom.logpmf(counts, (mean / (0.2 * b)) ** 2, mean / (mean + (0.2 * b) ** 2))

    without, with_signal = (
        np.sum(likelihood(counts, b + s) - likelihood(counts, b), axis=1)
        for counts in (rng.poisson(means), rng.poisson(means + s))
    )
    test, median = Exact(bins(s, b, 0.2)), np.median(without)
    assert limits.expected_cls(test) == pytest.approx(2 * np.mean(with_signal <= median), rel=0.06)
    p = np.mean(without >= np.median(with_signal))
    assert test.discovery() == pytest.approx(stats.norm.isf(p), abs=0.04)


def test_the_two_calculators_agree_at_high_counts():
    found = bins([60, 100, 100], [400, 3e3, 1e5], 0.05)
    exact, asymptotic = Exact(found), Asymptotic(found)
    assert exact.discovery() == pytest.approx(asymptotic.discovery(), rel=0.02)
    medians = [limits.upper_limits(test, found, np.zeros(1)) for test in (exact, asymptotic)]
    assert medians[0] == pytest.approx(medians[1], rel=0.02)


def test_a_bin_of_negative_background_joins_the_next():
    merged = limits.usable(bins([1, 2, 3, 4], [-1, 5, 20, 0]))
    assert (merged.s.tolist(), merged.b.tolist()) == ([3, 7], [4, 20])


def test_a_folds_bins_keep_the_floor_and_do_not_depend_on_that_fold():
    x, y, w = events(0)
    folds = np.arange(len(x)) % 5

    def edges(scores):
        return binning.fold_edges(scans_without(scores, y, w, folds, 5, None), 0.1, 4)

    found, changed = edges(x[:, 0]), edges(np.where(folds == 2, x[:, 2], x[:, 0]))
    assert (found == changed).all(axis=1).tolist() == [False, False, True, False, False]
    place = binning.place_in_bins(x[:, 0], np.zeros_like(folds), found)
    for number in range(4):
        own = w[(folds != 0) & ~y & (place == number)]
        assert own.sum() ** 2 >= 10 * np.sum(own**2)
    assert binning.fold_edges([Scan.of(0 * w, y, w)], 0.1, 4).shape == (1, 0)


@pytest.mark.parametrize("systematic", ["independent", "shared"])
def test_pyhf_and_cabinetry_find_our_numbers_in_the_workspace(tmp_path, systematic):
    keys = toys.study(tmp_path, fit={"bins": 3, "systematic": systematic}, systematics=0.2)
    results = search(tmp_path, **keys, groups=HEAVIER)
    (fit,) = results.fits
    assert (fit.calculator, fit.shared, len(fit.b)) == ("asymptotic", systematic == "shared", 3)
    assert sum(fit.b) == pytest.approx(20_000, rel=0.02)
    path = tmp_path / "out/workspaces/sig/lightgbm_syst0.2.json"
    pyhf.Workspace(json.loads(path.read_text()))
    model, data = cabinetry.model_utils.model_and_data(cabinetry.workspace.load(path))
    with_signal = cabinetry.model_utils.asimov_data(model)
    z = cabinetry.fit.significance(model, with_signal).observed_significance
    assert fit.z == pytest.approx(z, rel=2e-3)
    assert fit.z == fit.z_by_luminosity[fit.luminosities_per_fb.index(3000)]
    assert fit.cls == pytest.approx(pyhf.infer.hypotest(1.0, data, model), rel=0.02)
    for band in (0, 2, 4):
        strength = fit.strength_limits[band]
        _, expected = pyhf.infer.hypotest(strength, data, model, return_expected_set=True)
        assert expected[band] == pytest.approx(0.05, rel=0.02)
    cross_section = results.samples["sig"].cross_section_fb
    assert fit.cross_section_limit_fb == pytest.approx(fit.strength_limits[2] * cross_section)


def test_a_shared_systematic_is_fitted_away_and_so_is_not_the_default(tmp_path):
    keys = toys.study(tmp_path, systematics=0.3, groups=HEAVIER, regions={"r": ["a > 2", "b > 2"]})
    results = search(tmp_path, **keys, fit=True)
    independent, region = results.fits
    assert search(tmp_path, **keys, fit={"systematic": "shared"}).fits[0].z > 1.3 * independent.z
    assert region.z == pytest.approx(results.get("sig", "r").z_with_simulation_error, rel=1e-5)
