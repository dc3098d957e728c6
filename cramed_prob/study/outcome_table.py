"""A second table of sample variables, such as metabolites, whose columns are outcomes."""

from collections.abc import Sequence

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.files import LabelError
from cramed_prob.io.r_names import match_r_names
from cramed_prob.io.read import open_metadata
from cramed_prob.study.alignment import parse_aligned_metadata
from cramed_prob.study.columns import require_column
from cramed_prob.study.sources import JoinedTables


def attach_outcome_table(tables: JoinedTables, source: object) -> JoinedTables:
    """Read `source` as metadata is read, and align its rows with the samples of `tables`."""
    samples, notes = tables.metadata.index, list[str]()
    try:
        frame = parse_aligned_metadata(open_metadata(source), [samples], tables.mask, notes)
    except LabelError as error:
        raise InputError(
            f"outcome_table has {error.problem}: {error.choices}. Save the right one as a file of "
            "its own, or pass the result of cp.read_metadata(path, label=...)."
        ) from None
    except InputError as error:
        raise InputError(f"outcome_table cannot be read as sample metadata. {error}") from None
    tables.mask.check_columns(tables.metadata.columns.append(frame.columns))
    if renamed := match_r_names(frame.index, samples):
        frame = frame.rename(index=renamed)
        notes.append(
            f"{len(renamed):,} sample ids differ as after R's make.names and were matched."
        )
    if not frame.index.isin(samples).any():
        raise InputError(
            f"outcome_table shares no sample id with the other tables. It has "
            f"{format_names(frame.index, 3)}; they have {format_names(samples, 3)}."
        )
    if len(unused := frame.index.difference(samples, sort=False)):
        notes.append(f"Samples without counts or metadata were ignored: {format_names(unused)}.")
    tables.exclusions.notes += [f"outcome_table: {note}" for note in notes]
    is_absent = ~samples.isin(frame.index)
    metadata = tables.exclusions.drop_samples(tables.metadata, is_absent, "not in outcome_table")
    return tables._replace(metadata=metadata, outcomes=frame.loc[metadata.index])


def list_outcomes(tables: JoinedTables, outcomes: Sequence[str] | None) -> list[str]:
    """Return `outcomes`, each of which must be a column, or else all of the outcome table's."""
    if outcomes is None:
        if tables.outcomes is None:
            raise InputError("outcomes and outcome_table are both None. Pass at least one.")
        return tables.outcomes.columns.tolist()
    names = [outcomes] if isinstance(outcomes, str) else list(outcomes)
    if not names or len(set(map(str, names))) < len(names):
        raise InputError(f"outcomes must name each outcome once; got {names!r}.")
    columns = tables.metadata.columns
    if tables.outcomes is not None:
        columns = tables.outcomes.columns.union(columns, sort=False)
    for name in names:
        require_column(pd.DataFrame(columns=columns), name, "outcome")
    return names


def select_outcome(tables: JoinedTables, outcome: str) -> JoinedTables:
    """Return `tables` with `outcome` in the metadata. The outcome table's column has precedence.

    Its other columns stay out, because all metadata columns are searched for clusters.
    """
    if tables.outcomes is None or outcome not in tables.outcomes:
        return tables
    metadata = tables.metadata.copy(deep=False)
    metadata[outcome] = tables.outcomes[outcome]
    return tables._replace(metadata=metadata)
