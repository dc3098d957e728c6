"""Joining the tables, excluding samples, and sequencing depth."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp


def test_incomplete_samples_are_dropped_and_reported(
    run_mediation, counts, metadata, get_drop_reasons, tmp_path
):
    counts.loc["s9"] = 0
    cells = metadata.astype(object)
    cells.loc["s3", "weight"], cells.loc["s4", "weight"] = "", "NA"
    cells.loc["s5", "treated"], cells.loc["s6", "age"] = "na", ""
    cells.loc["s7", "site"] = "NA"  # not used, so no reason to drop it
    cells.drop("s1").to_csv(tmp_path / "metadata.csv")
    options = {"covariates": ["age"], "depth": None}
    result = run_mediation(counts.drop("s2"), tmp_path / "metadata.csv", **options)
    assert get_drop_reasons(result) == {
        "s1": "not in the metadata",
        "s2": "not in the count table",
        "s3": "no weight",
        "s4": "no weight",
        "s5": "no treated",
        "s6": "no age",
        "s9": "no reads",
    }
    assert "2 samples (no weight): 's3', 's4'" in " ".join(result.summary().split())
    complete = run_mediation(counts.drop(list(get_drop_reasons(result))), metadata, **options)
    pd.testing.assert_frame_equal(result.table, complete.table)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("site", {"covariates": "age + C(site)"}),
        ("age", {"outcome_covariates": "bs(age, df=4)"}),
        ("reads", {"depth": "reads"}),
        ("mouse", {"subject": "mouse"}),
    ],
)
def test_missing_value_in_used_column_drops_sample(
    build_study, counts, metadata, get_drop_reasons, column, options
):
    metadata["mouse"] = metadata.index
    metadata[column] = metadata[column].drop("s8")
    study = build_study(counts, metadata, **options)
    assert get_drop_reasons(study) == {"s8": f"no {column}"}
    assert study.outcome.tolist() == metadata["weight"].drop("s8").tolist()


def test_disjoint_ids_error_lists_ids_of_both_tables(run_mediation, counts, metadata):
    with pytest.raises(cp.InputError) as error:
        run_mediation(counts.rename(lambda name: f"X{name}"), metadata)
    assert "'Xs1'" in str(error.value)
    assert "'s1'" in str(error.value)


@pytest.mark.parametrize("table", [0, 1])
def test_duplicate_ids_are_named(run_mediation, counts, metadata, table):
    tables = [counts, metadata]
    tables[table] = tables[table].rename({"s2": "s17"})
    with pytest.raises(cp.InputError, match="'s17'"):
        run_mediation(*tables)


@pytest.mark.parametrize("role", ["exposure", "outcome", "depth", "subject"])
def test_unknown_column_error_suggests_closest_name(run_mediation, counts, metadata, role):
    with pytest.raises(cp.InputError, match=f"'Read' for the {role}. Did you mean 'reads'"):
        run_mediation(counts, metadata, **{role: "Read"})


def test_negative_count_error_names_cell(run_mediation, counts, metadata):
    counts.loc["s12", "otu3"] = -4
    with pytest.raises(cp.InputError) as error:
        run_mediation(counts, metadata)
    assert "'s12'" in str(error.value)
    assert "'otu3'" in str(error.value)


def test_all_zero_table_is_rejected(run_mediation, counts, metadata):
    with pytest.raises(cp.InputError, match="zero reads"):
        run_mediation(counts * 0, metadata, depth=None)


def test_depth_is_the_column_or_the_total_before_filtering(build_study, counts, metadata):
    with_rare = counts.assign(rare=[500] + [0] * 59)
    assert (
        build_study(with_rare, metadata, depth="reads").depth.tolist() == metadata["reads"].tolist()
    )
    assert build_study(with_rare, metadata).depth.tolist() == with_rare.sum(axis=1).tolist()
    after_filter = build_study(with_rare, metadata, depth_before_filter=False)
    assert after_filter.depth.tolist() == counts.sum(axis=1).tolist()


def test_sample_with_zero_depth_after_filter_is_dropped(
    build_study, counts, metadata, get_drop_reasons
):
    counts.loc["s1"] = 0
    counts["rare"] = [500] + [0] * 59
    study = build_study(counts, metadata, depth_before_filter=False, covariates=["age"])
    assert get_drop_reasons(study) == {"s1": "no reads of a kept taxon"}
    assert study.outcome.tolist() == metadata["weight"].iloc[1:].tolist()


def test_depth_below_sample_total_is_rejected(build_study, counts, metadata):
    metadata["reads"] = counts.sum(axis=1)
    assert len(build_study(counts, metadata, depth="reads").samples) == 60
    metadata.loc["s20", "reads"] -= 1
    with pytest.raises(cp.InputError, match="below the sample's own total count for 's20' "):
        build_study(counts, metadata, depth="reads")


def test_deeper_sequencing_of_one_group_is_not_a_change_in_abundance(
    run_mediation, counts, metadata
):
    factor = 1 + 9 * metadata["treated"]
    result = run_mediation(
        counts.mul(factor, axis=0), metadata.assign(reads=metadata["reads"] * factor)
    )
    assert result.table.at["mediator", "alpha1"] == pytest.approx(np.log(8), abs=0.4)
    assert result.table["alpha1"].drop("mediator").abs().max() < 0.5
    assert set(result.mediators) <= {"mediator"}
    assert result.mediators or any("Depth and covariates" in note for note in result.notes)
