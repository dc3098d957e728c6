"""Checks of scalar parameters. Each error names the parameter and the value received."""

import math
import numbers
from collections.abc import Collection

from cramed_prob.core.errors import InputError


def check_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be an integer; got {value!r}.")
    if not minimum <= int(value) <= maximum:
        raise InputError(f"{name} must be from {minimum:,} to {maximum:,}; got {value:,}.")


def check_seed(seed: object) -> None:
    check_integer("seed", seed, 0, 2**63 - 1)


def check_number(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> None:
    """Require a finite number in the closed interval."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number; got {value!r}.")
    if not minimum <= float(value) <= maximum:
        allowed = f"from {minimum:g} to {maximum:g}"
        if maximum == math.inf:
            allowed = f"at least {minimum:g}"
        raise InputError(f"{name} must be {allowed}; got {value}.")


def check_open_interval(name: str, value: object, maximum: float = 1) -> None:
    """Require a number strictly between 0 and `maximum`."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < maximum:
        raise InputError(f"{name} must lie between 0 and {maximum}; got {value!r}.")


def check_choice(name: str, value: object, allowed: Collection[object]) -> None:
    if value not in list(allowed):
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(map(repr, allowed))}.")


def check_level(level: float, draw_count: int | None = None) -> None:
    """Require a confidence level that leaves at least one draw beyond each limit."""
    check_open_interval("level", level)
    if draw_count is not None and draw_count < (required := math.ceil(2 / (1 - level) - 1e-6)):
        raise InputError(
            f"{draw_count:,} draws are too few for a {100 * level:g}% interval, which needs at "
            f"least {required:,}. Raise draws, or lower level."
        )


def check_bootstrap_draws(draws: int, level: float) -> None:
    check_integer("draws", draws, 1, 1_000_000)
    check_level(level, draws)
