"""Apply one function to many items, on the configured backend."""

import functools
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from tqdm import tqdm

from cramed_prob.core.streams import FaultTolerantStream
from cramed_prob.parallel import settings
from cramed_prob.parallel.blas import limit_blas_threads
from cramed_prob.parallel.cluster import get_active_client, map_on_cluster

_PROGRESS_DELAY_SECONDS = 2.0


def map_parallel[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], label: str
) -> list[Value]:
    """Return `function(item)` for each item, in order. Uses threads unless configured otherwise.

    A value must depend only on the item and on what `function` captures (the arguments of a
    `partial`, the variables of a closure), because only those enter its checkpoint key. `label` is
    the caption of the progress bar.
    """
    store = settings.CHECKPOINT_STORE.get()
    paths = [] if store is None else store.compute_paths(function, items)
    values = {} if store is None else store.load_values(paths)
    pending = [(index, item) for index, item in enumerate(items) if index not in values]
    # A single local task leaves the other cores to the maps inside it.
    run = functools.partial(
        _run_task, function, len(pending) > 1 or get_active_client() is not None
    )
    with (
        limit_blas_threads(),
        closing(_map_unordered(run, pending)) as completed,
    ):
        if settings.SHOW_PROGRESS.get():
            completed = tqdm(
                completed,
                desc=label,
                total=len(items),
                initial=len(values),
                leave=False,
                delay=_PROGRESS_DELAY_SECONDS,
                file=FaultTolerantStream(sys.stderr),
                dynamic_ncols=True,
            )
        for index, value in completed:
            values[index] = value
            if store is not None:
                store.save_value(paths[index], value)
    return [values[index] for index in range(len(items))]


def split_range(total: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` elements that cover `range(total)`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _map_unordered[Task, Value](
    function: Callable[[Task], Value], tasks: Sequence[Task]
) -> Generator[Value]:
    """Yield `function(task)` for each task, in order of completion."""
    if not tasks:
        return
    if client := get_active_client():
        yield from map_on_cluster(client, function, tasks)
    elif (job_count := min(settings.count_workers(), len(tasks))) == 1:
        yield from map(function, tasks)
    elif isinstance(backend := get_active_backend(prefer="threads")[0], ThreadingBackend):
        yield from _map_on_threads(function, tasks, job_count)
    else:
        # joblib's "multiprocessing" backend can neither pickle closures nor yield values as they
        # complete. Its other process pool, loky, does both.
        parallel = Parallel(
            job_count,
            backend=None if backend.supports_return_generator else "loky",
            return_as="generator_unordered",
            max_nbytes=None,  # memory-mapped arguments would be read-only
        )
        yield from parallel(map(delayed(function), tasks))


def _map_on_threads[Task, Value](
    function: Callable[[Task], Value], tasks: Sequence[Task], thread_count: int
) -> Generator[Value]:
    """joblib's own threads poll for results every 10 ms, which is long for a short map."""
    pool = ThreadPoolExecutor(thread_count)
    try:
        for future in as_completed([pool.submit(function, task) for task in tasks]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_task[Item, Value](
    function: Callable[[Item], Value], is_serial: bool, task: tuple[int, Item]
) -> tuple[int, Value]:
    index, item = task
    # The BLAS limit is repeated here for worker processes.
    with limit_blas_threads(), settings.configure_nested_maps(is_serial):
        return index, function(item)
