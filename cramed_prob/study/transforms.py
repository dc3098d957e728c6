"""The transformations of `outcome_transform`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cramed_prob.core.errors import InputError
from cramed_prob.study.columns import is_numeric, require_numbers
from cramed_prob.study.record import ExclusionLog


def _compute_logs(column: pd.Series) -> pd.Series:
    """Return the natural log, after adding half the least positive value if any value is 0."""
    if (is_negative := column < 0).any():
        raise InputError(
            f"outcome_transform='log' needs values of 0 or more, but {column.name!r} is "
            f"{column[is_negative].iloc[0]:g} for sample {column.index[is_negative][0]!r}."
        )
    offset = column[column > 0].min() / 2 if column.min() == 0 else 0.0
    return (column + offset).apply(np.log)


def _compute_normal_scores(column: pd.Series) -> pd.Series:
    return ndtri((column.rank() - 0.5) / len(column))


TRANSFORMS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "log": _compute_logs,
    "rank": _compute_normal_scores,
}


def transform_outcome(
    metadata: pd.DataFrame, outcome: str, transform: str | None, exclusions: ExclusionLog
) -> tuple[pd.DataFrame, str | None]:
    """Return `metadata` with `outcome` transformed, and the transform if it was applied."""
    column = metadata[outcome]
    if transform is None:
        return metadata, None
    if not is_numeric(column) or column.nunique() <= 2:
        exclusions.notes.append(
            f"outcome_transform={transform!r} was not applied to {outcome!r}, which is not "
            "numeric or has only two values."
        )
        return metadata, None
    numbers = pd.Series(require_numbers(column, "outcome"), column.index, name=outcome)
    metadata = metadata.copy(deep=False)
    metadata[outcome] = TRANSFORMS[transform](numbers)
    return metadata, transform
