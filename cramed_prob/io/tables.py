"""Data types shared by the readers, from unparsed cells to validated counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True, eq=False)
class CountTable:
    """Validated counts, with any taxonomy and sample metadata from the same source."""

    values: np.ndarray | sparse.csr_array  # samples x taxa; int64, or float for abundances
    samples: pd.Index
    taxa: pd.Index
    taxonomy: pd.DataFrame | None = None
    metadata: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells under a header: a text file, a worksheet or a DataFrame."""

    frame: pd.DataFrame
    name: str = "the DataFrame"
    separator: str | None = None  # of a text file
    in_memory: bool = True  # if False, the ids are in a column and the index has line numbers


@dataclass(frozen=True, eq=False)
class RawCounts:
    """Unvalidated counts, in the orientation of the source."""

    values: Any  # numbers, dense or sparse
    rows: pd.Index
    columns: pd.Index
    orientation: str | None = None  # "samples" or "taxa" in the rows, if fixed by the format
    default_orientation: str | None = None  # used if the orientation cannot be inferred


@dataclass(frozen=True, eq=False)
class TableRequest:
    """The options for reading a table of counts or abundances."""

    orientation: str | None = None
    sample_ids: pd.Index | None = None  # of the metadata
    metadata: pd.DataFrame | None = None  # to recognise its columns in the count table
    rank: str | None = None
    has_label: bool = False  # whether the caller selected the layer or assay
    require_counts: bool = True  # if False, any non-negative numbers are valid


@dataclass(frozen=True, eq=False)
class SourceContents:
    """The parts of a source. The taxonomy and the metadata are unparsed."""

    counts: RawCounts | Sheet | None = None
    taxonomy: Sheet | None = None
    metadata: Sheet | None = None
    kind: str = "table"  # the source's description in error messages
    other_labels: tuple[str, ...] = ()  # of the layers or assays that were not read
