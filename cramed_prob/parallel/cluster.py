"""Run tasks on a Dask cluster.

joblib's configuration names the cluster, but tasks go to its client directly. joblib's own dispatch
sends a closure's arrays with every task, and scatters large arguments, which Dask cannot restore
when the worker that holds them is lost.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from joblib.parallel import get_active_backend

from cramed_prob.core.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_TIMEOUT_SECONDS = 10


def create_client(address: str) -> Client:
    """Return a client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler requires Dask: install cramed-prob[cluster].") from None
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler is reachable at {address!r}: {error}") from None


def get_active_client() -> Client | None:
    """Return the client of joblib's Dask backend, or None if another backend is active."""
    return getattr(get_active_backend()[0], "client", None)


def map_on_cluster[Task, Value](
    client: Client, function: Callable[[Task], Value], tasks: Sequence[Task]
) -> Iterator[Value]:
    """Yield `function(task)` for each task, in order of completion.

    `function` is sent once, as a task of its own. Workers copy it from each other, and the
    scheduler can recompute it if they are lost.
    """
    from distributed import as_completed

    payload = _Payload(function)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # it recommends scattering
        function_future = client.submit(lambda: payload, pure=False)
        futures = [
            client.submit(_apply_function, _Payload(task), function_future, pure=False)
            for task in tasks
        ]
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result().content
            future.release()
    except CancelledError as error:
        raise ConnectionError(f"The Dask cluster cancelled a task: {error}") from error
    finally:
        for future in (*futures, function_future):
            future.release()


class _Payload[Content]:
    """Serialised as one pickle. Dask's frames misalign arrays, which changes NumPy's rounding."""

    def __init__(self, content: Content) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        from cloudpickle import dumps

        return _load_payload, (dumps(self.content),)


def _load_payload(serialised: bytes) -> _Payload[Any]:
    return _Payload(pickle.loads(serialised))


def _apply_function[Task, Value](
    task: _Payload[Task], function: _Payload[Callable[[Task], Value]]
) -> _Payload[Value]:
    return _Payload(function.content(task.content))
