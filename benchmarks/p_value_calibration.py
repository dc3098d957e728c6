"""Rejection rates of the default exposure tests on real counts, under a null exposure.

    python benchmarks/p_value_calibration.py [--replicates 20] [--refit]

Each replicate takes up to 200 samples and 200 taxa of a real table and assigns an exposure. The
p-values are those of taxa without evidence of an outcome path; `--refit` gives the p-values that
the same taxa would get with such evidence, which is far slower.
"""

from functools import partial
from itertools import product
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from replicates import run_replicates
from scipy import special
from studies import read_tables

import cramed_prob as cp
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.models.effects import transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.exposure_tests import refine_exposure_p_values, run_exposure_tests
from cramed_prob.selection.wald import compute_wald_p_values

STUDIES = ["kim_adenoma", "he_infants", "jacobs_families", "diabimmune", "cho_cecal"]
DESIGNS = ["balanced", "20% exposed", "confounded", "unequal depth"]
COLUMNS = ["joint", "abundance", "presence"]
LEVELS = [0.05, 0.01, 0.001]
MAX_SAMPLE_COUNT = 200


def read_table(study: str) -> np.ndarray:
    """Read the counts of `study` as (taxa, samples), without empty samples."""
    counts = read_tables(study)[0].to_numpy().T
    return counts[:, counts.sum(0) > 0]


def simulate_null(study: str, design: str, max_taxon_count: int, seed: int) -> Mediators:
    """Subsample `study`, and assign an exposure that has no effect given the covariates."""
    rng = np.random.default_rng(seed)
    counts = rng.permutation(read_table(study), axis=1)[:, :MAX_SAMPLE_COUNT]
    sample_count = counts.shape[1]
    exposed_proportion = 0.2 if design == "20% exposed" else 0.5
    exposure = rng.permutation(np.arange(sample_count) < exposed_proportion * sample_count)
    if design == "unequal depth":
        counts = rng.binomial(counts, np.where(exposure, 1 / 3, 1.0))
    log_depth = np.log(np.maximum(counts.sum(0), 1))
    counts = counts[(counts > 0).mean(1) >= 0.1].astype(float)
    covariates = np.empty((sample_count, 0))
    if design == "confounded":
        # The table's first principal component plus noise, as in the plasmodes.
        log_abundance = standardise_columns(transform_abundance(counts, log_depth, "log").T)[0]
        left_vectors = np.linalg.svd(log_abundance, full_matrices=False)[0]
        component = standardise_columns(left_vectors[:, :1])[0]
        covariates = standardise_columns(component + rng.normal(size=component.shape))[0]
        exposure = rng.random(sample_count) < special.expit(1.5 * covariates[:, 0])
    counts = rng.permutation(counts)[:max_taxon_count]
    return Mediators(
        counts,
        Design(exposure.astype(float), covariates, log_depth),
        covariates,
        IndependentSamples(counts.shape[1]),
    )


def run_replicate(
    study: str, design: str, max_taxon_count: int, refit: bool, seed: int
) -> pd.DataFrame:
    """Return one row of p-values for each taxon of one null study."""
    data = simulate_null(study, design, max_taxon_count, seed)
    tests = run_exposure_tests(data, cp.CALIBRATED, seed)
    p_values = tests.p_values.copy()
    if refit:
        for taxon in range(len(p_values)):
            [p_values[taxon]] = refine_exposure_p_values(
                TaxonTest(data, cp.CALIBRATED, seed, taxon), tests, p_outcome=np.zeros(1)
            )
    wald_p_values = compute_wald_p_values(tests.fits, data.design.layout)[:, 0]
    return pd.DataFrame(p_values, columns=COLUMNS).assign(
        wald=wald_p_values, study=study, design=design
    )


def summarise_rejections(rows: pd.DataFrame) -> pd.Series:
    """Return the number of tests, and each column's rejection percentages at `LEVELS`."""
    percentages = {
        column: " ".join(f"{100 * (rows[column] <= level).mean():5.2f}" for level in LEVELS)
        for column in [*COLUMNS, "wald"]
    }
    return pd.Series({"tests": len(rows), **percentages})


def main(
    replicates: Annotated[int, typer.Option(min=1)] = 20,
    first_seed: Annotated[int, typer.Option(min=0)] = 0,
    taxa: Annotated[int, typer.Option(min=1, help="Maximum taxa per replicate.")] = 200,
    refit: bool = False,
    jobs: int = -1,
) -> None:
    """Print the percentage of p-values at or below 5%, 1% and 0.1%."""
    seeds = range(first_seed, first_seed + replicates)
    prefix, frames = f"p_value_calibration/{'refit' if refit else 'score'}-m{taxa}", []
    for study, design in product(STUDIES, DESIGNS):
        run = partial(run_replicate, study, design, taxa, refit)
        frames.append(run_replicates(run, seeds, jobs, f"{prefix}/{study}/{design}"))
    rows = pd.concat(frames)
    for keys in (["design", "study"], ["design"]):
        print(rows.groupby(keys, sort=False).apply(summarise_rejections).to_string(), end="\n\n")


if __name__ == "__main__":
    typer.run(main)
