"""AnnData objects and `.h5ad` files: samples in `obs`, taxa in `var`."""

import io
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from cramed_prob.io.files import require_module, select_label
from cramed_prob.io.ids import build_text_index
from cramed_prob.io.tables import RawCounts, Sheet, SourceContents


def read_h5ad(data: bytes, label: str | None) -> SourceContents:
    anndata = require_module("anndata", "anndata")
    with warnings.catch_warnings(action="ignore"):  # duplicate ids are rejected later
        return convert_anndata(anndata.read_h5ad(io.BytesIO(data)), label)


def convert_anndata(data: Any, label: str | None) -> SourceContents:
    if data.isbacked:
        data = data.to_memory()
    layers = [name for name in data.layers if name is not None]
    if label is not None or (data.X is None and layers):
        label = select_label(layers, label, "layer")
    values = data.X if label is None else data.layers[label]
    matrix = None
    if values is not None:
        values = values if sparse.issparse(values) else np.asarray(values)
        samples, taxa = build_text_index(data.obs_names), build_text_index(data.var_names)
        matrix = RawCounts(values, samples, taxa, "samples")
    return SourceContents(
        matrix,
        taxonomy=Sheet(data.var, "the AnnData's var"),
        metadata=Sheet(data.obs, "the AnnData's obs") if data.obs.shape[1] else None,
        kind="AnnData",
        other_labels=tuple(name for name in layers if name != label),
    )
