"""The resampling scheme of a study whose samples are independent."""

from dataclasses import dataclass

import numpy as np

from cramed_prob.core.random_streams import RandomStream
from cramed_prob.resampling.leverage import compute_degrees_of_freedom, compute_leverage_factors
from cramed_prob.resampling.nesting import Grouping
from cramed_prob.resampling.protocol import ResamplingScheme, Strata

FOLD_COUNT = 10


@dataclass(frozen=True)
class IndependentSamples(ResamplingScheme):
    sample_count: int

    @property
    def levels(self) -> list[Grouping]:
        return []

    def whiten(self, values: np.ndarray, transpose: bool = False) -> np.ndarray:
        return values

    def centre_taxa(self, values: np.ndarray) -> np.ndarray:
        return values

    def adjust_for_leverage(
        self, weights: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        adjusted = weights * compute_leverage_factors(np.vecdot(basis, basis))
        return adjusted, compute_degrees_of_freedom(adjusted**2, adjusted[..., None] * basis)

    def create_folds(self, seed: int) -> np.ndarray:
        rng = RandomStream.FOLDS.create_generator(seed)
        return rng.permutation(np.arange(self.sample_count) % FOLD_COUNT)

    def permute_exposure(
        self, exposure: np.ndarray, strata: Strata, rng: np.random.Generator, draw_count: int
    ) -> np.ndarray:
        permutations = np.tile(exposure, (draw_count, 1))
        for members in strata:
            permutations[:, members] = rng.permuted(permutations[:, members], axis=1)
        return permutations

    def draw_bootstrap_weights(self, draw_count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.exponential(size=(draw_count, self.sample_count))

    def draw_bootstrap_counts(
        self, strata: Strata, draw_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        counts = np.empty((draw_count, self.sample_count))
        for members in strata:
            size = len(members)
            counts[:, members] = rng.multinomial(size, np.full(size, 1 / size), draw_count)
        return counts

    def draw_subsample(
        self, strata: Strata, fraction: float, rng: np.random.Generator
    ) -> np.ndarray:
        kept = [rng.permutation(rows)[: max(2, round(fraction * len(rows)))] for rows in strata]
        return np.sort(np.concatenate(kept))

    def aggregate_influence(self, influence: np.ndarray) -> np.ndarray:
        return influence
