"""Maximise a batch of low-dimensional functions, by Newton steps inside a trust region."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

type Derivatives = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]

_LONG_STEP = 3.0
_MIN_EIGENVALUE = 1e-12
_MAX_TAIL_EIGENVALUE = 0.3
_MAX_ITERATIONS = 200


class Maxima(NamedTuple):
    params: np.ndarray
    value: np.ndarray
    covariance: np.ndarray  # the inverse of the negative Hessian; zero for a fixed parameter
    converged: np.ndarray


def maximise_batch(
    derivatives: Derivatives,
    start: np.ndarray,
    free: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
) -> Maxima:
    """Iterate from each row of `start` until the predicted increase is below `tolerance`.

    `derivatives(params, rows)` returns value, gradient and Hessian for the listed rows. Only the
    `free` entries change, up to the bounds `upper`. Rows leave the batch as they converge. Steps
    are limited along each eigenvector of the Hessian separately, so a parameter that diverges (a
    separated taxon) does not slow the convergence of the others.
    """
    params = start.copy()
    rows = np.arange(len(params))
    value, gradient, hessian = derivatives(params, rows)
    radius = np.full(len(params), _LONG_STEP / 2)
    converged = np.zeros(len(params), bool)
    covariance = np.zeros_like(hessian)
    rows = rows[_is_finite(value, hessian)]

    for _ in range(_MAX_ITERATIONS):
        active = free[rows] & ~((params[rows] >= upper) & (gradient[rows] > 0))
        mask = active[:, :, None] & active[:, None, :]
        eigenvalues, axes = np.linalg.eigh(np.where(mask, -hessian[rows], np.eye(params.shape[1])))
        slopes = np.einsum("bij,bi->bj", axes, gradient[rows] * active)
        max_step = np.maximum(radius[rows, None], _LONG_STEP)
        steps = np.clip(slopes / np.maximum(eigenvalues, _MIN_EIGENVALUE), -max_step, max_step)
        inverse = axes / np.maximum(np.abs(eigenvalues), _MIN_EIGENVALUE)[:, None, :]
        covariance[rows] = mask * (inverse @ axes.transpose(0, 2, 1))
        done = converged[rows] = (steps * slopes).sum(1) < tolerance
        # The final step needs no evaluation along the axes where the curvature bounds it.
        final_steps = np.where(np.abs(steps) < 0.1, steps, 0.0)[done]
        params[rows[done]] += active[done] * np.einsum("bij,bj->bi", axes[done], final_steps)
        value[rows[done]] += (final_steps * slopes[done]).sum(1) / 2

        pending = ~done & (radius[rows] > 1e-10)
        rows, axes, eigenvalues, steps, slopes, active = (
            values[pending] for values in (rows, axes, eigenvalues, steps, slopes, active)
        )
        if not len(rows):
            break
        # On an exponential tail the Newton step is always 1, so use a longer one.
        on_tail = (eigenvalues < _MAX_TAIL_EIGENVALUE) & (np.abs(np.abs(steps) - 1) < 0.15)
        steps = np.where(on_tail, steps * _LONG_STEP, steps)
        steps = np.clip(steps, -radius[rows, None], radius[rows, None])
        trial = params[rows] + active * np.einsum("bij,bj->bi", axes, steps)
        trial = np.where(active, np.minimum(trial, upper), trial)
        new_value, new_gradient, new_hessian = derivatives(trial, rows)

        # With very large counts, round-off dominates the change in the value but not the
        # gradient. Accept a short step that at least halves the directional derivative.
        old_slope, length = (steps * slopes).sum(1), np.abs(steps).max(1)
        with np.errstate(invalid="ignore"):
            new_slope = (new_gradient * (trial - params[rows])).sum(1)
            reduces_slope = (length < 1e-2) & (np.abs(new_slope) < old_slope / 2)
        accepted = _is_finite(new_value, new_hessian) & ((new_value > value[rows]) | reduces_slope)
        expanded_radius = np.minimum(2 * radius[rows], np.maximum(2 * length, _LONG_STEP))
        radius[rows] = np.where(accepted, expanded_radius, length / 3)
        updated = rows[accepted]
        params[updated], value[updated] = trial[accepted], new_value[accepted]
        gradient[updated], hessian[updated] = new_gradient[accepted], new_hessian[accepted]
    return Maxima(params, value, covariance, converged)


def _is_finite(value: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    return np.isfinite(value) & np.isfinite(hessian).all((1, 2))
