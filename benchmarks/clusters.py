"""Error rate, power and coverage in clustered designs, and the detection of undeclared clusters.

    python benchmarks/clusters.py [DESIGN ...] [--replicates 100] [--analysis cluster]

`--analysis` is `cluster`, `calibrated` (with the clusters), `pooled` (`subject=`), `independent`
(`assume_independent=True`) or `detection`, which counts the runs that stop and advise `cluster=`.
"""

import fnmatch
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from joint_selection import analyse_study, summarise_rows
from replicates import run_replicates
from scipy.special import expit
from studies import read_tables

import cramed_prob as cp
from cramed_prob.simulate import ClusterDesign, Simulated, plasmode
from cramed_prob.study.build import build_studies
from cramed_prob.study.record import StudySpecification
from cramed_prob.study.sources import join_tables

ANALYSES: dict[str, dict[str, Any]] = {
    "cluster": {"cluster": "cluster"},
    "calibrated": {"cluster": "cluster", "procedure": "calibrated"},
    "pooled": {"subject": "cluster"},
    "independent": {"assume_independent": True},
}
_NO_MEDIATOR = {"mediators": 0, "moved_only": 10, "drivers_only": 10}


def draw_table(sizes: np.ndarray, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """Draw 100 ZINB taxa whose abundance and presence both have an intercept per cluster."""
    cluster, count = np.repeat(np.arange(len(sizes)), sizes), 100
    intercepts = rng.normal(size=(2, len(sizes), count)) * rng.uniform(0.2, 1.0, count)
    depth = rng.integers(10_000, 30_000, (len(cluster), 1))
    mean = depth * np.exp(rng.uniform(-7.5, -4.5, count) + intercepts[0, cluster])
    is_present = rng.random(mean.shape) > expit(rng.uniform(-3, 0, count) + intercepts[1, cluster])
    phi = rng.uniform(0.7, 3, count)
    counts = pd.DataFrame(rng.negative_binomial(phi, phi / (phi + mean)) * is_present)
    counts = counts.assign(other=depth * 3).add_prefix("taxon_").add_prefix("sample_", axis=0)
    return counts, pd.Series(cluster, counts.index)


def simulate_counts(sizes: list[int], design: dict[str, Any], seed: int, **roles: Any) -> Simulated:
    """Draw the study's clusters from a table of ten times as many, as from a population."""
    counts, ids = draw_table(np.tile(sizes, 10), np.random.default_rng([seed, 1]))
    clusters = ClusterDesign(ids=ids, **design)
    return plasmode(counts, sum(sizes), seed=seed, clusters=clusters, **roles)


def simulate_real(study: str, column: str, design: dict[str, Any], seed: int) -> Simulated:
    counts, metadata = read_tables(study)
    return plasmode(counts, seed=seed, clusters=ClusterDesign(ids=metadata[column], **design))


def simulate_unclustered(size: int, exposure: str, seed: int) -> Simulated:
    """Put independent samples in clusters that have no effect."""
    counts = read_tables("kim_adenoma")[0]
    order = np.random.default_rng([seed, 1]).permutation(len(counts))
    clusters = ClusterDesign(
        ids=pd.Series(order // size, counts.index), exposure=exposure, correlation=0
    )
    return plasmode(counts, 200, seed=seed, clusters=clusters)


_WITHIN = {"exposure": "within", "correlation": 0.5}
DESIGNS: dict[str, Callable[[int], Simulated]] = {
    "cages-12": partial(simulate_counts, [10] * 12, {}),
    "cages-40": partial(simulate_counts, [4] * 40, {}),
    "pairs": partial(simulate_counts, [2] * 80, _WITHIN),
    "crossover": partial(simulate_counts, [2] * 80, _WITHIN | {"trend": 0.5}),
    "visits": partial(simulate_counts, [4] * 50, {"correlation": 0.5, "trend": 0.3}),
    "unequal": partial(simulate_counts, [1] * 20 + [2, 3, 5, 8, 14] * 4, {}),
    "real-infants": partial(simulate_real, "he_infants", "infant", {"trend": 0.3}),
    "real-families": partial(simulate_real, "jacobs_families", "family", _WITHIN),
    "real-cages": partial(simulate_real, "schubert_cdiff", "cage", {}),
    "null-cages-12": partial(simulate_counts, [10] * 12, {}, **_NO_MEDIATOR),
    "null-pairs": partial(simulate_counts, [2] * 80, _WITHIN, **_NO_MEDIATOR),
    "unclustered-between": partial(simulate_unclustered, 10, "between"),
    "unclustered-within": partial(simulate_unclustered, 2, "within"),
}


def run_replicate(design: str, analysis: str, seed: int) -> pd.DataFrame:
    study = DESIGNS[design](seed)
    options = {"exposure": "exposure", "outcome": "outcome", "depth": "depth", "seed": seed}
    if design in ("crossover", "visits", "real-infants"):
        options["covariates"] = ["visit"]
    if analysis != "detection":
        return analyse_study(study, options | ANALYSES[analysis])
    return pd.DataFrame({"name": ["stopped"], "value": [detect_clusters(study, options, seed)]})


def detect_clusters(study: Simulated, options: dict[str, Any], seed: int) -> float:
    """Return whether `mediate` stops, beside a sex, a site and an age that all have effects."""
    rng, metadata, counts = np.random.default_rng([seed, 2]), study.metadata, study.counts
    size = len(metadata)
    others = pd.DataFrame(
        {
            "sex": rng.integers(2, size=size),
            "site": rng.integers(6, size=size),
            "age": rng.integers(20, 70, size),
        },
        metadata.index,
    )
    terms = np.column_stack([pd.get_dummies(others["site"]), others["sex"], others["age"] / 25])
    retention = expit(terms @ rng.normal(0, 0.5, (terms.shape[1], counts.shape[1])))
    outcome = metadata["outcome"] + terms @ rng.normal(0, 0.5, terms.shape[1])
    counts = pd.DataFrame(rng.binomial(counts, retention), counts.index, counts.columns)
    try:
        metadata = metadata.join(others).assign(outcome=outcome)
        spec = StudySpecification("exposure", options.get("covariates"), depth="depth")
        build_studies(join_tables(counts, metadata, None, None, None), ["outcome"], spec)
    except cp.InputError as error:
        if "(--cluster" not in str(error):
            raise
        return 1.0
    return 0.0


def main(
    designs: Annotated[list[str] | None, typer.Argument()] = None,
    analysis: str = "cluster",
    replicates: int = 100,
    first_seed: int = 0,
    jobs: int = -1,
) -> None:
    """Print one row per design."""
    names = [name for glob in designs or ["*"] for name in fnmatch.filter(DESIGNS, glob)]
    seeds, table = range(first_seed, first_seed + replicates), {}
    for name in names:
        run = partial(run_replicate, name, analysis)
        rows = run_replicates(run, seeds, jobs, f"clusters/{analysis}/{name}")
        table[name] = rows[["value"]].mean() if analysis == "detection" else summarise_rows(rows)
    print(pd.DataFrame(table).T.to_string())


if __name__ == "__main__":
    typer.run(main)
