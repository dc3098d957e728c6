"""The unpenalised outcome model against statsmodels and SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

from cramed_prob.core.linear_algebra import eliminate_backward
from cramed_prob.fitting.outcome import fit_outcome
from cramed_prob.fitting.robust import fit_student_t
from cramed_prob.models.outcome_families import OUTCOME_FAMILIES
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.resampling.independent import IndependentSamples

NORMAL, BERNOULLI = OUTCOME_FAMILIES["normal"], OUTCOME_FAMILIES["bernoulli"]
RNG = np.random.default_rng(0)
X = sm.add_constant(RNG.normal(size=(2000, 8)))
LINEAR = X[:, :4] @ [0.3, 1, -0.5, 0.05]
Y = LINEAR + RNG.normal(size=2000) * np.exp(X[:, 1] / 2)
EVENTS = RNG.binomial(1, expit(LINEAR)) * 1.0


def compute_standard_errors(fit):
    return np.linalg.norm(fit.influence, axis=1)


def test_least_squares_has_hc2_errors():
    fit, expected = fit_outcome(X[:40], Y[:40], NORMAL), sm.OLS(Y[:40], X[:40]).fit(cov_type="HC2")
    assert_allclose(fit.coef, expected.params)
    assert_allclose(fit.influence @ fit.influence.T, expected.cov_params(), 1e-6, 1e-10)


def test_p_values_of_a_long_table_are_those_of_statsmodels():
    expected = sm.OLS(Y, X).fit(cov_type="HC2")
    fit, scheme = fit_outcome(X, Y, NORMAL), IndependentSamples(len(Y))
    assert_allclose(
        [fit.compute_p_value(column, scheme) for column in range(9)], expected.pvalues, atol=1e-3
    )


def test_a_coefficient_that_few_samples_decide_has_few_degrees_of_freedom():
    x = np.column_stack([X[:100, :2], np.arange(100) < 3])
    _, common, rare = fit_outcome(x, Y[:100], NORMAL).degrees_of_freedom
    assert rare < 4 and common > 20


def test_logistic_regression_of_a_long_table_is_maximum_likelihood():
    fit, expected = (
        fit_outcome(X, EVENTS, BERNOULLI),
        sm.Logit(EVENTS, X).fit(cov_type="HC0", disp=False),
    )
    assert_allclose(fit.coef, expected.params, atol=1e-3)
    assert_allclose(compute_standard_errors(fit), expected.bse, 0.01)


@pytest.mark.parametrize("y", [EVENTS[:40], X[:40, 1] > 0], ids=["mixed", "separated"])
def test_logistic_regression_is_the_mode_under_its_prior(y):
    variance = (OutcomePriors().fixed * BERNOULLI.predictor_scale) ** 2
    loglik = sm.Logit(y * 1.0, X[:40]).loglike
    expected = minimize(lambda b: b @ b / (2 * variance) - loglik(b), np.zeros(9), tol=1e-8).x
    assert_allclose(fit_outcome(X[:40], y * 1.0, BERNOULLI).coef, expected, atol=1e-4)


@pytest.mark.parametrize("sample_count", [60, 2000])
def test_student_t_coefficients_maximise_the_likelihood_given_nu_and_sigma(sample_count):
    x, noise = X[:sample_count, :4], np.random.default_rng(1).standard_t(3, sample_count)
    y = LINEAR[:sample_count] + 2 * noise
    fit = fit_student_t(x, y)
    expected = minimize(
        lambda coef: -stats.t.logpdf(y, fit.nu, x @ coef, fit.sigma).mean(), np.zeros(4), tol=1e-8
    )
    assert_allclose(fit.coef, expected.x, atol=1e-4)
    assert_allclose(sm.OLS(x @ fit.coef + fit.pseudo_residuals, x).fit().params, fit.coef, 0, 1e-4)
    if sample_count == 2000:
        nu, _, sigma = stats.t.fit(y - x @ fit.coef, floc=0)
        assert fit.nu == pytest.approx(nu, rel=0.17)  # half of the grid's step
        assert fit.sigma == pytest.approx(sigma, rel=0.05)


def test_backward_elimination_equals_refitting_at_each_step():
    x, y, optional, kept = X[:80], Y[:80], np.arange(9) < 8, np.ones(9, bool)
    while True:
        squares = np.full(9, np.inf)
        squares[kept] = sm.OLS(y, x[:, kept]).fit().tvalues ** 2
        if squares[optional].min() >= 4:
            break
        kept[np.argmin(squares[optional])] = False
    assert 2 < kept.sum() < 7
    assert (eliminate_backward(x, y, optional, 4) == kept).all()


def test_student_t_fit_converges_where_two_modes_nearly_merge():
    """The likelihood is almost flat in the second coefficient: over 2,000 iterations are needed."""
    x, y = np.zeros((100, 2)), np.random.default_rng(0).standard_cauchy(100)
    x[:, 0], x[:2, 1], y[:2] = 1.0, (1.0, 1.0001), (0.981, -0.981)
    fit = fit_student_t(x, y)
    assert_allclose((fit.weights * (y - x @ fit.coef)) @ x, 0.0, atol=1e-5)
