"""Linear algebra on design matrices."""

from collections.abc import Callable

import numpy as np

_RANK_TOLERANCE = 1e-7
_ROUND_OFF = 1e-9
_BLOCK_CELLS, _BLOCK_COLUMNS = 2**17, 32


def standardise_columns(
    x: np.ndarray, overwrite: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns of `x` with mean 0 and variance 1, their means, and their divisors.

    A constant column becomes 0. No finite input overflows or underflows. With `overwrite`,
    the result is `x` itself.
    """
    magnitude = np.maximum(x.max(0, initial=0.0), -x.min(0, initial=0.0))
    magnitude = np.where(magnitude > 0, magnitude, 1.0)
    x = np.divide(x, magnitude, out=x if overwrite else None)
    mean = x.mean(0)
    x -= mean
    scale = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    is_constant = scale < 1e-14
    scale[is_constant] = 1.0
    x *= np.where(is_constant, 0.0, 1 / scale)
    return x, mean * magnitude, scale * magnitude


def map_row_blocks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Return `function(values)` for a row-wise function, whose temporaries then fit the cache."""
    size = max(1, _BLOCK_CELLS // values.shape[1])
    first = function(values[:size])
    result = np.empty((len(values), *first.shape[1:]), first.dtype)
    result[:size] = first
    for start in range(size, len(values), size):
        result[start : start + size] = function(values[start : start + size])
    return result


def normalise_rows(values: np.ndarray) -> np.ndarray:
    """Scale `values` to unit Euclidean norm along the last axis. A zero row stays zero."""
    return values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-100)


def add_intercept(*columns: np.ndarray) -> np.ndarray:
    """Stack a column of ones and `columns`, which are vectors or matrices."""
    return np.column_stack([np.ones(len(columns[0])), *columns])


def find_independent_columns(
    x: np.ndarray, initial_basis: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the columns independent of all earlier ones, and an orthonormal basis.

    `initial_basis` is an orthonormal basis of columns that precede `x`; the result extends it.
    """
    initial_basis = np.empty((len(x), 0)) if initial_basis is None else initial_basis
    rank, is_independent = initial_basis.shape[1], np.zeros(x.shape[1], bool)
    basis = np.vstack([initial_basis.T, np.empty((min(x.shape), len(x)))]).T
    for start in range(0, x.shape[1], _BLOCK_COLUMNS):
        # Earlier blocks are removed by matrix products, which are faster than one column at a time.
        block, first = x.T[start : start + _BLOCK_COLUMNS], rank
        residuals = _orthogonalise_rows(block, basis[:, :first])
        for index, residual in enumerate(residuals, start):
            residual = _orthogonalise_rows(residual, basis[:, first:rank])
            norm = np.linalg.norm(residual)
            if norm > _RANK_TOLERANCE * np.linalg.norm(x[:, index]):
                basis[:, rank], is_independent[index] = residual / norm, True
                rank += 1
    return is_independent, basis[:, :rank]


def _orthogonalise_rows(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Residualise twice, which removes the first pass's round-off."""
    return residualise_on_basis(residualise_on_basis(values, basis), basis)


def compute_orthonormal_basis(*columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of an intercept and `columns`."""
    return find_independent_columns(add_intercept(*columns))[1]


def residualise_on_basis(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Subtract from `values` (..., samples) their projection on the orthonormal `basis`."""
    return values - (values @ basis) @ basis.T


def project_out(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Apply `residualise_on_basis`, and set to zero each row whose residuals are only round-off."""
    residuals = residualise_on_basis(values, basis)
    is_nonzero = np.vecdot(residuals, residuals) > _ROUND_OFF**2 * np.vecdot(values, values)
    residuals *= is_nonzero[..., None]
    return residuals


def eliminate_backward(
    x: np.ndarray, y: np.ndarray, is_optional: np.ndarray, threshold: float
) -> np.ndarray:
    """Return a mask of the columns of `x` that backward elimination keeps.

    The optional column with the smallest squared t statistic is dropped, until that statistic is
    at least `threshold`.
    """
    inverse = np.linalg.pinv(x.T @ x, hermitian=True)
    coef, is_kept = inverse @ (x.T @ y), np.ones(x.shape[1], bool)
    rss = np.sum((y - x @ coef) ** 2)
    while len(candidates := np.flatnonzero(is_optional & is_kept)):
        increases = coef[candidates] ** 2 / np.maximum(inverse[candidates, candidates], 1e-300)
        if increases.min() * max(1, len(y) - is_kept.sum()) >= threshold * max(rss, 1e-12):
            break
        pivot = candidates[increases.argmin()]
        multipliers = inverse[pivot] / inverse[pivot, pivot]
        coef = coef - multipliers * coef[pivot]
        inverse = inverse - np.outer(multipliers, inverse[pivot])
        rss, is_kept[pivot] = rss + increases.min(), False
    return is_kept
