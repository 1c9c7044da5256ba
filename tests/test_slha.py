"""Spectrum files, as generators and people write them."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepgrove import HepgroveError
from hepgrove.surrogate import slha

TEXT = """\
# A block of comments.
BLOCK MASS
  1000006  9.0E+02  # ~t_1
  2000006  1.1E+03
BLOCK MSOFT Q= 1.0E+03  # at the SUSY scale
   1  -2.0E+02  # M1
DECAY 1000006 1.0
   1  2  1000022 6
BLOCK ALPHA
  -0.1
BLOCK NMIX
  1  2  0.25
"""
NAMES = ["M1", "MASS:1000006", "ALPHA:", "nmix:1:2"]
AT_GUT = "BLOCK MSOFT Q= 1.0E+16\n 1 500\n"


def read(folder, text, names=NAMES):
    (folder / "point").write_bytes(text.encode())
    return slha.read(folder / "point", names)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.lower(),
        TEXT.replace("E+", "D+"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n  ", "\n").replace("BLOCK", "\t BLOCK"),
        "\ufeff" + TEXT.partition("\n")[2].rstrip(),
        "My point\n\n" + TEXT.replace("\n", "\n\n"),
        AT_GUT + TEXT + AT_GUT,
        TEXT + "BLOCK SPINFO\n 3 a warning\n#BLOCK MSOFT\n",
        f"<slha>\n{TEXT}</slha>\n<init>\n 1 2 3\n",
        TEXT + "XSECTION 1.3E+04 2212 2212 2 1000006 -1000006\n 0 0 0 0 0 0 1.0E-02 code\n",
    ],
)
def test_every_spelling_gives_the_same(tmp_path, text):
    assert read(tmp_path, text) == [-200, 900, -0.1, 0.25]


def test_gzip(tmp_path):
    (tmp_path / "point.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert slha.read(tmp_path / "point.gz", ["M1"]) == [-200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("-2.0E+02", "NaN"), "MSOFT 1: 'nan' is not a number"),
        (TEXT.replace("-2.0E+02", "********"), "MSOFT 1: .* is not a number"),
        (TEXT.replace("-2.0E+02", "-2,5"), "is not a number"),
        (TEXT.replace("-2.0E+02", "1_000"), "is not a number"),
        (TEXT.replace("# M1", "M1"), "block MSOFT has the line"),
        (TEXT.replace("# M1", "\n 1 3.0"), "MSOFT 1 has two values"),
        (TEXT.replace("1.0E+03 ", "91.2 ") + AT_GUT, "at several scales"),
        (TEXT + "BLOCK SPINFO\n 4 Tachyon\n", "marks it as invalid .*tachyon"),
        (TEXT.replace("MSOFT", "EXTPAR"), r"point: lacks M1 \(MSOFT 1\)"),
        ("", "no line that starts with BLOCK"),
    ],
)
def test_what_is_doubtful_is_refused(tmp_path, text, message):
    with pytest.raises(HepgroveError, match=message):
        read(tmp_path, text)


@given(st.integers(0, len(TEXT)), st.integers(0, 9), st.text("0159.-+eDq= #\nBLOCK", max_size=6))
def test_any_edit_gives_numbers_or_a_message(tmp_path_factory, start, length, new):
    try:
        found = read(tmp_path_factory.getbasetemp(), TEXT[:start] + new + TEXT[start + length :])
    except HepgroveError as error:
        found = str(error)
    assert "point: " in found or [type(value) for value in found] == [float] * 4


def test_slha2_gives_the_parameters_of_the_same_point_in_slha1(shared):
    """Both are SPS1a. They were made apart, by different versions of the generator."""
    first, second = (
        slha.read(shared / f"outside/slha/{name}.slha", slha.PMSSM)
        for name in ("yaslha_sps1a_spc", "mapyde_Higgsino")
    )
    assert second == pytest.approx(first, rel=1e-5)


def test_sarahs_higgs_sector_agrees_with_its_own_inputs_and_masses(shared):
    path = shared / "outside/slha/yaslha_SPheno_spc_MSSM.slha"
    tan_beta, squared, given, mass = slha.read(path, ["tanbeta", "MA2", "MINPAR:3", "MASS:36"])
    assert (tan_beta, squared**0.5) == pytest.approx((given, mass), rel=0.05)


def test_real_files_that_lack_inputs_name_them(shared):
    lacking = {}
    for path in (shared / "outside/slha").glob("*.slha"):
        try:
            slha.read(path, slha.PMSSM)
        except HepgroveError as error:
            lacking[path.stem] = str(error)
    assert len(lacking) == 5
    assert "lacks MA2 (HMIX 4), tanbeta (HMIX 2):" in lacking["smodels_simplyGluino"]
