"""Paths of the minimax concave penalty (MCP), linear or logistic, and the logistic LASSO.

Coordinate descent as in Breheny and Huang (2011). The LASSO is MCP with an infinite gamma.
"""

import numpy as np
from numba.extending import register_jitable
from scipy.special import expit

from cramed_prob.core import linear_algebra
from cramed_prob.core.compilation import compile_kernel
from cramed_prob.fitting.descent import PENALTY_COUNT

_GAMMA = 3.0
_TOLERANCE = 1e-4
_MAX_SWEEPS = 10_000  # for a whole path
_MIN_DEVIANCE_RATIO = 0.02  # a logistic path ends below this proportion of the null deviance

_compile = compile_kernel(error_model="numpy", fastmath={"reassoc", "contract"})


# Defined in the kernel's module, because only a change to this file invalidates Numba's cache.
@register_jitable
def compute_logistic_loss(y: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Return the elementwise negative Bernoulli log-likelihood of `y` at the logits `linear`."""
    return np.logaddexp(0.0, linear) - y * linear


def fit_mcp(
    x: np.ndarray, unpenalised: np.ndarray, y: np.ndarray, is_binary: bool
) -> tuple[np.ndarray, float]:
    """Return the coefficients of `x` and the penalty that minimise BIC, given `unpenalised`."""
    sample_count, taxon_count = x.shape
    standardised, _, scale = linear_algebra.standardise_columns(np.column_stack([x, unpenalised]))
    design = linear_algebra.add_intercept(standardised)
    is_penalised = np.isin(np.arange(design.shape[1]), 1 + np.arange(taxon_count))
    if is_binary:
        null = design[:, ~is_penalised]
        null_coef = _fit_path(null, y, np.zeros(null.shape[1], bool), np.zeros(1), _GAMMA, True)[0]
        residual = y - expit(null @ null_coef)
    else:
        basis = linear_algebra.compute_orthonormal_basis(unpenalised)
        residual = linear_algebra.project_out(y, basis)
    min_ratio = 0.001 if sample_count > standardised.shape[1] else 0.05
    penalties = _build_grid(standardised[:, :taxon_count], residual, min_ratio)
    coef = _fit_path(design, y, is_penalised, penalties, _GAMMA, is_binary)
    coef[0, is_penalised] = 0.0  # exactly zero at the largest penalty; descent leaves round-off
    linear = coef @ design.T
    if is_binary:
        deviance = 2 * compute_logistic_loss(y, linear).sum(1)
    else:
        deviance = sample_count * np.log(np.maximum(((y - linear) ** 2).mean(1), 1e-300))
    best = np.argmin(deviance + np.count_nonzero(coef[:, is_penalised], 1) * np.log(sample_count))
    return coef[best, is_penalised] / scale[:taxon_count], float(penalties[best])


def fit_logistic_lasso(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return the linear predictor at the minimum cross-validated deviance. `x` is not rescaled."""
    design = linear_algebra.add_intercept(x)
    is_penalised = np.arange(design.shape[1]) > 0
    penalties = _build_grid(x, y - y.mean(), 0.01 if len(y) < x.shape[1] else 1e-4)
    coef = _fit_path(design, y, is_penalised, penalties, np.inf, True)
    loss, steps = np.zeros(len(coef)), np.arange(len(coef))
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        fold_coef = _fit_path(design[train], y[train], is_penalised, penalties[steps], np.inf, True)
        linear = fold_coef[np.minimum(steps, len(fold_coef) - 1)] @ design[test].T
        loss += compute_logistic_loss(y[test], linear).sum(1)
    return design @ coef[loss.argmin()]


def _build_grid(x: np.ndarray, null_residual: np.ndarray, min_ratio: float) -> np.ndarray:
    max_penalty = max(np.abs(null_residual @ x).max() / len(x), 1e-10)
    return max_penalty * np.geomspace(1, min_ratio, PENALTY_COUNT)


def _fit_path(
    design: np.ndarray,
    y: np.ndarray,
    is_penalised: np.ndarray,
    penalties: np.ndarray,
    gamma: float,
    is_binary: bool,
) -> np.ndarray:
    """Return coefficients (penalties, columns), truncated at saturation or at `_MAX_SWEEPS`."""
    columns, y = np.array(design.T, float, order="C"), np.array(y, float)
    return _run_descent(columns, y, is_penalised, penalties, gamma, is_binary)


@_compile
def _run_descent(
    columns: np.ndarray,
    y: np.ndarray,
    is_penalised: np.ndarray,
    penalties: np.ndarray,
    gamma: float,
    is_binary: bool,
) -> np.ndarray:
    path = np.zeros((len(penalties), len(columns)))
    coef, is_active = np.zeros(len(columns)), ~is_penalised
    linear, weight, residual = np.zeros(len(y)), np.ones(len(y)), y.copy()
    tolerance = _TOLERANCE * (1.0 if is_binary else y.std())
    mean = min(max(y.mean(), 1e-10), 1 - 1e-10)
    null_loss = compute_logistic_loss(y, linear + np.log(mean / (1 - mean))).sum()
    min_loss, sweep_count = _MIN_DEVIANCE_RATIO * null_loss, 0
    for index, penalty in enumerate(penalties):
        converged = False  # sweep the active columns to convergence, then the inactive ones once
        while True:
            if is_binary:
                risk = 1 / (1 + np.exp(-linear))
                weight, residual = np.maximum(risk * (1 - risk), 1e-4), y - risk
            max_step, has_changed = 0.0, False
            for j in range(len(columns)):
                if is_active[j] == converged:
                    continue
                threshold = penalty if is_penalised[j] else 0.0
                step = _compute_step(columns[j], weight, residual, coef[j], threshold, gamma)
                if step != 0:
                    coef[j] += step
                    for i in range(len(y)):
                        linear[i] += step * columns[j, i]
                        residual[i] -= step * columns[j, i] * weight[i]
                    max_step, has_changed, is_active[j] = max(max_step, abs(step)), True, True
            if not converged:
                converged, sweep_count = max_step < tolerance, sweep_count + 1
            elif not has_changed:
                break
            else:
                converged = False
            is_saturated = is_binary and compute_logistic_loss(y, linear).sum() < min_loss
            if is_saturated or sweep_count > _MAX_SWEEPS:
                path[index] = coef  # returned only if no penalty has converged
                return path[: max(index, 1)]
        path[index] = coef
    return path


@_compile
def _compute_step(
    column: np.ndarray,
    weight: np.ndarray,
    residual: np.ndarray,
    coef: float,
    penalty: float,
    gamma: float,
) -> float:
    """Return one coordinate's step. `gamma` is relative to the curvature, so the step is unique."""
    gradient, curvature = 0.0, 0.0
    for i in range(len(column)):
        gradient += column[i] * residual[i]
        curvature += column[i] * column[i] * weight[i]
    target = (gradient + curvature * coef) / len(column)
    if abs(target) <= penalty * (1 + 1e-9):
        return -coef
    if abs(target) / gamma < penalty:
        target = (target - np.sign(target) * penalty) / (1 - 1 / gamma)
    return target * len(column) / curvature - coef
