"""zidCRT's studentised statistic: the partial correlation, given the design and the depth.

Each sample has a pool of counts that includes the observed one, and a draw takes one count from
each pool. A pool is exchangeable under the null, so this is as valid as new draws.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cramed_prob.core.compilation import compile_kernel
from cramed_prob.core.linear_algebra import (
    find_independent_columns,
    normalise_rows,
    residualise_on_basis,
)
from cramed_prob.models.effects import transform_abundance
from cramed_prob.selection.data import TaxonTest
from cramed_prob.selection.monte_carlo import NullSampler
from cramed_prob.selection.screening import DistilledOutcome

# Cells, and the bounds of a pool's size. The smaller ones apply where the test selects nothing.
_POOL_LIMITS, _REPORTED_POOL_LIMITS = (2**16, 32, 256), (2**12, 16, 32)


def build_pooled_test(
    basis: np.ndarray,
    test: TaxonTest,
    params: np.ndarray,
    outcomes_by_test: Sequence[Sequence[DistilledOutcome]],
    rng: np.random.Generator,
) -> tuple[NullSampler, np.ndarray]:
    """Return the null sampler and the observed statistics, each a maximum over scales."""
    data, counts = test.data, test.data.counts[test.taxon]
    cells, min_size, max_size = _REPORTED_POOL_LIMITS if test.procedure.posterior else _POOL_LIMITS
    pool_size = 1 << min(max(cells // len(counts), min_size), max_size).bit_length() - 1
    family, predictors = test.procedure.mediator_family, data.design.compute_predictors(params)
    pool = np.vstack([counts, family.draw_values(predictors, rng, pool_size - 1)])
    transform = partial(transform_abundance, log_depth=data.design.log_depth)

    observed, by_scale = np.full(len(outcomes_by_test), np.nan), []
    for scale in {outcome.scale for outcomes in outcomes_by_test for outcome in outcomes}:
        members = {
            i: o for i, each in enumerate(outcomes_by_test) for o in each if o.scale == scale
        }
        # With unit length, the two scales' statistics are comparable.
        residuals = np.array([outcome.residual for outcome in members.values()])
        residuals = normalise_rows(residualise_on_basis(residuals, basis))
        values, indices = transform(pool, scale=scale), list(members)
        columns = np.hstack([residuals.T, basis])
        [statistics] = _compute_correlations(values[:1], columns, len(members))
        for position, outcome in enumerate(members.values()):
            if len(outcome.neighbours):
                # The null draws are independent of the neighbours, so the observed statistic is the
                # smaller of those with and without the neighbours projected out.
                neighbours = transform(data.counts[outcome.neighbours], scale=scale)
                extended = find_independent_columns(neighbours.T, basis)[1]
                residual = residualise_on_basis(residuals[position], extended)
                adjusted = _compute_correlations(
                    values[:1], np.column_stack([residual, extended]), 1
                )
                statistics[position] = np.minimum(statistics[position], adjusted[0, 0])
        observed[indices] = np.fmax(observed[indices], statistics)
        by_scale.append((indices, np.ascontiguousarray(values.T), columns))

    def draw_statistics(draw_count: int) -> np.ndarray:
        shape, statistics = (draw_count, len(counts)), np.full((draw_count, len(observed)), np.nan)
        random_bytes = rng.bit_generator.random_raw(draw_count * len(counts) // 8 + 1).view(
            np.uint8
        )
        rows = np.empty(shape)
        for indices, pools, columns in by_scale:
            _draw_from_pools(pools, random_bytes, rows)
            correlations = _compute_correlations(rows, columns, len(indices))
            statistics[:, indices] = np.fmax(statistics[:, indices], correlations)
        return statistics

    return draw_statistics, observed


@compile_kernel()
def _draw_from_pools(pools: np.ndarray, random_bytes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (draws, samples) from `pools` (samples, a power of 2), with one byte per cell."""
    sample_count, mask = np.uintp(len(pools)), np.uintp(pools.shape[1] - 1)
    for draw in range(np.uintp(len(out))):
        for i in range(sample_count):
            out[draw, i] = pools[i, np.uintp(random_bytes[draw * sample_count + i]) & mask]


def _compute_correlations(rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Return (rows, `count`): |r . column| / |r|; NaN where r = 0.

    r is a row residualised on the other `columns`, an orthonormal basis orthogonal to the first.
    """
    products, total_squares = rows @ columns, np.vecdot(rows, rows)
    squares = total_squares - np.vecdot(products[:, count:], products[:, count:])
    norms = np.sqrt(np.where(squares > 1e-12 * total_squares, squares, np.nan))
    return np.abs(products[:, :count]) / norms[:, None]
