"""The Gibbs sampler's update of the clusters' intercepts, and of their standard deviations.

Residuals and weights are (chains, samples), and standard deviations (levels, chains, 1).
"""

from collections.abc import Sequence

import numpy as np

from cramed_prob.resampling.nesting import Grouping, Whitening

_LOG_STEP_RANGE = -2.3, 0.7  # a random step size suits both few and many clusters


def draw_cluster_sd(
    levels: Sequence[Grouping],
    sd: np.ndarray,
    residual: np.ndarray,
    root_weights: np.ndarray,
    prior_scale: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Take a Metropolis step with the intercepts integrated out, under a half-normal prior."""
    steps = np.exp(rng.uniform(*_LOG_STEP_RANGE, sd.shape)) * rng.standard_normal(sd.shape)
    candidates = np.stack([sd, sd * np.exp(steps)], 1)
    whitening = Whitening(levels, candidates**2, root_weights)
    whitened = whitening.apply(residual * root_weights)
    log_prior = (np.log(candidates) - (candidates / prior_scale) ** 2 / 2).sum((0, 3))
    current, proposed = log_prior - (whitening.log_determinant + np.vecdot(whitened, whitened)) / 2
    is_accepted = current - proposed < rng.exponential(size=len(residual))
    return np.where(is_accepted[:, None], candidates[:, 1], sd)


def draw_intercepts(
    levels: Sequence[Grouping],
    sd: np.ndarray,
    residual: np.ndarray,
    root_weights: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each sample's total intercept: a draw from the prior, corrected by the data."""
    prior_draw = sum(
        (level_sd * rng.standard_normal((len(residual), len(level)))).take(level.codes, -1)
        for level, level_sd in zip(levels, sd, strict=True)
    )
    noise, whitening = rng.standard_normal(residual.shape), Whitening(levels, sd**2, root_weights)
    error = whitening.apply((residual - prior_draw) * root_weights - noise)
    return residual - (noise + whitening.apply(error, transpose=True)) / root_weights
