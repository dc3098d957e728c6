"""Match ids across two tables, of which one may have passed through R's `make.names`."""

import re
from collections import Counter
from collections.abc import Iterable

_INVALID_CHARACTER = re.compile(r"[^\w.]")
_VALID_START = re.compile(r"[^\W\d_]|\.(?!\d)")


def make_r_name(name: str) -> str:
    """Return `name` as R's `make.names` does: `X1.a` for `1-a`. Reserved words are unchanged."""
    return _INVALID_CHARACTER.sub(".", name if _VALID_START.match(name) else f"X{name}")


def match_r_names(ids: Iterable[str], other_ids: Iterable[str]) -> dict[str, str]:
    """Map `ids` to the `other_ids` that differ by `make.names`, where that is one to one."""
    own, other = dict.fromkeys(ids), dict.fromkeys(other_ids)
    own_keys = {name: make_r_name(name) for name in own if name not in other}
    other_keys = {name: make_r_name(name) for name in other if name not in own}
    own_counts, other_counts = Counter(own_keys.values()), Counter(other_keys.values())
    other_by_key = {key: name for name, key in other_keys.items()}
    return {
        name: other_by_key[key]
        for name, key in own_keys.items()
        if own_counts[key] == other_counts[key] == 1 and key in (name, other_by_key[key])
    }
