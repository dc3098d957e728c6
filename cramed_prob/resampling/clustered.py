"""The resampling scheme of a study whose samples are grouped in nested clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.resampling.leverage import compute_degrees_of_freedom, compute_leverage_factors
from cramed_prob.resampling.nesting import Grouping, Whitening
from cramed_prob.resampling.protocol import ResamplingScheme, Strata

type Comparison = Literal["between", "within", "mostly between"]

MIN_UNIT_COUNT = 5  # effective; two per arm of a binary exposure are 4


@dataclass(frozen=True, eq=False)
class ClusteredSamples(ResamplingScheme):
    """All per-level fields have the innermost level first."""

    names: tuple[str, ...]  # metadata columns
    codes: np.ndarray  # (levels, samples)
    comparison: Comparison
    compared_level: int  # the level that `comparison` refers to
    unit_level: int  # the level whose clusters are the independent units; -1 for the samples
    variances: tuple[float, ...]  # of the outcome without taxa: by level, then the residual's
    centres_taxa: bool  # whether only within-cluster variation of the taxa informs the outcome

    @cached_property
    def levels(self) -> list[Grouping]:
        return list(map(Grouping, self.codes))

    @cached_property
    def units(self) -> Grouping:
        is_sample = self.unit_level < 0
        return (
            Grouping(np.arange(self.codes.shape[1])) if is_sample else self.levels[self.unit_level]
        )

    @cached_property
    def _whitening(self) -> Whitening:
        ratios = np.divide(self.variances[:-1], self.variances[-1])
        return Whitening(self.levels, ratios, np.ones(self.codes.shape[1]))

    @property
    def _unit_scheme(self) -> IndependentSamples:
        return IndependentSamples(len(self.units))

    @property
    def correlations(self) -> np.ndarray:
        """The outcome's correlation between two samples of one cluster, by level."""
        return np.cumsum(self.variances[-2::-1])[::-1] / sum(self.variances)

    def select_samples(self, rows: np.ndarray) -> ClusteredSamples:
        return replace(self, codes=self.codes[:, rows])

    def count_effective_units(self, predictor: np.ndarray) -> np.ndarray:
        """Return the number of equal units that a slope on the residualised `predictor` has."""
        sums = self.units.compute_sums(predictor**2)
        return sums.sum(-1) ** 2 / np.maximum(np.vecdot(sums, sums), 1e-300)

    def whiten(self, values: np.ndarray, transpose: bool = False) -> np.ndarray:
        return self._whitening.apply(values, transpose)

    def centre_taxa(self, values: np.ndarray) -> np.ndarray:
        if not self.centres_taxa:
            return values
        means = self.levels[self.compared_level].expand_means(values)
        return values - means + values.mean(-1, keepdims=True)

    def create_folds(self, seed: int) -> np.ndarray:
        return self._unit_scheme.create_folds(seed)[self.units.codes]

    def permute_exposure(
        self, exposure: np.ndarray, strata: Strata, rng: np.random.Generator, draw_count: int
    ) -> np.ndarray:
        """Permute within the compared clusters, or between whole units."""
        if self.comparison == "within":
            members = self.levels[self.compared_level].list_members()
            return IndependentSamples(len(exposure)).permute_exposure(
                exposure, members, rng, draw_count
            )
        means = self.units.compute_sums(exposure) / self.units.sizes
        permuted = self._unit_scheme.permute_exposure(
            means, self._group_strata(strata), rng, draw_count
        )
        return exposure + (permuted - means)[:, self.units.codes]

    def draw_bootstrap_weights(self, draw_count: int, rng: np.random.Generator) -> np.ndarray:
        return self._unit_scheme.draw_bootstrap_weights(draw_count, rng)[:, self.units.codes]

    def draw_bootstrap_counts(
        self, strata: Strata, draw_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        counts = self._unit_scheme.draw_bootstrap_counts(
            self._group_strata(strata), draw_count, rng
        )
        return counts[:, self.units.codes]

    def draw_subsample(
        self, strata: Strata, fraction: float, rng: np.random.Generator
    ) -> np.ndarray:
        kept = self._unit_scheme.draw_subsample(self._group_strata(strata), fraction, rng)
        return np.flatnonzero(np.isin(self.units.codes, kept))

    def aggregate_influence(self, influence: np.ndarray) -> np.ndarray:
        return self.units.compute_sums(influence)

    def adjust_for_leverage(
        self, weights: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        adjusted = np.array(weights)
        projections = np.empty((len(weights), len(self.units), basis.shape[1]))
        for index, rows in enumerate(self.units.list_members()):
            vectors, roots, _ = np.linalg.svd(basis[rows], full_matrices=False)
            factors = compute_leverage_factors(roots**2) - 1
            adjusted[:, rows] += (weights[:, rows] @ vectors * factors) @ vectors.T
            projections[:, index] = adjusted[:, rows] @ basis[rows]
        squares = self.units.compute_sums(adjusted**2)
        return adjusted, compute_degrees_of_freedom(squares, projections)

    def _group_strata(self, strata: Strata) -> list[np.ndarray]:
        """Return strata of units. Those that span several strata of samples form one more."""
        labels = np.empty(len(self.units.codes))
        for index, members in enumerate(strata):
            labels[members] = index
        means = self.units.compute_sums(labels) / self.units.sizes
        is_pure = self.units.compute_sums(np.abs(labels - means[self.units.codes])) == 0
        return Grouping(np.where(is_pure, means, -1)).list_members()
