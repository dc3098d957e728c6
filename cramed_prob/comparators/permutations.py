"""Random permutations of the sample indices, generated in batches to bound memory use."""

from collections.abc import Iterator

import numpy as np

from cramed_prob.parallel import split_range

_BATCH_CELLS = 2**18


def generate_permutations(
    rng: np.random.Generator, draw_count: int, sample_count: int, output_size: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each batch's slice of `range(draw_count)` and its permutations (draws, samples).

    `output_size` is the number of values that the caller computes from one permutation.
    """
    for batch in split_range(draw_count, max(64, _BATCH_CELLS // max(sample_count, output_size))):
        indices = np.tile(np.arange(sample_count), (batch.stop - batch.start, 1))
        yield batch, rng.permuted(indices, axis=1, out=indices)
