"""Recognise and parse dates written as text."""

import re

import pandas as pd

_TIME = r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:1[89]|2[01])\d\d"
_YEAR_FIRST = re.compile(rf"{_YEAR}([-/.])\d\d?\1\d\d?{_TIME}")
_NAMED_MONTH = re.compile(rf"(?:\d\d?[- /]{_MONTH}|{_MONTH} \d\d?,?)[- /]{_YEAR}{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2({_YEAR})({_TIME})")
# Any of those, and dates without a century or without a day, which are not parsed.
DATE_PATTERN = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|{_YEAR}-(?:0\d|1[0-2])"
    rf"|(?:\d\d?[- /])?{_MONTH}[- /](?:\d\d?,? )?\d{{2,4}}){_TIME}"
)


def parse_dates(texts: pd.Series) -> pd.Series | None:
    """Return `texts` as datetimes, or None unless all are dates with one possible reading."""
    distinct = texts.dropna().unique().tolist()
    if not distinct:
        return None
    if all(_YEAR_FIRST.fullmatch(text) or _NAMED_MONTH.fullmatch(text) for text in distinct):
        readings = [distinct]
    elif all(map(_YEAR_LAST.fullmatch, distinct)):
        templates = r"\4-\3-\1\5", r"\4-\1-\3\5"  # day first, month first
        readings = [[_YEAR_LAST.sub(template, text) for text in distinct] for template in templates]
        readings = [each for each in readings if all(int(t.split("-")[1]) <= 12 for t in each)]
    else:
        return None
    parsed = [pd.to_datetime(each, format="mixed", errors="coerce", utc=True) for each in readings]
    valid = [dates.tz_localize(None) for dates in parsed if not dates.hasnans]
    if not valid or not valid[0].equals(valid[-1]):
        return None
    return pd.Series(valid[0], distinct).reindex(texts).set_axis(texts.index).rename(texts.name)
