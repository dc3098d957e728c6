"""The fitted distribution of a censored, count or ordinal outcome, for checks of the model."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeFit, build_fixed_columns, standardise_response
from cramed_prob.fitting.outcome_modes import find_mode_by_differences
from cramed_prob.models.effects import transform_abundance
from cramed_prob.models.outcome_families.logistic_terms import LogisticTermFamily

_MIN_TAIL = 1e-12


class FittedDistribution(NamedTuple):
    """In the units of `Study.outcome`."""

    linear: np.ndarray  # per sample
    parameters: np.ndarray  # the family's own


def estimate_distribution(fitted: FittedStudy, fit: OutcomeFit) -> FittedDistribution:
    """Estimate the family's parameters, given the coefficients of `fit`."""
    study, family = fitted.study, fitted.study.outcome_family
    assert isinstance(family, LogisticTermFamily)
    levels = transform_abundance(study.counts[fit.taxa], np.log(study.depth), fitted.scale)
    x = np.column_stack([build_fixed_columns(study, fitted.scale), levels.T])
    linear, (y, location, scale) = fit.coef[0] + x @ fit.coef[1:], standardise_response(study)
    mode = find_mode_by_differences(x[:, :0], y, family, (linear - location) / scale)
    assert mode.parameters is not None
    return FittedDistribution(linear, np.exp(mode.parameters.logs) * scale)


def draw_quantile_residuals(
    fitted: FittedStudy, fit: OutcomeFit, rng: np.random.Generator
) -> np.ndarray:
    """Return residuals that are standard normal if the model is correct (Dunn and Smyth 1996)."""
    family = fitted.study.outcome_family
    assert isinstance(family, LogisticTermFamily)
    lower, upper = family.compute_cdf_limits(
        fitted.study.response, *estimate_distribution(fitted, fit)
    )
    return ndtri(
        np.clip(lower + (upper - lower) * rng.random(len(lower)), _MIN_TAIL, 1 - _MIN_TAIL)
    )
