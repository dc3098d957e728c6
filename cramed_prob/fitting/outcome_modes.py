"""The mode of `outcome_model` with every column under the weak prior of the fixed terms.

Any family is fitted by automatic differentiation of the model. That compiles for each shape of
the design, so the built-in families are fitted in NumPy, and tests compare the two.
"""

from collections.abc import Callable

import numpy as np

from cramed_prob.fitting.differences import SampleDerivatives, differentiate_samples
from cramed_prob.fitting.modes import (
    OutcomeMode,
    ParameterMode,
    get_prior_precision,
    maximise_density,
)
from cramed_prob.fitting.robust import fit_student_t
from cramed_prob.models.outcome_families import (
    BernoulliFamily,
    NormalFamily,
    OutcomeFamily,
    StudentTFamily,
)
from cramed_prob.models.outcome_families.logistic_terms import LogisticTermFamily
from cramed_prob.models.outcome_priors import OutcomePriors

_DIFFERENCE_TOLERANCE = 1e-5  # on the log density; above the round-off of its differences


def find_outcome_mode(x: np.ndarray, y: np.ndarray, family: OutcomeFamily) -> OutcomeMode:
    if isinstance(family, LogisticTermFamily):
        return find_mode_by_differences(x, y, family)
    if type(family) in _CLOSED_FORMS:
        return _CLOSED_FORMS[type(family)](x, y, family)
    from cramed_prob.fitting.outcome_autodiff import find_mode_by_autodiff

    return find_mode_by_autodiff(x, y, family)


def find_mode_by_differences(
    x: np.ndarray, y: np.ndarray, family: LogisticTermFamily, offset: np.ndarray | float = 0.0
) -> OutcomeMode:
    """Return the mode of the family's NumPy log-likelihood. `offset` joins the linear predictor."""
    count, unit, priors = x.shape[1], family.predictor_scale, OutcomePriors()
    log_priors = [(np.log(median), sd) for median, sd in family.get_prior_settings(priors).values()]
    # The coefficients are in units of `predictor_scale`, to which the steps are suited.
    means, sds = np.vstack([np.tile([0.0, priors.fixed], (count, 1)), *log_priors]).T

    def differentiate_at(vector: np.ndarray) -> SampleDerivatives:
        linear, logs = unit * x @ vector[:count] + offset, vector[count:]

        def compute_values(steps: np.ndarray) -> np.ndarray:
            values = np.exp(logs + steps[:, 1:])
            return family.compute_log_likelihoods(y, linear + unit * steps[:, :1], values)

        return differentiate_samples(compute_values, 1 + len(logs))

    def compute_derivatives(vector: np.ndarray) -> list[np.ndarray]:
        values, gradients, hessians = differentiate_at(vector)
        z_scores, mixed = (vector - means) / sds, hessians[0, 1:] @ x
        blocks = [[(x.T * hessians[0, 0]) @ x, mixed.T], [mixed, hessians[1:, 1:].sum(2)]]
        hessian = np.block(blocks) - np.diag(sds**-2.0)
        gradient = np.append(gradients[0] @ x, gradients[1:].sum(1)) - z_scores / sds
        return [values.sum() - z_scores @ z_scores / 2, gradient, hessian]

    start = np.append(np.zeros(count), np.log([*family.initialise_parameters(y).values()]))
    vector, covariance = maximise_density(compute_derivatives, start, family, _DIFFERENCE_TOLERANCE)
    _, gradients, hessians = differentiate_at(vector)
    influence = covariance @ np.vstack([x.T * gradients[0], gradients[1:]])
    return OutcomeMode(
        coef=unit * vector[:count],
        scores=gradients[0] / unit,
        information=np.maximum(-hessians[0, 0], 0.0) / unit**2,
        prior_precision=get_prior_precision(family, priors),
        influence=unit * influence[:count],
        parameters=ParameterMode(vector[count:], influence[count:]),
    )


def _find_least_squares_mode(x: np.ndarray, y: np.ndarray, family: OutcomeFamily) -> OutcomeMode:
    """The limit of a flat prior, which makes the effects add up exactly."""
    coef = np.linalg.lstsq(x, y)[0]
    return OutcomeMode(coef, y - x @ coef, np.ones(len(y)), 1e-9)


def _find_student_t_mode(x: np.ndarray, y: np.ndarray, family: OutcomeFamily) -> OutcomeMode:
    """Least squares on the pseudo-residuals has the same estimates and the same robust errors."""
    fit = fit_student_t(x, y)
    return OutcomeMode(fit.coef, fit.pseudo_residuals, np.ones(len(y)), 1e-9, weights=fit.weights)


def _find_logistic_mode(x: np.ndarray, y: np.ndarray, family: OutcomeFamily) -> OutcomeMode:
    precision = get_prior_precision(family, OutcomePriors())

    def compute_derivatives(coef: np.ndarray) -> list[np.ndarray]:
        risk = family.compute_mean(linear := x @ coef)
        value = (y * linear - np.logaddexp(0, linear)).sum() - precision * (coef @ coef) / 2
        curvature = (x.T * (risk * (1 - risk))) @ x + precision * np.eye(len(coef))
        return [value, (y - risk) @ x - precision * coef, -curvature]

    coef = maximise_density(compute_derivatives, np.zeros(x.shape[1]), family)[0]
    risk = family.compute_mean(x @ coef)
    return OutcomeMode(coef, y - risk, risk * (1 - risk), precision)


_CLOSED_FORMS: dict[type, Callable[[np.ndarray, np.ndarray, OutcomeFamily], OutcomeMode]] = {
    NormalFamily: _find_least_squares_mode,
    StudentTFamily: _find_student_t_mode,
    BernoulliFamily: _find_logistic_mode,
}
