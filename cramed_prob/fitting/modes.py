"""What every fit of the outcome model's mode returns, and the optimiser that they share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.fitting.newton import maximise_batch
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_priors import OutcomePriors


class ParameterMode(NamedTuple):
    """A family's further parameters."""

    logs: np.ndarray
    influence: np.ndarray  # (parameters, samples)


class OutcomeMode(NamedTuple):
    coef: np.ndarray
    scores: np.ndarray  # per sample: the log-likelihood's derivative in the linear predictor
    information: np.ndarray  # per sample: minus its second derivative
    prior_precision: float
    influence: np.ndarray | None = None  # (columns, samples), if other parameters contribute
    weights: np.ndarray | None = None  # per sample, in (0, 1], if outliers are downweighted
    parameters: ParameterMode | None = None  # of a `LogisticTermFamily`


def maximise_density(
    compute_derivatives: Callable[[np.ndarray], list[Any]],
    start: np.ndarray,
    family: OutcomeFamily,
    tolerance: float = 1e-9,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mode and the inverse curvature, given a value, gradient and Hessian."""

    def differentiate_batch(batch: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        return [np.array(part)[None] for part in compute_derivatives(batch[0])]

    is_free, upper = np.ones((1, len(start)), bool), np.full(len(start), np.inf)
    best = maximise_batch(differentiate_batch, start[None], is_free, upper, tolerance)
    if not best.converged[0]:
        raise InputError(f"The outcome model of outcome_family {family.name!r} did not converge.")
    return best.params[0], best.covariance[0]


def get_prior_precision(family: OutcomeFamily, priors: OutcomePriors) -> float:
    return (priors.fixed * family.predictor_scale) ** -2
