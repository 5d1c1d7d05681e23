"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba on first use, to run without the GIL, and keep the result on disk.

    Sums may be reordered and fused, so that they vectorise; infinities keep their meaning.
    """
    import numba

    settings: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        compiled: Any = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(F, numba.njit(**settings)(function))
    if hasattr(compiled, "_cache"):  # it has none with NUMBA_DISABLE_JIT
        compiled._cache = _ForgivingCache(compiled._cache)
    return cast(F, compiled)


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
                self._cache.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # saving reads the index too, which may still be damaged
            self._cache.save_overload(signature, result)
