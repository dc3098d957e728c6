"""The display names of taxa: short, printable and unique."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import pandas as pd

from cramed_prob.io import taxon_labels
from cramed_prob.results.formatting import shorten_text
from cramed_prob.study.record import Study

MAX_NAME_LENGTH = 40
_SEQUENCE = re.compile(r"[ACGTUN]{30,}", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{32,}")
_LINEAGE = re.compile(r"[;|]|__")
_GENUS = re.compile(r"^([A-Z])[a-z]+ (?=[a-z]{3,}$)")
_DIGEST_LENGTH = 6
_NAMES_BY_STUDY: WeakKeyDictionary[Study, pd.Series] = WeakKeyDictionary()


def get_display_names(study: Study) -> pd.Series:
    """Return `build_display_names` of the study's taxa, computed once."""
    if study not in _NAMES_BY_STUDY:
        _NAMES_BY_STUDY[study] = build_display_names(study.taxa, study.taxonomy)
    return _NAMES_BY_STUDY[study].copy(deep=False)


def build_display_names(ids: Iterable[str], taxonomy: pd.DataFrame | None = None) -> pd.Series:
    """Return a name for each id. No name equals another name, or the id of another taxon.

    Equal names get their parent rank as suffix, then a digest of the id.
    """
    index = pd.Index(list(ids), dtype=str, name="taxon")
    if taxonomy is None:
        candidates = [(_shorten_id(taxon, MAX_NAME_LENGTH),) * 2 for taxon in index]
    else:
        ranks = taxonomy.reindex(index).replace("", None).dropna(axis=1, how="all")
        lowest = ranks.columns.get_loc("species") if "species" in ranks else ranks.shape[1] - 1
        is_classified = ranks.iloc[:, lowest:].notna().any(axis=1)
        rows = index, taxon_labels(ranks), ranks.to_numpy(object, na_value=None), is_classified
        candidates = [_list_candidates(*row) for row in zip(*rows, strict=True)]

    names = [first for first, _ in candidates]
    for row in _find_ambiguous_rows(names, index):
        names[row] = candidates[row][1]
    for digest_length in (_DIGEST_LENGTH, 2 * _DIGEST_LENGTH):
        for row in _find_ambiguous_rows(names, index):
            stem = shorten_text(candidates[row][0], MAX_NAME_LENGTH - digest_length - 2)
            names[row] = f"{stem} #{_hash_id(index[row], digest_length)}"
    return pd.Series(names, index, str, "name")


def replace_ids(text: str, names: pd.Series) -> str:
    """Replace each quoted id in `text` by its display name, and shorten any other sequence."""
    for taxon, name in names[names != names.index].items():
        if taxon in text:
            text = text.replace(repr(taxon), repr(name))
    return _SEQUENCE.sub(lambda match: _shorten_id(match[0], MAX_NAME_LENGTH), text)


def _find_ambiguous_rows(names: list[str], ids: pd.Index) -> list[int]:
    """Return the rows whose name is not their own id, and is another row's name or id."""
    changed = {row: name for row, name in enumerate(names) if name != ids[row]}
    counts = Counter([*ids, *changed.values()])
    return [row for row, name in changed.items() if counts[name] > 1]


def _list_candidates(
    taxon: str, label: str, lineage: Iterable[str | None], is_classified: bool
) -> tuple[str, str]:
    """Return the taxon's preferred name, and the one to use if that is ambiguous."""
    width = MAX_NAME_LENGTH
    if label != taxon and _LINEAGE.search(taxon) and label.split()[-1] in taxon:
        name = label if is_classified else f"unclassified {label}"
        parents = [part for part in lineage if part][-2:-1]
        detailed = f"{name} ({parents[0]})" if parents else name
        return _shorten_label(name, width), _shorten_label(detailed, width)
    if label.replace("_", " ") in taxon.replace("_", " "):  # as after summing to a rank
        return (_shorten_id(taxon, width),) * 2
    short_id = _shorten_id(taxon, max(width // 3, width - len(label) - 3))
    return (f"{_shorten_label(label, width - len(short_id) - 3)} ({short_id})",) * 2


def _shorten_label(label: str, width: int) -> str:
    """Abbreviate the genus of a species before eliding any other text."""
    return shorten_text(_GENUS.sub(r"\1. ", label) if len(label) > width else label, width)


def _shorten_id(taxon: str, width: int) -> str:
    if len(taxon) > width and _HASH.fullmatch(taxon):
        return taxon[:8]
    # Amplicons have conserved ends, so eliding the middle would not distinguish them.
    if len(taxon) > width and _SEQUENCE.fullmatch(taxon):
        return f"{taxon[: min(10, width - 10)]}...#{_hash_id(taxon)}"
    return shorten_text(taxon, width)


def _hash_id(taxon: str, length: int = _DIGEST_LENGTH) -> str:
    """Return a prefix of the MD5 digest, which QIIME 2 uses as a sequence's id."""
    return hashlib.md5(taxon.encode(errors="replace"), usedforsecurity=False).hexdigest()[:length]
