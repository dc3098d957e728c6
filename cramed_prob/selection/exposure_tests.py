"""The test of the path from the exposure to each taxon, in its two stages."""

from typing import NamedTuple

import numpy as np

from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.permutation import compute_refit_p_values, fit_exposure_null_models
from cramed_prob.selection.procedure import Procedure
from cramed_prob.selection.score_test import compute_score_p_values
from cramed_prob.selection.wald import compute_wald_p_values

REFIT_THRESHOLD = 0.2  # a larger score p-value is final
_PERMUTATION_COUNT, _REPORTED_PERMUTATION_COUNT = 1024, 256  # the second where they select nothing


class ExposureTestResult(NamedTuple):
    """The first stage, which all outcomes share."""

    fits: MediatorFits  # `converged` is False also where only the null fit failed
    null_fits: MediatorFits | None  # None under the Wald test, which has no second stage
    p_values: np.ndarray  # (taxa, 3): joint, abundance, presence

    def select_taxa(self, taxa: np.ndarray) -> ExposureTestResult:
        """Return the result for the taxa at the indices `taxa`."""
        null_fits = None if self.null_fits is None else self.null_fits.select_rows(taxa)
        return ExposureTestResult(self.fits.select_rows(taxa), null_fits, self.p_values[taxa])


def run_exposure_tests(data: Mediators, procedure: Procedure, seed: int) -> ExposureTestResult:
    """Fit every taxon, and run the permutation score test or the chi-square Wald test."""
    fits = procedure.fitter.fit_taxa(data.counts, data.design)
    if not procedure.permute_exposure and not data.scheme.levels:
        return ExposureTestResult(fits, None, compute_wald_p_values(fits, data.design.layout))
    null_fits = fit_exposure_null_models(data, procedure.fitter, fits)
    fits = fits._replace(converged=fits.converged & null_fits.converged)
    count = _REPORTED_PERMUTATION_COUNT if procedure.posterior else _PERMUTATION_COUNT
    p_values = compute_score_p_values(data, procedure.mediator_family, fits, null_fits, count, seed)
    return ExposureTestResult(fits, null_fits, p_values)


def refine_exposure_p_values(
    test: TaxonTest, first_stage: ExposureTestResult, p_outcome: np.ndarray
) -> np.ndarray:
    """Return (outcomes, 3) p-values of the taxon, from refits where the score p-value is small.

    The test with refits is the more powerful. It replaces a score p-value of at most
    `REFIT_THRESHOLD` even if its own is larger. The result is valid because both tests are: to be
    at most t, it needs the refit p-value to be so if t is below the threshold, and otherwise the
    score p-value.
    """
    fit, null_fit, first_p_values = first_stage.select_taxa(np.array([test.taxon]))
    p_values = np.tile(first_p_values, (len(p_outcome), 1))
    needs_refit = p_values <= REFIT_THRESHOLD
    if null_fit is None or not needs_refit.any():
        return p_values
    return np.where(needs_refit, compute_refit_p_values(test, fit, null_fit, p_outcome), p_values)
