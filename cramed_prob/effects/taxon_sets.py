"""The joint indirect effect of a set of taxa, and the limits of any effect, from draws."""

import numpy as np


def sum_set_effects(nie: np.ndarray, in_model: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Sum the (draws, taxa) effects over those `members` that are in the model in each draw.

    Where none is, the first counts as added to it. A set of one therefore has its taxon's own
    interval, and a set with weak evidence does not get a falsely certain effect of 0.
    """
    if not len(members):
        return np.full(len(nie), np.nan)
    is_counted = np.broadcast_to(in_model, nie.shape)[:, members]
    is_counted[:, 0] |= ~is_counted.any(1)
    return (nie[:, members] * is_counted).sum(1, dtype=float)


def compute_limits(draws: np.ndarray, level: float) -> np.ndarray:
    """Return the equal-tailed lower and upper limits over the first axis of `draws`."""
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], 0, method="weibull") + 0.0
