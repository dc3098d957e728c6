"""BIOM tables: JSON, HDF5 and `biom.Table` objects."""

import codecs
import io
import json
from typing import Any

import pandas as pd

from cramed_prob.io.files import require_module
from cramed_prob.io.ids import build_text_index
from cramed_prob.io.tables import RawCounts, Sheet, SourceContents

HDF5_SIGNATURE = b"\x89HDF"


def is_biom(data: bytes) -> bool:
    return data[:100].removeprefix(codecs.BOM_UTF8).lstrip().startswith((HDF5_SIGNATURE, b"{"))


def read_biom(data: bytes) -> SourceContents:
    biom = require_module("biom", "biom-format")
    if not data.startswith(HDF5_SIGNATURE):
        return convert_biom(biom.Table.from_json(_normalise_json(json.loads(data))))
    parsers = {"taxonomy": _decode_lineage, "Taxonomy": _decode_lineage}
    with require_module("h5py", "h5py").File(io.BytesIO(data)) as file:
        return convert_biom(biom.Table.from_hdf5(file, parse_fs=parsers))


def _decode_lineage(levels: Any) -> list[str]:
    """Decode a lineage with its blank levels, which the library's own parser removes."""
    levels = [levels] if isinstance(levels, bytes | str) else levels
    return [level.decode() if isinstance(level, bytes) else level for level in levels]


def _normalise_json(table: dict[str, Any]) -> dict[str, Any]:
    """Undo what R's biomformat does: scalars in lists, and lineages without the key `taxonomy`."""

    def unbox_value(value: Any) -> Any:
        return value[0] if isinstance(value, list) and len(value) == 1 else value

    arrays = ("rows", "columns", "data", "shape")
    table = {key: value if key in arrays else unbox_value(value) for key, value in table.items()}
    for axis in ("rows", "columns"):
        for record in table[axis]:
            fields = record.get("metadata") or {}
            if not isinstance(fields, dict):  # R drops the names of a vector
                values = fields if isinstance(fields, list) else [fields]
                names = (f"variable{number}" for number in range(1, len(values) + 1))
                fields = (
                    {"taxonomy": values}
                    if axis == "rows"
                    else dict(zip(names, values, strict=True))
                )
            record["metadata"] = {key: unbox_value(value) for key, value in fields.items()} or None
            record["id"] = str(unbox_value(record["id"]))
    return table


def convert_biom(table: Any) -> SourceContents:
    taxa, samples = (build_text_index(table.ids(axis)) for axis in ("observation", "sample"))
    return SourceContents(
        RawCounts(table.matrix_data, taxa, samples, orientation="taxa"),
        taxonomy=_build_metadata_sheet(table.metadata(axis="observation"), taxa),
        metadata=_build_metadata_sheet(table.metadata(axis="sample"), samples),
        kind="BIOM table",
    )


def _build_metadata_sheet(records: Any, ids: pd.Index) -> Sheet | None:
    if not records or not any(records):
        return None
    return Sheet(pd.DataFrame([dict(record or {}) for record in records], ids), "the BIOM table")
