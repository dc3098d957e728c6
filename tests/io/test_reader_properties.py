"""Round trips, and validation of arbitrary input, for the readers."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts, read_metadata, read_taxonomy, sum_to_rank

deterministic = settings(
    derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
ids = st.text('019.-eNAé ,;"', min_size=1, max_size=5).map(str.strip).filter(bool)
counts = arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 10**12))
separators = st.sampled_from(",;\t")
CELLS = [
    *("", " ", "0", "1", "7", "007", "-1", "0.5", "1,5", "1.000", "1e999", "NA", "TRUE", "a", '"'),
    *("sample", "taxon", "id", "#", "#q2:types", "numeric", "Total", "taxonomy", "genus", "Rank1"),
    *("k__A;g__B", "label", "Group", "numOtus"),
]
grids = st.integers(1, 4).flatmap(
    lambda n: st.lists(st.lists(st.sampled_from(CELLS), min_size=n, max_size=n), max_size=5)
)


def draw_ids(data, n):
    return data.draw(st.lists(ids, min_size=n, max_size=n, unique=True))


@deterministic
@given(counts, separators, st.booleans(), st.data())
def test_counts_round_trip(write_file, values, separator, taxa_in_rows, data):
    frame = pd.DataFrame(values, draw_ids(data, len(values)), draw_ids(data, values.shape[1]))
    saved = frame.T.rename_axis("taxon") if taxa_in_rows else frame.rename_axis("sample")
    text = saved.to_csv(sep=separator)
    assert read_counts(write_file(text)).to_dict("split") == frame.to_dict("split")


@deterministic
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5), st.booleans(), st.data())
def test_metadata_numbers_round_trip(write_file, numbers, decimal_comma, data):
    frame = pd.DataFrame({"x": numbers, "y": 0.5}, draw_ids(data, len(numbers)))
    style = {"sep": ";", "decimal": ","} if decimal_comma else {}
    path = write_file(frame.to_csv(index_label="sample", **style))
    assert read_metadata(path).to_dict() == frame.to_dict()


@deterministic
@given(counts, st.sampled_from(["family", "genus"]), st.data())
def test_sum_to_rank_preserves_sample_totals(values, rank, data):
    names = st.sampled_from(["", "A", "B", "unclassified A"])
    column = st.lists(names, min_size=len(values), max_size=len(values))
    frame = pd.DataFrame(values).assign(family=data.draw(column), genus=data.draw(column))
    summed = sum_to_rank(load_counts(frame), rank)
    assert summed.values.sum(axis=1).tolist() == values.sum(axis=0).tolist()
    assert summed.taxa.is_unique


def write_sources(write_file, rows, separator):
    """Return the rows as a text file and as a DataFrame."""
    path = write_file("\n".join(separator.join(row) for row in rows))
    return path, pd.DataFrame(rows[1:], columns=rows[0] if rows else None)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_arbitrary_cells_give_valid_table_or_input_error(write_file):
    accepted = Counter()

    @settings(deterministic, max_examples=200)
    @given(grids, separators)
    def check_readers(rows, separator):
        for source in write_sources(write_file, rows, separator):
            for reader in (read_metadata, read_taxonomy):
                with suppress(InputError):
                    assert reader(source).index.is_unique
                    accepted[reader] += 1
            with suppress(InputError):
                table = load_counts(source, orientation="taxa")
                assert table.values.shape == (len(table.samples), len(table.taxa))
                assert table.values.min() >= 0
                accepted[load_counts] += 1

    check_readers()
    assert set(accepted) == {read_metadata, read_taxonomy, load_counts}


@pytest.mark.parametrize("cell", [cell for cell in CELLS if cell != '"'])
@pytest.mark.parametrize("separator", "|\t")
def test_each_cell_is_accepted_where_it_is_valid(write_file, cell, separator):
    """Any text is a valid metadata value or taxon name; only whole numbers are counts."""
    rows = [["id", "genus", "other"], ["x", cell, "0.25"], ["y", "B", "3"]]
    for source in write_sources(write_file, rows, separator):
        text = read_metadata(source).at["x", "genus"]
        assert pd.isna(text) if cell in ("", " ", "NA") else text == cell
        assert read_taxonomy(source).at["y", "genus"] == "B"
    rows = [["taxon", "s1", "s2"], ["x", cell, "2"], ["y", "4", "3"]]
    for source in write_sources(write_file, rows, separator):
        if cell.isdigit():
            assert read_counts(source).to_numpy().tolist() == [[int(cell), 4], [2, 3]]
        else:
            with pytest.raises(InputError, match="row 'x', column 's1'"):
                read_counts(source)


@pytest.mark.parametrize("suffix", ["biom", "qza", "xlsx", "rds", "RData", "h5ad", "tsv.gz"])
@settings(deterministic, max_examples=10)
@given(st.sampled_from([b"", b"{", b"PK\3\4", b"\x89HDF\r\n\x1a\n", b"X\n"]), st.binary())
def test_random_bytes_raise_input_error(write_file, suffix, signature, random_bytes):
    with pytest.raises(InputError):
        load_counts(write_file(signature + random_bytes, f"table.{suffix}"))


LINEAGE_PARTS = [*";;;|,. \"'", "k__", "g__", "sh__", "D_3__", "g:", "__", "Root", "Bacteria", "A"]
LINEAGE_PARTS += ["Aales", "Aaceae", "Aidae", "(99)", "uncultured"]
lineages = st.lists(st.sampled_from(LINEAGE_PARTS), max_size=14).map("".join)


@pytest.mark.filterwarnings("ignore::UserWarning")
@deterministic
@given(st.lists(lineages, min_size=1, max_size=4))
def test_arbitrary_lineages_keep_every_read(texts):
    frame = pd.DataFrame({"s1": 1, "taxonomy": texts}).rename(index="otu{}".format)
    table = load_counts(frame)
    assert table.values.tolist() == [[1] * len(texts)]
    for rank in [] if table.taxonomy is None else table.taxonomy.columns:
        assert sum_to_rank(table, rank).values.sum() == len(texts)
