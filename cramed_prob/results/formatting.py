"""Formatting of text and numbers for axes and tables. It does not import matplotlib."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

NOT_IDENTIFIED = "not identified"
_TRANSFORMED_NAMES = {None: "{}", "log": "log({})", "rank": "normal score of {}"}


def make_printable(text: object) -> str:
    """Replace each control character by a space."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)


def shorten_text(text: object, width: int = 40) -> str:
    """Return one printable line of at most `width` characters, eliding its middle."""
    line = make_printable(text)
    tail = max(1, (width - 3) // 2)
    return line if len(line) <= width else f"{line[: width - 3 - tail]}...{line[-tail:]}"


def format_number(value: float) -> str:
    """Format with a sign and three significant digits, so that no effect prints as 0.00."""
    if math.isnan(value):
        return "-"
    return f"{value:+,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:+.3g}" if value else "0"


def format_magnitude(value: float) -> str:
    return format_number(abs(value)).lstrip("+")


def format_ratio_interval(lower: float, upper: float) -> str:
    return f"{format_magnitude(lower)} to {format_magnitude(upper)}"


def format_probability(value: float) -> str:
    """Format with two significant digits, or as a bound if `value` underflowed."""
    return f"{value:.2g}" if value >= 1e-300 else "<1e-300"


def format_posterior_probability(value: float) -> str:
    """Format with two decimals. Monte Carlo draws cannot show that a probability is 0 or 1."""
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"


def format_q_value(result: Result, value: float) -> str:
    """Format like a p-value. A posterior q-value is too imprecise for digits below 0.001."""
    return "<0.001" if result.procedure.posterior and value < 0.001 else format_probability(value)


def format_interval(lower: float, upper: float) -> str:
    return f"{format_number(lower)} to {format_number(upper)}"


def format_p_value(value: float) -> str:
    return f"p = {format_probability(value)}".replace("= <", "< ")


def format_percent(value: float) -> str:
    """Format as a whole percentage, or with two significant digits below 10%."""
    if 0.995 <= value < 1:
        return ">99%"
    return f"{100 * value:,.0f}%" if abs(value) >= 0.1 else f"{100 * value + 0.0:.2g}%"


def describe_outcome(result: Result, name: str) -> str:
    """Return `name`, which stands for the outcome, with the outcome's transform."""
    return _TRANSFORMED_NAMES[result.study.preparation.outcome_transform].format(name)


def describe_effect_unit(result: Result, name: str, with_article: bool = False) -> str:
    """Return the quantity that the effects are differences in. `name` stands for the outcome."""
    family, event = result.study.outcome_family, shorten_text(result.study.event, 20)
    unit = family.describe_effect_unit(describe_outcome(result, name), event)
    return f"the {unit}" if with_article and family.has_event else unit
