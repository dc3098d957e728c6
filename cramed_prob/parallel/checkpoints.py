"""Store each finished task's value in a file named by a hash of everything that determines it."""

import functools
import hashlib
import os
import pickle
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cramed_prob.core.atomic import check_directory_writable, resolve_path, write_atomically
from cramed_prob.core.versions import get_versions
from cramed_prob.parallel.fingerprints import compute_fingerprint

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


class CheckpointStore:
    """A checkpoint directory. A new one is accessible to its owner only."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._directory = resolve_path(path)
        self._has_warned = False
        check_directory_writable("checkpoint", self._directory)
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def compute_paths(self, function: object, items: Sequence[object]) -> list[Path]:
        """Return each item's file. Call this before the tasks run: they advance generators."""
        shared_key = compute_fingerprint((_get_software_versions(), function))
        return [
            self._directory / f"{compute_fingerprint((shared_key, item))}.part" for item in items
        ]

    def load_values(self, paths: Sequence[Path]) -> dict[int, Any]:
        """Return the stored values by index in `paths`, without missing or truncated files."""
        values = {}
        for index, path in enumerate(paths):
            with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
                values[index] = pickle.loads(path.read_bytes())
        return values

    def save_value(self, path: Path, value: object) -> None:
        """Store `value`. A failed write gives one warning per store and does not stop the run."""
        try:
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_atomically(path) as temporary:
                temporary.write_bytes(pickle.dumps(value))
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"Cannot write to checkpoint {str(self._directory)!r}: {error.strerror}. The "
                    "analysis continues; a resumed run will recompute the parts not written.",
                    stacklevel=2,
                )


@functools.cache
def _get_software_versions() -> list[str]:
    """Return the versions. The source hash covers edits that keep the package's version number."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")))
    return [*get_versions().values(), hashlib.sha256(b"\0".join(sources)).hexdigest()]
