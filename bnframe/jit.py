"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba on first use, to run without the GIL, and keep the result on disk.

    Sums may be reordered and fused, so that they vectorise; infinities keep their meaning.
    """
    import numba

    settings: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(F, numba.njit(cache=True, **settings)(function))
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(F, numba.njit(**settings)(function))
