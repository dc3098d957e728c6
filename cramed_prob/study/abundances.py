"""Relative abundances as proportions, and their detection limit. See docs/abundances.md."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, residualise_on_basis

type Values = np.ndarray | sparse.csr_array  # (samples, taxa)

_CHANCE_Z = 3.0
_LIMIT_QUANTILE = 0.05
_MIN_ZERO_FRACTION = 0.05  # with fewer zeros, a smallest value is a rare taxon's and not a limit


class ScaledAbundances(NamedTuple):
    values: sparse.csr_array  # proportions, in multiples of `detection_limit`
    detection_limit: float
    depth_covariate: np.ndarray | None


def compute_proportions(values: Values) -> Values:
    """Divide each sample by its total, which must be positive.

    Rounding to single precision makes the result identical for fractions and percentages.
    """
    proportions = sparse.diags_array(1 / values.sum(1)) @ values
    return proportions.astype(np.float32).astype(float)


def scale_abundances(
    abundances: Values,
    exposure: pd.Series,
    covariates: np.ndarray,
    read_depth: np.ndarray | None,
    notes: list[str],
) -> ScaledAbundances:
    """Express `abundances` in multiples of the detection limit, and append to `notes`.

    A sample's limit is its smallest non-zero proportion. In a sparse sample that is far above one
    read, so the study's limit is a low quantile of them. If the limits follow the exposure, the
    more sensitive samples show more of every rare taxon. Values below the median limit at the least
    sensitive exposure are then set to 0.
    """
    values = sparse.csr_array(compute_proportions(abundances))
    values.eliminate_zeros()
    if (values.data == 1).all():
        raise InputError(
            "No sample has two taxa, so every relative abundance is 0 or 1. Pass the table of all "
            "taxa, or a lower rank."
        )
    notes.append(
        "The table was analysed as relative abundances: each sample was divided by its total over "
        f"the {values.shape[1]:,} taxa, and every zero counts as an absence."
    )
    sample_limits, ratios = np.minimum.reduceat(values.data, values.indptr[:-1]), np.ones(1)
    if values.nnz <= (1 - _MIN_ZERO_FRACTION) * np.prod(values.shape):
        ratios = _estimate_limit_ratios(sample_limits, exposure, covariates, read_depth)
    limit = float(np.quantile(sample_limits, _LIMIT_QUANTILE))
    if (ratios > 1).any():
        threshold = np.median(sample_limits * ratios)
        is_below = values.data < threshold
        values.data[is_below] = 0.0
        notes.append(
            f"The detection limit differs about {ratios.max():.1f}-fold with {exposure.name}, "
            "which could be mistaken for an effect on rare taxa. In all samples, proportions "
            f"below {threshold:.2g} were set to 0: {is_below.sum():,} of {len(is_below):,} "
            "non-zero values. Mediation below that limit is missed, so a rare taxon's interval "
            "may exclude its NIE."
        )
    values.data /= limit
    return ScaledAbundances(values, limit, _build_depth_covariate(read_depth, exposure))


def _estimate_limit_ratios(
    sample_limits: np.ndarray,
    exposure: pd.Series,
    covariates: np.ndarray,
    read_depth: np.ndarray | None,
) -> np.ndarray:
    """Return the factor from each sample's limit to that at the least sensitive exposure.

    All are 1 if chance explains the rank correlations of the limits, and of `read_depth`, with the
    exposure given `covariates`.
    """
    basis, coded = compute_orthonormal_basis(covariates), exposure.to_numpy(float)
    measures = np.array([sample_limits] if read_depth is None else [sample_limits, read_depth])
    ranks = residualise_on_basis(pd.DataFrame(measures).rank(axis=1).to_numpy(), basis)
    residual = residualise_on_basis(coded, basis)
    norms = np.linalg.norm(ranks, axis=1) * np.linalg.norm(residual)
    correlations = ranks @ residual / np.maximum(norms, 1e-6)
    z = np.abs(correlations).max() * np.sqrt(len(coded) - basis.shape[1])
    if z <= _CHANCE_Z:
        return np.ones(len(coded))
    slope = residual @ np.log(sample_limits) / (residual @ residual) * (1 - (_CHANCE_Z / z) ** 4)
    return np.exp((slope * coded).max() - slope * coded)


def _build_depth_covariate(read_depth: np.ndarray | None, exposure: pd.Series) -> np.ndarray | None:
    """Return the standardised log of `read_depth` given the exposure; None if it is constant.

    The part that follows the exposure is left to the common detection limit. As a covariate it
    would absorb some of the exposure's effect on each taxon.
    """
    if read_depth is None:
        return None
    basis = compute_orthonormal_basis(exposure.to_numpy(float))
    residual = residualise_on_basis(np.log(read_depth), basis)
    return residual / residual.std() if residual.std() > 1e-9 else None
