"""The part of a taxon's observed change that is due to presence.

The mediator model only determines which zeros are absences. The change in presence, and the level
that the taxon has when present, both come from the data, so neither is extrapolated.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from cramed_prob.core.linear_algebra import add_intercept
from cramed_prob.effects.contrast import Perturbation
from cramed_prob.effects.outcome_design import EXPOSURE
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.fitting.outcome import compute_t_factors
from cramed_prob.study.record import Study

_COVARIATE_RIDGE = 1.0  # in samples; it shrinks the adjustment of a taxon with few non-zero counts


def find_unidentified_splits(study: Study, fits: MediatorFits) -> np.ndarray:
    """Return a mask of the taxa with no reads in one exposure group.

    Such a taxon may be absent there, or present below detection, and the data fit both.
    """
    if study.contrast.numeric:
        return np.zeros(len(study.taxa), bool)
    groups = np.column_stack([study.exposure, 1 - study.exposure])
    in_both_groups = (study.counts @ groups > 0).all(1)
    return ~in_both_groups & fits.free[:, study.design.layout.absence.exposure]


def compute_presence_shift(
    study: Study,
    levels: np.ndarray,
    params: np.ndarray,
    absence: np.ndarray,
    contrast_weights: np.ndarray,
    perturbation: Perturbation | None,
) -> np.ndarray:
    """Return, per draw, the change in presence times the level when present and exposed.

    `levels` is the taxon's g(M). `params` is (draws, parameters); `absence` and `contrast_weights`
    are (draws, samples).
    """
    design, (start, end) = study.design, study.contrast.coded
    # Predict the level for the samples whose presence is most sensitive to the exposure.
    gate_logit = design.compute_predictors(params, (start + end) / 2).absence
    sensitivity = np.maximum(expit(gate_logit) * expit(-gate_logit), 1e-12)
    columns = add_intercept(design.exposure - end, design.covariates)
    target = sensitivity @ columns / sensitivity.sum(1, keepdims=True)
    target[:, EXPOSURE] = 0.0  # so that the prediction is for the exposed

    in_fit = np.ones(len(levels), bool) if study.contrast.numeric else study.exposure == 1
    levels, presence = levels[in_fit], 1 - absence[:, in_fit]
    predict_level = partial(_predict_level, columns[in_fit], levels, target)
    level = predict_level(presence)
    if perturbation is not None and levels.any():
        # A few large counts dominate a heavy-tailed mean, so its error is poorly estimated.
        squares = (levels[levels > 0] - levels[levels > 0].mean()) ** 2
        degrees_of_freedom = max(2.0, squares.sum() ** 2 / max((squares**2).sum(), 1e-300))
        exponent = compute_t_factors(perturbation.quantiles, degrees_of_freedom)[:, 0]
        log_ratio = np.log(predict_level(presence * perturbation.weights[:, in_fit]) / level)
        level = np.exp(np.minimum(np.log(level) + exponent * log_ratio, np.log(levels.max())))
    return -(contrast_weights * absence).sum(1) * level


def _predict_level(
    columns: np.ndarray, levels: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Regress `levels` under each row of `weights`, and predict at that row of `target`.

    The prediction stays positive, and within the observed range.
    """
    ridge = np.repeat([1e-9, 1e-6, _COVARIATE_RIDGE], [1, 1, columns.shape[1] - 2])
    gram = np.stack([(weights * column) @ columns for column in columns.T], 1) + np.diag(ridge)
    coef = np.linalg.solve(gram, ((weights * levels) @ columns)[..., None])[..., 0]
    return np.clip((coef * target).sum(1), levels.mean() / 10, levels.max())
