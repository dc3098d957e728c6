"""The cross-validated LASSO, by glmnet's conventions, optionally with one column omitted."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise, repeat
from typing import NamedTuple

import numpy as np

from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.fitting import descent
from cramed_prob.fitting.descent import NO_COLUMN, FoldData, PathRules, Paths, allocate_paths
from cramed_prob.fitting.working_sets import solve_on_working_sets
from cramed_prob.parallel import count_workers, map_parallel, split_range

# Beyond any limit, x'x is stored only for the columns most correlated with y.
_MAX_GRAM_CELLS, _MAX_GRAM_ROWS_PER_SAMPLE = 2**25, 10
_MAX_GRAM_ROWS_PER_NONZERO = 10
_MIN_VARIANCE = 1e-11
_FITS_PER_TASK, _COPIED_COLUMNS = 32, 64
_MIN_WORKING_SET_CELLS = 2**22
_WIDE_CAPACITY = 8  # active columns per sample; a solve from a distant start tries many


class LassoFit(NamedTuple):
    """The fit at the selected penalty, in the units of the data."""

    coef: np.ndarray
    residual: np.ndarray
    penalty: float
    error: float  # cross-validated mean squared error


class CrossValidatedLasso:
    """LASSO regressions on the columns of `x`, which reuse one set of folds and cross-products."""

    def __init__(self, x: np.ndarray, folds: np.ndarray, rules: PathRules) -> None:
        self._order = np.argsort(folds, kind="stable")
        self._bounds = np.cumsum([0, *np.unique(folds, return_counts=True)[1], 0])
        self._rules = rules
        sorted_x = np.empty(x.shape)
        for block in split_range(x.shape[1], _COPIED_COLUMNS):  # `take` would first copy all of x
            sorted_x[:, block] = x[self._order, block]
        self._x, _, self.scale = standardise_columns(sorted_x, overwrite=True)
        self._mean = self._compute_training_means(self._x)
        variance = self._compute_training_means(self._x, self._x) - self._mean**2
        self._inverse_sd = 1 / np.sqrt(np.where(variance > _MIN_VARIANCE, variance, np.inf))
        self._gram: tuple[np.ndarray, np.ndarray] | None = None

    def fit(self, y: np.ndarray) -> LassoFit:
        """Fit `y` on all columns of `x`; select the penalty by cross-validation."""
        data, y_scale = self._build_fold_data(y)
        paths = allocate_paths(data, max_capacity=2 * self._rules.max_nonzero + 50)
        coef, penalty, error = self._cross_validate(data, paths, NO_COLUMN)
        if self._rules.restart and coef.any():
            paths, refit = allocate_paths(data, _WIDE_CAPACITY), np.zeros_like(coef)
            if descent.solve_lasso(data, paths, NO_COLUMN, penalty, self._rules.tolerance, refit):
                coef = refit
        return self._build_fit(data, y_scale, coef, penalty, error)

    def fit_without(
        self, y: np.ndarray, columns: Sequence[int], full_fit: LassoFit | None = None
    ) -> list[LassoFit]:
        """Fit `y` once for each of `columns`, with that column omitted.

        Given `full_fit`, the fit on all columns, cross-validation is skipped: its penalty is scaled
        with the noise standard deviation, which now includes the omitted column's contribution.
        """
        pending = [column for column in columns if full_fit is None or full_fit.coef[column] != 0]
        task_count = min(len(pending), max(count_workers(), len(pending) // _FITS_PER_TASK))
        # Round-robin, because the columns associated with y are slow and tend to be adjacent.
        tasks = [pending[start::task_count] for start in range(task_count)]
        fit_batch = partial(self._fit_batch, *self._build_fold_data(y), full_fit)
        fits = map_parallel(fit_batch, tasks, "Fitting the outcome")
        by_column = {} if full_fit is None else dict.fromkeys(columns, full_fit)
        by_column |= dict(zip(chain(*tasks), chain(*fits), strict=True))
        return [by_column[column] for column in columns]

    def get_correlations(self, column: int, other_columns: np.ndarray) -> np.ndarray:
        """Return the correlation of `column` with each of `other_columns`."""
        if self._gram is not None and (row := self._gram[1][column]) >= 0:
            return self._gram[0][row, other_columns] / len(self._x)
        return self._x[:, column] @ self._x[:, other_columns] / len(self._x)

    def _fit_batch(
        self, data: FoldData, y_scale: float, full_fit: LassoFit | None, columns: Sequence[int]
    ) -> list[LassoFit]:
        solutions: Iterator[tuple[np.ndarray, float, float]]
        if full_fit is None:
            paths = allocate_paths(data)
            solutions = (self._cross_validate(data, paths, column) for column in map(int, columns))
        else:
            solutions = self._solve_at_scaled_penalties(data, y_scale, full_fit, np.array(columns))
        return [self._build_fit(data, y_scale, *solution) for solution in solutions]

    def _solve_at_scaled_penalties(
        self, data: FoldData, y_scale: float, full_fit: LassoFit, columns: np.ndarray
    ) -> Iterator[tuple[np.ndarray, float, float]]:
        """Yield as `_cross_validate` returns, for each of `columns` omitted."""
        start, error = full_fit.coef * self.scale / y_scale, full_fit.error / y_scale**2
        inflation = 1 + start[columns] ** 2 / max(error, _MIN_VARIANCE)
        penalties, tolerance = full_fit.penalty / y_scale * inflation**0.5, self._rules.tolerance
        coef = np.tile(start, (len(columns), 1))
        if data.x.size >= _MIN_WORKING_SET_CELLS:
            converged = solve_on_working_sets(data, columns, penalties, tolerance, coef).tolist()
        else:
            solve = partial(descent.solve_lasso, data, allocate_paths(data, _WIDE_CAPACITY))
            converged = list(map(solve, columns, penalties, repeat(tolerance), coef))
        for row, column in enumerate(columns.tolist()):
            if converged[row]:
                yield coef[row], penalties[row], error * inflation[row]
            else:
                yield self._cross_validate(data, allocate_paths(data, _WIDE_CAPACITY), column)

    def _cross_validate(
        self, data: FoldData, paths: Paths, omitted: int
    ) -> tuple[np.ndarray, float, float]:
        """Return the coefficients, the penalty and the cross-validated error."""
        coef, ratios = np.zeros(len(self.scale)), self._get_ratios(omitted)
        penalty, error = descent.cross_validate(data, paths, omitted, ratios, self._rules, coef)
        return coef, penalty, error

    def _get_ratios(self, omitted: int) -> np.ndarray:
        """Return the ratio of each path's smallest penalty to its largest."""
        column_count = len(self.scale) if omitted == NO_COLUMN else len(self.scale) - 1
        is_wide = len(self._x) - np.diff(self._bounds) < column_count
        return np.where(is_wide, self._rules.min_ratio or 0.01, self._rules.min_ratio or 1e-4)

    def _build_fit(
        self, data: FoldData, y_scale: float, coef: np.ndarray, penalty: float, error: float
    ) -> LassoFit:
        """Convert a solution on the standardised `data` to the original units and row order."""
        active = np.flatnonzero(coef)
        fitted = data.x[:, active] @ coef[active] if 8 * len(active) < len(coef) else data.x @ coef
        residual = np.empty(len(fitted))
        residual[self._order] = (data.y - fitted) * y_scale
        coef = coef * y_scale / self.scale
        return LassoFit(coef, residual, penalty * y_scale, error * y_scale * y_scale)

    def _build_fold_data(self, y: np.ndarray) -> tuple[FoldData, float]:
        """Return the kernels' input for the response `y`, and the divisor that standardised `y`."""
        y, _, y_scale = standardise_columns(y[self._order, None])
        y_mean = self._compute_training_means(y)
        y_variance = np.maximum(self._compute_training_means(y, y) - y_mean**2, _MIN_VARIANCE)
        covariance = self._compute_training_means(self._x, y) - self._mean * y_mean
        covariance *= self._inverse_sd
        self._gram = self._gram or self._compute_gram(covariance[-1])
        moments = (self._mean, self._inverse_sd, covariance, y_mean[:, 0], y_variance[:, 0])
        return FoldData(self._x, y[:, 0], self._bounds, *self._gram, *moments), float(y_scale[0])

    def _compute_gram(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `FoldData.gram` and `FoldData.gram_row`."""
        x, column_count = self._x, len(covariance)
        row_count = min(_MAX_GRAM_CELLS // column_count, _MAX_GRAM_ROWS_PER_SAMPLE * len(x))
        row_count = min(row_count, _MAX_GRAM_ROWS_PER_NONZERO * self._rules.max_nonzero)
        stored = np.sort(np.argsort(-np.abs(covariance))[:row_count])
        gram_row = np.full(column_count, -1)
        gram_row[stored] = np.arange(len(stored))
        return (x if len(stored) == column_count else x[:, stored]).T @ x, gram_row

    def _compute_training_means(self, *factors: np.ndarray) -> np.ndarray:
        """Return the column means of the product of `factors` in each path's training set."""
        subscripts = ",".join(["ij"] * len(factors)) + "->j"
        held_out = (slice(start, stop) for start, stop in pairwise(self._bounds))
        sums = np.stack([np.einsum(subscripts, *(f[rows] for f in factors)) for rows in held_out])
        return (sums.sum(0) - sums) / (len(self._x) - np.diff(self._bounds))[:, None]
