"""Split lineage strings into names, and assign each name its rank."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from cramed_prob.io.ids import format_cell
from cramed_prob.io.numerals import MISSING_TOKENS

RANKS = (
    *("domain", "superkingdom", "kingdom", "supergroup", "division", "subdivision", "phylum"),
    *("subphylum", "class", "subclass", "order", "suborder", "family", "subfamily", "genus"),
    *("species", "subspecies", "strain"),
)
STANDARD_RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
RANK_BY_PREFIX = {rank[0]: rank for rank in STANDARD_RANKS} | {rank: rank for rank in RANKS}
RANK_BY_PREFIX |= {"k": "kingdom", "sk": "domain", "t": "strain"}
RANK_BY_PREFIX |= {f"d_{index}": rank for index, rank in enumerate(STANDARD_RANKS)}  # SILVA
UNKNOWN_TOKENS = {"unassigned", "unclassified", "unknown", "unidentified", "uncultured"}
UNKNOWN_TOKENS |= MISSING_TOKENS

_PROKARYOTES = {"bacteria", "archaea"}
_DOMAINS = _PROKARYOTES | {"eukaryota", "eukarya", "viruses"}
_ABOVE_DOMAIN = {"root", "cellular organisms", "cellular_organisms"}

# `g__Blautia`, SILVA's `D_5__Blautia`, SINTAX's `g:Blautia` or `g_Blautia`.
_PREFIX = re.compile(
    rf"(?i:(d_\d+|[a-z]{{0,3}}\d?|{'|'.join(RANKS)})__)|([dkpcofgst])(?::|_(?=[A-Z]))"
)
# Commas (SINTAX, a printed list) and dots (R's `make.names`) separate only before a prefix.
_SEPARATOR = re.compile(r"""[;|]|,(?=\s*['"]?[a-z](?:__|:))|\.+(?=[a-z]?__)""")
_QUOTES = re.compile(r"""["\u201c\u201d]|^\[?'|(?<=__)'|(?<=')\]$|^\[(?=")|(?<=")\]$""")
_UNPREFIXED_START = re.compile(r"[A-Z][a-z]{3,}(?:\([\d.]+\))?[;|] ?(?:[A-Z][a-z]+|;|__)")
_CONFIDENCE = re.compile(r"\([\d.]+\)$")  # mothur's `Blautia(100)`
# The suffixes that the codes of nomenclature fix: order and family, then subclass and suborder.
_ANCHOR = re.compile(r"[A-Z][a-z]+(?:(?P<order>ales)|(?P<family>aceae))")
_INTERMEDIATE = re.compile(r"[A-Z][a-z]+(?:idae|ineae)")


class Level(NamedTuple):
    """One level of a lineage."""

    prefix: str  # in lower case; empty if there is none
    name: str | None  # None if unknown


def split_lineage(lineage: object) -> list[str]:
    """Return the text of each level. Blank levels are kept, except at the end."""
    if isinstance(lineage, list | tuple):
        lineage = ";".join(map(format_cell, lineage))
    return [part.strip() for part in _SEPARATOR.split(format_cell(lineage).rstrip("; "))]


def parse_level(cell: object) -> Level:
    """Return the cell's prefix, and its name without prefix, quotes or confidence."""
    text = _QUOTES.sub("", _CONFIDENCE.sub("", format_cell(cell))).strip()
    if text.count("'") == 1:  # keep the pair in `Bacillus 'strain 1'`
        text = text.removesuffix("'")
    prefix = ""
    if match := _PREFIX.match(text):
        prefix, text = (match[1] or match[2] or "").lower(), text[match.end() :].strip()
    return Level(prefix, None if text.lower() in UNKNOWN_TOKENS else text)


def is_lineage(text: str) -> bool:
    """Return whether `text` has several levels, and a rank prefix, a domain or Latin names."""
    parts = split_lineage(text)
    if len(parts) < 2:
        return False
    return bool(_UNPREFIXED_START.match(text)) or any(
        level.prefix in RANK_BY_PREFIX or _is_domain(level) for level in map(parse_level, parts)
    )


def assign_ranks(lineages: Iterable[Iterable[object]]) -> list[dict[str, str | None]]:
    """Return each lineage as a mapping from rank to name, highest rank first."""
    keys = [tuple(map(format_cell, lineage)) for lineage in lineages]
    parsed = {key: _trim_levels(list(map(parse_level, key))) for key in dict.fromkeys(keys)}
    if any(level.prefix in RANK_BY_PREFIX for levels in parsed.values() for level in levels):
        rows = _assign_by_prefix(list(parsed.values()))
    else:
        rows = _assign_by_position([[level.name for level in each] for each in parsed.values()])
    row_by_key = dict(zip(parsed, rows, strict=True))
    return [row_by_key[key] for key in keys]


def sort_ranks(ranks: Iterable[str]) -> list[str]:
    """Sort members of `RANKS`, or `rank1`, `rank2`, ..., from the highest to the lowest."""
    return sorted(ranks, key=lambda rank: RANKS.index(rank) if rank in RANKS else int(rank[4:]))


def _is_domain(level: Level) -> bool:
    return (level.name or "").lower() in _DOMAINS


def _trim_levels(levels: list[Level]) -> list[Level]:
    """Remove the levels above the domain, and unnamed levels without a prefix at the end."""
    start = next((index for index, level in enumerate(levels[:3]) if _is_domain(level)), 0)
    while start < len(levels) and (levels[start].name or "").lower() in _ABOVE_DOMAIN:
        start += 1
    stop = len(levels)
    while stop > start and levels[stop - 1] == ("", None):
        stop -= 1
    return levels[start:stop]


def _assign_by_prefix(lineages: list[list[Level]]) -> list[dict[str, str | None]]:
    """Omit levels with an unknown prefix. Without one, use the commonest rank at that index."""
    rank_counts = Counter(
        (index, RANK_BY_PREFIX[level.prefix])
        for levels in lineages
        for index, level in enumerate(levels)
        if level.prefix in RANK_BY_PREFIX
    )
    rank_by_index = dict(pair for pair, _ in reversed(rank_counts.most_common()))
    rows = []
    for levels in lineages:
        prefixed_ranks = {RANK_BY_PREFIX.get(level.prefix) for level in levels}
        row: dict[str, str | None] = {}
        previous_rank = None
        for index, level in enumerate(levels):
            if level.prefix:
                rank = RANK_BY_PREFIX.get(level.prefix)
            else:
                default_rank = "domain" if _is_domain(level) else _get_next_rank(previous_rank)
                rank = rank_by_index.get(index, default_rank)
                rank = None if rank in prefixed_ranks or rank in row else rank
            if rank and (level.prefix or level.name):
                row[rank] = level.name
            previous_rank = rank
        rows.append(row)
    return rows


def _get_next_rank(rank: str | None) -> str | None:
    next_ranks = dict(pairwise(STANDARD_RANKS), kingdom="phylum")
    return next_ranks.get(rank or "")


def _assign_by_position(lineages: list[list[str | None]]) -> list[dict[str, str | None]]:
    """Assign domain to species in order, unless an order's or a family's suffix contradicts it."""
    anchors = [_find_anchor(names) for names in lineages]
    starts = [(names[0] or "").lower() if names else "" for names in lineages]
    is_too_deep = [
        len(names) > len(STANDARD_RANKS) and not (anchor and start in _PROKARYOTES)
        for names, anchor, start in zip(lineages, anchors, starts, strict=True)
    ]
    standard_count = sum(
        start in _PROKARYOTES and not is_deep
        for start, is_deep in zip(starts, is_too_deep, strict=True)
    )
    if any(is_too_deep) and sum(is_too_deep) > standard_count:
        return [{f"rank{i}": name for i, name in enumerate(names, 1) if name} for names in lineages]
    offsets = Counter(rank_index - index for index, rank_index in filter(None, anchors))
    top_index = 0  # lineages that omit the domain start at a lower rank
    if offsets and _DOMAINS.isdisjoint(starts):
        top_index = max(0, offsets.most_common(1)[0][0])
    rows: list[dict[str, str | None]] = []
    for names, anchor, start, is_deep in zip(lineages, anchors, starts, is_too_deep, strict=True):
        if anchor and start in _DOMAINS:
            names = _align_to_anchor(names)
        elif is_deep:
            names = names[:1]
        ranks = (*STANDARD_RANKS, "strain")[top_index:]
        rows.append({rank: name for rank, name in zip(ranks, names, strict=False) if name})
    return rows


def _find_anchor(names: list[str | None]) -> tuple[int, int] | None:
    """Return the index of the first order or family, and that rank's standard index."""
    for index, name in enumerate(names):
        if match := _ANCHOR.fullmatch(name or ""):
            return index, STANDARD_RANKS.index(str(match.lastgroup))
    return None


def _align_to_anchor(names: list[str | None]) -> list[str | None]:
    """Remove clades, or insert unknown ranks, so that the order or family has its own index."""
    names = [name for name in names if not _INTERMEDIATE.fullmatch(name or "")]
    index, rank_index = _find_anchor(names) or (0, 0)
    if index < rank_index:
        return [*names[:index], *[None] * (rank_index - index), *names[index:]]
    return [names[0], *names[index - rank_index + 1 :]]
