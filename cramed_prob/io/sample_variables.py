"""Find the labels on a table's taxon axis that name variables of the samples, not taxa."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cramed_prob.io.cells import TOTAL_HEADERS
from cramed_prob.io.ids import normalise_header
from cramed_prob.io.lineages import UNKNOWN_TOKENS, is_lineage, split_lineage
from cramed_prob.io.orientation import HASH_PATTERN, TAXON_NAME_PATTERN

# Normalised headers of variables that are often whole numbers, and so look like counts.
_VARIABLE_HEADER = re.compile(
    r"(?:host)?(?:age|sex|gender|bmi|weight|height|group|treat(?:ment|ed)|dose|case|status|smoker"
    r"|day|week|month|year|time(?:point)?|visit|batch|plate|run|site|cage|replicate|subject|patient"
    r"|mouse|(?:read|seq|sequencing)?depth|librarysize|numotus)(?:id|days|weeks|months|years)?"
)
_POOLED_TAXA = (
    {"other", "others", "unmapped", "unintegrated", "all"} | UNKNOWN_TOKENS | TOTAL_HEADERS
)


def find_variables(
    labels: pd.Index,
    is_copy: Mapping[str, bool] | None = None,
    is_text: np.ndarray | None = None,
    are_rows: bool = False,
) -> np.ndarray:
    """Return a mask of the variables among `labels`. At least one label remains a taxon.

    A variable has a conventional name, only text or the metadata's values, or lies outside a block
    of labels that can only be taxa. `is_copy` compares the labels that the metadata also has.
    """
    names = labels.tolist()
    headers = [normalise_header(name) for name in names]
    is_variable = np.array([bool(_VARIABLE_HEADER.fullmatch(name)) for name in headers], bool)
    is_copy = is_copy or {}
    is_variable &= ~labels.isin([name for name in is_copy if not is_copy[name]])
    if is_text is not None:
        is_variable |= is_text
    is_known = labels.isin([name for name in is_copy if is_copy[name]])
    if is_known.sum() < len(names) / 2:  # otherwise the metadata includes the count table
        is_variable |= is_known & ~_match_taxon_names(names)
    is_variable |= _find_labels_outside_block(names, headers, is_variable, are_rows)
    return is_variable & ~is_variable.all()


def _match_taxon_names(names: list[str]) -> np.ndarray:
    return np.array([bool(TAXON_NAME_PATTERN.fullmatch(name)) for name in names], bool)


def _find_labels_outside_block(
    names: list[str], headers: list[str], is_variable: np.ndarray, are_rows: bool
) -> np.ndarray:
    """Return a mask of the labels before and after a contiguous block of evident taxa."""
    is_outside = np.zeros(len(names), bool)
    is_taxon = np.array([_is_generated_name(name) for name in names], bool)
    has_generated_names = is_taxon.sum() >= 2
    if not has_generated_names:
        is_taxon = _match_taxon_names(names)
    is_majority = 2 * is_taxon.sum() >= len(names)
    if is_taxon.sum() < 2 or is_taxon.all():
        return is_outside
    roots = {split_lineage(name)[0] for name, flag in zip(names, is_taxon, strict=True) if flag}
    is_taxon |= [
        name in roots or "__" in name or header in _POOLED_TAXA
        for name, header in zip(names, headers, strict=True)
    ]
    indices = np.flatnonzero(is_taxon)
    start, stop = indices[0], indices[-1] + 1
    if stop - start > len(indices):
        return is_outside
    for side in (slice(start), slice(stop, None)):
        # More evidence is needed beside `OTU1` and `g__Blautia`, which tables mix with plain
        # taxon names, and in rows, where variables are rare.
        has_variable = is_variable[side].any()
        if has_generated_names and not are_rows:
            is_outside[side] = is_majority or start == 0 or has_variable
        else:
            is_outside[side] = is_majority and has_variable
    return is_outside


def _is_generated_name(name: str) -> bool:
    """Return whether `name` is a lineage, a domain with its prefix, a sequence or its hash."""
    return bool(re.match(r"[dk]__|[ACGTN]{30}", name) or HASH_PATTERN.fullmatch(name)) or (
        is_lineage(name)
    )
