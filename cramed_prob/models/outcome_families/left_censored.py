"""A continuous outcome of which some values are only known to lie below a detection limit."""

from cramed_prob.models.outcome_families.censored import CensoredFamily


class LeftCensoredFamily(CensoredFamily):
    name = "left_censored"
    description = "left-censored linear"
    direction = -1
