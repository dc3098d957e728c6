"""Count tables from text and DataFrames."""

import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts

VALID_TEXT = "taxon,007,1.10,S3\n10,1200,0,3\nNA,4,5,0\n"
EXPECTED = {"10": {"007": 1200, "1.10": 0, "S3": 3}, "NA": {"007": 4, "1.10": 5, "S3": 0}}


def build_frame():
    return pd.DataFrame(EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        VALID_TEXT,
        *(VALID_TEXT.replace(",", separator) for separator in ("\t", ";", "|", " ", " , ")),
        "\ufeff" + VALID_TEXT.replace("\n", "\r\n"),
        VALID_TEXT.replace("\n", "\r"),
        VALID_TEXT.replace("\n", ",,\n\n,,,,,\n"),
        "# Constructed from biom file\n" + VALID_TEXT.replace("taxon", "#OTU ID"),
        VALID_TEXT.replace("1200", "1.2E3").replace(",4", ",4.0"),
        VALID_TEXT.replace("1200", '"1,200"'),
        VALID_TEXT.replace(",", ";").replace(";4", ";4,0"),
        "SampleID,10,NA\n007,1200,4\n1.10,0,5\nS3,3,0",
        ",taxon,007,1.10,S3\n1,10,1200,0,3\n2,NA,4,5,0\n",
        ",taxon,007,1.10,S3\n,10,1200,0,3\n,NA,4,5,0\n",
    ],
)
def test_text_variants_parse_to_same_counts(write_file, text):
    counts = read_counts(write_file(text))
    assert counts.to_dict() == EXPECTED
    assert set(counts.dtypes) == {np.dtype("int64")}


@pytest.mark.parametrize(
    ("text", "expected_warning"),
    [
        ("Gut study, run 2, final\n\n" + VALID_TEXT, "Gut study"),
        (VALID_TEXT + "Total,1204,5,3\n", "row 'Total'"),
        ("taxon,007,1.10,S3,SUM\n10,1200,0,3,1203\nNA,4,5,0,9\n", "column 'SUM'"),
    ],
)
def test_titles_and_totals_are_dropped_with_warning(write_file, text, expected_warning):
    with pytest.warns(UserWarning, match=expected_warning):
        assert read_counts(write_file(text)).to_dict() == EXPECTED


def test_r_header_without_index_cell_is_parsed(write_file):
    path = write_file('"007" "1.10" "S3"\n"10" 1200 0 3\n"NA" 4 5 0\n')
    assert read_counts(path, orientation="taxa").to_dict() == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VALID_TEXT.replace(",5", ",-5"), "row 'NA', column '1.10' is negative"),
        (VALID_TEXT.replace(",5", ","), "row 'NA', column '1.10' is missing"),
        (VALID_TEXT.replace(",5", ",inf"), "column '1.10' is infinite"),
        (VALID_TEXT.replace(",5", ",five"), "column '1.10' is 'five'"),
        (VALID_TEXT.replace(",5", ",1e30"), "above the limit"),
        (VALID_TEXT.replace(",5", ",0.5"), "not a whole number, unlike most cells"),
        (VALID_TEXT.replace("1200", "1.000"), "thousands separator"),
        (VALID_TEXT.replace("S3", "007"), "Duplicate sample ids: '007'"),
        (VALID_TEXT.replace("NA", " 10"), "Duplicate taxon ids: '10'"),
        (VALID_TEXT.replace("NA", ""), "taxon after '10' has no id"),
        (VALID_TEXT.replace("taxon", "x"), "orientation"),
        (VALID_TEXT + "Total,1,1,1\n", "not the sum"),
        (VALID_TEXT[:-3], "Line 3 .* 3 cells"),
        (VALID_TEXT + 'b,"1,2,3\n', "line 4 .* quotation"),
        (",S1,S2\n,1,2\n,3,4\n", "first column .* is empty"),
        (VALID_TEXT.encode("utf-32"), "UTF-8"),
        ("taxon,a,b\n", "no rows"),
        ("", "empty"),
    ],
)
def test_invalid_table_error_names_location(write_file, content, message):
    with pytest.raises(InputError, match=message):
        load_counts(write_file(content))


@pytest.mark.parametrize(("codec", "suffix"), [(gzip, "GZ"), (bz2, "bz2"), (lzma, "xz")])
def test_compressed_table_is_read_unless_truncated(codec, suffix, write_file):
    compressed = codec.compress(VALID_TEXT.encode())
    assert read_counts(write_file(compressed, f"t.CSV.{suffix}")).to_dict() == EXPECTED
    with pytest.raises(InputError, match="truncated"):
        load_counts(write_file(compressed[:-9], f"truncated.csv.{suffix}"))


def test_invalid_sources_are_rejected(tmp_path):
    for source, message in [(tmp_path, "directory"), (tmp_path / "x", "no file")]:
        with pytest.raises(InputError, match=message):
            load_counts(source)
    with pytest.raises(InputError, match="from a ndarray"):
        load_counts(np.ones((2, 2)))


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f.astype(float),
        lambda f: f.astype("Int32"),
        lambda f: f.astype(str),
        lambda f: f.astype(pd.SparseDtype(int, 0)),
        lambda f: f.astype(pd.SparseDtype(int, 4)),
        lambda f: f.rename_axis("sample_id").reset_index(),
        lambda f: f.T,
    ],
)
def test_data_frame_variants_parse_without_mutation(transform):
    source = transform(build_frame())
    original = source.copy()
    assert read_counts(source, sample_ids=["S3", "007"]).to_dict() == EXPECTED
    pd.testing.assert_frame_equal(source, original)


def test_result_shares_no_memory_with_the_source():
    source = build_frame()
    table = load_counts(source)
    table.values[:] = 0
    assert source.to_dict() == EXPECTED
    assert load_counts(table) is table


def test_sparse_frame_stays_sparse_and_is_validated():
    assert isinstance(load_counts(build_frame().astype("Sparse[int]")).values, sparse.csr_array)
    with pytest.raises(InputError, match="row 'S3', column '10' is negative"):
        load_counts(build_frame().replace(3, -3).astype("Sparse[int]"))
    with pytest.raises(InputError, match="row '007', column 'NA' is missing"):
        load_counts(build_frame().replace(4, np.nan).astype("Sparse[float]"))


def test_boolean_table_is_rejected():
    with pytest.raises(InputError, match="'True', which is not a number"):
        load_counts(build_frame() > 0)


def test_orientation_inference():
    numbered = pd.DataFrame(np.arange(6).reshape(2, 3))
    assert load_counts(numbered).samples.tolist() == ["0", "1"]
    assert load_counts(numbered, sample_ids=[0, 1]).values.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert load_counts(numbered, sample_ids=[0, 1, 2]).values.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert load_counts(numbered, orientation="taxa").values.shape == (3, 2)
    assert load_counts(numbered.set_axis(["ACGT" * 9, "TTGA" * 9])).values.shape == (3, 2)
    with pytest.raises(InputError, match="got 'rows'"):
        load_counts(numbered, orientation="rows")


def test_id_mismatch_error_lists_ids(write_file):
    with pytest.raises(InputError, match=r"rows '007'.*metadata has '7', 's3'"):
        load_counts(build_frame(), sample_ids=[7, "s3"])
    with pytest.raises(InputError, match='pass orientation="samples"'):
        load_counts(build_frame(), sample_ids=["S3"], orientation="taxa")
    with pytest.raises(InputError, match="'S1', is a sample"):
        load_counts(write_file("S1,S2\n1,2\n3,4\n"), sample_ids=["S1", "S2"])


def test_import_loads_no_optional_library():
    optional_modules = {"jax", "anndata", "biom", "rdata", "h5py", "python_calamine"}
    code = (
        f"import sys, cramed_prob.io; sys.exit(sorted({optional_modules} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
