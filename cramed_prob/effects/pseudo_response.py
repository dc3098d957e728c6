"""The response on which least squares reproduces a robust family's estimates and their errors.

A robust fit with the many taxa of the final model would be unstable, and one without any would
discount the large values that taxa cause. So outliers are judged once, by a sparse model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cramed_prob.fitting.mixed import fit_mixed_model
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome_families import NormalFamily
from cramed_prob.study.record import Study

_CLUSTER_ITERATIONS = 3
OUTLIER_WEIGHT = 0.1  # a sample with a lower weight is reported as an outlier


class PseudoResponse(NamedTuple):
    values: np.ndarray  # in the outcome's units: fitted values plus scores over their mean slope
    weights: np.ndarray  # per sample, in (0, 1]


def compute_pseudo_response(study: Study, x: np.ndarray) -> PseudoResponse:
    """Fit the study's linear family on the standardised columns `x`."""
    family = study.outcome_family
    location, scale = family.compute_location_and_scale(study.outcome)
    y, levels = study.outcome / scale - location / scale, study.resampling_scheme.levels
    values = y
    for _ in range(_CLUSTER_ITERATIONS if levels else 1):
        # An outlier distorts its cluster's first intercept, and hardly the later ones.
        intercepts = fit_mixed_model(x, values, levels).intercepts if levels else 0.0
        mode = find_outcome_mode(x, y - intercepts, family)
        values = intercepts + x @ mode.coef + mode.scores / mode.information.mean()
    weights = np.ones(len(x)) if mode.weights is None else mode.weights
    return PseudoResponse(values * scale + location, weights)


def substitute_response(study: Study, response: PseudoResponse | None) -> Study:
    """Return the study that the unpenalised fits analyse."""
    if response is None:
        return study
    return replace(study, outcome=response.values, outcome_family=NormalFamily())
