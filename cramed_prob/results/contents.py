"""The statements and tables that every output format gives about one result."""

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cramed_prob.results import findings, tables
from cramed_prob.results.conditional_tables import list_conditional_sections
from cramed_prob.results.descriptions import describe_question, describe_study
from cramed_prob.results.detectable import describe_detectable_effects
from cramed_prob.results.interval_table import merge_intervals

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

MAX_LISTED_TAXA = 25


class Contents(NamedTuple):
    """Each text is empty, and each table has no rows, where it does not apply."""

    question: str
    study: dict[str, str]
    selection: str
    closest_taxa: str
    evidence_table: tables.Table
    effect_table: tables.Table
    omitted_count: int  # of the mediators that the tables do not list
    set_table: tables.Table
    overall_table: tables.Table
    survival_table: tables.Table
    conditional_sections: list[tuple[str, tables.Table]]
    units: str
    regression: str
    detectable_effects: str
    notes: list[str]


def build_contents(
    result: Result, max_count: int = MAX_LISTED_TAXA, intervals: pd.DataFrame | None = None
) -> Contents:
    """List up to `max_count` mediators. `intervals` is by default `merge_intervals(result)`."""
    intervals = merge_intervals(result) if intervals is None else intervals
    return Contents(
        question=describe_question(result),
        study=describe_study(result),
        selection=findings.describe_selection(result),
        closest_taxa=findings.describe_closest_taxa(result),
        evidence_table=tables.build_evidence_table(result, max_count),
        effect_table=tables.build_effect_table(result, max_count, intervals),
        omitted_count=max(0, len(result.mediators) - max_count),
        set_table=tables.build_set_table(result),
        overall_table=tables.build_overall_table(result, intervals),
        survival_table=tables.build_survival_table(result, max_count),
        conditional_sections=list_conditional_sections(result, max_count, intervals),
        units=findings.describe_units(result),
        regression=f"Compare the total effect with the {findings.describe_regression(result)}.",
        detectable_effects=describe_detectable_effects(result, intervals),
        notes=findings.list_notes(result),
    )
