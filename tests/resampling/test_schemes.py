"""The contract of every registered resampling scheme."""

import numpy as np
import pytest
from pytest import approx

from cramed_prob.resampling import RESAMPLING_SCHEMES, ResamplingScheme

SAMPLE_COUNT = 40
STRATA = [np.arange(10), np.arange(10, SAMPLE_COUNT)]


@pytest.fixture(params=RESAMPLING_SCHEMES)
def scheme(request):
    """Clusters of one sample, which must behave as independent samples do."""
    clusters = ("id",), np.arange(SAMPLE_COUNT)[None], "between", 0, 0, (1.0, 1.0), False
    arguments = {"independent": [SAMPLE_COUNT], "clustered": clusters}[request.param]
    scheme = RESAMPLING_SCHEMES[request.param](*arguments)
    assert isinstance(scheme, ResamplingScheme)
    return scheme


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_folds_are_balanced_and_follow_the_seed(scheme):
    folds = scheme.create_folds(0)
    assert np.bincount(folds).tolist() == [4] * 10
    assert (scheme.create_folds(0) == folds).all() and (scheme.create_folds(1) != folds).any()


def test_permutations_are_uniform_within_strata(scheme, rng):
    exposure = np.isin(np.arange(SAMPLE_COUNT), [*range(8), 10, 11, 12]).astype(float)
    permutations = scheme.permute_exposure(exposure, STRATA, rng, 4000)
    for members in STRATA:
        assert (permutations[:, members].sum(1) == exposure[members].sum()).all()
        assert permutations[:, members].mean(0) == approx(exposure[members].mean(), abs=0.03)


def test_bootstrap_weights_reproduce_the_robust_variance(scheme, rng):
    influence = rng.normal(size=SAMPLE_COUNT)
    weights = scheme.draw_bootstrap_weights(20_000, rng)
    assert (weights > 0).all() and weights.mean(0) == approx(1, abs=0.04)
    expected = np.linalg.norm(scheme.aggregate_influence(influence))
    assert (weights @ influence).std() == approx(expected, rel=0.03)


def test_bootstrap_counts_keep_each_stratum_size(scheme, rng):
    counts = scheme.draw_bootstrap_counts(STRATA, 4000, rng)
    assert all((counts[:, members].sum(1) == len(members)).all() for members in STRATA)
    assert counts.mean(0) == approx(1, abs=0.07) and (counts == 0).mean() == approx(0.36, abs=0.02)


def test_subsample_keeps_the_fraction_of_each_stratum(scheme, rng):
    rows = scheme.draw_subsample(STRATA, 0.8, rng)
    assert (np.diff(rows) > 0).all()
    assert [np.isin(members, rows).sum() for members in STRATA] == [8, 24]


def test_clusters_are_resampled_whole(rng):
    codes = np.repeat(np.arange(10), 4)
    scheme = RESAMPLING_SCHEMES["clustered"](("cage",), codes[None], "between", 0, 0, (1, 1), False)
    strata = [np.arange(16), np.arange(16, SAMPLE_COUNT)]
    draws = [
        scheme.create_folds(0),
        scheme.permute_exposure(codes % 2, strata, rng, 5),
        scheme.draw_bootstrap_weights(5, rng),
        scheme.draw_bootstrap_counts(strata, 5, rng),
        np.isin(np.arange(SAMPLE_COUNT), scheme.draw_subsample(strata, 0.5, rng)) * 1.0,
    ]
    for values in draws:
        assert np.ptp(values) > 0 and not np.ptp(values.reshape(-1, 10, 4), axis=2).any()
