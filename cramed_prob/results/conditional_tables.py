"""The tables and statements on interaction terms and on subgroups."""

from typing import TYPE_CHECKING

import pandas as pd

from cramed_prob.results import formatting, tables
from cramed_prob.results.interval_table import ALL_TAXA, format_effect_name
from cramed_prob.study.interactions import SCREENING_LEVEL

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

INTERACTION_LABELS = {
    "pure_indirect": "Pure indirect effect",
    "mediated_interaction": "Mediated interaction",
}


def list_conditional_sections(
    result: Result, max_count: int, intervals: pd.DataFrame
) -> list[tuple[str, tables.Table]]:
    """Return an introduction and a table for the interactions, and for the subgroups, if any."""
    sections, contrast = [], result.study.contrast
    if result.interactions is not None:
        text = (
            f"These taxa have a term with {contrast.column}. The pure indirect effect "
            f"uses the slope at {contrast.reference}. With the mediated interaction it is the NIE."
        )
        rows = select_interaction_rows(result, max_count)
        sections.append((text, _build_interaction_table(result, rows, intervals)))
    if result.subgroups is not None:
        text = f"Effects by {result.study.interactions.modifier}, and their differences:"
        rows = select_subgroup_rows(result, max_count)
        sections.append((text, _build_subgroup_table(result, rows, intervals)))
    return sections


def select_interaction_rows(result: Result, max_count: int) -> pd.DataFrame:
    """Return the rows of the mediators and of significant terms; if none, of the first taxon."""
    rows = result.interactions
    assert rows is not None
    is_listed = rows["taxon"].isin(result.mediators) | (rows["p_interaction"] <= SCREENING_LEVEL)
    if not is_listed.any():
        return rows.head(len(INTERACTION_LABELS))
    return rows[is_listed].head(len(INTERACTION_LABELS) * max_count)


def select_subgroup_rows(result: Result, max_count: int) -> pd.DataFrame:
    """Return the rows of `result.subgroups` for the overall effects and the top mediators."""
    assert result.subgroups is not None
    return result.subgroups[
        result.subgroups["taxon"].isin([ALL_TAXA, *result.mediators[:max_count]])
    ]


def _build_interaction_table(
    result: Result, rows: pd.DataFrame, intervals: pd.DataFrame
) -> tables.Table:
    tooltip = "For the exposure-by-taxon term, adjusted for the number of taxa screened"
    columns = [
        tables.format_taxa(result, pd.Index(rows["taxon"])),
        tables.format_texts("Effect", rows["effect"].map(INTERACTION_LABELS)),
        tables.format_values("Estimate", rows["estimate"]),
        *tables.format_intervals(intervals, list(zip(rows["taxon"], rows["effect"], strict=True))),
        tables.format_values(
            "p interaction", rows["p_interaction"], formatting.format_probability, tooltip
        ),
    ]
    return tables.Table(columns)


def _build_subgroup_table(
    result: Result, rows: pd.DataFrame, intervals: pd.DataFrame
) -> tables.Table:
    names, keys = [], []
    for taxon, effect, subgroup in rows[["taxon", "effect", "subgroup"]].to_numpy():
        names.append(tables.OVERALL_LABELS.get(effect) or f"Through {result.display_names[taxon]}")
        keys.append((taxon, format_effect_name(effect, subgroup)))
    modifier = formatting.shorten_text(str(result.study.interactions.modifier), 30)
    columns = [
        tables.format_texts("Effect", names),
        tables.format_texts(modifier, (formatting.shorten_text(x, 40) for x in rows["subgroup"])),
        tables.format_values("Estimate", rows["estimate"]),
        *tables.format_intervals(intervals, keys),
    ]
    return tables.Table(columns)
