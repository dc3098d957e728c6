"""The directory given as `--out`: it holds the files of one run, and no input is ever replaced."""

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from cramed_prob.cli.output_files import ALL_NAMES, OPTIONAL_NAMES, RESULT, is_generated_file
from cramed_prob.core.atomic import check_directory_writable, resolve_path
from cramed_prob.core.errors import InputError

type FileWriters = Mapping[str, Callable[[Path], None]]


class OutputDirectory:
    """Validates `path` on construction, then saves one stage at a time.

    As a context manager, it adds a note to any exception that says what was saved.

    Parameters
    ----------
    path : Path
        The directory. It is created when the first stage is saved.
    names : sequence of str
        All files that the command will write.
    inputs : iterable of Path or None
        The files that the command reads.
    """

    def __init__(self, path: Path, names: Sequence[str], inputs: Iterable[Path | None]) -> None:
        self.path = resolve_path(path)
        self.saved_names: list[str] = []
        self.removed_names: list[str] = []
        self._names = names
        self._inputs = [resolve_path(source) for source in inputs if source is not None]
        self._saved_stages: list[str] = []
        self._result_stamp: tuple[int, int] | None = None
        check_directory_writable("--out", self.path)
        self._check_targets(names)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None and self._saved_stages:
            error.add_note(
                f"Saved in {str(self.path)!r}: {', '.join(self._saved_stages)} "
                f"({', '.join(self.saved_names)})."
            )
        elif isinstance(error, OSError | MemoryError | KeyboardInterrupt):
            error.add_note("Nothing was saved.")

    def save_stage(self, stage: str, writers: FileWriters) -> None:
        """Write each named file with its writer. The first stage replaces the previous run.

        All files are complete before the directory changes, so a failed write changes nothing.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".cramed-", dir=self.path) as temporary:
            staging_directory = Path(temporary)
            for name, write_file in writers.items():
                try:
                    write_file(staging_directory / name)
                except OSError as error:
                    if error.filename == str(staging_directory / name):
                        error.filename = str(self.path / name)
                    raise
            self._check_result_unchanged()
            self._check_targets([name for name in writers if name not in self.saved_names])
            with _defer_interrupts():
                self._commit_files(stage, staging_directory, list(writers))

    def _commit_files(self, stage: str, staging_directory: Path, names: list[str]) -> None:
        """Move `names` into the directory. After every step it holds files of one run only."""
        if not self._saved_stages:
            # The first rename replaces the last file of the previous run.
            self._remove_previous_run(names)
        for name in names:
            (staging_directory / name).replace(self.path / name)
            if name == RESULT:
                self._result_stamp = self._get_result_stamp()
            if name not in self.saved_names:
                self.saved_names.append(name)
            if stage not in self._saved_stages:
                self._saved_stages.append(stage)

    def _remove_previous_run(self, new_names: list[str]) -> None:
        for name in ALL_NAMES:
            path = self.path / name
            if name != new_names[0] and self._find_input(path) is None and is_generated_file(path):
                path.unlink()
                if name not in (new_names if name in OPTIONAL_NAMES else self._names):
                    self.removed_names.append(name)

    def _check_targets(self, names: Sequence[str]) -> None:
        """Raise `InputError` if writing `names` would destroy an input or a user's file."""
        paths = [self.path / name for name in names]
        for path in paths:
            if source := self._find_input(path):
                raise InputError(
                    f"The output {str(path)!r} would overwrite the input {str(source)!r}. "
                    "Pass another directory as --out."
                )
        for path in paths:
            if os.path.lexists(path) and not is_generated_file(path):
                raise InputError(
                    f"{str(path)!r} exists and is not an output of cramed, so it will not be "
                    "replaced. Move it, or pass another directory as --out."
                )
        if RESULT not in self._names and is_generated_file(self.path / RESULT):
            raise InputError(
                f"--out {str(self.path)!r} contains the {RESULT} of another analysis, which this "
                "command does not replace. Pass another directory as --out."
            )

    def _find_input(self, path: Path) -> Path | None:
        """Return the input that is the same file as `path`, by device and inode."""
        if not path.exists():
            return None
        return next((each for each in self._inputs if each.exists() and each.samefile(path)), None)

    def _check_result_unchanged(self) -> None:
        """Raise `InputError` if a concurrent run has replaced this run's files."""
        if self._saved_stages and self._get_result_stamp() not in (None, self._result_stamp):
            self._saved_stages.clear()
            raise InputError(
                f"Another process replaced {str(self.path / RESULT)!r} during this run. "
                "Give concurrent runs different directories as --out."
            )

    def _get_result_stamp(self) -> tuple[int, int] | None:
        try:
            status = (self.path / RESULT).stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns


@contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Deliver a SIGINT received inside the block after the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received_signals = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received_signals.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received_signals:
            signal.raise_signal(signal.SIGINT)
