"""Prevalence filtering, alignment of results with taxa, and taxon names."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp


def insert_rare_taxa(counts):
    """Insert taxa present in five samples, whose names sort before and between the others."""
    for index, name in enumerate(["a", "mz", "otu1b", "otu5b"]):
        counts.insert(2 * index, name, np.roll([7] * 5 + [0] * 55, 9 * index))
    return counts


def test_filtered_taxa_are_reported_and_do_not_change_result(
    run_mediation, baseline, counts, metadata, get_drop_reasons
):
    result = run_mediation(insert_rare_taxa(counts), metadata)
    dropped = dict.fromkeys(["a", "mz", "otu1b", "otu5b"], "present in under 6 of 60")
    assert get_drop_reasons(result, "taxon") == dropped
    pd.testing.assert_frame_equal(result.table, baseline.table)


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
def test_table_rows_align_with_taxa(run_mediation, counts, metadata, procedure):
    counts = insert_rare_taxa(counts).rename(columns={"mediator": "otu5a", "nonmediator": "otu2a"})
    taxonomy = pd.DataFrame({"genus": "Genus_" + counts.columns}, counts.columns).iloc[::-1]
    result = run_mediation(counts, metadata, taxonomy=taxonomy, procedure=procedure, resamples=999)
    table = result.table
    assert result.mediators == ["otu5a"]
    assert (table["beta"].idxmax(), table["beta"].idxmin()) == ("otu5a", "otu2a")
    assert table["nie"].idxmax() == table["p_exposure"].idxmin() == "otu5a"
    assert table["label"].tolist() == ("Genus_" + table.index).tolist()
    assert table["prevalence"].tolist() == (counts[table.index] > 0).mean().tolist()
    proportions = counts[table.index].div(metadata["reads"], axis=0)
    means = proportions.where(proportions > 0).groupby(metadata["treated"]).mean()
    observed = np.log(means.loc[1] / means.loc[0])
    assert table["alpha1"].to_numpy() == pytest.approx(observed.to_numpy(), abs=0.03)


@pytest.mark.parametrize(
    ("min_prevalence", "minimum_count"), [(0, 1), (0.1, 6), (0.11, 6), (0.35, 21), (1, 60)]
)
def test_prevalence_threshold_is_rounded_down(
    build_study, counts, metadata, min_prevalence, minimum_count
):
    counts["at_threshold"], counts["below_threshold"] = (
        1 * (np.arange(60) < n) for n in (minimum_count, minimum_count - 1)
    )
    taxa = build_study(counts, metadata, min_prevalence=min_prevalence).taxa
    assert "at_threshold" in taxa
    assert "below_threshold" not in taxa


def test_filter_removing_all_taxa_is_rejected(run_mediation, counts, metadata):
    with pytest.raises(cp.InputError, match="Lower min_prevalence"):
        run_mediation(counts[["otu7", "otu8"]], metadata, min_prevalence=1)


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_one_two_or_three_taxa(run_mediation, counts, metadata, size, procedure):
    result = run_mediation(counts.iloc[:, :size], metadata, procedure=procedure, scale="log")
    assert len(result.table) == size
    assert result.mediators == ["mediator"]
    nie, beta = result.table.loc["mediator", ["nie", "beta"]]
    assert nie / beta == pytest.approx(np.log(8), rel=0.15)
    if procedure == "paper":  # its LASSO path stops at half the taxa, which shrinks beta
        assert 0 < beta < 2.5
    else:
        assert beta == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
def test_single_taxon_requires_depth(run_mediation, counts, metadata, procedure):
    with pytest.raises(cp.InputError, match=r"one taxon.*depth="):
        run_mediation(counts[["mediator"]], metadata, depth=None, procedure=procedure)


def test_depth_from_few_taxa_adds_note(build_study, counts, metadata):
    assert "total of only 3 taxa" in build_study(counts.iloc[:, :3], metadata).notes[0]


def test_counts_are_summed_to_a_rank(run_mediation, baseline, counts, metadata):
    half = counts["mediator"] // 2
    split = counts.assign(mediator=counts["mediator"] - half, duplicate=half)
    taxonomy = pd.DataFrame({"genus": [*counts, "mediator"]}, split.columns)
    result = run_mediation(split, metadata, taxonomy=taxonomy, rank="genus")
    pd.testing.assert_frame_equal(result.table[baseline.table.columns], baseline.table)


@pytest.mark.parametrize(
    "name",
    ["ACGT" * 100, "007", "1.10", "weight", "treated", "k__A; g__[B] <i>&", "ß菌²", "9" * 5000],
    ids=lambda name: name[:12],
)
def test_arbitrary_taxon_names_are_preserved(run_mediation, baseline, counts, metadata, name):
    result = run_mediation(counts.rename(columns={"mediator": name}), metadata)
    assert result.mediators == [name]
    assert result.table.at[name, "nie"] == pytest.approx(
        baseline.table.at["mediator", "nie"], rel=0.01
    )
    assert max(map(len, result.summary().splitlines())) < 120
