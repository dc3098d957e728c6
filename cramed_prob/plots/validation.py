"""Checks of the arguments of plot functions."""

import pandas as pd

from cramed_prob.core.errors import InputError, format_names


def check_table(name: str, table: object, columns: list[str], source: str) -> None:
    """Require a DataFrame with `columns` and at least one row, as the function `source` returns."""
    expected = f"{name} must be the DataFrame from cramed_prob.{source}"
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{expected}; got a {type(table).__name__}.")
    if missing := format_names(column for column in columns if column not in table):
        raise InputError(f"{expected}; got one without the columns {missing}.")
    if table.empty:
        raise InputError(f"{expected}; got one without rows.")
