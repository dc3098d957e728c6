"""The Kaplan-Meier estimate of a right-censored distribution, and the rank scores that follow."""

from typing import NamedTuple

import numpy as np


class KaplanMeier(NamedTuple):
    """One entry per distinct value. A value censored at a tie is still at risk there."""

    values: np.ndarray
    survival: np.ndarray  # the probability of exceeding each value

    @property
    def previous_survival(self) -> np.ndarray:
        return np.append(1.0, self.survival[:-1])


def estimate_kaplan_meier(values: np.ndarray, is_censored: np.ndarray) -> KaplanMeier:
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    return KaplanMeier(distinct, np.cumprod(1 - np.bincount(index, ~is_censored) / at_risk))


def compute_rank_scores(values: np.ndarray, is_censored: np.ndarray) -> np.ndarray:
    """Return the Peto-Peto scores over their variance, in units of the logistic noise's scale.

    They are the score residuals of a proportional-odds model with no predictor.
    """
    curve = estimate_kaplan_meier(values, is_censored)
    index = np.searchsorted(curve.values, values)
    scores = 1 - curve.survival[index] - np.where(is_censored, 0, curve.previous_survival[index])
    return scores / (scores.var() or 1.0)
