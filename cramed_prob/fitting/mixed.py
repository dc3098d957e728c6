"""Linear models with nested random intercepts, by restricted maximum likelihood (REML)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # loads `optimize` on first use

from cramed_prob.core.linear_algebra import find_independent_columns
from cramed_prob.resampling.nesting import Grouping, Whitening

_MAX_LOG_RATIO = 12.0


class MixedFit(NamedTuple):
    variances: np.ndarray  # by level, then the residual's
    whitening: Whitening
    intercepts: np.ndarray  # per sample: the sum of its clusters' predicted intercepts
    likelihood_ratio: float  # twice the log, against no random intercepts


def fit_mixed_model(x: np.ndarray, y: np.ndarray, levels: Sequence[Grouping]) -> MixedFit:
    """Estimate the variances of `y` given the columns `x`. `levels` has the innermost first."""
    basis, ones = find_independent_columns(x)[1], np.ones(len(y))
    y = y - basis @ (basis.T @ y)
    scale = np.hypot.reduce(y) or 1.0
    rows, residual_count = np.vstack([basis.T, y / scale]), max(1, len(y) - basis.shape[1])

    def compute_deviance(log_ratios: np.ndarray) -> float:
        whitening = Whitening(levels, np.expm1(log_ratios), ones)
        whitened = whitening.apply(rows)
        factor = np.linalg.cholesky(whitened @ whitened.T + 1e-13 * np.eye(len(rows)))
        *pivots, last = 2 * np.log(np.diag(factor))
        return float(whitening.log_determinant + sum(pivots) + residual_count * last)

    bounds, options = [(0.0, _MAX_LOG_RATIO)] * len(levels), {"ftol": 1e-12, "eps": 1e-6}
    start = np.full(len(levels), 0.3)
    best = scipy.optimize.minimize(compute_deviance, start, bounds=bounds, options=options)
    whitening = Whitening(levels, ratios := np.expm1(best.x), ones)
    whitened = whitening.apply(rows)
    coef = np.linalg.lstsq(whitened[:-1].T, whitened[-1])[0]
    residuals = whitened[-1] - coef @ whitened[:-1]
    intercepts = y - (basis @ coef + whitening.apply(residuals, transpose=True)) * scale
    sd = np.clip(np.linalg.norm(residuals) * scale / np.sqrt(residual_count), 1e-150, 1e150)
    gain = compute_deviance(np.zeros(len(levels))) - best.fun
    return MixedFit(np.append(ratios, 1.0) * sd**2, whitening, intercepts, max(gain, 0.0))
