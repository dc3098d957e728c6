"""Error rate, power, calibration and default intervals of one procedure, from one set of runs.

    python benchmarks/joint_selection.py [SCENARIO ...] [--procedure bayesian] [--replicates 100]

Scenarios may be globs. A set of taxa is a discovery too, and is false if it holds no mediator.
Intervals are the result's own. With `--figure`, the pooled calibration is drawn to that path.
"""

import fnmatch
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from interval_coverage import get_true_effects
from matplotlib.figure import Figure
from replicates import format_means, run_replicates
from scenarios import SCENARIOS

import cramed_prob as cp
from cramed_prob.simulate import Simulated

BIN_EDGES = [0.1, 0.2, 0.4, 0.6, 0.8, 0.98, 1.0]
_SCORES = ["recall", "f1", "fdr", "fdr_with_sets", "p_global", "any", "seconds"]
_COVERAGES = ["nie", "nie_selected", "nde", "nie_total", "total"]


def analyse_study(study: Simulated, options: Mapping[str, Any]) -> pd.DataFrame:
    """Return one row per score of `mediate` on `study`, and one per taxon's probability."""
    start = time.process_time()
    result = cp.mediate(study.counts, study.metadata, **options, progress=False)
    seconds, table, mediators = time.process_time() - start, result.table, set(study.mediators)
    discoveries = [[taxon] for taxon in result.mediators] + result.mediator_sets["taxa"].tolist()
    scores = study.score(result.mediators) | {
        "fdr_with_sets": np.mean([mediators.isdisjoint(each) for each in discoveries] or [0]),
        "p_global": result.p_global <= 0.05,
        "any": result.any_mediation_probability,
        "seconds": seconds,
    }
    rows = [(name, float(value), np.nan) for name, value in scores.items()]

    truth = get_true_effects(study)
    limits = table[["nie_lower", "nie_upper"]]
    intervals = [("nie", taxon, "nie", *limits.loc[taxon]) for taxon in mediators & {*table.index}]
    intervals += [("nie_selected", taxon, "nie", *limits.loc[taxon]) for taxon in result.mediators]
    for name, pair in result.effect_intervals.rename({"nie": "nie_total"}).iterrows():
        intervals.append((name, "(all)", name, *pair))
    for name, taxon, effect, lower, upper in intervals:
        if np.isfinite([value := truth[taxon, effect], lower]).all():
            rows.append((name, float(lower <= value <= upper), np.nan))
    for taxon, probability in table.get("mediation_probability", pd.Series()).items():
        if probability > BIN_EDGES[0]:
            rows.append(("taxon", float(taxon in mediators), probability))
    return pd.DataFrame(rows, columns=["name", "value", "probability"])


def summarise_rows(rows: pd.DataFrame) -> pd.Series:
    """Return each score's mean and its Monte Carlo error."""
    means = format_means(rows, ["name"], ["value"])["value"]
    return means.reindex([*_SCORES, *_COVERAGES], fill_value="")


def run_replicate(scenario: str, procedure: str, seed: int) -> pd.DataFrame:
    options = {**SCENARIOS[scenario].options, "procedure": procedure, "seed": seed}
    return analyse_study(SCENARIOS[scenario].simulate(seed=seed), options)


def tabulate_calibration(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the mean probability and the proportion of true mediators, by bin of probability."""
    taxa = rows[rows["name"] == "taxon"]
    groups = taxa.groupby(pd.cut(taxa["probability"], BIN_EDGES))
    return groups.agg(
        stated=("probability", "mean"),
        true=("value", "mean"),
        error=("value", "sem"),
        taxa=("value", "size"),
    )


def draw_calibration(table: pd.DataFrame, path: Path) -> None:
    axes = Figure(figsize=(4.2, 4), layout="constrained").subplots()
    axes.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="0.92", label="within 0.1")
    axes.plot([0, 1], [0, 1], color="0.5", linewidth=0.8)
    axes.errorbar(
        "stated", "true", 1.96 * table["error"], fmt="o", data=table, label="taxa, 95% CI"
    )
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Mean mediation probability")
    axes.set_ylabel("Proportion that are true mediators")
    axes.legend(frameon=False)
    axes.figure.savefig(path, dpi=120)


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    procedure: str = "bayesian",
    replicates: int = 100,
    first_seed: int = 0,
    jobs: int = -1,
    figure: Path | None = None,
) -> None:
    """Print one row per scenario, then the calibration over all of them."""
    names = [name for glob in scenarios or ["[!c]*"] for name in fnmatch.filter(SCENARIOS, glob)]
    seeds, rows = range(first_seed, first_seed + replicates), {}
    for name in names:
        run = partial(run_replicate, name, procedure)
        rows[name] = run_replicates(run, seeds, jobs, f"selection/{procedure}/{name}")
    print(pd.DataFrame({name: summarise_rows(each) for name, each in rows.items()}).T.to_string())
    if procedure == "bayesian":
        print(table := tabulate_calibration(pd.concat(rows.values(), ignore_index=True)))
        if figure is not None:
            draw_calibration(table, figure)


if __name__ == "__main__":
    typer.run(main)
