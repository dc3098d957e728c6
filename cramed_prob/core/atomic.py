"""Write a file so that an interruption or a full disk leaves the previous version intact."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cramed_prob.core.errors import InputError


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds.

    An `OSError` from the write has `path` as its `filename`.
    """
    target = resolve_path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: name a file in a directory that exists.")
    temporary = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary)):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        with suppress(OSError):  # a read-only file system raises even for a missing file
            temporary.unlink()


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """Return the absolute form of `path`, with `~` expanded and symbolic links followed."""
    try:
        return Path(path).expanduser().resolve()
    except RuntimeError:
        raise InputError(f"Cannot expand '~' in {str(path)!r}: no such home directory.") from None


def check_directory_writable(parameter: str, directory: Path) -> None:
    """Raise `InputError` unless `directory` can be created and written to. Creates nothing.

    A trial write also detects a full disk, a quota and an invalid name, unlike `os.access`.
    """
    ancestors = (directory, *directory.parents)
    existing = next((path for path in ancestors if os.path.lexists(path)), directory)
    try:
        with tempfile.TemporaryDirectory(prefix=".cramed-", dir=existing) as temporary:
            trial_directory = temporary / directory.relative_to(existing)
            trial_directory.mkdir(parents=True, exist_ok=True)
            (trial_directory / "trial").write_bytes(b"\0")
    except OSError as error:
        raise InputError(
            f"{parameter} must be a writable directory; cannot write to {str(directory)!r}: "
            f"{error.strerror}."
        ) from None
