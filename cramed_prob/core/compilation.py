"""The Numba decorator of all compiled kernels, and the lock for tracing NumPyro models."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

# NumPyro's handler stack is global to the process. Hold this lock for every call that executes a
# model function (`log_density`, `Predictive`, a handler). Inside a jitted function it is held only
# during tracing, so compiled code still runs in parallel.
MODEL_TRACE_LOCK = threading.RLock()
_NO_C_ENTRY: dict[str, Any] = {"no_cfunc_wrapper": True}


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `njit(nogil=True, **options)` with a disk cache whose failure is not an error.

    Write `options` in the kernel's own module: a cache entry is invalidated only by a change
    to that module, or to one from which it imports a compiled function.
    """

    def compile_function(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(nogil=True, **_NO_C_ENTRY, **options)(function)
        with suppress(RuntimeError):  # raised when no cache directory is writable
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return compile_function


def needs_compilation(kernel: Any) -> bool:
    """Return whether `kernel` has a disk cache with no entry for its current source."""
    with suppress(OSError):
        cache = kernel._cache
        return isinstance(cache, _OptionalCache) and not cache._cache_file._load_index()
    return False


def compile_helper(allocates: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return the decorator of a function that only kernels call, and which their cache includes.

    Python must not call it: it has no entry point for that, which would take long to compile.
    Unless it `allocates` arrays, it counts no references.
    """
    options |= {"no_cpython_wrapper": True, "_nrt": allocates}
    return njit(**_NO_C_ENTRY, **options)


def _list_callee_files(function: Callable[..., Any]) -> set[str]:
    """Return the files of the compiled functions that the module imports, directly or not."""
    files = set()
    for value in [*function.__globals__.values()]:
        if isinstance(value, Dispatcher) and value.py_func.__module__ != function.__module__:
            files |= {value.py_func.__code__.co_filename, *_list_callee_files(value.py_func)}
    return files


class _OptionalCache(FunctionCache):
    """Treats an `OSError` as a cache miss. Numba's own cache raises it from the kernel's call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba's stamp omits the other modules whose code is compiled into the kernel.
        files = sorted(_list_callee_files(function))
        digests = [hashlib.sha256(Path(file).read_bytes()).digest() for file in files]
        self._cache_file._source_stamp = self._cache_file._source_stamp, digests

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except OSError:
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError:
            # Numba writes the index first. It may now refer to the data file of an older source.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
