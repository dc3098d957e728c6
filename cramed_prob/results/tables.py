"""Formatted tables: the text of each cell, and the value to sort it by."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.results import formatting
from cramed_prob.results.findings import list_top_taxa
from cramed_prob.results.interval_table import ALL_TAXA, build_method_labels, format_interval_label

if TYPE_CHECKING:
    from cramed_prob.results.result import Result, Results

OVERALL_LABELS = {
    "nie_total": "Through all taxa (NIE)",
    "nde": "Not through taxa (NDE)",
    "total": "Total effect",
}
_MAX_TOOLTIP_LENGTH = 1000


class Cell(NamedTuple):
    text: str
    sort_value: str = ""  # a number; empty for text and for a missing value
    tooltip: str = ""


class Column(NamedTuple):
    name: str
    cells: list[Cell]
    numeric: bool = True
    tooltip: str = ""


class Table(NamedTuple):
    columns: list[Column]
    is_highlighted: list[bool] | None = None  # per row

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def format_texts(name: str, texts: Iterable[object], tooltip: str = "") -> Column:
    return Column(name, [Cell(str(text)) for text in texts], False, tooltip)


def format_values(
    name: str,
    values: Iterable[float],
    formatter: Callable[[float], str] = formatting.format_number,
    tooltip: str = "",
    missing: str = "-",
) -> Column:
    cells = [Cell(formatter(x), f"{x:.8g}") if math.isfinite(x) else Cell(missing) for x in values]
    return Column(name, cells, True, tooltip)


def format_taxa(result: Result | Results, taxa: pd.Index) -> Column:
    """Return a column of display names. One that omits part of the id has the id as its tooltip."""
    cells = []
    for taxon, name in result.display_names[taxa].items():
        tooltip = "" if taxon in name else str(taxon)[:_MAX_TOOLTIP_LENGTH]
        cells.append(Cell(name, tooltip=tooltip))
    return Column("Taxon", cells, False)


def get_top_rows(result: Result, max_count: int) -> pd.DataFrame:
    """Return the table's rows for the mediators or, if there is none, for the closest taxa."""
    return result.table.loc[list_top_taxa(result)[:max_count]]


def list_significant_components(result: Result, rows: pd.DataFrame) -> list[str]:
    """Return, per row, the components with `q <= fdr`; "-" if they are not identified."""
    names = {(0, 0): "neither", (1, 0): "abundance", (0, 1): "presence", (1, 1): "both"}
    is_significant = rows[["q_abundance", "q_presence"]].to_numpy() <= result.fdr
    pairs = zip(rows["niep"].isna(), is_significant, strict=True)
    return ["-" if is_missing else names[tuple(flags)] for is_missing, flags in pairs]


def format_evidence(result: Result, rows: pd.DataFrame) -> list[Column]:
    """Return any posterior probability, the q-values and the p-values of `rows` of the table."""
    format_p = partial(format_values, formatter=formatting.format_probability)
    format_q = partial(format_values, formatter=partial(formatting.format_q_value, result))
    p_outcome = rows["p_outcome"].where(rows["tested"])
    columns = [
        format_q("q", rows["q"], tooltip="Minimum false discovery rate at which it is selected"),
        format_p("p exposure", rows["p_exposure"], tooltip="Association with the exposure"),
        format_p("p zidCRT", p_outcome, tooltip="Conditional association with the outcome"),
    ]
    if "q_overall" in rows:
        columns.insert(1, format_q("q overall", rows["q_overall"], tooltip="Across all analyses"))
    if "mediation_probability" in rows:
        columns.insert(0, format_probabilities("Probability", rows["mediation_probability"]))
    return columns


def format_probabilities(name: str, values: Iterable[float]) -> Column:
    formatter = formatting.format_posterior_probability
    return format_values(name, values, formatter, "Posterior probability of mediation")


def format_intervals(intervals: pd.DataFrame, keys: list[tuple[str, str]]) -> list[Column]:
    """Return one column per method of `merge_intervals`, with a cell per (taxon, effect)."""
    columns = []
    for method, label in build_method_labels(intervals).items():
        rows = intervals[intervals["method"] == method].set_index(["taxon", "effect"])
        limits = rows[["lower", "upper"]].reindex(keys).to_numpy(float)
        columns.append(format_limits(label, limits))
    return columns


def format_limits(
    name: str,
    limits: Iterable[tuple[float, float]],
    formatter: Callable[[float, float], str] = formatting.format_interval,
) -> Column:
    cells = [
        Cell("-") if math.isnan(low) else Cell(formatter(low, high), f"{low:.8g}")
        for low, high in limits
    ]
    return Column(name, cells)


def build_evidence_table(result: Result, max_count: int) -> Table:
    """Tabulate the evidence for the mediators or the closest taxa."""
    rows = get_top_rows(result, max_count)
    columns = [format_taxa(result, rows.index), *format_evidence(result, rows)]
    if result.mediators:
        components = list_significant_components(result, rows)
        columns.append(format_texts("Component", components, "By q_abundance and q_presence"))
    return Table(columns)


def build_effect_table(result: Result, max_count: int, intervals: pd.DataFrame) -> Table:
    """Tabulate the effects of the mediators or the closest taxa, given `merge_intervals`."""
    rows = get_top_rows(result, max_count)
    columns = [
        format_taxa(result, rows.index),
        format_values("NIE", rows["nie"]),
        *format_intervals(intervals, [(taxon, "nie") for taxon in rows.index]),
        format_values("Via abundance", rows["niea"], missing=formatting.NOT_IDENTIFIED),
        format_values("Via presence", rows["niep"], missing=formatting.NOT_IDENTIFIED),
    ]
    return Table(columns)


def build_set_table(result: Result) -> Table:
    """Tabulate `result.mediator_sets`."""
    sets = result.mediator_sets
    names = (", ".join(result.display_names[taxa]) for taxa in sets["taxa"])
    label = format_interval_label(result.interval_method)
    columns = [
        format_probabilities("Probability", sets["probability"]),
        format_values("Joint NIE", sets["nie"]),
        format_limits(label, sets[["nie_lower", "nie_upper"]].to_numpy()),
        format_texts("At least one of these taxa mediates", names),
    ]
    return Table(columns)


def build_overall_table(result: Result, intervals: pd.DataFrame) -> Table:
    """Tabulate the total NIE, the NDE and the total effect, given `merge_intervals`."""
    columns = [
        format_texts("Effect", OVERALL_LABELS.values()),
        format_values("Estimate", result.effects[["nie", "nde", "total"]]),
        *format_intervals(intervals, [(ALL_TAXA, effect) for effect in OVERALL_LABELS]),
    ]
    if result.interval_method != "posterior":  # the test is of the refit, not the posterior mean
        p_values = [math.nan, result.p_direct, math.nan]
        columns.append(format_values("p", p_values, formatting.format_probability))
    return Table(columns)


def build_survival_table(result: Result, max_count: int) -> Table:
    """Tabulate time ratios and differences in RMST. It has no rows for any other outcome."""
    if result.survival_effects is None:
        return Table([format_texts("Effect", [])])
    overall = result.survival_effects.loc[["nie", "nde", "total"]]
    rows = get_top_rows(result, max_count)
    by_taxon = [np.exp(rows[["nie", "nie_lower", "nie_upper"]]), rows.filter(like="nie_rmst")]
    values = np.vstack([np.hstack(by_taxon), overall])
    names = [*result.display_names[rows.index], *OVERALL_LABELS.values()]
    label = format_interval_label(result.interval_method)
    columns = [
        format_texts("Effect", names),
        format_values("Time ratio", values[:, 0], formatting.format_magnitude),
        format_limits(label, values[:, 1:3].tolist(), formatting.format_ratio_interval),
        format_values("RMST change", values[:, 3], tooltip="In restricted mean survival time"),
        format_limits(label, values[:, 4:].tolist()),
    ]
    return Table(columns)
