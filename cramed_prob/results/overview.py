"""The statements and tables that every output format gives about several results."""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cramed_prob.core.errors import format_names
from cramed_prob.results import findings, formatting, tables
from cramed_prob.results.descriptions import describe_question, describe_study
from cramed_prob.results.interval_table import format_interval_label
from cramed_prob.results.tables import Table, format_values

if TYPE_CHECKING:
    from cramed_prob.results.result import Results

_MAX_MEMBER_LENGTH = 28
_MAX_VARIANTS = 2  # of a row of `describe_study`, to list each


class Overview(NamedTuple):
    """The findings across all members, the members by evidence, and what they have in common."""

    question: str
    selection: str
    finding_table: Table
    omitted_count: int  # of the findings that the table does not list
    member_heading: str
    member_table: Table
    study: dict[str, str]
    notes: list[str]


def build_overview(
    results: Results, max_findings: int, max_members: int, max_skipped: int = 1000
) -> Overview:
    """List up to `max_findings` of `results.overall_mediators`, and up to `max_members`."""
    rows, names = tabulate_findings(results), rank_members(results)[:max_members]
    heading = f"{'All' if len(names) == len(results) else 'The top'} {len(names):,} analyses"
    return Overview(
        question=describe_question(*results.values()),
        selection=findings.describe_overall_selection(results),
        finding_table=_build_finding_table(results, rows.head(max_findings)),
        omitted_count=max(0, len(rows) - max_findings),
        member_heading=f"{heading}, by evidence. Only 'Overall' is adjusted across them.",
        member_table=_build_member_table(results, names),
        study=_describe_common_study(results),
        notes=_list_notes(results, max_skipped),
    )


def tabulate_findings(results: Results) -> pd.DataFrame:
    """Return the table's rows for `overall_mediators`, best first, with the column `member`."""
    rows = pd.concat(
        results[name].table.loc[taxa].assign(member=str(name))
        for name, taxa in results.overall_mediators.items()
    )
    return rows.sort_values([name for name in ("q_overall", "q", "p") if name in rows])


def rank_members(results: Results) -> list[str]:
    """Order the members by their findings, then by the evidence that any taxon mediates."""
    overall = results.overall_mediators

    def compute_key(name: str) -> tuple[float, ...]:
        result = results[name]
        probability = result.any_mediation_probability if result.procedure.posterior else 0.0
        return not overall[name], not result.mediators, -round(probability, 3), result.p_global

    return sorted(results, key=compute_key)


def _format_members(results: Results, names: list[str]) -> tables.Column:
    has_one_outcome = len({result.study.outcome_name for result in results.values()}) == 1
    cells = []
    for name in map(str, names):
        text = formatting.shorten_text(name, _MAX_MEMBER_LENGTH)
        cells.append(tables.Cell(text, tooltip="" if text == name else name))
    return tables.Column("Analysis" if has_one_outcome else "Outcome", cells, False)


def _build_finding_table(results: Results, rows: pd.DataFrame) -> Table:
    first = next(iter(results.values()))
    format_q = partial(formatting.format_q_value, first)
    columns = [
        _format_members(results, rows["member"].tolist()),
        tables.format_taxa(results, rows.index),
        format_values("q overall", rows.get("q_overall", rows["q"]), format_q),
        format_values("NIE", rows["nie"]),
    ]
    if "mediation_probability" in rows:
        columns.insert(2, tables.format_probabilities("Probability", rows["mediation_probability"]))
    methods = {results[name].interval_method for name in results} - {None}
    if methods:
        label = format_interval_label(methods.pop() if len(methods) == 1 else None)
        columns.append(tables.format_limits(label, rows[["nie_lower", "nie_upper"]].to_numpy()))
    return Table(columns)


def _build_member_table(results: Results, names: list[str]) -> Table:
    members, overall = [results[name] for name in names], results.overall_mediators
    format_counts = partial(format_values, formatter="{:,}".format)
    effects = results.effects.loc[names]
    columns = [
        _format_members(results, names),
        format_counts("Overall", [len(overall[name]) for name in names], tooltip="By q_overall"),
        format_counts("Mediators", [len(each.mediators) for each in members], tooltip="By q"),
        format_values("p any", [each.p_global for each in members], formatting.format_probability),
        *(format_values(name, effects[name.lower()]) for name in ("NIE", "NDE", "Total")),
    ]
    if members[0].procedure.posterior:
        probabilities = [member.any_mediation_probability for member in members]
        columns[3:3] = [
            format_counts("Sets", [len(member.mediator_sets) for member in members]),
            tables.format_probabilities("P(any)", probabilities),
        ]
    return Table(columns, [bool(overall[name]) for name in names])


def _describe_common_study(results: Results) -> dict[str, str]:
    """Return the rows of `describe_study`, each with its variants if there are few."""
    rows = {}
    for heading, column in pd.DataFrame(map(describe_study, results.values())).items():
        counts = column.value_counts()
        rows[str(heading)] = "differs between the analyses" if len(counts) > 1 else column.iloc[0]
        if 1 < len(counts) <= _MAX_VARIANTS:
            rows[str(heading)] = "; ".join(f"in {n:,}: {text}" for text, n in counts.items())
    return rows


def _list_notes(results: Results, max_skipped: int) -> list[str]:
    """Return the skipped outcomes, the common notes, and the members that have further notes."""
    skipped = list(results.skipped.items())
    texts = [f"{name!r} was skipped. {reason}" for name, reason in skipped[:max_skipped]]
    if others := [name for name, _ in skipped[max_skipped:]]:
        texts.append(f"Also skipped: {format_names(others)}. See results.skipped.")
    notes = {name: findings.list_notes(results[name]) for name in rank_members(results)}
    counts = Counter(note for each in notes.values() for note in dict.fromkeys(each))
    common = [note for note, count in counts.items() if count == len(results)]
    texts += common
    if annotated_members := [name for name, each in notes.items() if set(each) - set(common)]:
        texts.append(
            f"There are further notes on {format_names(annotated_members, 3)}. Read those of any "
            "analysis that you report."
        )
    return texts
