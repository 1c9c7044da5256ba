import csv

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepgrove import HepgroveError, asimov_significance
from hepgrove.stats.significance import significance_error
from support import DATA


def textbook(s, b, syst):
    with mpmath.workdps(150):
        s, b = mpmath.mpf(s), mpmath.mpf(b)
        if syst == 0:
            return float(mpmath.sqrt(2 * ((s + b) * mpmath.log(1 + s / b) - s)))
        v = (syst * b) ** 2
        first = (s + b) * mpmath.log((s + b) * (b + v) / (b**2 + (s + b) * v))
        return float(mpmath.sqrt(2 * (first - b**2 / v * mpmath.log(1 + v * s / (b * (b + v))))))


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


def test_published_table():
    rows = list(csv.DictReader((DATA / "significance.csv").read_text().splitlines()))
    assert len(rows) == 19
    for row in rows:
        found = asimov_significance(float(row["s"]), float(row["b"]), [0, 0.1, 0.2])
        assert found == pytest.approx([float(row[f"z_syst_{k}"]) for k in (0, 10, 20)], abs=0.02)


def test_known_answer():
    z = asimov_significance(14, 5, 0.3)
    assert isinstance(z, float)
    assert z == pytest.approx(3.6149635359712184, rel=1e-13)


@given(powers(-9, 7), powers(-6, 12), st.just(0) | powers(-12, 0.5))
def test_accurate_where_the_plain_formula_cancels(s, b, syst):
    assert asimov_significance(s, b, syst) == pytest.approx(textbook(s, b, syst), rel=1e-10, abs=0)


def test_broadcasts():
    z = asimov_significance([[1], [2]], [10, 20, 30], 0.1)
    assert z.shape == (2, 3)
    assert z[1, 2] == asimov_significance(2, 30, 0.1)


def test_no_background_has_no_significance():
    assert np.isnan(asimov_significance(5, [0, -1], [[0], [0.1]])).all()


def test_no_signal_gives_zero_and_a_deficit_is_negative():
    assert asimov_significance(0, 5, 0.1) == 0
    assert asimov_significance(-2, 50, 0.1) == pytest.approx(-textbook(-2, 50, 0.1))


def test_negative_systematic_is_refused():
    with pytest.raises(HepgroveError, match="syst"):
        asimov_significance(1, 1, -0.1)


@pytest.mark.parametrize("syst", [0, 0.2])
def test_error_matches_toys(syst):
    rng = np.random.default_rng(0)
    toys = asimov_significance(rng.normal(40, 0.8, 50_000), rng.normal(25, 1, 50_000), syst)
    assert significance_error(40, 0.8, 25, 1, syst) == pytest.approx(toys.std(), rel=0.02)
