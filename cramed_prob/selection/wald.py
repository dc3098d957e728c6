"""Wald tests of the exposure's effect on each taxon, with chi-square p-values.

Each test has three columns: abundance and presence together, abundance alone, presence alone.
"""

import numpy as np
from scipy.special import log_ndtr

from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.layout import ParameterLayout

JOINT, ABUNDANCE, PRESENCE = range(3)


def compute_wald_statistics(fits: MediatorFits, layout: ParameterLayout) -> np.ndarray:
    """Return statistics of shape (fits, 3). Presence is 0 for a taxon without zero inflation."""
    slope_indices = layout.exposure_slopes
    variance = fits.covariance[:, slope_indices, slope_indices]
    standard_error = np.sqrt(np.where(variance > 0, variance, np.inf))
    abundance, presence = (fits.params[:, slope_indices] / standard_error).T
    covariance = fits.covariance[:, layout.abundance.exposure, layout.absence.exposure]
    correlation = covariance / standard_error.prod(1)
    increment = (presence - correlation * abundance) ** 2 / np.maximum(1 - correlation**2, 1e-12)
    return np.column_stack([abundance**2 + increment, abundance**2, presence**2])


def compute_wald_p_values(fits: MediatorFits, layout: ParameterLayout) -> np.ndarray:
    """Return p-values of shape (fits, 3); 1 where `fits.converged` is False."""
    has_presence = fits.free[:, layout.absence.exposure]
    values = convert_to_negative_log_p_values(compute_wald_statistics(fits, layout), has_presence)
    return np.where(fits.converged[:, None], np.exp(-values), 1.0)


def convert_to_negative_log_p_values(
    chi_square: np.ndarray, has_presence: np.ndarray
) -> np.ndarray:
    """Convert statistics of shape (..., fits, 3) to minus the log of their chi-square p-values.

    The joint column has 2 degrees of freedom where `has_presence` (fits,); all others have 1.
    """
    values = -np.log(2) - log_ndtr(-np.sqrt(chi_square))
    values[..., JOINT] = np.where(has_presence, chi_square[..., JOINT] / 2, values[..., JOINT])
    return np.maximum(values, 0.0)
