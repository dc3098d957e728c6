"""A hash of a Python value, closures included, that is the same in every process.

`joblib.hash` rejects closures. It and cloudpickle also distinguish a shared array from an equal
copy, so a value loaded from a checkpoint would not match the one first computed.
"""

import hashlib
import io
import pickle
from types import FunctionType
from typing import Any

import numpy as np


def compute_fingerprint(value: object) -> str:
    """Hash the contents of `value`, independently of object identity and memory layout.

    A function is identified by its name and the values that it captures. The hash does not cover
    its body: combine it with the version of the function's source.
    """
    stream = io.BytesIO()
    pickler = _ContentPickler(stream, protocol=5)
    pickler.fast = True  # disables the memo, which records object identity
    pickler.dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest()


class _ContentPickler(pickle.Pickler):
    """For hashing only: reduces arrays and local functions to tuples that describe them."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            digest = hashlib.sha256(value.ravel().view(np.uint8).data).digest()
            return tuple, ([value.dtype.descr, value.shape, digest],)
        if isinstance(value, FunctionType) and "<" in value.__qualname__:
            name = value.__module__, value.__qualname__, _get_source_position(value)
            captured_values = [cell.cell_contents for cell in value.__closure__ or ()]
            return tuple, ([name, value.__defaults__, value.__kwdefaults__, captured_values],)
        return NotImplemented


def _get_source_position(function: FunctionType) -> tuple[int, int]:
    """Return a line and a column: all lambdas of one scope have the same qualified name."""
    code = function.__code__
    return code.co_firstlineno, max(end_column or 0 for *_, end_column in code.co_positions())
