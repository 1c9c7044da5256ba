import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from hepgrove import asimov_significance
from hepgrove.stats import separation, thresholds
from hepgrove.stats.thresholds import Scan


def toy(seed, n=400, negative=0.1):
    rng = np.random.default_rng(seed)
    is_signal = rng.random(n) < 0.4
    scores = np.round(rng.normal(1.5 * is_signal), 1)  # With ties.
    weights = rng.lognormal(0, 0.8, n) * np.where(rng.random(n) < negative, -1, 1)
    return scores, is_signal, weights


def plain_best_cut(scores, is_signal, weights, syst):
    best, best_z = None, -np.inf
    for cut in sorted(set(scores), reverse=True):
        s, b = weights[is_signal & (scores >= cut)].sum(), weights[~is_signal & (scores >= cut)]
        if s < 0.02 * weights[is_signal].sum() or b.sum() <= 0 or b.sum() ** 2 < 10 * (b**2).sum():
            continue
        if (z := asimov_significance(s, b.sum(), syst)) > best_z:
            best, best_z = cut, z
    return best


@given(st.integers(0, 10_000), st.sampled_from([0, 0.1, 0.5]))
def test_each_folds_cut_is_a_plain_loops_on_the_other_folds(seed, syst):
    scores, is_signal, weights = toy(seed)
    folds = np.arange(len(scores)) % 3
    cuts = thresholds.fold_cuts(scores, is_signal, weights, folds, n_folds=3, systematics=[syst])
    for fold, cut in enumerate(cuts[syst]):
        rest = folds != fold
        expected = plain_best_cut(scores[rest], is_signal[rest], 1.5 * weights[rest], syst)
        assert cut.threshold == expected


def test_a_cut_beyond_a_gap_in_the_effective_count_is_found():
    # 20 light events, one heavy one that drops N_eff to 1, then many that restore it.
    scores = np.concatenate([np.full(20, 9.0), [8.0], np.full(50, 1.0), [9.5]])
    weights = np.concatenate([np.full(20, 0.1), [100], np.full(50, 100), [5]])
    cut = thresholds.best_cut(Scan.of(scores, scores == 9.5, weights), 0.1)
    assert cut == thresholds.Cut(9.0, set_by_floor=False)


def test_the_floor_is_reported_when_it_sets_the_cut():
    scores = np.concatenate([np.arange(30.0), [100.0]])
    cut = thresholds.best_cut(Scan.of(scores, scores == 100, np.full(31, 0.1)), 0)
    assert cut == thresholds.Cut(20.0, set_by_floor=True)


def test_no_cut_is_applied_if_none_qualifies():
    scores = np.arange(8.0)
    cut = thresholds.best_cut(Scan.of(scores, scores > 4, np.ones(8)), 0)
    assert cut.threshold is None
    assert thresholds.passes(scores, np.zeros(8, dtype=int), [cut]).all()


def test_auc_matches_scikit_learn():
    scores, is_signal, weights = toy(1, negative=0)
    expected = roc_auc_score(is_signal, scores, sample_weight=weights)
    assert separation.roc_auc(Scan.of(scores, is_signal, weights)) == pytest.approx(expected)


def test_auc_with_negative_weights_matches_a_sum_over_pairs():
    scores, y, weights = toy(2)
    wins = (np.sign(scores[y][:, None] - scores[~y]) + 1) / 2
    expected = weights[y] @ wins @ weights[~y] / weights[y].sum() / weights[~y].sum()
    assert separation.roc_auc(Scan.of(scores, y, weights)) == pytest.approx(expected)


def test_ks_matches_scipy():
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=3000), rng.normal(0.05, size=4000)
    distance, p_value = separation.ks_test(a, np.full(3000, 0.2), b, np.full(4000, 7.0))
    expected = stats.ks_2samp(a, b)
    assert distance == pytest.approx(expected.statistic)
    assert p_value == pytest.approx(expected.pvalue, rel=0.05)
