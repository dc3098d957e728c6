"""Coverage and width of the 95% intervals.

    python benchmarks/interval_coverage.py [SCENARIO ...] [--replicates 200]

The true mediators are reported whether or not they were selected. "Selected" rows are those of the
selected taxa alone, false selections included. An effect is omitted where its true value and
both limits are 0, as for the NIEP of a taxon with no zeros, and where it is not identified.
"""

from functools import partial
from typing import Annotated

import pandas as pd
import typer
from replicates import format_means, run_replicates
from scenarios import SCENARIOS

import cramed_prob as cp
from cramed_prob.simulate import Simulated

DRAW_COUNT = 400  # of the posterior; the bootstrap takes half as many
DEFAULT_SCENARIOS = [
    "paper-n200-m100",
    "plasmode-log",
    "plasmode-sparse-infants",
    "plasmode-sparse-families",
    "plasmode-heavy-tailed",
]


def get_true_effects(study: Simulated) -> pd.Series:
    """Return the true effects, indexed by taxon and effect as `cp.intervals` names them."""
    overall = {"nde": study.nde, "nie_total": study.truth["nie"].sum(skipna=False)}
    overall["total"] = overall["nde"] + overall["nie_total"]
    by_taxon = study.truth[["nie", "niea", "niep"]].stack()
    return pd.concat([by_taxon, pd.Series({("(all)", name): v for name, v in overall.items()})])


def evaluate_intervals(study: Simulated, result: cp.Result, methods: list[str]) -> pd.DataFrame:
    """Return one row per interval of a true or selected mediator, or of an overall effect."""
    taxa = [t for t in result.table.index if t in study.mediators or t in result.mediators]
    options = {"taxa": taxa, "progress": False}
    draws = {}
    if "bootstrap" in methods:
        draws["bootstrap"] = cp.bootstrap(result, DRAW_COUNT // 2, **options)
    if "posterior" in methods:
        draws["posterior"] = cp.sample_posterior(result, chains=2, draws=DRAW_COUNT // 2, **options)
    truth = get_true_effects(study).rename("truth")
    rows = cp.intervals(result, **draws).join(truth, ["taxon", "effect"])
    rows = rows.dropna(subset=["truth", "lower"])
    rows = rows[(rows[["lower", "upper", "truth"]] != 0).any(axis=1)]
    return rows.assign(
        covered=(rows["lower"] <= rows["truth"]) & (rows["truth"] <= rows["upper"]),
        width=rows["upper"] - rows["lower"],
        mediator=rows["taxon"].isin([*study.mediators, "(all)"]),
        selected=rows["taxon"].isin(result.mediators),
    )


def run_replicate(scenario: str, procedure: str, seed: int) -> pd.DataFrame:
    study = SCENARIOS[scenario].simulate(seed=seed)
    options = {**SCENARIOS[scenario].options, "depth": "depth", "seed": seed, "progress": False}
    result = cp.mediate(study.counts, study.metadata, **options, procedure=procedure)
    methods = ["bootstrap"] if procedure == "paper" else ["bootstrap", "posterior"]
    return evaluate_intervals(study, result, methods)


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    replicates: int = 200,
    first_seed: int = 0,
    procedure: str = "bayesian",
    jobs: int = -1,
) -> None:
    """Print coverage and median width, by kind of interval and effect."""
    seeds, by = range(first_seed, first_seed + replicates), ["method", "effect"]
    for scenario in scenarios or DEFAULT_SCENARIOS:
        name = f"coverage/{procedure}/{scenario}"
        rows = run_replicates(partial(run_replicate, scenario, procedure), seeds, jobs, name)
        mediators, selected = rows[rows["mediator"]], rows[rows["selected"]]
        table = format_means(mediators, by, ["covered"]).assign(
            width=mediators.groupby(by)["width"].median().round(3),
            selected=format_means(selected, by, ["covered"])["covered"],
        )
        print(f"{scenario}, {replicates} replicates\n{table.sort_index().fillna('')}\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
