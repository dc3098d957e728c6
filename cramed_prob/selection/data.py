"""The inputs of the tests."""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.linear_algebra import compute_orthonormal_basis
from cramed_prob.models.mediator import Design
from cramed_prob.resampling import ClusteredSamples, ResamplingScheme
from cramed_prob.resampling.protocol import whiten_basis
from cramed_prob.selection.procedure import Procedure


class Mediators(NamedTuple):
    """The inputs other than the outcome, so that outcomes can share the fits of the taxa."""

    counts: np.ndarray  # (taxa, samples)
    design: Design
    outcome_covariates: np.ndarray  # (samples, columns)
    scheme: ResamplingScheme

    def compute_basis(self, *columns: np.ndarray) -> np.ndarray:
        """Return an orthonormal basis of the intercept, exposure, all covariates and `columns`."""
        exposure, covariates, _ = self.design
        return compute_orthonormal_basis(exposure, covariates, self.outcome_covariates, *columns)

    def compute_whitened_basis(self, *columns: np.ndarray) -> np.ndarray:
        """Return `compute_basis(*columns)` for whitened values."""
        return whiten_basis(self.scheme, self.compute_basis(*columns))


class WorkingResponse(NamedTuple):
    """An outcome as the LASSO and zidCRT, which are linear, take it."""

    values: np.ndarray  # standardised
    is_robust: bool = False  # whether to limit the influence of outliers
    scheme: ClusteredSamples | None = None  # with this outcome's own variances


class TaxonTest(NamedTuple):
    """The inputs that the resampling tests of one taxon's two paths share."""

    data: Mediators
    procedure: Procedure
    seed: int
    taxon: int  # a row of `data.counts`
