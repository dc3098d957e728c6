"""Speed against the authors' R package, on the same tables in the same run.

python benchmarks/speed.py [TABLE ...] [--no-command]
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from studies import DATA_DIRECTORY, PUBLISHED_OPTIONS, get_paths
from timing import (
    time_call,
    time_process,
    time_r_analysis,
    time_r_resample,
    time_warm_call,
    write_tables,
)

import cramed_prob as cp

COVARIATES = ["x1", "x2", "x3"]


def load_tables(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counts, and metadata with the columns T, Y and three random covariates."""
    if name == "diabimmune":
        counts_path, metadata_path = get_paths(name)
        counts, metadata = cp.read_counts(counts_path), cp.read_metadata(metadata_path)
        metadata = metadata[[PUBLISHED_OPTIONS["exposure"], PUBLISHED_OPTIONS["outcome"]]]
        metadata = metadata.set_axis(["T", "Y"], axis=1)
    else:
        table = pd.read_csv(DATA_DIRECTORY / "paper_design" / f"{name}.tsv.gz", sep="\t")
        table = table.rename(index="s{}".format).rename_axis("sample")
        counts, metadata = table.iloc[:, 2:], table[["T", "Y"]].copy()
    metadata[COVARIATES] = np.random.default_rng(0).normal(size=(len(metadata), 3))
    return counts, metadata


def time_library(counts: pd.DataFrame, metadata: pd.DataFrame) -> dict[str, float]:
    def time_mediate(**options: Any) -> float:
        roles = {"exposure": "T", "outcome": "Y", "assume_independent": True, "progress": False}
        return time_warm_call(partial(cp.mediate, counts, metadata, **roles, **options))

    return {
        "paper, warm": time_mediate(procedure="paper"),
        "paper, 3 covariates, warm": time_mediate(procedure="paper", covariates=COVARIATES),
        "default, warm": time_mediate(),
        "calibrated, warm": time_mediate(procedure="calibrated"),
    }


def time_command(counts: pd.DataFrame, metadata: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Return seconds and peak GB, with an empty compilation cache and then with a full one."""
    times = {}
    for procedure in ("paper", "bayesian"):
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            command = ["-m", "cramed_prob", "run", *write_tables(counts, metadata, directory)]
            command += ["--exposure=T", "--outcome=Y", "--assume-independent", "--quiet"]
            command += ["--procedure", procedure, "--out", directory]
            for run in ("first ever", "new process"):
                times[f"command, {procedure}, {run}"] = time_process(command, directory / "cache")
    return times


def time_bootstrap(counts: pd.DataFrame, metadata: pd.DataFrame) -> str:
    """Return a line per procedure with the seconds for 1,000 resamples of the selected taxa."""
    lines = []
    for procedure in ("bayesian", "paper"):
        roles = {"exposure": "T", "outcome": "Y", "procedure": procedure, "progress": False}
        result = cp.mediate(counts, metadata, **roles)
        r_seconds = 1000 * time_r_resample(counts, metadata, len(result.mediators))
        resample = partial(cp.bootstrap, result, taxa=result.mediators, progress=False)
        resample(draws=40)
        own_seconds = time_call(resample)
        times = f"{own_seconds:.1f} s, R {r_seconds:.0f} s, {r_seconds / own_seconds:.0f}x"
        lines.append(f"bootstrap, {procedure}: {times}")
    return "\n".join(lines)


def main(
    tables: Annotated[list[str] | None, typer.Argument()] = None, command: bool = True
) -> None:
    """Print seconds, and the ratio of R's time to this package's."""
    for name in tables or ["diabimmune", "n200_m1000", "n100_m100"]:
        counts, metadata = load_tables(name)
        baseline = time_r_analysis(counts, metadata)
        rows = {step: (time, np.nan) for step, time in time_library(counts, metadata).items()}
        rows |= time_command(counts, metadata) if command else {}
        table = pd.DataFrame(rows, ["seconds", "peak GB"]).T
        table["R / ours"] = baseline / table["seconds"]
        print(f"{name}: R takes {baseline} s\n{table.round(2).to_string(na_rep='')}\n", flush=True)
        if name == "n200_m1000":
            print(time_bootstrap(counts, metadata), flush=True)


if __name__ == "__main__":
    typer.run(main)
