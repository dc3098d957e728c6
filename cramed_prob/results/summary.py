"""The layout of a printed result."""

import textwrap
from typing import TYPE_CHECKING

from cramed_prob.results import formatting
from cramed_prob.results.contents import build_contents
from cramed_prob.results.overview import build_overview
from cramed_prob.results.tables import Table

if TYPE_CHECKING:
    from cramed_prob.results.result import Result, Results

_MAX_FINDINGS, _MAX_MEMBERS, _MAX_SKIPPED = 12, 6, 3  # so that many results fit one screen
_MAX_DETAILED_MEMBERS = 3
_LINE_WIDTH, _MIN_WRAP_WIDTH = 100, 30


def summarise_result(result: Result) -> str:
    """Return the text of a printed `Result`."""
    contents = build_contents(result)
    listing = format_table(contents.evidence_table)
    if contents.omitted_count:
        listing += f"\n... and {contents.omitted_count} more in the table"
    paragraphs = [
        _wrap_text(contents.question),
        _format_properties(contents.study),
        _wrap_text(f"{contents.selection} {contents.closest_taxa}"),
        listing,
        *map(format_table, [contents.effect_table, contents.set_table, contents.overall_table]),
        _wrap_text(f"{contents.regression} {contents.units}"),
        format_table(contents.survival_table),
        *format_sections(contents.conditional_sections),
        _wrap_text(contents.detectable_effects),
        _format_notes(contents.notes),
    ]
    return "\n\n".join(filter(None, paragraphs))


def summarise_results(results: Results) -> str:
    """Return the text of printed `Results`."""
    overview = build_overview(results, _MAX_FINDINGS, _MAX_MEMBERS, _MAX_SKIPPED)
    listing = format_table(overview.finding_table)
    if overview.omitted_count:
        listing += f"\n... and {overview.omitted_count:,} more in results.overall_mediators"
    paragraphs = [_wrap_text(overview.selection), listing]
    if len(results) <= _MAX_DETAILED_MEMBERS:
        skipped = overview.notes[: min(len(results.skipped), _MAX_SKIPPED + 1)]
        paragraphs += [_format_notes(skipped), *(f"\n{each}" for each in results.values())]
    else:
        paragraphs += [
            f"{overview.member_heading}\n{format_table(overview.member_table)}",
            f"{_wrap_text(overview.question)}\n{_format_properties(overview.study)}",
            _format_notes(overview.notes),
            "print(results[name]) shows one analysis, and results.table holds all.",
        ]
    return "\n\n".join(filter(None, paragraphs))


def format_sections(sections: list[tuple[str, Table]]) -> list[str]:
    """Return each table below its introduction."""
    return [f"{_wrap_text(text)}\n\n{format_table(table)}" for text, table in sections]


def format_table(table: Table) -> str:
    """Align text to the left and numbers to the right. Empty if `table` has no rows.

    A last column of text is wrapped, unless the other columns leave it too little width.
    """
    columns = []
    for column in table.columns:
        texts = [column.name, *(formatting.make_printable(cell.text) for cell in column.cells)]
        width, align = max(map(len, texts)), str.rjust if column.numeric else str.ljust
        columns.append([align(text, width) for text in texts])
    indent = sum(len(column[0]) + 2 for column in columns[:-1])
    if not table.columns[-1].numeric and (width := _LINE_WIDTH - indent) >= _MIN_WRAP_WIDTH:
        separator = "\n" + " " * indent
        columns[-1] = [separator.join(textwrap.wrap(text, width)) for text in columns[-1]]
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(lines) if table.rows else ""


def _format_properties(rows: dict[str, str]) -> str:
    return "\n".join(_wrap_text(text, f"{name:<11}") for name, text in rows.items())


def _format_notes(notes: list[str]) -> str:
    return "\n".join(_wrap_text(note, "Note: ") for note in notes)


def _wrap_text(text: str, prefix: str = "") -> str:
    """Wrap `text`, and replace control characters so that they cannot reach a terminal."""
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, prefix, " " * len(prefix))
    return wrapper.fill(formatting.make_printable(text))
