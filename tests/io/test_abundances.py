"""Relative abundances, and tables that stack several ranks."""

import numpy as np
import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import read_abundances, read_counts

pytestmark = pytest.mark.filterwarnings("ignore:The table stacks several ranks")

METAPHLAN_4 = """#mpa_vJan21
clade_name\ts1\ts2
UNCLASSIFIED\t20.0\t0.0
k__Bacteria\t80.0\t100.0
k__Bacteria|g__Blautia\t60.0\t12.500
k__Bacteria|g__Dorea\t20.0\t87.500
k__Bacteria|g__Blautia|s__Blautia_obeum\t60.0\t12.500
k__Bacteria|g__Dorea|s__Dorea_longicatena\t20.0\t87.500
k__Bacteria|g__Blautia|s__Blautia_obeum|t__SGB1\t40.0\t0.0
k__Bacteria|g__Blautia|s__Blautia_obeum|t__SGB2\t20.0\t12.500
k__Bacteria|g__Dorea|s__Dorea_longicatena|t__SGB3\t20.0\t87.500
"""


def test_lowest_rank_is_the_default(write_file):
    with pytest.warns(UserWarning, match="3 taxa at the rank of strain .* 90.0% of the total"):
        table = read_abundances(write_file(METAPHLAN_4))
    assert [name[-4:] for name in table] == ["SGB1", "SGB2", "SGB3"]
    assert table.to_numpy().tolist() == [[0.5, 0.25, 0.25], [0, 0.125, 0.875]]


def test_rank_selects_rows(write_file):
    path = write_file(METAPHLAN_4)
    genera = read_abundances(path, rank="Genus")
    assert genera.to_dict("list") == {"Blautia": [0.75, 0.125], "Dorea": [0.25, 0.875]}
    with pytest.raises(InputError, match=r"no rank 'order'.*'genus', 'species', 'strain'"):
        read_abundances(path, rank="order")


@pytest.mark.parametrize("factor", [1 / 8, 100 / 8, 1e6 / 8, 1])
@pytest.mark.parametrize("dtype", ["float", pd.SparseDtype(float, 0), "str"])
def test_unit_does_not_matter(factor, dtype):
    source = pd.DataFrame({"a": [1, 0, 0], "b": [7, 8, 0]}, ["s1", "s2", "empty"]) * factor
    expected = [[0.125, 0.875], [0, 1], [0, 0]]
    np.testing.assert_allclose(read_abundances(source.astype(dtype)), expected)


@pytest.mark.parametrize(
    ("cell", "message"),
    [(-0.3, "negative .* CLR transform.*before it was"), (np.nan, "missing"), (np.inf, "infinite")],
)
def test_invalid_abundance_is_rejected(cell, message):
    with pytest.raises(InputError, match=f"row 's2', column 'a' is {message}"):
        read_abundances(pd.DataFrame({"a": [0.5, cell], "b": 0.5}, ["s1", "s2"]))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("formats/phyloseq_enterotype.RData", (280, 553)),
        ("studies/derosa_nsclc/abundances.tsv.gz", (188, 565)),
        ("studies/hmp2_bile/abundances.tsv.gz", (361, 148)),
    ],
)
def test_real_abundances(shared, name, shape):
    table = read_abundances(shared / name)
    assert table.shape == shape
    np.testing.assert_allclose(table.sum(axis=1), 1)


def test_metaphlan_3_equals_its_species_rows(shared):
    path = shared / "formats/metaphlan_merged.txt"
    rows = pd.read_csv(path, sep="\t", skiprows=1, index_col=0).drop(columns="NCBI_tax_id")
    expected = rows[rows.index.str.contains("s__")].T / 100
    table = read_abundances(path)
    assert table.columns.tolist() == expected.columns.tolist()
    np.testing.assert_allclose(table, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["qiime2_table.qza", "mothur_single_label.shared"])
def test_counts_are_divided_by_their_totals(shared, name):
    counts = read_counts(shared / "formats" / name)
    expected = counts.div(counts.sum(axis=1), axis=0)
    pd.testing.assert_frame_equal(read_abundances(shared / "formats" / name), expected)
