"""Limit BLAS to one thread while parallel tasks run."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_reference_count = 0
_original_limits = ExitStack()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread inside the block.

    OpenBLAS's limit is global to the process, so a thread that enters second records 1 as the value
    to restore. The last thread to exit therefore restores the value that the first one recorded.
    """
    global _reference_count
    with _lock:
        if _reference_count == 0:
            _original_limits.enter_context(_get_controller().limit(limits=None))
        _reference_count += 1
    try:
        with _get_controller().limit(limits=1):
            yield
    finally:
        with _lock:
            _reference_count -= 1
            if _reference_count == 0:
                _original_limits.close()


@functools.cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
