"""Limits on the size of input."""

from cramed_prob.core.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_SAMPLES = 200_000
MAX_TAXA = 2_000_000
MAX_ROWS = MAX_TAXA + 1_000  # lines of a text file, with its header and comments
MAX_CELLS = 200_000_000  # of a sparse table, the stored cells
MAX_COUNT = 10**12  # keeps every total within 64 bits
MAX_ABUNDANCE = 1e100  # keeps every total finite


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"The table has more than {limit:,} {unit}, which is the limit. "
            "Filter out rare taxa, or sum the counts to a higher rank, before reading it."
        )
