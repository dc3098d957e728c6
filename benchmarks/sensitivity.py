"""Bias and coverage of the sensitivity analysis at the true strength of an unmeasured confounder.

    python benchmarks/sensitivity.py [--replicates 100] [--first-seed 0]

A normal confounder increases one taxon's abundance and presence, and shifts the outcome. The true
NIE and the true rho come from a million samples, in which the confounder is known. The taxon is
analysed whether or not it was selected. Seeds from 9000 up are for tuning and are never reported.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

import cramed_prob as cp

SAMPLE_COUNT, TAXON_COUNT, DRAW_COUNT = 200, 6, 200
DEPTHS = np.geomspace(5_000, 20_000, SAMPLE_COUNT).round()
POPULATION_SIZE = 1_000_000


class Scenario(NamedTuple):
    beta: float  # the taxon's coefficient
    confounding: float  # the confounder's coefficient in the outcome
    scale: str = "log"
    is_binary: bool = False
    is_numeric: bool = False


SCENARIOS = {
    "no confounder": Scenario(0.5, 0.0),
    "inflates the effect": Scenario(0.5, 1.0),
    "masks the effect": Scenario(0.5, -1.0),
    "creates the effect": Scenario(0.0, 1.0),
    "count scale": Scenario(0.02, 1.0, scale="counts"),
    "numeric exposure": Scenario(0.5, 1.0, is_numeric=True),
    "binary outcome": Scenario(0.5, 1.5, is_binary=True),
}


class Simulator:
    """Samples whose taxon and outcome can be drawn under any exposure."""

    def __init__(self, scenario: Scenario, sample_count: int, seed: int) -> None:
        self.scenario, self.rng = scenario, np.random.default_rng(seed)
        rng = self.rng
        self.depth, self.confounder = np.resize(DEPTHS, sample_count), rng.normal(size=sample_count)
        if scenario.is_numeric:
            self.exposure = rng.normal(0.5, 0.5, sample_count)
        else:
            self.exposure = rng.integers(2, size=sample_count)
        self.presence_quantile = rng.random(sample_count)
        noise = (
            rng.logistic(size=sample_count) if scenario.is_binary else rng.normal(size=sample_count)
        )
        self.noise = scenario.confounding * self.confounder + noise

    def draw_counts(self, exposure: np.ndarray | float) -> np.ndarray:
        mean = self.depth * np.exp(-7 + 1.2 * exposure + 0.6 * self.confounder)
        is_present = self.presence_quantile < expit(1 + 0.7 * exposure + 0.6 * self.confounder)
        return is_present * self.rng.negative_binomial(4, 4 / (4 + mean))

    def transform_counts(self, counts: np.ndarray) -> np.ndarray:
        relative = counts * np.median(DEPTHS) / self.depth
        return np.log1p(relative) if self.scenario.scale == "log" else counts

    def compute_outcome(self, exposure: np.ndarray | float, counts: np.ndarray) -> np.ndarray:
        abundance = self.transform_counts(counts)
        latent = -1.5 + 0.5 * exposure + self.scenario.beta * abundance + self.noise
        return (latent > 0).astype(float) if self.scenario.is_binary else latent


def estimate_true_values(scenario: Scenario) -> tuple[float, float]:
    """Return the NIE of an exposure of 1 against 0, and rho."""
    simulator = Simulator(scenario, POPULATION_SIZE, seed=2**32)
    exposed, unexposed = (simulator.compute_outcome(1, simulator.draw_counts(t)) for t in (1, 0))
    abundance = simulator.transform_counts(simulator.draw_counts(simulator.exposure))
    fitted = np.polyval(np.polyfit(simulator.exposure, abundance, 1), simulator.exposure)
    return np.mean(exposed - unexposed), np.corrcoef(abundance - fitted, simulator.noise)[0, 1]


def run_replicate(scenario: Scenario, rho: float, seed: int) -> pd.DataFrame:
    """Return the estimate and interval at 0 and at `rho`."""
    simulator = Simulator(scenario, SAMPLE_COUNT, seed)
    ids = pd.Index([f"sample{index}" for index in range(SAMPLE_COUNT)])
    null_counts = simulator.rng.negative_binomial(1, 0.1, (SAMPLE_COUNT, TAXON_COUNT - 1))
    counts = pd.DataFrame(null_counts, ids).add_prefix("other")
    counts["target"] = simulator.draw_counts(simulator.exposure)
    outcome = simulator.compute_outcome(simulator.exposure, counts["target"].to_numpy())
    columns = {"t": simulator.exposure, "y": outcome, "depth": simulator.depth}
    result = cp.mediate(
        counts,
        pd.DataFrame(columns, ids),
        exposure="t",
        outcome="y",
        depth="depth",
        contrast=(0, 1) if scenario.is_numeric else None,
        scale=scenario.scale,
        interaction=False,  # `sensitivity` refuses a term, which "auto" can add by chance
        adjustment="bonferroni",
        resamples=20,  # too few for any selection, so the expensive tests are skipped
        seed=seed,
        progress=False,
    )
    analysis = cp.sensitivity(result, taxa="target", rho=[0, rho], draws=DRAW_COUNT, progress=False)
    return analysis.curves.set_index("rho").loc[[0, rho]].set_axis(["ignored", "true rho"])


def score_scenario(scenario: Scenario, seeds: range) -> dict[str, str]:
    nie, rho = estimate_true_values(scenario)
    runs = pd.concat(run_replicate(scenario, rho, seed) for seed in seeds)
    runs["covers"] = (runs["lower"] <= nie) & (nie <= runs["upper"])
    row = {"true rho": f"{rho:z.2f}", "true NIE": f"{nie:z.3f}"}
    for name, group in runs.groupby(level=0):
        row[f"NIE, {name}"] = f"{group['nie'].mean():.3f} ({group['nie'].sem():.3f})"
        row[f"coverage, {name}"] = f"{group['covers'].mean():.2f} ({group['covers'].sem():.2f})"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    rows = {}
    for index, name in enumerate(tqdm(SCENARIOS, disable=None)):
        first = options.first_seed + index * options.replicates
        with cp.computing(jobs=1):  # the studies are too small to gain from threads
            rows[name] = score_scenario(SCENARIOS[name], range(first, first + options.replicates))
    print(pd.DataFrame(rows).T.to_string())
    print("Means over the replicates, with Monte Carlo standard errors; 95% intervals.")


if __name__ == "__main__":
    main()
