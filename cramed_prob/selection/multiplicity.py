"""Multiple-testing adjustments."""

from typing import Literal

import numpy as np

type Adjustment = Literal["adaptive", "adafilter", "bh", "by", "holm", "bonferroni"]

STOREY_LAMBDA = 0.1  # a p-value above this is counted as coming from a true null hypothesis
# Storey's estimate adds 1. AdaFilter's guarantee is asymptotic, so small counts need more margin.
_NULL_PSEUDOCOUNT = 3


def compute_joint_q_values(
    p_first: np.ndarray, p_second: np.ndarray, adjustment: Adjustment
) -> np.ndarray:
    """Return q-values for the alternative that both of a taxon's null hypotheses are false."""
    if adjustment in ("adaptive", "adafilter"):
        return _compute_adafilter_q_values(p_first, p_second, adaptive=adjustment == "adaptive")
    return np.maximum(adjust_p_values(p_first, adjustment), adjust_p_values(p_second, adjustment))


def adjust_p_values(p_values: np.ndarray, adjustment: Adjustment = "bh") -> np.ndarray:
    """Adjust the `p_values` of one family of tests."""
    if adjustment == "bonferroni" or not len(p_values):
        return np.minimum(1.0, len(p_values) * p_values)
    if adjustment == "holm":
        order = np.argsort(p_values)
        adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
        return np.minimum(1.0, adjusted)[np.argsort(order)]
    factor = np.sum(1 / np.arange(1, len(p_values) + 1)) if adjustment == "by" else 1.0
    return compute_step_up_q_values(p_values, factor * len(p_values) * p_values)


def compute_step_up_q_values(statistic: np.ndarray, false_positives: np.ndarray) -> np.ndarray:
    """Return q-values, given the expected `false_positives` at or below each `statistic`."""
    order = np.argsort(statistic)
    rates = false_positives[order] / np.arange(1, len(order) + 1)
    return np.minimum(1.0, np.minimum.accumulate(rates[::-1])[::-1])[np.argsort(order)]


def _compute_adafilter_q_values(
    p_first: np.ndarray, p_second: np.ndarray, adaptive: bool
) -> np.ndarray:
    """Apply AdaFilter-BH (Wang, Gui, Su, Sabatti and Owen 2022).

    At each threshold it corrects only for the taxa whose smaller p-value passes. These include
    the true mediators, which cannot be false positives. With `adaptive`, their number is replaced
    by Storey's estimate of how many are null on their other path.
    """
    p_max = np.maximum(p_first, p_second)

    def count_at_or_below(p_values: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(p_values), p_max, side="right")

    filtered_count = count_at_or_below(np.minimum(p_first, p_second))
    if adaptive:
        one_path_count = count_at_or_below(p_first[p_second > STOREY_LAMBDA])
        one_path_count += count_at_or_below(p_second[p_first > STOREY_LAMBDA])
        null_count = (one_path_count + _NULL_PSEUDOCOUNT) / (1 - STOREY_LAMBDA)
        # Not capped at `filtered_count`: keeping only the estimate's downward errors would bias it.
        null_count = np.clip(null_count, count_at_or_below(p_max), len(p_max))
        filtered_count = np.where(p_max <= STOREY_LAMBDA, null_count, filtered_count)
    return compute_step_up_q_values(p_max, p_max * filtered_count)
