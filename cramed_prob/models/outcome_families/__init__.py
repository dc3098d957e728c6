"""The distributions of the outcome, one per file, and their registry."""

from collections.abc import Callable

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_choice
from cramed_prob.models.outcome_families.bernoulli import BernoulliFamily
from cramed_prob.models.outcome_families.left_censored import LeftCensoredFamily
from cramed_prob.models.outcome_families.negative_binomial import NegativeBinomialFamily
from cramed_prob.models.outcome_families.normal import NormalFamily
from cramed_prob.models.outcome_families.ordinal import OrdinalFamily
from cramed_prob.models.outcome_families.protocol import OutcomeFamily
from cramed_prob.models.outcome_families.student_t import StudentTFamily
from cramed_prob.models.outcome_families.survival import SurvivalFamily

OUTCOME_FAMILIES: dict[str, OutcomeFamily] = {
    family.name: family
    for family in (
        NormalFamily(),
        StudentTFamily(),
        BernoulliFamily(),
        NegativeBinomialFamily(),
        OrdinalFamily(),
        SurvivalFamily(),
        LeftCensoredFamily(),
    )
}

# The supports of the built-in distributions. Reading them from NumPyro would import JAX.
_SUPPORTS: dict[type, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(
        [NormalFamily, StudentTFamily, SurvivalFamily, LeftCensoredFamily], np.isfinite
    ),
    **dict.fromkeys([NegativeBinomialFamily, OrdinalFamily], lambda y: (y >= 0) & (y % 1 == 0)),
    BernoulliFamily: lambda y: (y == 0) | (y == 1),
}


def resolve_outcome_family(
    family: str | OutcomeFamily, is_binary: bool, is_robust: bool = True
) -> OutcomeFamily:
    """Return `family`, the registered family of that name, or for "auto" the outcome's own."""
    if not isinstance(family, OutcomeFamily):
        check_choice("outcome_family", family, ["auto", *OUTCOME_FAMILIES])
        default = "bernoulli" if is_binary else "student_t" if is_robust else "normal"
        return OUTCOME_FAMILIES[default if family == "auto" else family]
    if type(OUTCOME_FAMILIES.get(family.name, family)) is not type(family):
        raise InputError(
            f"outcome_family has the name {family.name!r} of another registered family, so a "
            "saved result would be read with the wrong one. Give it its own name."
        )
    return family


def is_in_support(family: OutcomeFamily, values: np.ndarray) -> np.ndarray:
    """Return a mask of the `values` that the family's distribution allows."""
    return np.asarray((_SUPPORTS.get(type(family)) or family.get_support())(values))
