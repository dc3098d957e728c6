"""The contract of every registered outcome family, and the outcome model's density."""

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from pytest import approx
from scipy import stats
from scipy.special import expit

import cramed_prob as cp
from cramed_prob.core.linear_algebra import add_intercept
from cramed_prob.fitting.outcome_autodiff import find_mode_by_autodiff
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome import outcome_model
from cramed_prob.models.outcome_families import is_in_support

PRIORS = cp.OutcomePriors()
X = add_intercept(np.random.default_rng(0).normal(size=(80, 3)))
LINEAR = X @ [0.2, 0.8, -0.5, 0.0]


# tests/outcomes/test_numpy_kernels.py is the contract of the others.
NAMES = [name for name, each in cp.OUTCOME_FAMILIES.items() if not hasattr(each, "build_terms")]


@pytest.fixture(params=NAMES)
def family(request):
    with jax.enable_x64(True):
        yield cp.OUTCOME_FAMILIES[request.param]


def build_distribution(family, linear):
    parameters = {name: prior.mean for name, prior in family.build_parameter_priors(PRIORS).items()}
    return family.build_distribution(linear, **parameters)


def draw_response(family, *shape):
    return np.asarray(
        build_distribution(family, LINEAR).sample(jax.random.PRNGKey(1), shape), float
    )


def test_mean_slope_and_draws_agree_with_log_prob(family):
    is_discrete = family.get_support().is_discrete
    grid = np.arange(2000.0) if is_discrete else np.linspace(-50, 50, 20_001)
    grid = grid[np.asarray(family.get_support()(grid))][:, None]

    def integrate_mean(linear):
        mass = jax.numpy.exp(build_distribution(family, linear).log_prob(grid))
        return (grid * mass).sum(0) * (1.0 if is_discrete else 0.005)

    mean, slope = jax.jvp(integrate_mean, (LINEAR,), (np.ones(len(LINEAR)),))
    assert family.compute_mean(LINEAR) == approx(np.asarray(mean), abs=1e-6)
    assert family.compute_slope(LINEAR) == approx(np.asarray(slope), abs=1e-6)
    draws = draw_response(family, 4000)
    residuals = family.compute_residuals(draws, family.compute_mean(LINEAR))
    assert (np.abs(residuals.mean(0)) < 4.5 * residuals.std(0) / np.sqrt(4000)).all()


def test_working_response_follows_the_linear_predictor(family):
    response = family.encode_response(draw_response(family))
    assert np.corrcoef(family.compute_working_response(response), LINEAR)[0, 1] > 0.3
    assert 0 < family.count_effective_samples(response) <= len(response)
    assert "bmi" in family.describe_effect_unit("bmi", "high")


def test_fast_mode_is_the_mode_of_the_model(family):
    if family.is_robust:
        pytest.skip("test_outcome_fits.py compares this family's fit with SciPy's")
    y = draw_response(family)
    priors = cp.OutcomePriors(fixed=1e6) if family.name == "normal" else PRIORS
    actual, expected = find_outcome_mode(X, y, family), find_mode_by_autodiff(X, y, family, priors)
    assert actual.coef == approx(expected.coef, abs=1e-6)
    curvature = (X.T * actual.information) @ X + actual.prior_precision * np.eye(X.shape[1])
    influence = np.linalg.solve(curvature, X.T) * actual.scores
    assert influence == approx(expected.influence, abs=1e-6)


def test_density_without_classes_matches_scipy():
    y, sites = 1.0 * (LINEAR > 0), {"fixed": np.array([0.2, 0.8]), "beta": np.array([-0.5, 0.0])}
    expected = stats.bernoulli.logpmf(y, expit(LINEAR)).sum()
    expected += stats.norm.logpdf([0.2, 0.8, -0.5, 0.0], 0, [5, 5, 1, 1]).sum()
    arguments = X, 2, cp.OUTCOME_FAMILIES["bernoulli"], PRIORS, None, y
    with jax.enable_x64(True):
        actual = jax.jit(lambda: log_density(outcome_model, arguments, {}, sites)[0])()
    assert float(actual) == approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", cp.OUTCOME_FAMILIES)
def test_support_equals_that_of_the_distribution(name):
    family, values = cp.OUTCOME_FAMILIES[name], np.array([-1, 0, 0.5, 1, 2, 3])
    assert is_in_support(family, values).tolist() == family.get_support()(values).tolist()
