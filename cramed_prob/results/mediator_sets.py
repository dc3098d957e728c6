"""The table of sets of taxa that share one probability of mediation."""

from collections.abc import Iterable, Sequence

import pandas as pd

_NUMBER_COLUMNS = ["probability", "nie", "nie_lower", "nie_upper"]


def build_mediator_sets(taxa: Sequence[Sequence[str]], *numbers: Iterable[float]) -> pd.DataFrame:
    """Return `Result.mediator_sets` from its columns. Without `numbers`, `taxa` must be empty."""
    table = pd.DataFrame(
        dict(zip(_NUMBER_COLUMNS, numbers, strict=False)), columns=_NUMBER_COLUMNS, dtype=float
    )
    table.insert(0, "taxa", pd.Series([list(names) for names in taxa], dtype=object))
    return table
