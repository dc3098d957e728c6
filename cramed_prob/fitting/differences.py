"""Each sample's derivatives of a log-likelihood, by central differences. They need no compilation.

The log-likelihood depends on a linear predictor and a few further parameters, so the cost does not
grow with the number of columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_STEP = 3e-4


class SampleDerivatives(NamedTuple):
    """Index 0 is the linear predictor; the others are the further parameters."""

    values: np.ndarray  # (samples,)
    gradients: np.ndarray  # (size, samples)
    hessians: np.ndarray  # (size, size, samples)


def differentiate_samples(
    compute_values: Callable[[np.ndarray], np.ndarray], size: int
) -> SampleDerivatives:
    """`compute_values` maps (points, size) offsets to (points, samples) log-likelihoods."""
    axes, (rows, columns) = _STEP * np.eye(size), np.triu_indices(size, 1)
    offsets = np.vstack([axes, axes[rows] + axes[columns]])
    values = compute_values(np.vstack([np.zeros(size), offsets, -offsets]))
    forward, backward = np.split(values[1:], 2)
    curvatures = (forward + backward - 2 * values[0]) / _STEP**2
    hessians = np.empty((size, size, values.shape[1]))
    hessians[np.diag_indices(size)] = curvatures[:size]
    mixed = (curvatures[size:] - curvatures[rows] - curvatures[columns]) / 2
    hessians[rows, columns] = hessians[columns, rows] = mixed
    return SampleDerivatives(values[0], (forward - backward)[:size] / (2 * _STEP), hessians)
