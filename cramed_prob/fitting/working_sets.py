"""LASSO solutions on a wide table, from a few of its columns at a time.

`descent` needs a row of x'x for each column that it tries, which costs a pass over the table. Here
one pass checks the optimality of many solutions, and names the columns that each must add.
"""

import numpy as np

from cramed_prob.fitting.descent import NO_COLUMN, FoldData, allocate_paths, solve_lasso

_ADDED_COUNT = 200  # columns per round


def solve_on_working_sets(
    data: FoldData, omitted: np.ndarray, penalties: np.ndarray, tolerance: float, coef: np.ndarray
) -> np.ndarray:
    """Do what `solve_lasso` does for each row of `coef`. Return a mask of those that converged."""
    coef[np.arange(len(coef)), omitted] = 0.0
    is_working, converged = coef != 0, np.ones(len(coef), bool)
    pending, is_first_round = np.arange(len(coef)), True
    while len(pending):
        used = np.flatnonzero(coef[pending].any(0))
        residuals = data.y - coef[np.ix_(pending, used)] @ data.x[:, used].T
        gradients = np.abs(residuals @ data.x) * ~is_working[pending] / len(data.y)
        gradients[np.arange(len(pending)), omitted[pending]] = 0.0
        needs_solve = is_first_round | (gradients.max(1) > penalties[pending])
        for row, gradient in zip(pending[needs_solve], gradients[needs_solve], strict=True):
            added = np.argpartition(-gradient, min(_ADDED_COUNT, len(gradient) - 1))[:_ADDED_COUNT]
            is_working[row, added] = True
            is_working[row, omitted[row]] = False
            columns = np.flatnonzero(is_working[row])
            subset, values = _select_columns(data, columns), coef[row, columns]
            paths = allocate_paths(subset, len(columns))
            converged[row] = solve_lasso(
                subset, paths, NO_COLUMN, penalties[row], tolerance, values
            )
            coef[row, columns] = values
        pending, is_first_round = pending[needs_solve & converged[pending]], False
    return converged


def _select_columns(data: FoldData, columns: np.ndarray) -> FoldData:
    """Return the data of the path on all samples alone."""
    x = data.x.take(columns, 1)
    return FoldData(
        x=x,
        y=data.y,
        bounds=data.bounds[-2:],
        gram=x.T @ x,
        gram_row=np.arange(len(columns)),
        mean=data.mean[-1:].take(columns, 1),
        inverse_sd=data.inverse_sd[-1:].take(columns, 1),
        covariance=data.covariance[-1:].take(columns, 1),
        y_mean=data.y_mean[-1:],
        y_variance=data.y_variance[-1:],
    )
