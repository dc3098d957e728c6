"""LASSO fits for the comparison methods: the one-standard-error rule, and nodewise regression."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cramed_prob.fitting import descent
from cramed_prob.fitting.descent import NO_COLUMN, PENALTY_COUNT, FoldData, Paths, allocate_paths
from cramed_prob.fitting.lasso import CrossValidatedLasso, LassoFit


class NodewiseLasso(CrossValidatedLasso):
    """Adds regressions of the columns of `x` on each other, and the one-standard-error rule."""

    def fit_one_standard_error(self, y: np.ndarray) -> LassoFit:
        """Fit at the largest penalty whose error is within one standard error of the minimum."""
        data, y_scale = self._build_fold_data(y)
        paths, grid = allocate_paths(data), self._build_grid(data, NO_COLUMN)
        objective = partial(descent.compute_errors, data, paths, NO_COLUMN, self._rules.tolerance)
        errors, sizes = _evaluate_grid(objective, grid), np.diff(self._bounds)[:-1]
        mean = np.average(errors, 1, sizes)
        variance = np.average((errors - mean[:, None]) ** 2, 1, sizes) / (len(sizes) - 1)
        index = np.argmax(mean <= mean.min() + np.sqrt(variance[mean.argmin()]))
        coef = self._solve_path(data, paths, NO_COLUMN, grid[: index + 1])
        return self._build_fit(data, y_scale, coef, grid[index], mean[index])

    def fit_columns(self, columns: Sequence[int]) -> list[LassoFit]:
        """Fit each of `columns` on all other columns, at its own cross-validated penalty."""
        fits, paths = [], None
        for column in map(int, columns):
            data, scale = self._build_node_data(column)
            paths = paths or allocate_paths(data)
            fits.append(self._build_fit(data, scale, *self._cross_validate(data, paths, column)))
        return fits

    def fit_nodewise(self) -> list[LassoFit]:
        """Fit every column on all others, at the common penalty that minimises the mean error."""
        nodes = [(column, *self._build_node_data(column)) for column in range(self._x.shape[1])]
        paths, tolerance = allocate_paths(nodes[0][1]), self._rules.tolerance
        node_grids = [self._build_grid(data, column) * scale for column, data, scale in nodes]
        grid = np.quantile(node_grids, np.linspace(1, 0, PENALTY_COUNT))

        def compute_node_errors(penalties: np.ndarray) -> np.ndarray:
            node_errors = []
            for column, data, scale in nodes:
                errors = descent.compute_errors(data, paths, column, tolerance, penalties / scale)
                node_errors.append(errors.mean(1) * scale**2)
            return np.column_stack(node_errors)

        errors = _evaluate_grid(compute_node_errors, grid)
        best, fits = errors.mean(1).argmin(), []
        for column, data, scale in nodes:
            penalty, error = grid[best] / scale, errors[best, column] / scale**2
            coef = self._solve_path(data, paths, column, np.array([penalty]))
            fits.append(self._build_fit(data, scale, coef, penalty, error))
        return fits

    def _build_node_data(self, column: int) -> tuple[FoldData, float]:
        values = np.empty(len(self._x))
        values[self._order] = self._x[:, column] * self.scale[column]
        return self._build_fold_data(values)

    def _build_grid(self, data: FoldData, omitted: int) -> np.ndarray:
        """Return the penalties of the path on all samples."""
        gradient = np.abs(data.covariance[-1])[np.arange(data.x.shape[1]) != omitted]
        min_ratio = self._get_ratios(omitted)[-1]
        return gradient.max(initial=1e-10) * np.geomspace(1, min_ratio, PENALTY_COUNT)

    def _solve_path(
        self, data: FoldData, paths: Paths, omitted: int, penalties: np.ndarray
    ) -> np.ndarray:
        """Solve on all samples along `penalties`, with warm starts. Return the last solution."""
        coef = np.zeros(data.x.shape[1])
        for penalty in penalties:
            descent.solve_lasso(data, paths, omitted, penalty, self._rules.tolerance, coef)
        return coef


def _evaluate_grid(objective: Callable[[np.ndarray], np.ndarray], grid: np.ndarray) -> np.ndarray:
    """Evaluate ever longer prefixes of `grid`, until the mean error is well past its minimum."""
    for length in (25, 45, 70, len(grid)):
        errors = objective(grid[:length])
        mean = errors.mean(1)
        if mean[-1] > 1.15 * mean.min() and length - mean.argmin() > 8:
            break
    return errors
