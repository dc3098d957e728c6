"""Concurrent callers and joblib's local backends give the results of a serial call."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import numpyro
import pytest
import xarray as xr
from joblib import parallel_config
from threadpoolctl import threadpool_info

import cramed_prob as cp
from cramed_prob.parallel import map_parallel, mapping, show_progress


def run_concurrently(*functions):
    barrier = threading.Barrier(len(functions))

    def call_function(function):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as executor:
        return list(executor.map(call_function, functions))


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_concurrent_posteriors_equal_serial_ones(small_result, monkeypatch):
    sample = numpyro.sample

    def sample_after_delay(*arguments, **options):
        time.sleep(0.01)  # lets another thread run while the model is being traced
        return sample(*arguments, **options)

    options = {"taxa": ["by_presence"], "predictive": True, "progress": False}
    calls = [partial(cp.sample_posterior, small_result, draws=n, **options) for n in (20, 30)]
    jax.clear_caches()
    with monkeypatch.context() as patch:
        patch.setattr(numpyro, "sample", sample_after_delay)
        posteriors = run_concurrently(*calls)
    for posterior, call in zip(posteriors, calls, strict=True):
        xr.testing.assert_equal(posterior, call())


def test_concurrent_first_use_imports_the_package():
    script = """
from concurrent.futures import ThreadPoolExecutor
import cramed_prob as cp
names = ["mediate", "sample_posterior", "bootstrap", "MediatorPriors"]
list(ThreadPoolExecutor(4).map(lambda name: getattr(cp, name), names))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_concurrent_analyses_equal_serial_ones(run_analysis, assert_equal_to_serial):
    for result, draws in run_concurrently(run_analysis, run_analysis):
        assert_equal_to_serial(result, draws)


def test_overlapping_maps_restore_the_blas_limit():
    script = """
import threading, numpy, threadpoolctl
from cramed_prob.parallel import map_parallel
threadpoolctl.threadpool_limits(2)
started, finished = threading.Event(), threading.Event()
def wait_for_first_map(_):
    started.set(), finished.wait()
def start_second_map(_):
    thread.start(), started.wait()
thread = threading.Thread(target=map_parallel, args=(wait_for_first_map, [0], ""))
map_parallel(start_second_map, [0], "")
finished.set(), thread.join()
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=300) == b"{2}\n"


def test_worker_processes_use_one_blas_thread():
    def get_blas_thread_counts(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with parallel_config(backend="loky", n_jobs=2, inner_max_num_threads=2):
        assert map_parallel(get_blas_thread_counts, range(2), "") == [{1}, {1}]


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "sequential", "threading"])
def test_joblib_backend_changes_no_result(run_analysis, assert_equal_to_serial, backend):
    with parallel_config(backend=backend, n_jobs=2):
        assert_equal_to_serial(*run_analysis())
        process_ids = map_parallel(lambda _: os.getpid(), range(2), "")
    assert (os.getpid() in process_ids) == (backend in ("sequential", "threading"))


def test_large_arrays_are_writable_in_worker_processes():
    with parallel_config(backend="loky", n_jobs=2):
        assert all(map_parallel(lambda array: array.flags.writeable, [np.ones(10**6)] * 2, ""))


def test_progress_bar_on_a_closed_pipe_does_not_stop_the_map(monkeypatch):
    class ClosedPipe:
        def write(self, text):
            raise BrokenPipeError

        def flush(self):
            pass

    monkeypatch.setattr(mapping, "_PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", ClosedPipe())
    with show_progress(True):
        assert map_parallel(abs, [-1, -2], "") == [1, 2]
