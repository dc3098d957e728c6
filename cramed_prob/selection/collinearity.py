"""Taxa that mask each other, because each is tested conditional on the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy
from scipy.fft import dct
from scipy.special import stdtrit

from cramed_prob.core.linear_algebra import (
    map_row_blocks,
    residualise_on_basis,
    standardise_columns,
)
from cramed_prob.fitting.lasso import LassoFit
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.parallel import split_range
from cramed_prob.selection.data import Mediators

_MIN_DUPLICATE_CORRELATION = 0.99
_MIN_DUPLICATE_RANK_CORRELATION = 0.9  # so that one shared outlier is not enough
_MIN_MASKING_CORRELATION = 0.7
_SEARCH_DIMENSIONS = 24
_SEARCH_BLOCK_CELLS = 2**20


def find_duplicate_groups(data: Mediators, eligible: np.ndarray) -> list[np.ndarray]:
    """Group the `eligible` (a boolean mask) taxa that are identical, proportional or nearly so.

    Returns the indices of each group of two or more taxa. The first is its representative, the
    one with the most reads. Every other has a correlation with it of at least 0.99 and at least
    1 - 1 / sample_count: on both scales, before and after adjusting for the exposure and the
    covariates. The outcome is not used, so the grouping cannot bias a test.
    """
    taxa = np.flatnonzero(eligible)
    if len(taxa) < 2:
        return []
    taxa = taxa[np.argsort(-data.counts.sum(1)[taxa], kind="stable")]
    sample_count, log_depth = data.counts.shape[1], data.design.log_depth
    min_correlation = max(_MIN_DUPLICATE_CORRELATION, 1 - 1 / sample_count)
    log_abundance = map_row_blocks(
        lambda rows: _normalise_rows(_compute_relative_log_abundance(rows, log_depth)), data.counts
    )[taxa]
    basis = data.compute_basis()

    groups, is_grouped = [], np.zeros(len(taxa), bool)
    for index, candidates in _find_candidate_duplicates(log_abundance, min_correlation):
        if is_grouped[index]:
            continue
        members = np.append(index, candidates[~is_grouped[candidates]])
        is_duplicate, counts = np.ones(len(members), bool), data.counts[taxa[members]]
        for values in (log_abundance[members], counts):
            for rows in (values, residualise_on_basis(values, basis)):
                is_duplicate &= _compute_correlations(rows) >= min_correlation
        ranks = scipy.stats.rankdata(counts, axis=1)
        is_duplicate &= _compute_correlations(ranks) >= _MIN_DUPLICATE_RANK_CORRELATION
        members = members[is_duplicate]
        if len(members) > 1:
            is_grouped[members] = True
            groups.append(taxa[members])
    return groups


def get_representatives(groups: Sequence[np.ndarray], taxon_count: int) -> np.ndarray:
    """Return each taxon's representative: the first index of its group, or else its own."""
    representative = np.arange(taxon_count)
    for members in groups:
        representative[members] = members[0]
    return representative


def find_jointly_associated_groups(
    data: Mediators, scale: Scale, fit: LassoFit, candidates: np.ndarray, level: float
) -> list[np.ndarray]:
    """Find groups of correlated taxa that are together associated with the outcome.

    A group is one of `candidates` (indices) with the taxa whose partial correlation with it is at
    least 0.7 in size. It is returned if that candidate has p <= `level` in a t-test against the
    residual of `fit` with the whole group's terms added back. This serves notes, not selection.
    """
    basis = data.compute_basis(data.design.log_depth)
    degrees_of_freedom = len(basis) - basis.shape[1] - 1
    if not len(candidates) or degrees_of_freedom < 1:
        return []
    abundance = transform_abundance(data.counts, data.design.log_depth, scale)
    abundance, residual = (residualise_on_basis(x, basis) for x in (abundance, fit.residual))
    unit_rows, is_grouped = _normalise_rows(abundance), np.zeros(len(abundance), bool)
    t_critical = -stdtrit(degrees_of_freedom, level / 2)
    min_correlation = t_critical / np.sqrt(degrees_of_freedom + t_critical**2)

    groups = []
    for taxon, correlations in zip(candidates, unit_rows[candidates] @ unit_rows.T, strict=True):
        members = np.flatnonzero(np.abs(correlations) >= _MIN_MASKING_CORRELATION)
        if len(members) < 2 or is_grouped[taxon]:
            continue
        partial_residual = residual + fit.coef[members] @ abundance[members]
        if abs(_normalise_rows(partial_residual[None])[0] @ unit_rows[taxon]) >= min_correlation:
            is_grouped[members] = True
            groups.append(members)
    return groups


def _find_candidate_duplicates(
    unit_rows: np.ndarray, min_correlation: float
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (index, later indices) for the rows whose correlation may reach `min_correlation`.

    An orthogonal projection cannot increase a distance, so comparing a few cosine coefficients
    misses no pair, at a fraction of the cost of the full correlation matrix.
    """
    points = map_row_blocks(
        lambda x: dct(x, norm="ortho")[:, 1 : 1 + _SEARCH_DIMENSIONS], unit_rows
    )
    squared_norms, ones = (points**2).sum(1), np.ones(len(points))
    # left @ right.T holds the squared distances.
    left = np.column_stack([-2 * points, squared_norms, ones]).astype(np.float32)
    right = np.column_stack([points, ones, squared_norms]).astype(np.float32)
    max_squared_distance = 2 * (1 - min_correlation) + 1e-5  # with a margin for float32
    for block in split_range(len(points), _SEARCH_BLOCK_CELLS // len(points)):
        is_near = left[block] @ right[block.start :].T <= max_squared_distance
        np.fill_diagonal(is_near, False)
        for row in np.flatnonzero(is_near.any(1)):
            index = block.start + int(row)
            later = index + np.flatnonzero(is_near[row, row:])
            later = later[unit_rows[later] @ unit_rows[index] >= min_correlation - 1e-9]
            if len(later):
                yield index, later


def _compute_relative_log_abundance(counts: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """Return log(1 + proportion / its geometric mean where present).

    Unlike the outcome model's log scale, this is unchanged when a row is multiplied by a constant.
    """
    proportions, is_present = counts / np.exp(log_depth), counts > 0
    log_proportions = np.log(proportions, where=is_present, out=np.zeros(counts.shape))
    geometric_mean = np.exp(log_proportions.sum(1) / np.maximum(is_present.sum(1), 1))
    return np.log1p(proportions / geometric_mean[:, None])


def _compute_correlations(values: np.ndarray) -> np.ndarray:
    """Return the correlation of each row with the first; 0 if either is constant."""
    unit_rows = _normalise_rows(values)
    return unit_rows @ unit_rows[0]


def _normalise_rows(values: np.ndarray) -> np.ndarray:
    """Centre each row and scale it to unit length. A constant row becomes 0."""
    return standardise_columns(values.T)[0].T / np.sqrt(values.shape[1])
