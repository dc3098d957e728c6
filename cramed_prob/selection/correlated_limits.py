"""A limit on the probability of a taxon whose effect a closely correlated one could have instead.

The joint model expects exposure-associated taxa to affect the outcome more often than others do.
Between two taxa that the outcome can hardly tell apart, that prior alone would decide.
"""

import numpy as np
from scipy.special import expit, logsumexp

from cramed_prob.core.linear_algebra import find_independent_columns, normalise_rows, project_out

_MIN_CORRELATION = 0.8
_PROBABLE = 0.5


def compute_correlated_limits(
    x: np.ndarray,
    fixed_count: int,
    response: np.ndarray,
    exposure_probability: np.ndarray,
    outcome_probability: np.ndarray,
) -> np.ndarray:
    """Return each probable taxon's proportion of the likelihood among its alternatives; 1 if none.

    An alternative is correlated with it, and is probably neither exposure- nor outcome-associated.
    The columns of `x` after the first `fixed_count` are the taxa's, residualised on those.
    """
    taxa, limits = normalise_rows(x[:, fixed_count:].T), np.ones(len(outcome_probability))
    is_included, is_changed = outcome_probability > _PROBABLE, exposure_probability > _PROBABLE
    for taxon in np.flatnonzero(is_included & is_changed):
        is_close = np.abs(taxa @ taxa[taxon]) >= _MIN_CORRELATION
        if not len(alternatives := np.flatnonzero(is_close & ~is_included & ~is_changed)):
            continue
        others = np.flatnonzero(is_included & (np.arange(len(taxa)) != taxon))
        basis = find_independent_columns(np.hstack([x[:, :fixed_count], taxa[others].T]))[1]
        candidates = normalise_rows(project_out(taxa[np.append(taxon, alternatives)], basis))
        correlations = candidates @ normalise_rows(project_out(response, basis))
        residual_count = len(response) - basis.shape[1]
        own, *rest = -residual_count / 2 * np.log(np.maximum(1 - correlations**2, 1e-12))
        limits[taxon] = expit(own - logsumexp(rest))
    return limits
