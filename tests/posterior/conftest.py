import warnings

import pytest

import cramed_prob as cp


@pytest.fixture(scope="session")
def idata(small_result):
    with warnings.catch_warnings(action="error", category=UserWarning):
        return cp.sample_posterior(small_result, predictive=True, progress=False)


@pytest.fixture(scope="session")
def one_taxon_idata(small_result):
    return cp.sample_posterior(small_result, taxa="effect_on_outcome", progress=False)


@pytest.fixture(scope="session")
def boot(small_result):
    return cp.bootstrap(small_result, 400, progress=False)
