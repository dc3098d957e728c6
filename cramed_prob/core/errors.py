"""The error raised for input that cannot be analysed, and the formatting of names in messages."""

from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message names the parameter, column, sample or cell, and the remedy.

    Examples
    --------
    >>> try:
    ...     cp.simulate.paper_design(seed=-1)
    ... except cp.InputError as error:
    ...     print(str(error)[:19])
    seed must be from 0
    """


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    """Quote the first `max_count` names and count the rest: `'a', 'b' and 7 more`."""
    quoted = [repr(str(name)) for name in names]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder
