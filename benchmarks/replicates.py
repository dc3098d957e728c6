"""Run a simulation over seeds, and print its means with their Monte Carlo errors."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

import cramed_prob as cp

RESULTS_DIRECTORY = Path("results")


def run_replicates(
    run: Callable[[int], pd.DataFrame], seeds: range, jobs: int, name: str
) -> pd.DataFrame:
    """Return the rows that `run(seed)` gives, with a column `seed`. Each process takes one core.

    Finished replicates are kept in `results/<name>`; delete that directory to run them again.
    """
    directory = RESULTS_DIRECTORY / name
    directory.mkdir(parents=True, exist_ok=True)
    with parallel_config("loky", inner_max_num_threads=1):
        tasks = map(delayed(partial(_run_replicate, run, directory)), seeds)
        frames = Parallel(jobs, return_as="generator")(tasks)
        return pd.concat(tqdm(frames, name, len(seeds), leave=False, mininterval=30))


def format_means(rows: pd.DataFrame, by: Iterable[str], columns: Iterable[str]) -> pd.DataFrame:
    """Format the means over rows, with standard errors clustered by seed."""

    def format_mean(group: pd.DataFrame, column: str) -> str:
        values = group[column].astype(float)
        deviations = (values - values.mean()).groupby(group["seed"].to_numpy()).sum()
        error = (deviations**2).sum() ** 0.5 / max(1, values.count())
        return f"{values.mean():.3f} ± {error:.3f}" if values.count() else ""

    groups = rows.groupby(list(by), sort=False)
    return groups.apply(lambda group: pd.Series({c: format_mean(group, c) for c in columns}))


def _run_replicate(run: Callable[[int], pd.DataFrame], directory: Path, seed: int) -> pd.DataFrame:
    path = directory / f"{seed}.json"
    if not path.is_file():
        with cp.computing(jobs=1), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            rows = run(seed).assign(seed=seed).reset_index(drop=True)
        rows.to_json(path.with_suffix(".tmp"), orient="table")
        path.with_suffix(".tmp").replace(path)
    return pd.read_json(path, orient="table")
