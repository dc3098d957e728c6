"""Joining the tables, and the types of the columns that a study uses."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io.r_names import make_r_name
from cramed_prob.study.sources import join_tables

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
SMOKING = {"exposure": "smoker", "outcome": "bmi"}


def list_tables(name):
    return INPUTS / name / "counts.tsv", INPUTS / name / "metadata.tsv"


def test_insdc_term_drops_its_samples(build_study, get_drop_reasons):
    study = build_study(*list_tables("insdc_missing_covariate"), **SMOKING, covariates="age")
    assert study.outcome_covariates.shape == (60, 1)
    assert list(get_drop_reasons(study).values()) == ["no age"] * 20


@pytest.mark.parametrize(
    ("name", "covariates", "expected"),
    [
        ("q2_comment_60.tsv", "age", ["age"]),
        ("dates_metadata.xlsx", "day", ["day"]),
        ("hyphen_columns.tsv", "sex + age-group", ["sex[T.M]", "age-group[T.b]", "age-group[T.c]"]),
        ("hyphen_columns.tsv", "age*sex - age:sex", ["age", "sex[T.M]"]),
    ],
)
def test_covariate_columns(build_study, name, covariates, expected):
    study = build_study(INPUTS / "counts60.tsv", INPUTS / name, outcome="y", covariates=covariates)
    assert list(study.outcome_covariates) == expected


def test_misspelt_hyphenated_name_is_rejected(build_study, counts, metadata):
    with pytest.raises(InputError, match="removes 'group', which it does not include"):
        build_study(counts, metadata, covariates="site + age-group")


@pytest.mark.parametrize(
    ("cells", "dtype", "message"),
    [
        ([*range(30), *["unknown"] * 30], str, "must be numbers, but is 'unknown'.*missing_values"),
        ([*range(30), *["unknown"] * 30], "category", "must be numbers, but is 'unknown'"),
        ([f"{20 + i % 30} years" for i in range(60)], str, "must be numbers"),
        ([f"{i % 10 + 1}/2/2020" for i in range(60)], str, "has dates.*YYYY-MM-DD"),
    ],
)
def test_measurement_is_not_expanded_to_indicators(
    build_study, counts, metadata, cells, dtype, message
):
    column = pd.Series(cells, metadata.index).astype(str).astype(dtype)
    with pytest.raises(InputError, match=message):
        build_study(counts, metadata.assign(age=column), covariates="age")


def test_text_in_a_row_without_counts_does_not_set_the_type(build_study, counts, metadata):
    with_units = pd.concat([pd.DataFrame({"age": ["years"]}, ["units"]), metadata])
    studies = [build_study(counts, table, covariates="age") for table in (with_units, metadata)]
    pd.testing.assert_frame_equal(*(study.outcome_covariates for study in studies))


def test_level_with_one_sample_is_dropped_by_name(build_study, get_drop_reasons):
    options = {"exposure": "country", "outcome": "bmi", "reference": "Austria"}
    studies = build_study(*list_tables("one_rare_level"), **options)
    for study in studies if isinstance(studies, list) else [studies]:
        assert study.contrast.exposed != "Malta"
        assert "Levels of 'country' with one sample were dropped: 'Malta'." in study.notes
        assert list(get_drop_reasons(study).values()).count("the only sample of its country") == 1


def test_ids_are_found_in_another_column():
    directory = INPUTS / "sra_run_table"
    tables = join_tables(directory / "counts.tsv", directory / "SraRunTable.txt")
    assert len(tables.metadata) == 24
    assert tables.metadata.at["SRR9000002", "Sample Name"] == "stool1"
    assert tables.exclusions.notes == ["Samples were matched on the metadata column 'Run'."]


def test_numbers_do_not_match_ids_by_chance(counts, metadata):
    with pytest.raises(InputError, match="no sample ids in common"):
        join_tables(
            counts.reset_index(drop=True), metadata.assign(age=range(60), mouse_id=range(1, 61))
        )


def test_two_matching_columns_are_ambiguous(counts, metadata):
    pairs = metadata.assign(own=metadata.index, twin=metadata.index[::-1]).reset_index(drop=True)
    with pytest.raises(InputError, match="'own', 'twin' all contain"):
        join_tables(counts, pairs)


def test_metadata_with_samples_in_columns_is_transposed():
    counts, path = list_tables("metadata_samples_in_columns")
    for source in (path, pd.read_csv(path, sep="\t"), pd.read_csv(path, sep="\t", index_col=0)):
        tables = join_tables(counts, source)
        assert tables.metadata.loc["S02"].to_dict() == {"smoker": "yes", "bmi": 31.5, "age": 62}


def test_make_r_name_equals_r():
    """The values of `make.names` in R 4.2."""
    expected = {"1-a": "X1.a", "a b": "a.b", "_a": "X_a", ".1": "X.1", ".a": ".a", "a_1": "a_1"}
    assert {name: make_r_name(name) for name in expected} == expected


@pytest.mark.parametrize("changed_table", [0, 1])
def test_ids_changed_by_r_are_matched(counts, metadata, changed_table):
    sources = [counts.T, metadata]
    for index, source in enumerate(sources):
        template = "X{}.a" if index == changed_table else "{}-a"
        sources[index] = source.set_axis([template.format(i) for i in range(60)], axis=1 - index)
    tables = join_tables(*sources)
    assert tables.table.samples.equals(sources[1].index)
    assert np.array_equal(tables.table.values, counts)
    assert "60 sample ids differ as after R's make.names" in tables.exclusions.notes[0]


def test_ids_that_r_makes_equal_are_not_matched(counts, metadata):
    counts = counts.rename({"s1": "a.1", "s3": "b 1"})
    tables = join_tables(counts, metadata.rename({"s1": "a-1", "s2": "a 1", "s3": "b-1"}))
    assert len(tables.metadata) == 57


def test_metadata_column_in_the_count_table_is_not_a_taxon(counts, metadata):
    tables = join_tables(counts.join(metadata["reads"]), metadata)
    assert tables.table.taxa.tolist() == counts.columns.tolist()
    assert "'reads' were read as sample metadata" in tables.exclusions.notes[0]
    for other in (metadata.join(counts), metadata.assign(mediator=counts["mediator"] / 10)):
        assert len(join_tables(counts, other).table.taxa) == 10


def test_outcome_is_not_analysed_as_a_taxon(build_study, counts, metadata):
    merged = counts.iloc[:, :2].assign(treated=metadata["treated"], score=range(60))
    with pytest.raises(InputError, match="outcome 'score' is also a taxon"):
        build_study(merged, merged, outcome="score")


def test_rank_selects_the_rows_of_a_stacked_table():
    counts = pd.DataFrame({"s1": [9, 9, 4]}, ["k__B", "k__B|g__G", "k__B|g__G|s__a"])
    tables = join_tables(counts, pd.DataFrame({"x": [1]}, ["s1"]), rank="genus")
    assert (tables.table.taxa.tolist(), tables.table.values.tolist()) == (["G"], [[9]])


def test_label_selects_the_counts():
    directory = INPUTS / "workbook_two_count_sheets"
    workbook, metadata = directory / "counts.xlsx", directory / "metadata.tsv"
    assert join_tables(workbook, metadata, label="Fungi").table.taxa[0] == "fDialister"
    assert join_tables(INPUTS / "counts_in_layer.h5ad", label="counts").table.values.min() >= 1
    with pytest.raises(InputError, match=re.escape("cp.read_metadata(path, label=...)")):
        join_tables(workbook, workbook, label="Fungi")


def test_min_abundance(build_study, counts, metadata, get_drop_reasons):
    proportions = counts.div(metadata["reads"], axis=0).mean()
    study = build_study(counts, metadata, depth="reads", min_abundance=0.01)
    assert set(study.taxa) == set(counts.columns[proportions >= 0.01])
    assert get_drop_reasons(study, "taxon")["nonmediator"] == "mean proportion under 0.01"
    assert build_study(counts, metadata, min_abundance=0.1).depth.tolist() == [*counts.sum(axis=1)]
    for value, message in [(0.9, "Lower min_abundance"), (5, "from 0 to 1")]:
        with pytest.raises(InputError, match=message):
            build_study(counts, metadata, min_abundance=value)
