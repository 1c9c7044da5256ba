"""The likelihood of some bins as a pyhf workspace, and its asymptotic tests."""

from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr

from hepgrove.arrays import Floats
from hepgrove.stats.binning import Bins
from hepgrove.stats.significance import asimov_significance


def workspace(bins: Bins, largest_strength: float = 10.0) -> dict[str, Any]:
    """Its observed data are the expected background, so all that it gives is an expectation."""

    def modifier(name: str, kind: str, data: Any) -> dict[str, Any]:
        return {"name": name, "type": kind, "data": data}

    own = np.sqrt(bins.b_variance) if bins.shared else bins.b_uncertainty
    background = [modifier("background_uncertainty", "shapesys", own.tolist())]
    for number, shift in enumerate(bins.shifts if bins.shared else ()):
        if shift.any():
            ends = {"hi_data": (bins.b + shift).tolist(), "lo_data": (bins.b - shift).tolist()}
            background.append(modifier(f"systematic_{number}", "histosys", ends))
    signal = [
        modifier("mu", "normfactor", None),
        modifier("signal_simulation", "shapesys", np.sqrt(bins.s_variance).tolist()),
    ]
    samples = [
        {"name": "signal", "data": bins.s.tolist(), "modifiers": signal},
        {"name": "background", "data": bins.b.tolist(), "modifiers": background},
    ]
    strength = {"name": "mu", "bounds": [[0.0, largest_strength]], "inits": [1.0]}
    return {
        "version": "1.0.0",
        "channels": [{"name": "score", "samples": samples}],
        "observations": [{"name": "score", "data": bins.b.tolist()}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": [strength]}}],
    }


class Asymptotic:
    """Profile-likelihood tests on Asimov data, which need enough events in every bin."""

    def __init__(self, bins: Bins) -> None:
        import pyhf

        self._model = pyhf.Model(
            {"channels": (spec := workspace(bins))["channels"]},
            poi_name=spec["measurements"][0]["config"]["poi"],
            validate=False,
        )

    def discovery(self) -> float:
        return self._distance(true=1.0, tested=0.0)

    def cls(self, strength: float, sigmas: Floats) -> Floats:
        """The CLs of background-only data that lie `sigmas` above their median."""
        return np.asarray(ndtr(sigmas - self._distance(true=0.0, tested=strength)) / ndtr(sigmas))

    def _distance(self, *, true: float, tested: float) -> float:
        """The root of the test statistic. The free fit is known: it finds the truth.

        The other is a least-squares fit of each term's signed root. pyhf's own optimiser subtracts
        large likelihoods, and stops far from the minimum at QCD's counts without an error.
        """
        config = self._model.config
        truth = np.array(config.suggested_init())
        truth[config.poi_index] = true
        data = self._model.expected_data(truth)
        sets = map(config.param_set, config.auxdata_order)
        is_count = [s.pdf_type == "poisson" for s in sets for _ in range(s.n_parameters)]
        is_count = [True] * config.nmaindata + is_count

        def residuals(moves: Floats) -> Any:
            # Factors, which start at 1, move in their logarithm and so stay positive.
            parameters = np.where(truth == 1, np.exp(moves), moves)
            parameters[config.poi_index] = tested
            expected = self._model.expected_data(parameters)
            excess = data - expected
            return np.where(is_count, asimov_significance(excess, expected), excess)

        with np.errstate(over="ignore", invalid="ignore"):
            fit = least_squares(residuals, np.zeros(len(truth)), x_scale="jac")
        return float(np.sqrt(2 * fit.cost))
