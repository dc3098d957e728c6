import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from cramed_prob.models.mediator import Design

SAMPLE_COUNT = 30


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def design():
    rng = np.random.default_rng(0)
    exposure, covariates = np.arange(SAMPLE_COUNT) % 2.0, rng.normal(size=(SAMPLE_COUNT, 1))
    return Design(exposure, covariates, rng.uniform(7, 9, SAMPLE_COUNT))


@pytest.fixture(scope="session")
def params():
    """Three taxa: alpha and gamma (intercept, exposure, covariate), then log phi."""
    return np.array(
        [
            [-6.0, 1.0, 0.3, -0.5, -1.0, 0.4, 0.5],
            [-5.0, -0.8, -0.2, 0.5, 0.7, 0.0, -0.7],
            [-9.0, 0.5, 0.0, -2.0, 1.5, -0.3, 3.0],
        ]
    )


@pytest.fixture(scope="session")
def build_reference(design):
    """One taxon's probability of absence, and its SciPy distribution given presence."""

    def build_taxon_reference(params, exposure=design.exposure):
        x = np.column_stack(
            [np.ones(SAMPLE_COUNT), np.broadcast_to(exposure, SAMPLE_COUNT), design.covariates]
        )
        alpha, gamma, log_phi = design.layout.split_sites(params).values()
        mean, phi = np.exp(x @ alpha + design.log_depth), np.exp(log_phi)
        return expit(x @ gamma), stats.nbinom(phi, phi / (phi + mean))

    return build_taxon_reference
