"""One table of the intervals that a result holds and of those from further draws."""

from typing import TYPE_CHECKING

import pandas as pd

from cramed_prob.effects.decomposition import OVERALL_EFFECTS

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

DEFAULT_LEVEL = 0.95  # of the intervals that a result holds
ALL_TAXA = "(all)"  # the taxon column's value for the overall effects
_KEY_COLUMNS = ["taxon", "effect", "method"]
_COLUMNS = [*_KEY_COLUMNS, "estimate", "lower", "upper", "level"]


def merge_intervals(
    result: Result, drawn: pd.DataFrame | None = None, level: float = DEFAULT_LEVEL
) -> pd.DataFrame:
    """Return `drawn`, from `intervals` at `level`, completed by the result's own intervals.

    All rows of one method have the same `level`.
    """
    parts = [] if drawn is None else [drawn.assign(level=level)]
    method = result.interval_method
    has_other_level = drawn is not None and level != DEFAULT_LEVEL and method in {*drawn["method"]}
    if method is not None and not has_other_level:
        names = {"nie": "estimate", "nie_lower": "lower", "nie_upper": "upper"}
        by_taxon = result.table[list(names)].rename(columns=names).dropna().reset_index()
        overall = result.effect_intervals.assign(estimate=result.effects, effect=OVERALL_EFFECTS)
        for rows in by_taxon.assign(effect="nie"), overall.assign(taxon=ALL_TAXA):
            parts.append(rows.assign(method=method, level=DEFAULT_LEVEL))
        if len(conditional := join_conditional_effects(result)):
            parts.append(conditional.assign(method=method, level=DEFAULT_LEVEL))
    if not parts:
        return pd.DataFrame(columns=_COLUMNS)
    return pd.concat(parts, ignore_index=True)[_COLUMNS].drop_duplicates(_KEY_COLUMNS)


def format_effect_name(effect: str, subgroup: str = "") -> str:
    """Return the value of the column `effect` for an effect in a subgroup."""
    return f"{effect}[{subgroup}]" if subgroup else effect


def join_conditional_effects(result: Result) -> pd.DataFrame:
    """Return the rows of `result.interactions` and `result.subgroups`, by `format_effect_name`."""
    rows = [
        row | {"effect": format_effect_name(row["effect"], row.get("subgroup", ""))}
        for table in (result.interactions, result.subgroups)
        if table is not None
        for row in table.to_dict("records")
    ]
    return pd.DataFrame(rows, columns=["taxon", "effect", "estimate", "lower", "upper"])


def build_method_labels(intervals: pd.DataFrame) -> dict[str, str]:
    """Return the label of each method of `merge_intervals`, by method."""
    levels = intervals.groupby("method")["level"].first()
    return {str(method): format_interval_label(method, level) for method, level in levels.items()}


def format_interval_label(method: object, level: float = DEFAULT_LEVEL) -> str:
    """Return a label such as "95% posterior", or "95% interval" if `method` is None."""
    return f"{100 * level:g}% {method or 'interval'}"
