"""The names of the output files, and how each is distinguished from a user's file of that name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

RESULT = "result.nc"
TAXA = "taxa.tsv"
SUPPLEMENT = "supplement.tsv"
SETS = "mediator_sets.tsv"
INTERACTIONS = "interactions.tsv"
SUBGROUPS = "subgroups.tsv"
INTERVALS = "intervals.tsv"
REPORT = "report.html"
COMPARISON = "comparison.tsv"
DEMO_COUNTS = "demo_counts.tsv"
DEMO_METADATA = "demo_metadata.tsv"
OPTIONAL_NAMES = INTERACTIONS, SUBGROUPS  # written only if the result has those tables

DEMO_TAXON_COUNT = 100
_MAX_HEADER_LENGTH = 2**16


def is_generated_file(path: Path) -> bool:
    """Return whether `path` has the format that `cramed` writes under its name."""
    try:
        return path.is_file() and _FORMAT_CHECKS[path.name](path)
    except OSError:
        return False


def _read_header(path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(_MAX_HEADER_LENGTH).rstrip("\n").split("\t")


def _has_columns(required_columns: list[str], path: Path) -> bool:
    return set(required_columns) <= set(_read_header(path))


def _has_header(expected_header: list[str], path: Path) -> bool:
    return _read_header(path) == expected_header


def _is_comparison_table(path: Path) -> bool:
    optional_columns = "contrast", "mediation_probability"
    columns = [column for column in _read_header(path) if column not in optional_columns]
    return columns == ["method", "taxon", "q", "selected"]


def _is_saved_result(path: Path) -> bool:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        return "cramed_format" in file.attrs


def _is_report(path: Path) -> bool:
    page = path.read_bytes()
    markers = (b"Content-Security-Policy\" content=\"default-src 'none'", b"cramed-prob")
    return all(marker in page for marker in markers)


# In order of removal: a derived file precedes the files that it is derived from.
_FORMAT_CHECKS: dict[str, Callable[[Path], bool]] = {
    REPORT: _is_report,
    INTERVALS: partial(
        _has_columns, ["taxon", "effect", "method", "estimate", "lower", "upper", "draws", "failed"]
    ),
    SUPPLEMENT: partial(_has_columns, ["name", "prevalence_exposed", "niea", "niep", "taxon"]),
    SETS: partial(_has_columns, ["taxa", "probability", "nie", "nie_lower", "nie_upper"]),
    INTERACTIONS: partial(_has_columns, ["taxon", "effect", "estimate", "p_interaction"]),
    SUBGROUPS: partial(_has_columns, ["taxon", "effect", "subgroup", "estimate", "lower", "upper"]),
    TAXA: partial(_has_columns, ["taxon", "selected", "nie", "niea", "niep"]),
    COMPARISON: _is_comparison_table,
    RESULT: _is_saved_result,
    DEMO_COUNTS: partial(
        _has_header, ["sample", *(f"taxon{index + 1}" for index in range(DEMO_TAXON_COUNT))]
    ),
    DEMO_METADATA: partial(_has_header, ["sample", "exposure", "outcome", "depth"]),
}
ALL_NAMES = tuple(_FORMAT_CHECKS)
