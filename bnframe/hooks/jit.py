"""Compiles hot loops with numba, with the same settings and disk cache for every plugin."""

import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a hot loop with numba, as the built-in plugins do.

    The function is compiled on its first call, runs without the GIL, and is cached on disk if
    there is a folder to write to. It is compiled again after a change to its file, or to a constant
    or kernel that it uses from another. Sums may be reordered and fused so that they vectorise, but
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
    return _compiled(function)


def bare_kernel(function: Function) -> Function:
    """A kernel that makes no arrays, and is inlined into any other that calls it.

    It need not count the references to its arrays, which in a kernel that does little in each call
    takes longer than the work.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **settings: Any) -> Function:
    import numba

    settings |= {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        compiled: Any = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        compiled = numba.njit(**settings)(function)
    if hasattr(compiled, "_cache"):  # it has none with NUMBA_DISABLE_JIT
        compiled._cache = _Cache(compiled._cache, function)
    return cast(Function, compiled)


class _Cache:
    """numba's cache, made safe against stale code, and against a damaged file or a full disk.

    numba compiles the values of a function's globals into it, but watches only the function's own
    file. So here a hash of those globals is part of the key under which the code is kept.
    """

    def __init__(self, cache: Any, function: Callable[..., Any]) -> None:
        self._cache = cache
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            code = self._load(self._key(signature), context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self._cache.flush()  # empty the index, so that a good file replaces the bad one
            code = None
        if code is None:
            _announce_compiling()
        return code

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # saving reads the index too, which may still be damaged
            self._cache.save_overload(self._key(signature), result)

    def _load(self, key: Any, context: Any) -> Any:
        """numba imports its whole compiler before it loads any code, which takes half a second.

        That also defines symbols that some code needs. The built-in kernels need only its runtime.
        """
        is_built_in = self._function.__module__.partition(".")[0] in ("bnframe", "bnframe_plugins")
        if not is_built_in or not hasattr(self._cache, "_load_overload"):
            return self._cache.load_overload(key, context)
        from numba.core.runtime import rtsys

        rtsys.initialize(context)
        return self._cache._load_overload(key, context)

    def _key(self, signature: Any) -> tuple[Any, str]:
        return signature, _hash_of_globals(self._function)


@cache  # so that it is said once
def _announce_compiling() -> None:
    """Explain the wait, to a user at a terminal."""
    if sys.stderr is not None and sys.stderr.isatty():
        sys.stderr.write("note: compiling kernels for this machine; later runs will reuse them\n")


def _hash_of_globals(function: Callable[..., Any]) -> str:
    """A hash of the constants that a kernel names, and of the kernels that it calls in turn."""
    import hashlib  # only once a kernel is called, as it slows the start of a command

    digest = hashlib.sha256()
    functions = [function]
    for caller in functions:  # The list grows as the loop runs.
        with suppress(OSError):  # as for a function that was typed at a prompt
            digest.update(Path(caller.__code__.co_filename).read_bytes())
        for value in _globals_named_by(caller):
            # numba keeps the function behind a kernel, or an intrinsic, as `__wrapped__`.
            callee = inspect.unwrap(value) if callable(value) else None
            if inspect.isfunction(callee) and callee is not value:
                if callee not in functions and not callee.__module__.startswith("numpy"):
                    functions.append(callee)
            elif isinstance(value, np.ndarray):
                digest.update(pickle.dumps((value.shape, value.dtype.str, value.tobytes())))
            elif isinstance(value, int | float | complex | str | tuple | np.generic):
                digest.update(repr(value).encode())
    return digest.hexdigest()


def _globals_named_by(function: Callable[..., Any]) -> list[Any]:
    """The values of the globals in a function's code, with the attributes of any modules."""
    names: list[str] = []
    codes = [function.__code__]
    for code in codes:  # A comprehension or an inner function has its own.
        names += code.co_names
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [value for value in values if isinstance(value, ModuleType)]:
        values += [vars(module)[name] for name in names if name in vars(module)]
    return values
