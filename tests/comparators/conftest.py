from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cramed_prob.comparators.method import StudyArrays

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "paper_design"


@pytest.fixture(scope="session")
def reference_table():
    """The input of the R programs: columns Y and T, then the counts."""
    return pd.read_csv(DATA_DIRECTORY / "n100_m100.tsv.gz", sep="\t")


@pytest.fixture(scope="session")
def data(reference_table):
    """The arrays of `reference_table`, with the outcome unstandardised, as in the R programs."""
    table = reference_table
    counts = table.iloc[:, 2:].to_numpy().T
    columns = table["T"].to_numpy(float), table["Y"].to_numpy(), np.empty((len(table), 0))
    return StudyArrays(counts, np.log1p(counts), counts.sum(0), *columns, is_binary=False)


@pytest.fixture(scope="session")
def read_reference():
    """A function that reads the results of one R program."""
    return lambda name: pd.read_csv(DATA_DIRECTORY / "peers" / f"{name}.tsv", sep="\t")


@pytest.fixture(scope="session")
def confounded():
    """A small study with two confounding covariates. Taxon 0 is the mediator."""
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(150, 2))
    exposure = (covariates[:, 0] + rng.normal(size=150) > 0).astype(float)
    log_means = 3 + 0.4 * rng.normal(size=(12, 2)) @ covariates.T + 0.5 * rng.normal(size=(12, 150))
    log_means[0] += exposure
    counts = rng.poisson(np.exp(log_means))
    outcome = np.log1p(counts[0]) + covariates @ [0.5, -0.5] + rng.normal(size=150)
    arrays = counts, np.log1p(counts), counts.sum(0), exposure, outcome, covariates
    return StudyArrays(*arrays, is_binary=False)


@pytest.fixture(scope="session")
def confounded_binary(confounded):
    outcome = (confounded.outcome > np.median(confounded.outcome)).astype(float)
    return confounded._replace(outcome=outcome, is_binary=True)
