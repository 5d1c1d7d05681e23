"""Compiles hot loops with numba, with the same settings and disk cache for every plugin."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a hot loop with numba, as the built-in plugins do.

    The function is compiled on its first call, runs without the GIL, and is cached on disk if
    there is a folder to write to. Sums may be reordered and fused so that they vectorise, but
    infinities keep their meaning. Division by zero gives an infinity or NaN, as in numpy.

    Args:
        function: A function of numbers and numpy arrays that numba's `njit` can compile.

    Returns:
        The compiled function, which takes the same arguments. If numba cannot compile it, the
        first call raises numba's error.

    Example:
        >>> import numpy as np
        >>> from bnframe.plugin import kernel
        >>> @kernel
        ... def sum_of_squares(values):
        ...     total = 0.0
        ...     for value in values:
        ...         total += value * value
        ...     return total
        >>> sum_of_squares(np.array([3.0, 4.0]))
        25.0
    """
    import numba

    settings: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        compiled: Any = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(Function, numba.njit(**settings)(function))
    if hasattr(compiled, "_cache"):  # it has none with NUMBA_DISABLE_JIT
        compiled._cache = _ForgivingCache(compiled._cache)
    return cast(Function, compiled)


class _ForgivingCache:
    """numba's cache, except that a damaged file or a full disk costs only the time to compile."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._cache.load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self._cache.flush()  # empty the index, so that a good file replaces the bad one
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # saving reads the index too, which may still be damaged
            self._cache.save_overload(signature, result)
