"""Files of the kinds that researchers' own tools write, in `tests/data/inputs`."""

from pathlib import Path

import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import (
    load_counts,
    read_counts,
    read_metadata,
    read_taxonomy,
    sum_to_rank,
    taxon_labels,
)

INPUTS = Path(__file__).parents[1] / "data" / "inputs"


@pytest.mark.parametrize(
    ("name", "shape", "first_counts", "warning"),
    [
        ("q2_barplot_60.csv", (60, 12), [22, 9], "'treated', 'age' were read as sample metadata"),
        ("barplot_csv_text/level-6.csv", (24, 12), [5, 81], "'smoker', 'bmi', 'age'"),
        ("counts_with_strain_column.csv", (3, 2), [3, 4], "'Strain'"),
        ("taxpasta/counts.tsv", (6, 12), [5, 81], None),
        ("metaphlan_species_reads.tsv", (2, 2), [30, 3], None),
        ("bracken_same_name/counts.tsv", (8, 12), [5, 81], None),
        ("stacked_semicolons.tsv", (2, 2), [10, 20], "rank of phylum"),
        ("kraken_mpa_counts/counts.tsv", (6, 12), [5, 81], "rank of genus .* 100.0%"),
        ("humann_stratified/counts.tsv", (6, 6), [86, 84], "12 strata"),
        ("phyloseq_refseq_raw.rds", (3, 2), [1, 2], None),
        ("phyloseq_scaled_column.rds", (3, 2), [1, 2], None),
        ("phyloseq_named_dimnames.rds", (3, 2), [1, 2], None),
        ("biom_written_by_r/table.biom", (6, 12), [5, 81], None),
        ("counts_per_sample_sheet.xlsx", (2, 2), [1, 3], None),
    ],
)
def test_counts(recwarn, name, shape, first_counts, warning):
    if warning:
        with pytest.warns(UserWarning, match=warning):
            counts = read_counts(INPUTS / name)
    else:
        counts = read_counts(INPUTS / name)
        assert not [each for each in recwarn if each.category is UserWarning]
    assert counts.shape == shape
    assert counts.iloc[0, :2].tolist() == first_counts
    assert counts.index[0] in ("s0", "s1", "S01")


@pytest.mark.parametrize(
    ("name", "taxon"),
    [
        ("blank_rank_hdf5.biom", "o2"),
        ("silva132_padded/taxonomy.tsv", "ASV1"),
        ("sintax_column/counts.tsv", "ASV1"),
        ("biom_written_by_r/table.biom", "ASV1"),
        ("taxpasta/counts.tsv", "1301"),
    ],
)
def test_genus(name, taxon):
    assert read_taxonomy(INPUTS / name).at[taxon, "genus"] == "Blautia"
    if "counts" in name:
        assert load_counts(INPUTS / name).taxonomy.at[taxon, "genus"] == "Blautia"


def test_unprefixed_lineage_ids_sum_to_families():
    table = load_counts(INPUTS / "unprefixed_lineage_ids/counts.tsv")
    assert sum_to_rank(table, "family").taxa.tolist() == [f"Family{i}" for i in range(4)]


def test_species_hypothesis_is_not_the_label():
    labels = taxon_labels(read_taxonomy(INPUTS / "unite_sh.tsv"))
    assert labels.tolist() == ["Candida_albicans", "Fungi"]


def test_equal_names_are_distinguished_by_taxonomy_id():
    taxa = load_counts(INPUTS / "bracken_same_name/counts.tsv").taxa
    assert taxa[-3:].tolist() == ["Akkermansia", "uncultured (511)", "uncultured (512)"]


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("q2_missing_numeric.tsv", "age", [30, 41]),
        ("q2_missing_numeric.tsv", "smoker", ["yes", "no"]),
        ("q2_comment_60.tsv", "age", [25, 27]),
        ("q2_short_row.tsv", "age", [30, 35]),
        ("q2_decimals_beside_list.tsv", "bmi", [23.456, 31.207]),
        ("q2_decimals_beside_list.tsv", "visits", ["1,2", "2"]),
        ("dates_metadata.xlsx", "day", [pd.Timestamp("2020-01-02"), pd.Timestamp("2020-01-06")]),
        ("excel_windows1252.csv", "crp_µg", [3, 4]),
        ("excel_unicode_text.txt", "age", [3, 4]),
        ("phyloseq_scaled_column.rds", "age_z", [-1, 0]),
        ("counts_per_sample_sheet.xlsx", "y", [1.234]),
    ],
)
def test_metadata(name, column, values):
    assert read_metadata(INPUTS / name)[column].dropna().iloc[:2].tolist() == values


@pytest.mark.filterwarnings("ignore:In the count table")
def test_bar_plot_file_has_all_three_parts():
    path = INPUTS / "barplot_csv_text/level-6.csv"
    table, expected = load_counts(path), read_metadata(path.with_name("metadata.tsv"))
    pd.testing.assert_frame_equal(table.metadata, expected)
    pd.testing.assert_frame_equal(read_metadata(path), expected)
    pd.testing.assert_frame_equal(read_taxonomy(path), table.taxonomy)


def test_error_for_normalised_x_names_the_layer():
    with pytest.raises(InputError, match=r"also has 'counts'.*--label"):
        load_counts(INPUTS / "counts_in_layer.h5ad")
