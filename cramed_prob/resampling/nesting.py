"""Nested groups of samples, and the covariance that a random intercept per group induces."""

from collections.abc import Sequence

import numpy as np

from cramed_prob.core.compilation import compile_kernel


class Grouping:
    """One partition of the samples, which are on the last axis of all values."""

    def __init__(self, labels: np.ndarray) -> None:
        _, self.codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)

    def __len__(self) -> int:
        return len(self.sizes)

    def compute_sums(self, values: np.ndarray) -> np.ndarray:
        """Return (..., groups)."""
        rows = np.require(values, float, ["C", "W"]).reshape(-1, len(self.codes))
        sums = np.zeros((len(rows), len(self)))
        _add_by_group(rows, self.codes, sums)
        return sums.reshape(*values.shape[:-1], len(self))

    def expand_means(self, values: np.ndarray) -> np.ndarray:
        """Replace each value by the mean of its group."""
        return (self.compute_sums(values) / self.sizes).take(self.codes, -1)

    def list_members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.codes, kind="stable"), self.sizes.cumsum()[:-1])

    def contains(self, inner: Grouping) -> bool:
        """Return whether each group of `inner` lies within one of these."""
        return len(np.unique(inner.codes * len(self) + self.codes)) == len(inner)


@compile_kernel()
def _add_by_group(rows: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """`np.add.reduceat` is several times slower on small groups."""
    for row in range(len(rows)):
        for sample in range(len(codes)):
            sums[row, np.uintp(codes[sample])] += rows[row, sample]


class Whitening:
    """A matrix L with L V L' = I, where V = I + the sum over `levels` of variance * Z Z'.

    `levels` are nested, innermost first, and Z is a level's indicator matrix with its rows scaled
    by `root_weights`. Leading axes of `root_weights` and of each of `variances` broadcast.
    """

    def __init__(
        self, levels: Sequence[Grouping], variances: Sequence | np.ndarray, root_weights: np.ndarray
    ) -> None:
        self._steps: list[tuple[Grouping, np.ndarray, np.ndarray]] = []
        self.log_determinant, direction = np.zeros(()), root_weights  # of V
        for level, variance in zip(levels, variances, strict=True):
            root = np.sqrt(1 + variance * level.compute_sums(direction**2))
            self.log_determinant = self.log_determinant + 2 * np.log(root).sum(-1)
            factor = (variance / (root * (1 + root))).take(level.codes, -1) * direction
            self._steps.append((level, direction, factor))
            direction = direction / root.take(level.codes, -1)

    def apply(self, values: np.ndarray, transpose: bool = False) -> np.ndarray:
        """Multiply the last axis of `values` by L, or by its transpose."""
        for level, direction, factor in self._steps[::-1] if transpose else self._steps:
            values = values - factor * level.compute_sums(values * direction).take(level.codes, -1)
        return values
