"""The command `cramed`. Numerical libraries are imported only when a subcommand runs."""

import atexit
import gc
import os
import sys

from cramed_prob.cli.commands import app
from cramed_prob.cli.process import INTERRUPT_EXIT_CODE

__all__ = ["app", "main"]


def main() -> None:
    # Garbage collection over the libraries' objects, at import and at exit, costs two seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # After `os._exit`, multiprocessing's tracker process warns of the semaphores that it frees.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    try:
        app(prog_name="cramed")
    except SystemExit as system_exit:
        _flush_standard_streams()
        if system_exit.code == INTERRUPT_EXIT_CODE:
            # Interpreter shutdown crashes threads that are still running JAX code.
            os._exit(INTERRUPT_EXIT_CODE)
        raise


def _flush_standard_streams() -> None:
    """Discard unwritable output, for which interpreter shutdown would set exit code 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
