"""Relative abundances against the same plasmodes as counts: errors, recall, coverage and time.

    python benchmarks/abundances.py [CASE ...] [--replicates 200] [--inputs counts]

`proportions` is the table `counts` divided by its totals. Only the inputs named `-with-depth` get
the plasmode's depth column. The intervals are the result's own. Every true mediator is scored,
selected or not; `kept` is the proportion of them that pass the prevalence filter, and so have one.
The time is `mediate`'s CPU time.
"""

import time
from functools import partial
from typing import Annotated

import pandas as pd
import typer
from replicates import format_means, run_replicates
from scenarios import SCENARIOS

import cramed_prob as cp
from cramed_prob.simulate import Simulated, convert_to_abundances

CASES = {  # the scenario, and the smallest count that is detected
    "log": ("plasmode-log", 1),
    "sparse": ("plasmode-sparse-infants", 1),
    "limit": ("plasmode-log", 5),
    "depth": ("plasmode-depth", 1),
    "limit-and-depth": ("plasmode-depth", 5),
}
INPUTS = ("counts", "proportions", "counts-with-depth", "proportions-with-depth")


def score_intervals(study: Simulated, result: cp.Result) -> dict[str, float]:
    """Return the proportion of the true mediators' NIEs covered, and whether NDE and total are."""
    nie = study.truth.loc[study.mediators, "nie"]
    is_kept = nie.index.isin(result.table.index)
    nie, limits = nie[is_kept], result.table.loc[nie.index[is_kept]]
    overall = pd.Series({"nde": study.nde, "total": study.nde + study.truth["nie"].sum()})
    lower, upper = (result.effect_intervals.loc[overall.index, side] for side in ("lower", "upper"))
    covered = nie.between(limits["nie_lower"], limits["nie_upper"]).mean()
    return {"kept": is_kept.mean(), "nie": covered, **overall.between(lower, upper).astype(float)}


def run_replicate(case: str, kind: str, procedure: str, seed: int) -> pd.DataFrame:
    name, min_reads = CASES[case]
    study, options = SCENARIOS[name].simulate(seed=seed), dict(SCENARIOS[name].options)
    if kind.startswith("proportions"):
        study = convert_to_abundances(study, min_reads=min_reads)
    if not kind.endswith("-with-depth"):
        del options["depth"]
    start = time.process_time()
    result = cp.mediate(
        study.counts, study.metadata, **options, procedure=procedure, seed=seed, progress=False
    )
    row = {"seconds": time.process_time() - start, **study.score(result.mediators)}
    return pd.DataFrame([row | score_intervals(study, result)])


def main(
    cases: Annotated[list[str] | None, typer.Argument()] = None,
    inputs: Annotated[list[str] | None, typer.Option(help=f"Of {INPUTS}; repeatable.")] = None,
    procedure: str = "bayesian",
    replicates: int = 200,
    first_seed: int = 0,
    jobs: int = -1,
) -> None:
    """Print the means by input. `recall_loss` is against the counts, on the same seeds."""
    seeds = range(first_seed, first_seed + replicates)
    for case in cases or CASES:
        frames = []
        for kind in inputs or INPUTS[:2]:
            source = CASES[case][0] if kind.startswith("counts") else case  # cases share counts
            name = f"abundances/{procedure}/{source}/{kind}"
            run = partial(run_replicate, case, kind, procedure)
            frames.append(run_replicates(run, seeds, jobs, name).assign(input=kind))
        rows = pd.concat(frames, ignore_index=True)
        count_recall = rows[rows["input"] == "counts"].set_index("seed")["recall"]
        rows["recall_loss"] = rows["seed"].map(count_recall) - rows["recall"]
        columns = ["fdr", "recall", "recall_loss", "kept", "nie", "nde", "total"]
        table = format_means(rows, ["input"], columns)
        table["median_seconds"] = rows.groupby("input")["seconds"].median().round(2)
        print(f"{case}, {procedure}, {replicates} replicates\n{table.to_string()}\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
