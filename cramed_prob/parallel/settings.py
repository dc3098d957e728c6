"""Context-local settings: the backend, the checkpoint directory and progress bars."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_integer
from cramed_prob.parallel.checkpoints import CheckpointStore
from cramed_prob.parallel.cluster import create_client, get_active_client

SHOW_PROGRESS = ContextVar("show_progress", default=False)
CHECKPOINT_STORE = ContextVar[CheckpointStore | None]("checkpoint_store", default=None)


@contextmanager
def computing(
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    """Configure where the calls inside the block run. No setting changes a result.

    Parameters
    ----------
    jobs : int, optional
        Number of local cores. By default, all. Cannot be combined with `scheduler`.
    scheduler : str, optional
        Address of the scheduler of a Dask cluster to run on.
    checkpoint : str or os.PathLike, optional
        Directory that stores finished parts, from which an identical call resumes. The parts are
        pickles: use a directory that only you can write to.

    Returns
    -------
    context manager
        Applies the settings on entry, and restores the previous ones on exit.

    Raises
    ------
    InputError
        If both `jobs` and `scheduler` are given, the scheduler is unreachable, or `checkpoint` is
        not writable.

    Examples
    --------
    >>> with cp.computing(jobs=1, checkpoint="checkpoints"):
    ...     serial = cp.bootstrap(result, 100, taxa=result.mediators)
    >>> serial.equals(boot)
    True
    """
    if jobs is not None and scheduler is not None:
        raise InputError(
            f"jobs={jobs!r} cannot be combined with scheduler={scheduler!r}: jobs is the number of "
            "local cores, and a cluster uses all of its workers. Pass only one of them."
        )
    with ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(create_client(scheduler))
            stack.enter_context(parallel_config(backend="dask", client=client, n_jobs=-1))
        if jobs is not None:
            check_integer("jobs", jobs, 1, 4096)
            if get_active_client() is not None:  # the inner block overrides an outer cluster
                stack.enter_context(parallel_config(backend="threading"))
            stack.enter_context(parallel_config(n_jobs=jobs))
        if checkpoint is not None:
            stack.enter_context(CHECKPOINT_STORE.set(CheckpointStore(checkpoint)))
        yield


def show_progress(show: bool) -> AbstractContextManager[object]:
    """Enable or disable progress bars inside the block."""
    return SHOW_PROGRESS.set(show)


def count_workers() -> int:
    """Return the worker count: all cores, unless `joblib.parallel_config` sets `n_jobs`."""
    return effective_n_jobs(get_active_backend()[1] or -1)


@contextmanager
def configure_nested_maps(is_serial: bool) -> Iterator[None]:
    """Run maps inside a task on threads and without checkpoints, which the outer map provides."""
    job_count = 1 if is_serial else count_workers()
    with parallel_config(backend="threading", n_jobs=job_count), CHECKPOINT_STORE.set(None):
        yield
