"""CRAmed mediation analysis for microbiome counts.

Names are imported on first use, so that the command starts without loading JAX.
"""

import threading
from typing import Any

import lazy_loader

_import_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_IMPORT_LOCK = threading.RLock()


def __getattr__(name: str) -> Any:
    # JAX's modules import each other, so two threads that import it at once can deadlock.
    # The package's own modules import each other by full name, which does not take this lock.
    with _IMPORT_LOCK:
        return _import_attribute(name)
