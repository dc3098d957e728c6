"""The E-value (VanderWeele and Ding 2017) of an indirect effect."""

import numpy as np

from cramed_prob.core.linear_algebra import add_intercept
from cramed_prob.effects.outcome_design import EXPOSURE
from cramed_prob.fitting.outcome import fit_outcome
from cramed_prob.study.record import Study

_LOG_RISK_PER_SD = 0.91


def compute_risk_ratios(study: Study, effects: np.ndarray) -> np.ndarray:
    """Convert indirect effects to risk ratios; approximately, for a continuous outcome."""
    with np.errstate(divide="ignore", over="ignore"):
        if not study.outcome_family.has_event:
            return np.exp(_LOG_RISK_PER_SD * effects / study.outcome.std(ddof=1))
        x = add_intercept(study.exposure, study.outcome_covariates.to_numpy(float))
        coef = fit_outcome(x, study.outcome, study.outcome_family).coef
        x[:, EXPOSURE] = study.contrast.coded[1]
        exposed_risk = study.outcome_family.compute_mean(x @ coef).mean()
        return exposed_risk / np.clip(exposed_risk - effects, 0.0, 1.0)


def compute_e_values(ratios: np.ndarray) -> np.ndarray:
    """Return the minimum risk ratio, with both taxon and outcome, that reduces each ratio to 1."""
    with np.errstate(divide="ignore"):
        ratios = np.maximum(ratios, 1 / ratios)
    return ratios * (1 + np.sqrt(1 - 1 / ratios))
