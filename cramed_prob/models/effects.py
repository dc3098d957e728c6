"""The scale on which a taxon enters the outcome model, and the exposure's effect on that scale."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from cramed_prob.models.mediator import Design
from cramed_prob.parallel import split_range

if TYPE_CHECKING:
    from cramed_prob.models.mediator_families import MediatorFamily

type Scale = Literal["counts", "log"]

_BLOCK_CELLS = 2**14


def transform_abundance(counts: np.ndarray, log_depth: np.ndarray, scale: Scale) -> np.ndarray:
    """Return g(M): `counts`, or log(1 + counts at the median depth). Samples are the last axis."""
    return counts if scale == "counts" else np.log1p(counts * compute_depth_factors(log_depth))


def compute_depth_factors(log_depth: np.ndarray) -> np.ndarray:
    """Return the factor that converts each sample's counts to the median depth."""
    depth = np.exp(log_depth)
    middle = np.sort(depth)[(len(depth) - 1) // 2 : len(depth) // 2 + 1]  # np.median is slower
    return (middle[0] + middle[-1]) / 2 / depth


@np.errstate(over="ignore", invalid="ignore")  # an extrapolated mean can overflow
def compute_model_shifts(
    family: MediatorFamily,
    params: np.ndarray,
    design: Design,
    contrast: tuple[float, float],
    scale: Scale,
    weights: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return (rows, 2): the change in mean g(M) across `contrast`, by abundance and by presence.

    Multiplied by the taxon's outcome coefficient, these are its NIEA and NIEP. `params` has one
    parameter vector per row; `weights` has each row's weights for the average over the samples.
    """
    weights = np.broadcast_to(weights, (len(params), len(design.log_depth)))
    shifts = np.empty((len(params), 2))
    for rows in split_range(len(params), _BLOCK_CELLS // len(design.log_depth)):
        (absence0, mean0), (absence1, mean1) = (
            family.compute_component_means(predictors, design.log_depth, scale)
            for predictors in (design.compute_predictors(params[rows], value) for value in contrast)
        )
        components = np.stack([(1 - absence0) * (mean1 - mean0), mean1 * (absence0 - absence1)])
        shifts[rows] = (np.vecdot(components, weights[rows]) / weights[rows].sum(-1)).T
    return shifts
