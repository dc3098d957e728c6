"""The proportion mediated. Every table, plot and report takes it from here."""

import math
from typing import NamedTuple

from cramed_prob.effects.regression import TotalEffect


class Proportion(NamedTuple):
    """A proportion of the total effect, or NaN and the reason why it would mislead."""

    value: float
    why_not: str = ""


def compute_proportion(
    effect: float, total: float, regression: TotalEffect, level: float
) -> Proportion:
    """Return `effect / total`. It depends on no draws, so all outputs give the same value."""
    if total == 0 or not regression.excludes_zero(level):
        return Proportion(math.nan, "the total effect's interval spans zero")
    if not -1e-9 <= effect / total <= 1 + 1e-9:
        return Proportion(math.nan, "this part and the rest of the total effect oppose each other")
    return Proportion(effect / total + 0.0)
