"""Kernels are cached where possible, and run correctly where not."""

import os
import subprocess
import sys

import pytest

KERNEL_SOURCE = """
{imports}
from cramed_prob.core.compilation import compile_kernel

@compile_kernel()
def add_constant(value):
    return value + {constant}
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Call the kernel with 1 in a new process; return its value and the number of cache hits."""

    def run_process(constant, file_size_limit=None, imports=""):
        (tmp_path / "kernel.py").write_text(
            KERNEL_SOURCE.format(constant=constant, imports=imports)
        )
        script = f"import resource, sys; sys.path.insert(0, {str(tmp_path)!r})\n"
        if file_size_limit is not None:
            script += f"resource.setrlimit(resource.RLIMIT_FSIZE, [{file_size_limit}] * 2)\n"
        script += "from kernel import add_constant\n"
        script += "print(add_constant(1), add_constant.stats.cache_hits.total())"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        output = subprocess.check_output([sys.executable, "-B", "-c", script], env=environment)
        return tuple(map(int, output.split()))

    return run_process


def test_second_process_loads_the_cached_kernel(run_kernel):
    assert [run_kernel(1), run_kernel(1)] == [(2, 0), (2, 1)]


def test_failed_cache_write_neither_raises_nor_revives_an_older_kernel(run_kernel, tmp_path):
    run_kernel(1)
    (data_path,) = tmp_path.rglob("*.nbc")
    # The index fits within the limit; the data file does not.
    assert run_kernel(2, file_size_limit=data_path.stat().st_size // 2) == (3, 0)
    assert run_kernel(2) == (3, 0)


def test_change_to_an_imported_helper_invalidates_the_kernel(run_kernel, tmp_path):
    def run_with_helper(constant):
        source = "import numba\n@numba.njit\ndef get_constant():\n    return {}\n"
        (tmp_path / "helper.py").write_text(source.format(constant))
        return run_kernel("get_constant()", imports="from helper import get_constant")

    assert [*map(run_with_helper, [1, 1, 5])] == [(2, 0), (2, 1), (6, 0)]
