"""Delimited text, such as CSV and TSV."""

import csv
import io
import re
import sys
from collections import Counter
from itertools import islice

import charset_normalizer

from cramed_prob.core.errors import InputError
from cramed_prob.io.formats import mothur
from cramed_prob.io.grid import HEADER_SEARCH_ROWS, Rows, build_sheet
from cramed_prob.io.ids import ID_HEADERS, normalise_header
from cramed_prob.io.limits import MAX_CELLS, check_limit
from cramed_prob.io.lineages import is_lineage
from cramed_prob.io.numerals import find_decimal_marks
from cramed_prob.io.tables import Sheet, SourceContents

SEPARATORS = "\t;,|"  # in order of precedence
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of precedence

_MAX_TITLE_LINES = 2
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"\s*')


def read_text(data: bytes, name: str, label: str | None = None) -> SourceContents | Sheet:
    lines = _decode_lines(data, name)
    separator = _detect_separator(lines)
    check_limit(data.count(separator.encode()), MAX_CELLS, "cells")
    rows = _split_rows(lines, separator, name)
    if mothur.is_shared(rows):
        return mothur.read_shared(rows, name, label)
    return build_sheet(rows, name, separator)


def _decode_lines(data: bytes, name: str) -> list[str]:
    # A table is not prose, so no threshold on its "mess" applies.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"))
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or TSV in UTF-8, "
            "or give it the suffix of its format."
        )
    return io.StringIO(str(match), newline=None).readlines()


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that occurs unquoted in the most lines; fall back to a space."""
    nonempty = (line for line in lines if line.strip() and not line.startswith("# "))
    leading_lines = [re.sub(r'"[^"]*"', "", line) for line in islice(nonempty, HEADER_SEARCH_ROWS)]
    line_counts = {mark: sum(mark in line for line in leading_lines) for mark in SEPARATORS + " "}
    maximum = max(line_counts[separator] for separator in SEPARATORS)
    if maximum < 2 and line_counts[" "] > maximum:
        return " "
    minimum = max(maximum - _MAX_TITLE_LINES, min(maximum, 2))
    candidates = [separator for separator in SEPARATORS if line_counts[separator] >= minimum]
    if len(candidates) == 1 or candidates[0] == "\t":
        return candidates[0]
    return max(candidates, key=lambda separator: _score_separator(leading_lines, separator))


def _score_separator(lines: list[str], separator: str) -> tuple[bool, int, int, bool]:
    """Prefer a header that names the ids, then rows of equal length, then numeric cells."""
    rows = [line.strip().split(separator) for line in lines if separator in line]
    width, row_count = Counter(map(len, rows)).most_common(1)[0]
    row_count += len(rows[0]) == width - 1  # R omits the cell above the row names
    number_count = sum(bool(find_decimal_marks([c.strip()])) for row in rows for c in row[:100])
    has_id_header = normalise_header(rows[0][0]) in ID_HEADERS
    return has_id_header, row_count, number_count, not rows[0][0]


def _split_rows(lines: list[str], separator: str, name: str) -> Rows:
    if separator == "\t":
        lines = [_remove_lineage_quotes(line) if '"' in line else line for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: Rows = {}
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and any(map(_is_unclosed_lineage, row)):
                raise csv.Error("a lineage continues on the next line")
            rows[line] = list(map(sys.intern, row))  # counts repeat, so intern their strings
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot split line {line} of {name} into cells ({error}). Check its quotation marks."
        ) from error
    return rows


def _remove_lineage_quotes(line: str) -> str:
    """Remove the quotes that do not enclose their cell from lineages: `"Bacteria";"Bacillota"`."""
    return "\t".join(
        cell.replace('"', "")
        if '"' in cell and not _QUOTED_CELL.fullmatch(cell) and is_lineage(cell)
        else cell
        for cell in line.split("\t")
    )


def _is_unclosed_lineage(cell: str) -> bool:
    return "\n" in cell.strip() and is_lineage(cell.partition("\n")[0])
