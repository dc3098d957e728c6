"""Names for the entries of a taxon's parameter vector, whose order is that of the saved files."""

from typing import Any

import numpy as np

PARAMETER_SITES = ("alpha", "gamma", "log_phi")  # in the order of the vector
NEVER_ABSENT = -1e12  # the absence intercept of a model without absence


class Coefficients:
    """The indices of one linear predictor's coefficients, the first of which is `start`."""

    def __init__(self, start: int, covariate_count: int) -> None:
        self.intercept, self.exposure = start, start + 1
        self.covariates = slice(start + 2, start + 2 + covariate_count)
        self.all = slice(start, self.covariates.stop)

    def apply_contrast(
        self, params: np.ndarray, contrast: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercept at the reference exposure, and the change across `contrast`."""
        (reference, exposed), slope = contrast, params[..., self.exposure]
        return params[..., self.intercept] + slope * reference, slope * (exposed - reference)


class ParameterLayout:
    """The indices of the entries, which all families share, and one family's constraints on them.

    An entry that is not `free` has its value in `fixed_values`. A new layout has no constraints;
    `MediatorFamily.build_layout` sets them.
    """

    def __init__(self, covariate_count: int) -> None:
        self.abundance = Coefficients(0, covariate_count)
        self.absence = Coefficients(self.abundance.all.stop, covariate_count)
        self.dispersion = self.absence.all.stop
        self.size = self.dispersion + 1
        self.exposure_slopes = [self.abundance.exposure, self.absence.exposure]
        self.free, self.upper_bounds = np.ones(self.size, bool), np.full(self.size, np.inf)
        self.fixed_values = np.zeros(self.size)
        self.fixed_values[self.absence.intercept] = NEVER_ABSENT

    def find_free_entries(self, has_zeros: np.ndarray) -> np.ndarray:
        """Return (taxa, entries): `free`, except that a taxon with no zero has no absence."""
        free = np.tile(self.free, (len(has_zeros), 1))
        free[~has_zeros, self.absence.all] = False
        return free

    def build_intercept_shift(self, exposure: float) -> np.ndarray:
        """Return the matrix that maps a vector to the one whose intercepts are at `exposure`."""
        matrix = np.eye(self.size)
        matrix[[self.abundance.intercept, self.absence.intercept], self.exposure_slopes] = exposure
        return matrix

    def split_sites(self, params: Any) -> dict[str, Any]:
        """Return the values of `PARAMETER_SITES` from the vectors on the last axis of `params`."""
        indices = self.abundance.all, self.absence.all, self.dispersion
        return {site: params[..., i] for site, i in zip(PARAMETER_SITES, indices, strict=True)}
