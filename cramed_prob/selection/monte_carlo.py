"""Sequential Monte Carlo p-values."""

from collections.abc import Callable

import numpy as np

type NullSampler = Callable[[int], np.ndarray]

EXCEEDANCE_COUNT = 10
_INITIAL_BATCH_SIZE = 64
_MAX_BATCH_CELLS = 2**17


def compute_monte_carlo_p_values(
    draw_statistics: NullSampler,
    observed: np.ndarray,
    max_draws: np.ndarray,
    sequential: bool,
    sample_count: int,
) -> np.ndarray:
    """Estimate P(null statistic >= `observed`) for each statistic, from at most its `max_draws`.

    `draw_statistics(size)` returns an array of shape (size, statistics); NaN draws are excluded.
    A `sequential` test (Besag and Clifford 1991) stops at its tenth exceedance. Batch sizes are
    fixed in advance, so a p-value does not depend on which other statistics share its draws.
    """
    p_values = np.full(len(observed), np.nan)
    exceedance_count, valid_count = np.zeros((2, len(observed)), int)
    draw_count, max_batch_size = 0, max(1, _MAX_BATCH_CELLS // sample_count)
    while np.isnan(p_values).any():
        if sequential:
            batch_size = min(max(_INITIAL_BATCH_SIZE, draw_count), max_batch_size)
        else:
            batch_size = min(max_draws.max() - draw_count, max_batch_size)
        statistics = draw_statistics(batch_size)
        is_valid = ~np.isnan(statistics) & (draw_count + np.arange(batch_size)[:, None] < max_draws)
        is_exceedance = is_valid & (statistics >= observed * (1 - 1e-9))
        cumulative_exceedances = exceedance_count + np.cumsum(is_exceedance, 0)
        cumulative_valid = valid_count + np.cumsum(is_valid, 0)
        exceedance_count, valid_count = cumulative_exceedances[-1], cumulative_valid[-1]
        draw_count += batch_size
        if sequential:
            stopped = np.flatnonzero(np.isnan(p_values) & (exceedance_count >= EXCEEDANCE_COUNT))
            stop_rows = (cumulative_exceedances >= EXCEEDANCE_COUNT).argmax(0)[stopped]
            p_values[stopped] = EXCEEDANCE_COUNT / cumulative_valid[stop_rows, stopped]
        is_exhausted = np.isnan(p_values) & (draw_count >= max_draws)
        p_values = np.where(is_exhausted, (1 + exceedance_count) / (1 + valid_count), p_values)
    return p_values
