"""Timers for the speed benchmarks: the library, the command, and the authors' R package."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from studies import DATA_DIRECTORY


def time_call(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_warm_call(function: Callable[[], object], repeats: int = 2) -> float:
    """Return the minimum seconds of `repeats` calls, after one untimed call that compiles."""
    function()
    return min(time_call(function) for _ in range(repeats))


def write_tables(counts: pd.DataFrame, metadata: pd.DataFrame, directory: Path) -> list[Path]:
    """Write the command's two input files to `directory`, and return their paths."""
    counts.to_csv(directory / "counts.tsv", sep="\t")
    metadata.to_csv(directory / "metadata.tsv", sep="\t")
    return [directory / "counts.tsv", directory / "metadata.tsv"]


def time_process(arguments: list[object], cache: Path | None = None) -> tuple[float, float]:
    """Return the seconds and peak GB of `python ARGUMENTS`, with compiled code kept in `cache`."""
    environment = dict(os.environ)
    if cache is not None:
        environment |= {"JAX_COMPILATION_CACHE_DIR": str(cache), "NUMBA_CACHE_DIR": str(cache)}
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed with wait status {status}.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def time_r_analysis(counts: pd.DataFrame, metadata: pd.DataFrame) -> float:
    """Return the R package's CPU seconds for the analysis of the columns T and Y."""
    return _run_r_script([DATA_DIRECTORY.parent / "tools" / "r_baseline.R"], counts, metadata)


def time_r_resample(counts: pd.DataFrame, metadata: pd.DataFrame, taxon_count: int) -> float:
    """Return R's CPU seconds for one resample: a LASSO, and `taxon_count` count models."""
    return _run_r_script([Path(__file__).with_name("resample.R"), taxon_count], counts, metadata)


def _run_r_script(arguments: list[object], counts: pd.DataFrame, metadata: pd.DataFrame) -> float:
    """Return the number that an R script prints. Requires r-cran-glmnet and r-cran-pscl."""
    table = metadata[["Y", "T"]].astype({"T": int}).join(counts, how="inner")
    # The scripts count CPU time, which idle BLAS threads would inflate.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.NamedTemporaryFile(suffix=".tsv") as file:
        table.to_csv(file.name, sep="\t", index=False)
        command = ["Rscript", *map(str, arguments), file.name]
        return float(subprocess.check_output(command, env=environment))
