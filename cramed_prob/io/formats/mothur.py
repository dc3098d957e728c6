"""mothur's shared file: one table per label, with samples in rows."""

from cramed_prob.core.errors import InputError
from cramed_prob.io.files import select_label
from cramed_prob.io.grid import Rows, build_sheet
from cramed_prob.io.tables import SourceContents


def is_shared(rows: Rows) -> bool:
    header = [cell.lower() for cell in next(filter(any, rows.values()), [])[:3]]
    return header[:2] == ["label", "group"] and header[-1].startswith("num")


def read_shared(rows: Rows, name: str, label: str | None) -> SourceContents:
    tables: dict[str, Rows] = {}
    for line, row in rows.items():
        if not any(row):
            continue
        if row[0].lower() == "label":  # newer versions repeat the header for each label
            header_line, header = line, row
            continue
        otu_count = int(row[2])
        # A label with fewer OTUs than the header names has the first of them.
        table = tables.setdefault(row[0], {header_line: ["sample", *header[3 : 3 + otu_count]]})
        table[line] = [row[1], *row[3:]]
    if not tables:
        raise InputError(f"{name} has a header but no rows. Export the table again.")
    sheet = build_sheet(tables[select_label(tables, label, "mothur label")], name, "\t")
    return SourceContents(sheet, kind="mothur shared file")
