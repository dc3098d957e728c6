"""Process-wide setup of every command: streams, warnings, errors, caches and the backend."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import typer
from platformdirs import user_cache_path

from cramed_prob.core.atomic import check_directory_writable
from cramed_prob.core.errors import InputError
from cramed_prob.core.streams import FaultTolerantStream

ERROR_EXIT_CODE = 2
INTERRUPT_EXIT_CODE = 130
_JAX_CACHE_WARNING = r"Error (?:reading|writing) persistent compilation cache entry for '(.*?)'"


@contextmanager
def configure_process(
    procedure: str | None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: Path | None = None,
) -> Iterator[None]:
    """Run a command. Invalid input, an `OSError` or Ctrl-C ends it with one line on stderr."""
    with _protect_standard_streams(), _report_errors(), warnings.catch_warnings():
        from cramed_prob.parallel import computing

        warnings.showwarning = _show_warning
        warnings.filterwarnings("always", _JAX_CACHE_WARNING)
        # Matplotlib logs warnings about an unwritable cache, and works without one.
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        _enable_jax_cache()
        with computing(jobs=jobs, scheduler=scheduler, checkpoint=checkpoint), ExitStack() as stack:
            if scheduler is None and procedure == "bayesian":
                from cramed_prob.posterior.precompilation import compile_sampler_in_background

                stack.enter_context(compile_sampler_in_background())
            yield


@contextmanager
def _protect_standard_streams() -> Iterator[None]:
    stdout: Any = FaultTolerantStream(sys.stdout)
    stderr: Any = FaultTolerantStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
        if stdout.error is not None and not isinstance(stdout.error, BrokenPipeError):
            _show_warning(f"Cannot write to stdout: {stdout.error}. The output files are complete.")


@contextmanager
def _report_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _print_failure("Interrupted.", interrupt)
        raise typer.Exit(INTERRUPT_EXIT_CODE) from None
    except (InputError, OSError, MemoryError) as error:
        _print_failure(f"Error: {_describe_error(error)}", error)
        raise typer.Exit(ERROR_EXIT_CODE) from None


def _describe_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.strerror}: {error.filename!r}."
    return f"{str(error).rstrip('.') or type(error).__name__}."


def _print_failure(message: str, error: BaseException) -> None:
    """Print `message` and the notes of `error`, which say what was saved."""
    print(message, *getattr(error, "__notes__", ()), file=sys.stderr)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if match := re.match(_JAX_CACHE_WARNING, str(message)):
        _remove_jax_cache_entries(match[1])
    else:
        print(f"Warning: {message}", file=sys.stderr)


def _enable_jax_cache() -> None:
    """Set defaults that JAX reads at import. Without a writable directory, nothing is cached."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(InputError, RuntimeError):  # RuntimeError: the user has no home directory
            directory = user_cache_path("cramed").expanduser() / "jax"
            check_directory_writable("JAX_COMPILATION_CACHE_DIR", directory)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(directory)


def _remove_jax_cache_entries(module_name: str) -> None:
    """Evict a function whose cache entry could not be read or written.

    JAX writes entries in place and never overwrites one, so an entry truncated by a full disk or a
    killed process would otherwise fail in every later run.
    """
    if directory := os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        with suppress(OSError):
            for path in Path(directory).glob("*-cache"):
                if path.name.startswith(f"{module_name}-"):
                    path.unlink()
