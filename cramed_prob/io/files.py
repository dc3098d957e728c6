"""Read file contents, import optional reader libraries, and convert their errors."""

import bz2
import gzip
import importlib
import io
import lzma
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.limits import MAX_BYTES, MAX_ROWS, check_limit

DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class LabelError(InputError):
    """A source has several parts, and `label` selects none of them."""

    def __init__(self, message: str, problem: str = "", choices: str = "") -> None:
        super().__init__(message)
        self.problem, self.choices = problem, choices


def get_format_suffix(path: Path) -> str:
    """Return the suffix that identifies the format: `.biom` for `table.BIOM.gz`."""
    is_compressed = path.suffix.lower() in DECOMPRESSORS
    return (path.with_suffix("") if is_compressed else path).suffix.lower()


def read_bytes(path: Path, is_text: bool) -> bytes:
    """Return the file's contents, decompressed if its suffix is in `DECOMPRESSORS`."""
    if path.is_dir():
        raise InputError(f"{path} is a directory. Give the path of a file in it.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as stream:
        data = read_stream(stream, is_text)
    if not data:
        raise InputError(f"{path} is empty. Export the table again.")
    return data


def read_stream(stream: IO[bytes], is_text: bool) -> bytes:
    """Read to the end, or until the limit on bytes or, if `is_text`, on rows is exceeded."""
    data = io.BytesIO()
    line_feed_count = carriage_return_count = 0
    while block := stream.read(2**22):
        data.write(block)
        check_limit(data.tell(), MAX_BYTES, "bytes")
        if is_text:
            line_feed_count += block.count(b"\n")
            carriage_return_count += block.count(b"\r")
            check_limit(max(line_feed_count, carriage_return_count), MAX_ROWS, "rows")
    return data.getvalue()


@contextmanager
def wrap_reader_errors(path: Path) -> Iterator[None]:
    """Convert any exception from a reader library to an `InputError` that names `path`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"There is not enough memory to read {path}.") from error
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(
            f"Cannot read {path} ({cause}). It may be corrupt, truncated, or in another format "
            "than its suffix indicates. Export or copy it again."
        ) from error


def require_module(module: str, package: str) -> ModuleType:
    """Import a library of the `formats` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading this format needs {package}. Run `pip install {package}`, or "
            '`pip install ".[formats]"` in a clone of cramed-prob for every format.'
        ) from error


def select_label(names: Collection[str], label: str | None, part_name: str) -> str:
    """Return `label` if it is in `names`; if `label` is None, return the only name."""
    if label is None and len(names) == 1:
        return next(iter(names))
    if label is None or label not in names:
        problem = f"several {part_name}s" if label is None else f"no {part_name} {label!r}"
        choices = format_names(names, 15) or "nothing"
        message = f"The source has {problem}. Pass `label` (--label), choosing from {choices}."
        raise LabelError(message, problem, choices)
    return label
