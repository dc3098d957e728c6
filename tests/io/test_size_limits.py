"""Size limits, which are checked before memory is allocated."""

import gzip

import anndata
import pandas as pd
import pytest
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.io import files, limits, load_counts, read_counts
from cramed_prob.io.formats import text


def build_diagonal_table(samples, taxa):
    return anndata.AnnData(sparse.eye_array(samples, taxa, format="csr"))


@pytest.mark.parametrize("shape", [(10_000, 5_000), (500, 50_000)])
def test_large_studies_are_accepted(shape):
    assert shape[0] * shape[1] * 4 <= limits.MAX_CELLS
    assert load_counts(build_diagonal_table(*shape)).values.nnz == min(shape)


def test_sparse_table_above_dense_limit_loads():
    table = load_counts(build_diagonal_table(20_000, 20_000))
    with pytest.raises(InputError, match="200,000,000 cells as a DataFrame"):
        read_counts(table)


def test_sample_limit_is_enforced():
    with pytest.raises(InputError, match="200,000 samples"):
        load_counts(pd.DataFrame({"a": range(limits.MAX_SAMPLES + 1)}))


def test_cell_limit_is_checked_before_parsing(write_file, monkeypatch):
    monkeypatch.setattr(text, "MAX_CELLS", 4)
    with pytest.raises(InputError, match="more than 4 cells"):
        load_counts(write_file('taxon,a,b\nx,1,2\ny,"unclosed,4\n'))


def test_byte_limit_applies_to_decompressed_size(write_file, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 bytes"):
        load_counts(write_file(gzip.compress(b"0," * 1000), "table.csv.gz"))


@pytest.mark.parametrize("newline", [b"\n", b"\r"])
def test_row_limit_is_checked_while_reading(write_file, newline):
    """The stream is truncated after the limit, so reading to its end would be another error."""
    compressed = gzip.compress((b"a,1" + newline) * 3 * limits.MAX_TAXA, 1)
    with pytest.raises(InputError, match="2,001,000 rows"):
        load_counts(write_file(compressed[:-100], "table.csv.gz"))
