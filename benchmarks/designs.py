"""Error rate, recall and coverage under each study design, against Monte Carlo true effects.

    python benchmarks/designs.py [DESIGN ...] [--replicates 100]

Of 20 taxa, 0-2 are mediators, 3-5 are only outcome-associated and 6-8 only exposure-associated.
Age confounds every path. The true effects are means of potential outcomes over many draws of the
study's own samples.
"""

from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from replicates import format_means, run_replicates
from scipy import special

import cramed_prob as cp

SAMPLE_COUNT, TAXON_COUNT = 200, 20
EXPOSURE_EFFECTS = np.repeat([1, 0, 1, 0], [3, 3, 3, 11]) * np.resize([1, -1], TAXON_COUNT)
BETA = np.repeat([0.3, 0], [6, 14]) * np.resize([1, -1], TAXON_COUNT)
MEDIATORS = {"t0", "t1", "t2"}
DESIGNS: dict[str, dict[str, Any]] = {
    "covariates": {"covariates": "age + C(site)"},
    "separate covariates": {"mediator_covariates": ["age"], "outcome_covariates": ["age", "site"]},
    "three levels": {"reference": 0},
    "numeric exposure": {"contrast": (0, 1)},
    "binary outcome": {},
    "many outcomes": {"outcomes": ["y", "y2", "noise"]},
    "repeated samples": {"subject": "subject"},
}


class Simulator:
    """One study's samples, and the distributions of their taxa and outcomes."""

    def __init__(self, design: str, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.is_binary = design == "binary outcome"
        self.age = rng.normal(size=SAMPLE_COUNT)
        self.depth = rng.integers(40_000, 80_000, SAMPLE_COUNT)
        self.site = rng.choice(3, SAMPLE_COUNT, p=[0.6, 0.38, 0.02])
        self.site_effect = 0.5 * self.site if design.endswith("covariates") else 0.0
        latent = 0.7 * self.age + rng.logistic(size=SAMPLE_COUNT)
        self.exposure = {
            "numeric exposure": latent / 3,
            "three levels": np.where(latent > -0.5, rng.integers(1, 3, SAMPLE_COUNT), 0),
        }.get(design, (latent > 0).astype(int))
        self.dose = np.minimum(self.exposure, 1) if design == "three levels" else self.exposure

    def draw_counts(self, dose: Any, *repeats: int) -> np.ndarray:
        shift = np.reshape(dose, (-1, 1)) * EXPOSURE_EFFECTS
        shape = (*repeats, SAMPLE_COUNT, TAXON_COUNT)
        mean = self.depth[:, None] * np.exp(-8 + shift + 0.3 * self.age[:, None])
        is_present = self.rng.random(shape) > special.expit(-1.5 - 0.7 * shift)
        return self.rng.negative_binomial(2, 2 / (2 + mean), shape) * is_present

    def compute_mean(self, dose: Any, counts: np.ndarray) -> np.ndarray:
        abundance = np.log1p(counts * (np.median(self.depth) / self.depth)[:, None])
        linear = 0.5 * dose + 0.5 * self.age + self.site_effect + abundance @ BETA
        return special.expit(1.5 * (linear - 1)) if self.is_binary else linear

    def estimate_true_effects(self) -> dict[str, float]:
        unexposed, exposed = self.draw_counts(0, 100), self.draw_counts(1, 100)
        cases = (0, unexposed), (1, unexposed), (1, exposed)
        nde, nie = np.diff([self.compute_mean(*case).mean() for case in cases])
        return {"nde": nde, "nie": nie}

    def draw_tables(self, visit_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        counts = self.draw_counts(self.dose)
        mean = self.compute_mean(self.dose, counts)
        noise = self.rng.normal(size=(3, SAMPLE_COUNT))
        y = (self.rng.random(len(mean)) < mean).astype(int) if self.is_binary else mean + noise[0]
        columns = {"t": self.exposure, "y": y, "y2": mean + noise[1], "noise": noise[2]}
        columns |= {"age": self.age, "site": np.take(["a", "b", "c"], self.site)}
        columns |= {"depth": self.depth // visit_count, "subject": np.arange(SAMPLE_COUNT)}
        metadata = pd.DataFrame(columns).iloc[np.repeat(np.arange(SAMPLE_COUNT), visit_count)]
        probabilities = np.full(visit_count, 1 / visit_count)
        split_counts = self.rng.multinomial(counts, probabilities).swapaxes(1, 2)
        ids = pd.Index([f"s{number}" for number in range(len(metadata))])
        table = pd.DataFrame(split_counts.reshape(-1, TAXON_COUNT), ids).add_prefix("t")
        return table, metadata.set_axis(ids)


def run_replicate(design: str, seed: int) -> pd.DataFrame:
    """Score the selection over all outcomes and levels, and the first result's own intervals."""
    simulator = Simulator(design, seed)
    options = {"exposure": "t", "outcomes": ["y"], "covariates": ["age"], "depth": "depth"}
    tables = simulator.draw_tables(3 if design == "repeated samples" else 1)
    results = cp.mediate_many(*tables, **options | DESIGNS[design], seed=seed, progress=False)
    table = results.table
    is_mediator = table.index.isin(MEDIATORS) & (table["outcome"] != "noise")
    is_selected = table["q_overall"] <= 0.05
    fdr = (is_selected & ~is_mediator).sum() / max(1, is_selected.sum())
    row = {"design": design, "fdr": fdr, "recall": is_selected[is_mediator].mean()}

    result, truth = next(iter(results.values())), simulator.estimate_true_effects()
    for effect, value in truth.items():
        lower, upper = result.effect_intervals.loc[effect]
        row[effect] = lower <= value <= upper
    return pd.DataFrame([row])


def main(
    designs: Annotated[list[str] | None, typer.Argument()] = None,
    replicates: int = 100,
    jobs: int = -1,
) -> None:
    """Print a row per design."""
    for index, design in enumerate(DESIGNS):
        if design in (designs or DESIGNS):
            seeds = range(1000 * index, 1000 * index + replicates)
            rows = run_replicates(partial(run_replicate, design), seeds, jobs, f"designs/{design}")
            print(format_means(rows, ["design"], rows.columns[1:-1]).to_string(), flush=True)


if __name__ == "__main__":
    typer.run(main)
