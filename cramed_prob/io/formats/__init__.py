"""Dispatch a source to its reader. Each reader imports its library only when called."""

import os
import sys
from pathlib import Path

import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.io.files import get_format_suffix, read_bytes, wrap_reader_errors
from cramed_prob.io.formats import anndata, biom, excel, qiime2, r, text
from cramed_prob.io.tables import Sheet, SourceContents

_QIIME_SUFFIXES = (".qza", ".qzv")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_R_SUFFIXES = (".rds", ".rda", ".rdata")
_CONTAINER_SUFFIXES = (
    ".h5ad",
    ".biom",
    ".json",
    *_QIIME_SUFFIXES,
    *_WORKBOOK_SUFFIXES,
    *_R_SUFFIXES,
)


def open_source(source: object, part: str, label: str | None) -> SourceContents:
    """Return the contents of `source`. A single table is interpreted as the requested `part`."""
    label = None if label is None else str(label)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        with wrap_reader_errors(path):
            contents = _open_file(path.expanduser(), part, label)
    elif isinstance(source, pd.DataFrame):
        contents = Sheet(source)
    elif _is_instance(source, "anndata", "AnnData"):
        contents = anndata.convert_anndata(source, label)
    elif _is_instance(source, "biom", "Table"):
        contents = biom.convert_biom(source)
    else:
        raise InputError(
            f"Cannot read {part} from a {type(source).__name__}. "
            "Pass a path, a pandas DataFrame, an AnnData or a biom.Table."
        )
    if isinstance(contents, SourceContents):
        return contents
    if part == "metadata":
        return SourceContents(metadata=contents)
    return SourceContents(counts=contents, taxonomy=contents if part == "taxonomy" else None)


def _is_instance(source: object, package: str, class_name: str) -> bool:
    """Check the type without importing `package`: no instance exists before it is imported."""
    source_class = getattr(sys.modules.get(package), class_name, None)
    return source_class is not None and isinstance(source, source_class)


def _open_file(path: Path, part: str, label: str | None) -> SourceContents | Sheet:
    suffix = get_format_suffix(path)
    data = read_bytes(path, is_text=suffix not in _CONTAINER_SUFFIXES)
    if suffix == ".h5ad":
        return anndata.read_h5ad(data, label)
    if suffix in _QIIME_SUFFIXES:
        return qiime2.read_artifact(data, str(path))
    if suffix in _WORKBOOK_SUFFIXES:
        return excel.read_workbook(data, str(path), part, label)
    if suffix in _R_SUFFIXES:
        return r.read_r_file(data, part, label)
    if biom.is_biom(data):
        return biom.read_biom(data)
    return text.read_text(data, str(path), label)
