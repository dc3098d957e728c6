"""The precision and the device of JAX computations."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Otherwise JAX reserves three quarters of a GPU's memory, even if all the work is on the CPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@contextmanager
def configure_jax(use_gpu: bool = False) -> Iterator[None]:
    """Compute in 64 bits in this thread: on the CPU, or with `use_gpu` on JAX's default device."""
    import jax

    with jax.enable_x64(True), jax.default_device(None if use_gpu else "cpu"):
        yield
