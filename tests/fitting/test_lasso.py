"""The cross-validated LASSO against scikit-learn, and against itself on smaller tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, lasso_path

from cramed_prob.fitting import lasso, working_sets
from cramed_prob.fitting.lasso import CrossValidatedLasso, PathRules

SAMPLE_COUNT = 60
FOLDS = np.random.default_rng(0).permutation(np.arange(SAMPLE_COUNT) % 7)  # of unequal sizes
EXACT_RULES = PathRules(tolerance=1e-16, early_stopping=False)


def simulate_regression(column_count):
    """Return `x`, with correlated columns on very different scales, and `y` from the first 3."""
    rng = np.random.default_rng(column_count)
    z = rng.normal(size=(SAMPLE_COUNT, column_count)) + 0.6 * rng.normal(size=(SAMPLE_COUNT, 1))
    y = 10 + z[:, :3] @ [3, -2, 1] + 2 * rng.normal(size=SAMPLE_COUNT)
    return (z + 5) * np.geomspace(0.01, 1000, column_count), y


def fit_reference_path(x, y):
    """Return penalties, coefficients (penalties, columns) and intercepts, as in glmnet."""
    z, min_ratio = (x - x.mean(0)) / x.std(0), 0.01 if len(x) < x.shape[1] else 1e-4
    penalties, coef, _ = lasso_path(z, y - y.mean(), eps=min_ratio, tol=1e-10, max_iter=10**6)
    coef = coef.T / x.std(0)
    return penalties, coef, y.mean() - coef @ x.mean(0)


def assert_fits_equal(fit, expected):
    assert (fit.penalty, fit.error) == pytest.approx((expected.penalty, expected.error), rel=1e-6)
    assert_allclose(fit.residual, expected.residual, atol=1e-5)


@pytest.mark.parametrize("column_count", [12, 90])
def test_cross_validation_matches_scikit_learn(column_count):
    x, y = simulate_regression(column_count)
    penalties, coef, intercept = fit_reference_path(x, y)
    squared_errors = np.zeros(len(penalties))
    for fold in np.unique(FOLDS):
        is_test = fold == FOLDS
        grid, fold_coef, fold_intercept = fit_reference_path(x[~is_test], y[~is_test])
        for row, value in zip(x[is_test], y[is_test], strict=True):
            predictions = np.interp(-penalties, -grid, fold_coef @ row + fold_intercept)
            squared_errors += (predictions - value) ** 2
    best = squared_errors.argmin()

    fit = CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit(y)
    assert 0 < best < 99
    assert fit.penalty == pytest.approx(penalties[best])
    assert fit.error == pytest.approx(squared_errors[best] / SAMPLE_COUNT)
    assert_allclose(fit.coef * x.std(0), coef[best] * x.std(0), atol=1e-5)
    assert_allclose(fit.residual, y - x @ coef[best] - intercept[best], atol=1e-5)


@pytest.mark.parametrize("column_count", [12, 90])
def test_omitting_column_matches_deleting_it(column_count):
    x, y = simulate_regression(column_count)
    omitted = [2, 0, 7, 1, column_count - 1]
    fits = CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit_without(y, omitted)
    for column, fit in zip(omitted, fits, strict=True):
        assert fit.coef[column] == 0
        expected = CrossValidatedLasso(np.delete(x, column, 1), FOLDS, EXACT_RULES).fit(y)
        assert_fits_equal(fit, expected)


def test_penalty_from_full_fit_scales_with_omitted_variance():
    x, y = simulate_regression(90)
    model = CrossValidatedLasso(x, FOLDS, EXACT_RULES)
    full_fit = model.fit(y)
    columns = [0, np.flatnonzero(full_fit.coef)[-1]]
    for column, fit in zip(columns, model.fit_without(y, columns, full_fit), strict=True):
        noise_variance = full_fit.error + (full_fit.coef[column] * x[:, column].std()) ** 2
        assert fit.penalty == pytest.approx(
            full_fit.penalty * np.sqrt(noise_variance / full_fit.error)
        )
        z = np.delete((x - x.mean(0)) / x.std(0), column, 1)
        expected = Lasso(fit.penalty, tol=1e-12, max_iter=10**6).fit(z, y)
        assert_allclose(fit.residual, y - expected.predict(z), atol=1e-5)


def test_early_stopping_preserves_fit():
    x, y = simulate_regression(90)
    fit = CrossValidatedLasso(x, FOLDS, EXACT_RULES._replace(early_stopping=True)).fit(y)
    assert_fits_equal(fit, CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit(y))


@pytest.mark.parametrize("column_count", [90, 600])  # the second overflows the ring buffer
def test_partial_gram_matrix_preserves_fit(monkeypatch, column_count):
    x, y = simulate_regression(column_count)
    expected = CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit(y)
    monkeypatch.setattr(lasso, "_MAX_GRAM_CELLS", 2 * 90)
    assert_fits_equal(CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit(y), expected)


@pytest.mark.parametrize("added_count", [2, 200])
def test_working_sets_preserve_the_fits_without_a_column(monkeypatch, added_count):
    x, y = simulate_regression(90)
    model = CrossValidatedLasso(x, FOLDS, EXACT_RULES)
    full_fit = model.fit(y)
    columns = np.flatnonzero(full_fit.coef).tolist()
    expected = model.fit_without(y, columns, full_fit)
    monkeypatch.setattr(lasso, "_MIN_WORKING_SET_CELLS", 0)
    monkeypatch.setattr(working_sets, "_ADDED_COUNT", added_count)
    for fit, reference in zip(model.fit_without(y, columns, full_fit), expected, strict=True):
        assert_fits_equal(fit, reference)


def test_constant_and_duplicate_columns_preserve_predictions():
    x, y = simulate_regression(12)
    extended = np.column_stack([x, x[:, 0], np.ones(SAMPLE_COUNT)])
    fit = CrossValidatedLasso(extended, FOLDS, EXACT_RULES).fit(y)
    assert fit.coef[-1] == 0
    assert_fits_equal(fit, CrossValidatedLasso(x, FOLDS, EXACT_RULES).fit(y))
