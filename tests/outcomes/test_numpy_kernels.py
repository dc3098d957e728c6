"""The NumPy likelihood, mode and Gibbs step of each family, against its NumPyro model."""

from functools import partial

import jax
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import cramed_prob as cp
from cramed_prob.core.linear_algebra import add_intercept
from cramed_prob.fitting.outcome_autodiff import find_mode_by_autodiff, maximise_outcome_density
from cramed_prob.fitting.outcome_modes import (
    find_outcome_mode,
)
from cramed_prob.models import outcome_families as families
from cramed_prob.models.outcome import OutcomeDensity

PRIORS = cp.OutcomePriors()
X = add_intercept(np.random.default_rng(0).normal(size=(80, 2)))
LINEAR = X @ [0.2, 0.8, -0.5]
CASES = {
    "survival": (families.SurvivalFamily(), {"sigma": 0.5}),
    "left_censored": (families.LeftCensoredFamily(), {"sigma": 0.5}),
    "ordinal": (families.OrdinalFamily(), {"gap1": 1.0, "gap2": 1.5}),
    "small_counts": (families.NegativeBinomialFamily(3.0), {"phi": 2.0}),
    "large_counts": (families.NegativeBinomialFamily(1e5, 0.5), {"phi": 2.0}),
}


def draw_response(family, parameters, linear=LINEAR):
    rng = np.random.default_rng(1)
    latent = linear + parameters.get("sigma", 1) * rng.logistic(size=len(linear))
    if "gap1" in parameters:
        return 1.0 * np.searchsorted([-1, 0, 1.5], latent)
    if "phi" in parameters:
        return 1.0 * rng.negative_binomial(2, 2 / (2 + family.compute_mean(linear)))
    bounds = rng.normal(size=len(linear))
    is_censored = family.direction * (latent - bounds) > 0
    return np.column_stack([np.where(is_censored, bounds, latent), is_censored])


@pytest.fixture(params=CASES)
def case(request):
    family, parameters = CASES[request.param]
    with jax.enable_x64(True):
        yield family, parameters, draw_response(family, parameters)


def test_cases_cover_the_registry():
    registered = {
        type(each) for each in cp.OUTCOME_FAMILIES.values() if hasattr(each, "build_terms")
    }
    assert registered == {type(family) for family, _ in CASES.values()}


def test_mode_and_influence_are_those_of_the_model(case):
    family, _, y = case
    actual, expected = find_outcome_mode(X, y, family), find_mode_by_autodiff(X, y, family)
    for field in ("coef", "scores", "information", "influence"):
        assert getattr(actual, field) == approx(getattr(expected, field), rel=2e-3, abs=1e-4), field


def test_quantile_residuals_are_uniform(case):
    family, parameters, _ = case
    linear, values = np.tile(LINEAR, 100), np.array([*parameters.values()])
    y = draw_response(family, parameters, linear)
    lower, upper = family.compute_cdf_limits(y, linear, values)
    assert stats.kstest(np.random.default_rng(2).uniform(lower, upper), "uniform").pvalue > 0.001


def test_gibbs_step_samples_the_posterior_of_the_model(case):
    """Compare with importance sampling under the model's own density."""
    (family, _, y), rng, chain_count = case, np.random.default_rng(3), 40
    density = OutcomeDensity(family, PRIORS, taxon_count=0)
    proposal = stats.multivariate_t(*maximise_outcome_density(density, X, y), df=8, seed=rng)
    points = proposal.rvs(8000)
    potentials = jax.jit(jax.vmap(partial(density.compute_potential, (X, y))))(points)
    log_weights = -np.asarray(potentials) - proposal.logpdf(points)
    weights = np.exp(log_weights - log_weights.max())
    mean = np.average(points, 0, weights)
    sd = np.sqrt(np.average((points - mean) ** 2, 0, weights))

    parameters = {name: np.full(chain_count, 5.0) for name in density.parameter_priors}
    coef, draws = np.zeros((chain_count, 3)), []
    prior_precision = np.eye(3) / (PRIORS.fixed * family.predictor_scale) ** 2
    for _ in range(460):
        step = family.draw_working_regression(y, coef @ X.T, parameters, PRIORS, rng)
        covariance = np.linalg.inv(X.T * step.precision[:, None] @ X + prior_precision)
        coef = np.matvec(covariance, (step.precision * step.target) @ X)
        coef += np.matvec(np.linalg.cholesky(covariance), rng.standard_normal(coef.shape))
        parameters = step.parameters
        draws.append(np.column_stack([coef, *np.log([*parameters.values()])]))
    draws = np.vstack(draws[60:])
    assert (draws.mean(0) - mean) / sd == approx(0, abs=0.12)
    assert draws.std(0) == approx(sd, rel=0.07)
