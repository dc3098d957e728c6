"""Error rate, recall, coverage and time for censored, count and ordinal outcomes, on plasmodes.

    python benchmarks/outcome_families.py [SCENARIO ...] [--replicates 200] [--procedure bayesian]

Coverage is that of the result's own 95% intervals; "nie" is that of each true mediator, selected or
not. "time" is the CPU time of `mediate` over that for the continuous outcome of the same plasmode,
in the first `TIMED_REPLICATES` replicates.
"""

import time
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from replicates import format_means, run_replicates
from studies import read_tables

import cramed_prob as cp
from cramed_prob.simulate import Simulated

SAMPLE_COUNT, TIMED_REPLICATES = 200, 10
_SURVIVAL = {"outcome_family": "survival", "censoring": 0.5}
_CLUSTERS = {"clusters": cp.simulate.ClusterDesign(size=4)}
SCENARIOS: dict[str, dict[str, Any]] = {
    "survival": _SURVIVAL | {"confounding": 1},
    "survival-weibull": _SURVIVAL | {"hazard": "weibull"},
    "survival-gompertz": _SURVIVAL | {"hazard": "gompertz"},
    "survival-null": _SURVIVAL | {"mediators": 0, "moved_only": 10, "drivers_only": 10},
    "left-censored": {"outcome_family": "left_censored", "censoring": 0.4},
    "count": {"outcome_family": "negative_binomial", "confounding": 1},
    "count-large": {"outcome_family": "negative_binomial", "mean_count": 10_000},
    "count-rare": {"outcome_family": "negative_binomial", "mean_count": 1},
    "ordinal": {"outcome_family": "ordinal", "confounding": 1},
    "survival-clusters": _SURVIVAL | _CLUSTERS,
    "count-clusters": {"outcome_family": "negative_binomial"} | _CLUSTERS,
    "ordinal-clusters": {"outcome_family": "ordinal"} | _CLUSTERS,
}
_OVERALL = ["nde", "nie", "total"]
_COLUMNS = ["fdr", "recall", "nie", "nde", "all_nie", "total"]
_RMST_COLUMNS = ["rmst_taxon", "rmst_nde", "rmst_nie", "rmst_total"]


def analyse_plasmode(
    design: dict[str, Any], procedure: str, seed: int
) -> tuple[Simulated, cp.Result, float]:
    """Return the study, its result and the CPU seconds of the analysis."""
    study = cp.simulate.plasmode(read_tables("kim_adenoma")[0], SAMPLE_COUNT, seed=seed, **design)
    family, start = design["outcome_family"], time.process_time()
    result = cp.mediate(
        study.counts,
        study.metadata,
        exposure="exposure",
        outcome="outcome",
        event_observed="event" if family == "survival" else None,
        outcome_family="auto" if family == "continuous" else family,
        covariates=["confounder"] if design.get("confounding") else None,
        cluster="cluster" if "clusters" in design else None,
        depth="depth",
        missing_values=[],
        procedure=procedure,
        seed=seed,
        progress=False,
    )
    return study, result, time.process_time() - start


def compute_coverage(truth: pd.Series, limits: pd.DataFrame) -> pd.Series:
    """Return whether each true value is within its limits; NaN where there are none."""
    lower, upper = limits.reindex(truth.index).to_numpy().T
    return truth.between(lower, upper).astype(float).mask(np.isnan(lower))


def run_replicate(scenario: str, procedure: str, first_seed: int, seed: int) -> pd.DataFrame:
    study, result, seconds = analyse_plasmode(SCENARIOS[scenario], procedure, seed)
    truth, nie = study.truth.loc[study.mediators], study.truth["nie"].sum()
    overall = pd.Series([study.nde, nie, study.nde + nie], _OVERALL)
    row = study.score(result.mediators)
    row |= compute_coverage(overall, result.effect_intervals).rename({"nie": "all_nie"}).to_dict()
    row["nie"] = compute_coverage(truth["nie"], result.table[["nie_lower", "nie_upper"]]).mean()
    row |= {f"{name}_truth": value for name, value in overall.items()}
    row |= {f"{name}_estimate": value for name, value in result.effects.items()}
    if study.rmst is not None:
        limits = result.survival_effects[["rmst_lower", "rmst_upper"]]
        row |= compute_coverage(study.rmst[_OVERALL], limits).add_prefix("rmst_").to_dict()
        limits = result.table[["nie_rmst_lower", "nie_rmst_upper"]]
        row["rmst_taxon"] = compute_coverage(truth["nie_rmst"], limits).mean()
    if first_seed < seed <= first_seed + TIMED_REPLICATES:  # the first loads the compiled kernels
        continuous = SCENARIOS[scenario] | {"outcome_family": "continuous"}
        row["time"] = seconds / analyse_plasmode(continuous, procedure, seed)[2]
    return pd.DataFrame([row])


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    replicates: int = 200,
    first_seed: int = 0,
    procedure: str = "bayesian",
    jobs: int = -1,
) -> None:
    """Print one row of means per scenario."""
    seeds, frames = range(first_seed, first_seed + replicates), []
    for scenario in scenarios or SCENARIOS:
        run = partial(run_replicate, scenario, procedure, first_seed)
        rows = run_replicates(run, seeds, jobs, f"outcome-families/{procedure}/{scenario}")
        frames.append(rows.assign(scenario=scenario))
    rows = pd.concat(frames, ignore_index=True)
    columns = [name for name in [*_COLUMNS, *_RMST_COLUMNS, "time"] if name in rows]
    print(f"{procedure}, {replicates} replicates")
    print(format_means(rows, ["scenario"], columns).to_string())


if __name__ == "__main__":
    typer.run(main)
