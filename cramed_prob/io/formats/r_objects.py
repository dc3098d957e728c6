"""Convert the parts of a parsed R file on demand, so that unused slots cannot fail."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.io.files import require_module
from cramed_prob.io.ids import build_text_index

_ATOMIC_TYPES = ("LGL", "INT", "REAL", "STR")


class RObject:
    """A node of rdata's parse tree. A missing attribute or slot is an object of type `NILVALUE`."""

    def __init__(self, node: Any = None) -> None:
        while node is not None and node.info.type.name == "REF":
            node = node.referenced_object
        self._node = node
        self.type_name: str = "NILVALUE" if node is None else node.info.type.name

    def get_attribute(self, *path: str) -> RObject:
        """Return an attribute or an S4 slot; with several names, that of the previous one."""
        attributes = RObject(self._node and self._node.attributes).get_items()
        attribute = attributes.get(path[0], RObject())
        return attribute.get_attribute(*path[1:]) if path[1:] else attribute

    def get_items(self) -> dict[str, RObject]:
        """Return the members of a list, a pairlist or an environment by name, or by position."""
        if self.type_name == "VEC":
            names = self.get_attribute("names").get_strings() or [""] * len(self._node.value)
            items: dict[str, RObject] = {}
            for position, (name, node) in enumerate(zip(names, self._node.value, strict=True), 1):
                unique_name = f"{name}.{position}" if name in items else name or str(position)
                items[unique_name] = RObject(node)
            return items
        if self.type_name == "ENV":
            buckets = RObject(self._node.value.hash_table).get_items().values()
            pairlists = [RObject(self._node.value.frame), *buckets]
            return {name: item for each in pairlists for name, item in each.get_items().items()}
        items, cell = {}, self
        while cell.type_name == "LIST":
            items[_decode_string(RObject(cell._node.tag)._node.value) or ""] = RObject(
                cell._node.value[0]
            )
            cell = RObject(cell._node.value[1])
        return items

    def has_class(self, *names: str) -> bool:
        return any(name in names for name in self.get_attribute("class").get_strings())

    def get_strings(self) -> list[str]:
        return build_text_index(self.get_values()).tolist()

    def get_values(self) -> np.ndarray:
        """Return an atomic vector, with None or NaN for `NA`. Any other object gives no values."""
        if self.type_name == "STR":
            return np.array([_decode_string(node) for node in self._node.value], object)
        if self.type_name not in _ATOMIC_TYPES:
            return np.array([])
        values = self._node.value
        if not np.ma.is_masked(values):
            return np.asarray(values)
        return values.astype(object if self.type_name == "LGL" else float).filled(np.nan)

    def get_dimnames(self) -> list[pd.Index | None]:
        """Return the row and column names of a matrix; None for an axis without names."""
        slot = "Dimnames" if self.has_class("dgCMatrix") else "dimnames"
        names = [item.get_strings() for item in self.get_attribute(slot).get_items().values()]
        return [build_text_index(each) if each else None for each in names or [[], []]]

    def convert_matrix(self) -> Any:
        """Return a dense or sparse matrix, or None if this object is neither."""
        if self.has_class("dgCMatrix"):
            *arrays, shape = (self.get_attribute(n).get_values() for n in ("x", "i", "p", "Dim"))
            matrix = sparse.csc_array(tuple(arrays), tuple(shape))
            matrix.check_format()
            return matrix
        shape = self.get_attribute("dim").get_values()
        if len(shape) != 2 or self.type_name not in _ATOMIC_TYPES:
            return None
        return self.get_values().reshape(shape, order="F")

    def convert_frame(self) -> pd.DataFrame | None:
        """Return a data frame, a Bioconductor `DataFrame` or a named matrix; otherwise None."""
        if self.has_class("DFrame", "DataFrame"):
            columns, row_names = self.get_attribute("listData"), self.get_attribute("rownames")
            row_count = int(self.get_attribute("nrows").get_values()[0])
            index = pd.Index(row_names.get_values())
        elif self.has_class("data.frame", "sample_data"):
            columns, index = self, pd.Index(self.get_attribute("row.names").get_values())
            row_count = len(index)
            if row_count == 2 and pd.isna(index[0]):  # default row names are stored as (NA, -n)
                row_count, index = abs(int(index[1])), pd.Index([])
        else:
            matrix, dimnames = self.convert_matrix(), self.get_dimnames()
            if not isinstance(matrix, np.ndarray) or any(names is None for names in dimnames):
                return None
            return pd.DataFrame(matrix, *dimnames)
        converted = {}
        for name, column in columns.get_items().items():
            if len(values := column._convert_column()) == row_count:
                converted[name] = values
            else:
                warnings.warn(f"Skipped the R column {name!r}: it is not a vector.", stacklevel=2)
        return pd.DataFrame(converted, index if len(index) else pd.RangeIndex(1, row_count + 1))

    def _convert_column(self) -> Any:
        if self.has_class("Rle"):
            run_lengths = self.get_attribute("lengths").get_values()
            return self.get_attribute("values")._convert_column().repeat(run_lengths)
        values = self.get_values()
        if self.has_class("factor"):
            levels = pd.Index(self.get_attribute("levels").get_values())
            labels = levels.array.take(np.nan_to_num(values).astype(int) - 1, allow_fill=True)
            return pd.Categorical(labels, levels.dropna().unique(), self.has_class("ordered"))
        if self.has_class("Date", "POSIXct"):
            return pd.to_datetime(values, unit="D" if self.has_class("Date") else "s").array
        return values


def _decode_string(node: Any) -> str | None:
    conversion = require_module("rdata.conversion", "rdata")
    text = conversion.convert_char(node, default_encoding="utf-8")
    return text.decode("cp1252", "replace") if isinstance(text, bytes) else text
