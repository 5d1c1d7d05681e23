"""The correction for multiple tests."""

import numpy as np
import numpy.typing as npt

from bnframe.core.tables import Array


def holm(p_values: npt.ArrayLike) -> Array:
    """Holm's (1979) corrected p-values.

    If those below a level are rejected, the chance of any false rejection is at most that level,
    however the tests depend on one another.
    """
    raw = np.asarray(p_values, float)
    order = np.argsort(raw, kind="stable")
    corrected = np.empty(len(raw))
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)).clip(max=1)
    return corrected
