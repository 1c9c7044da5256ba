"""Whether one method beats another. Their errors are correlated, since they share their events."""

import numpy as np

from hepgrove.arrays import Bools, Floats
from hepgrove.stats.significance import slopes
from hepgrove.study.dataset import Dataset
from hepgrove.study.results import Result


def compared(row: Result, kept: Bools, first: Result, first_kept: Bools, data: Dataset) -> Result:
    """`row` with its Z less that of `first`. The masks hold the events that each keeps."""
    if row.z is None or first.z is None:
        return row
    parts = _influence(row, kept, data) - _influence(first, first_kept, data)
    if not np.isfinite(error := float(np.linalg.norm(parts))):
        return row
    return row.model_copy(update={"z_difference": row.z - first.z, "z_difference_error": error})


def _influence(row: Result, kept: Bools, data: Dataset) -> Floats:
    """How much each simulated event adds to Z, to first order."""
    by_s, by_b = slopes(row.s, row.b, row.total_syst or row.syst)
    return np.asarray(np.where(data.is_signal, by_s, by_b) * data.weights * kept)
