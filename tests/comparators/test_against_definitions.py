"""Steps without R reference results, against libraries or direct transcriptions of formulas."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, stats
from scipy.special import expit
from sklearn.linear_model import Lasso, lasso_path

from cramed_prob.comparators import camra, ldm_med, multimed, naive_cramed
from cramed_prob.comparators.debiased import compute_ridge_p_values, fit_debiased_slopes
from cramed_prob.comparators.hdmt import NullWeights, compute_hdmt_q_values, estimate_null_weights
from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.nodewise import NodewiseLasso
from cramed_prob.comparators.palm import fit_palm_slopes
from cramed_prob.comparators.penalised import fit_logistic_lasso, fit_mcp
from cramed_prob.comparators.regression import (
    fit_exposure_slopes,
    fit_joint_slopes,
    fit_marginal_slopes,
)
from cramed_prob.comparators.sbmh import compute_sbmh_q_values
from cramed_prob.comparators.screening import screen_by_one_path
from cramed_prob.comparators.sparcc import compute_basis_covariance, estimate_covariance
from cramed_prob.fitting.lasso import PathRules
from cramed_prob.resampling.independent import IndependentSamples


def fit_regression(y, *columns, is_binary=False):
    x = sm.add_constant(np.column_stack(columns))
    return sm.Logit(y, x).fit(disp=0) if is_binary else sm.OLS(y, x).fit()


@pytest.mark.parametrize("study", ["confounded", "confounded_binary"])
def test_regressions_match_statsmodels(request, study):
    data = request.getfixturevalue(study)
    covariates, taxa = (data.exposure, data.covariates), np.array([0, 3, 7])
    fit_outcome = partial(fit_regression, data.outcome, is_binary=data.is_binary)
    p_exposure = [fit_regression(x, *covariates).pvalues[1] for x in data.log_counts]
    p_outcome = [fit_outcome(x, *covariates).pvalues[1] for x in data.log_counts]
    joint = fit_outcome(data.log_counts[taxa].T, *covariates)
    assert_allclose(fit_exposure_slopes(data).p_values, p_exposure, 1e-6)
    assert_allclose(fit_marginal_slopes(data).p_values, p_outcome, 1e-3)
    assert_allclose(fit_joint_slopes(data, taxa).p_values, joint.pvalues[1:4], 1e-3)


def test_binary_outcome_is_screened_by_exposure_path(data):
    binary_data = data._replace(outcome=(data.outcome > 50).astype(float), is_binary=True)
    expected = np.argsort(fit_exposure_slopes(data).p_values)[:11]
    assert set(screen_by_one_path(binary_data)) == set(expected)


def test_logistic_mcp_satisfies_kkt_conditions(confounded_binary):
    data, x = confounded_binary, stats.zscore(confounded_binary.log_counts.T)
    unpenalised = np.column_stack([data.exposure, data.covariates])
    coef, penalty = fit_mcp(x, unpenalised, data.outcome, True)
    model = sm.Logit(data.outcome, sm.add_constant(unpenalised), offset=x @ coef)
    risk = model.fit(disp=0).predict()
    gradient, curvature = (data.outcome - risk) @ x / 150, (risk * (1 - risk)) @ x**2 / 150
    penalty_gradient, is_active = np.maximum(0, penalty - curvature * np.abs(coef) / 3), coef != 0
    assert is_active[0] and not is_active.all()
    assert_allclose(gradient[is_active], (np.sign(coef) * penalty_gradient)[is_active], atol=2e-4)
    assert (np.abs(gradient[~is_active]) < penalty + 2e-4).all()


def test_logistic_lasso_satisfies_kkt_conditions(confounded_binary):
    x, y = stats.zscore(confounded_binary.log_counts.T), confounded_binary.outcome
    linear = fit_logistic_lasso(x, y, IndependentSamples(len(y)).create_folds(0))
    coef, gradient = fit_regression(linear, x).params[1:], (y - expit(linear)) @ x / len(y)
    is_active = np.abs(coef) > 1e-8
    assert is_active[0] and not is_active.all()
    penalty = np.abs(gradient).max()
    assert_allclose(gradient[is_active], np.sign(coef[is_active]) * penalty, atol=2e-4)


def test_binary_debiased_lasso_approximates_maximum_likelihood_in_large_sample():
    rng = np.random.default_rng(0)
    log_abundance, exposure = rng.normal(0, 2, (4, 1000)), rng.integers(2, size=1000).astype(float)
    outcome = rng.binomial(1, expit([0.4, -0.2, 0, 0] @ log_abundance + exposure)).astype(float)
    data = StudyArrays(None, log_abundance, None, exposure, outcome, np.empty((1000, 0)), True)
    slopes = fit_debiased_slopes(data, np.arange(4), 0)
    exact = fit_regression(outcome, log_abundance.T, exposure, is_binary=True)
    # The LASSO's bias exceeds 4 standard errors, and one Newton step does not remove all of it.
    assert np.max(np.abs(slopes.coef - exact.params[1:5]) / exact.bse[1:5]) < 1
    assert_allclose(slopes.standard_error, exact.bse[1:5], 0.05)


def test_one_standard_error_fit_matches_scikit_learn(confounded):
    x, y, folds = stats.zscore(confounded.log_counts.T), confounded.outcome, np.arange(150) % 10
    grid = np.abs(y @ x).max() / 150 * np.geomspace(1, 1e-4, 100)
    errors = []
    for is_test in folds == np.arange(10)[:, None]:
        train, intercept = x[~is_test], y[~is_test].mean()
        coef = lasso_path(stats.zscore(train), y[~is_test] - intercept, alphas=grid, tol=1e-8)[1]
        predicted = (x[is_test] - train.mean(0)) / train.std(0) @ coef + intercept
        errors.append(((predicted - y[is_test, None]) ** 2).mean(0))
    mean, error = np.mean(errors, 0), stats.sem(errors)
    penalty = grid[mean <= mean.min() + error[mean.argmin()]].max()
    fit = NodewiseLasso(x, folds, PathRules()).fit_one_standard_error(y)
    assert fit.penalty == pytest.approx(penalty)
    assert_allclose(fit.coef, Lasso(penalty, tol=1e-10).fit(x, y).coef_, atol=1e-3)


def test_multimed_statistic_adjusts_for_covariates(confounded):
    def compute_partial_correlation(x, y, *covariates):
        residuals = [fit_regression(values, *covariates).resid for values in (x, y)]
        return np.corrcoef(residuals)[0, 1]

    exposure, covariates = confounded.exposure, confounded.covariates
    expected = [
        compute_partial_correlation(exposure, taxon, covariates)
        * compute_partial_correlation(confounded.outcome, taxon, exposure, covariates)
        for taxon in confounded.log_counts
    ]
    assert_allclose(multimed.run_permutation_test(confounded, 0)[0], np.abs(expected))


@pytest.mark.parametrize("has_ties", [False, True])
def test_ldm_omnibus_count_matches_ranking_of_all_permutations(has_ties):
    draws = np.random.default_rng(0).chisquare(1, (40, 2, 201))
    draws = draws.round(1) if has_ties else draws
    observed, null = draws[..., :1], draws[..., 1:]
    rank = ((null > observed).sum(-1) + (null == observed).sum(-1) / 2).min(1)[:, None]
    null_ranks = (200.5 - stats.rankdata(null, axis=-1)).min(1)
    expected = (null_ranks < rank).sum(1) + (null_ranks == rank).sum(1) / 2
    assert_array_equal(ldm_med.count_omnibus_exceedances(observed, null), expected)


def test_sbmh_matches_worked_example():
    # Significant: three taxa on the exposure path, four on the outcome path, the first two on both.
    p_values = np.array([[0.001, 0.004, 0.02, 0.5, 0.9], [0.002, 0.001, 0.3, 0.01, 0.02]])
    q_values = compute_sbmh_q_values(*p_values, 0.025)
    assert_allclose(q_values, [2 * 3 * 0.002, 2 * 4 * 0.004 / 2, 1, 1, 1])


def test_hdmt_handles_uniform_p_values_and_zero_weights():
    p = (np.arange(50) + 0.5) / 50
    assert estimate_null_weights(p, p[::-1]) == (1, 0, 0)
    q_values = compute_hdmt_q_values(p**2, p**3, NullWeights(0, 0, 0))
    assert_allclose(q_values, stats.false_discovery_control(p**2))


def test_naive_cramed_p_value_matches_monte_carlo_estimate():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=(2, 30))
    x = noise + 0.3 * y
    draws = rng.normal(0, np.sqrt(np.mean(x**2)), (200_000, 30))
    expected = np.mean(np.abs(draws @ y) / (draws**2).sum(1) >= abs(x @ y) / (x @ x))
    cosine = np.array([x @ y / np.linalg.norm(x) / np.linalg.norm(y)])
    [p_value] = naive_cramed.compute_randomisation_p_values(cosine, 30)
    assert p_value == pytest.approx(expected, rel=0.04)


def test_palm_matches_definition(confounded):
    x = sm.add_constant(confounded.covariates)
    slopes, variances = [], []
    for counts in confounded.counts:

        def compute_firth_residuals(coef, counts=counts):
            mean = confounded.depth * np.exp(x @ coef)
            leverage = mean * np.diag(x @ np.linalg.solve(x.T * mean @ x, x.T))
            return mean, counts - mean + leverage / 2

        start = sm.Poisson(counts, x, offset=np.log(confounded.depth)).fit(disp=0).params
        root = optimize.fsolve(lambda coef: compute_firth_residuals(coef)[1] @ x, start)
        mean, residual = compute_firth_residuals(root)
        exposure_residual = sm.WLS(confounded.exposure, x, mean).fit().resid
        slopes.append(exposure_residual @ residual / (mean @ exposure_residual**2))
        variances.append(exposure_residual**2 @ residual**2 / (mean @ exposure_residual**2) ** 2)
    median_variance = 12 / (2 * np.sum((2 * np.pi * np.array(variances)) ** -0.5)) ** 2
    actual = fit_palm_slopes(confounded)
    assert_allclose(actual.coef, slopes - np.median(slopes), atol=1e-5)
    assert_allclose(actual.standard_error**2, variances + median_variance, 1e-4)


def test_sparcc_matches_definition():
    rng = np.random.default_rng(0)
    log_abundance = rng.normal(size=(25, 60))
    log_abundance[1] += log_abundance[0]
    ratio_variances = (log_abundance[:, None] - log_abundance).var(-1, ddof=1)
    is_included = ~np.eye(25, dtype=bool)
    for _ in range(11):
        system = is_included + np.diag(is_included.sum(1))
        variance = np.linalg.solve(system, (ratio_variances * is_included).sum(1))
        covariance = (variance[:, None] + variance - ratio_variances) / 2
        correlation = np.abs(covariance) / np.sqrt(np.outer(variance, variance)) * is_included
        i, j = np.unravel_index(correlation.argmax(), is_included.shape)
        is_included[i, j] = is_included[j, i] = False
    assert_allclose(compute_basis_covariance(log_abundance), covariance, atol=1e-10)


def test_sparcc_recovers_covariance_of_absolute_abundance():
    rng = np.random.default_rng(0)
    log_abundance = rng.normal(size=(30, 1000))
    log_abundance[1] += log_abundance[0]
    counts = rng.multinomial(100_000, (np.exp(log_abundance) / np.exp(log_abundance).sum(0)).T).T
    assert_allclose(estimate_covariance(counts, rng), np.cov(log_abundance), atol=0.1)


def test_camra_abundance_prediction_matches_published_formula(confounded):
    covariance, basis = np.cov(confounded.log_counts), linalg.null_space(np.ones((1, 12)))
    product = basis @ np.linalg.solve(basis.T @ covariance @ basis, basis.T @ covariance)
    expected = np.log(confounded.counts.T + 0.5) @ product
    actual = camra.predict_log_abundance(confounded.counts, covariance)
    assert_allclose(actual.T, expected, atol=1e-9)


def test_ridge_projection_matches_definition_in_any_units():
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.normal(size=(50, 70)), ddof=1)
    y = 2 * x[:, 0] + rng.normal(size=50)
    folds = IndependentSamples(50).create_folds(0)
    initial_fit = NodewiseLasso(x, folds, PathRules()).fit_one_standard_error(y)
    sigma = np.linalg.norm(initial_fit.residual) / np.sqrt(49 - np.count_nonzero(initial_fit.coef))
    ridge, projection = np.linalg.solve(x.T @ x + np.eye(70), x.T), np.linalg.pinv(x, 1e-10) @ x
    off_diagonal = projection - np.diag(projection.diagonal())
    bias = sigma * np.abs(off_diagonal).max(1) * (np.log(70) / 50) ** 0.45
    corrected = ridge @ y - off_diagonal @ initial_fit.coef
    z_scores = (np.abs(corrected) - bias) / (sigma * np.linalg.norm(ridge, axis=1))
    expected = np.minimum(1, 2 * stats.norm.sf(z_scores))
    for unit in (1, 1000):
        assert_allclose(compute_ridge_p_values(x, y * unit, 0), expected, 1e-5)
