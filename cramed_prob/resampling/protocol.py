"""The interface through which all code assumes anything about the samples' dependence."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from cramed_prob.core.linear_algebra import find_independent_columns
from cramed_prob.resampling.nesting import Grouping

type Strata = Sequence[np.ndarray]  # the sample indices of each stratum


@runtime_checkable
class ResamplingScheme(Protocol):
    """The random operations that respect a study's independent units."""

    @property
    def levels(self) -> Sequence[Grouping]:
        """The nested clusters that have random intercepts, innermost first."""

    def whiten(self, values: np.ndarray, transpose: bool = False) -> np.ndarray:
        """Multiply the last axis by the matrix that makes the outcome's errors independent."""

    def centre_taxa(self, values: np.ndarray) -> np.ndarray:
        """Return the part of the taxa's (..., samples) values that informs the outcome model."""

    def adjust_for_leverage(
        self, weights: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return weights on residuals whose variance is unbiased, and its degrees of freedom.

        Each row of `weights` defines a coefficient of the regression on the orthonormal `basis`.
        """

    def create_folds(self, seed: int) -> np.ndarray:
        """Return each sample's cross-validation fold."""

    def permute_exposure(
        self, exposure: np.ndarray, strata: Strata, rng: np.random.Generator, draw_count: int
    ) -> np.ndarray:
        """Return (draws, samples) copies of `exposure`, each permuted within `strata`."""

    def draw_bootstrap_weights(self, draw_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (draws, samples) positive weights with mean 1 and variance 1."""

    def draw_bootstrap_counts(
        self, strata: Strata, draw_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (draws, samples): how often a resample within `strata` holds each sample."""

    def draw_subsample(
        self, strata: Strata, fraction: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the sorted indices of about `fraction` of each stratum."""

    def aggregate_influence(self, influence: np.ndarray) -> np.ndarray:
        """Sum the last axis, which runs over samples, within each independent unit."""


def whiten_basis(scheme: ResamplingScheme, basis: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the whitened columns of the orthonormal `basis`."""
    return find_independent_columns(scheme.whiten(basis.T).T)[1] if scheme.levels else basis
