"""Duplicate taxa are tested as one; correlated taxa that mask each other get a note."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.models.mediator import Design
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection.collinearity import find_duplicate_groups
from cramed_prob.selection.data import Mediators, WorkingResponse
from cramed_prob.selection.pipeline import run_mediation_tests

OPTIONS = {"exposure": "treated", "depth": "reads", "progress": False}
TEST_COLUMNS = ["selected", "tested", "q", "p_outcome", "p_exposure", "q_abundance", "q_presence"]
COPY_FUNCTIONS = {
    "identical": lambda counts: counts,
    "proportional": lambda counts: 3 * counts,
    "nearly identical": lambda counts: counts + (np.arange(len(counts)) % 3 == 0) * (counts > 0),
}


def build_mediators(counts):
    sample_count = counts.shape[1]
    no_covariates = np.empty((sample_count, 0))
    design = Design(np.arange(sample_count) % 2.0, no_covariates, np.full(sample_count, 9.0))
    return Mediators(
        counts.astype(float), design, no_covariates, IndependentSamples(counts.shape[1])
    )


@pytest.mark.parametrize("kind", COPY_FUNCTIONS)
def test_duplicated_mediator_is_selected_and_counted_once(small_study, small_result, kind):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=COPY_FUNCTIONS[kind](counts["by_abundance"]))
    result = cp.mediate(counts, metadata, outcome="weight", **OPTIONS)
    table = result.table
    assert set(result.mediators) == {"by_abundance", "copy", "by_presence"}
    assert table.loc["copy", TEST_COLUMNS].equals(table.loc["by_abundance", TEST_COLUMNS])
    [note] = [note for note in result.notes if "cannot distinguish" in note]
    assert "'by_abundance'" in note and "'copy'" in note
    assert result.effects["nie"] == pytest.approx(small_result.effects["nie"], rel=0.05)


def test_duplicates_count_once_in_q_overall(small_study):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=counts["by_abundance"], other_copy=counts["by_abundance"])
    metadata = metadata.assign(negated=-metadata["weight"])
    results = cp.mediate_many(
        counts, metadata, outcomes=["weight", "negated"], adjustment="bh", **OPTIONS
    )
    # Two copies of one family of tests have the same Benjamini-Hochberg q-values as one.
    pd.testing.assert_series_equal(
        results.table["q_overall"], results.table["q"], check_names=False
    )


def test_result_maps_each_taxon_to_its_representative():
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(2, 0.05, (5, 80))
    counts[3] = 2 * counts[1]
    outcome = counts[1] / counts[1].std() + rng.normal(size=80)
    _, [result] = run_mediation_tests(
        build_mediators(counts),
        [WorkingResponse(outcome)],
        IndependentSamples(80).create_folds(0),
        cp.CALIBRATED,
        0.05,
        0,
    )
    assert result.representative.tolist() == [0, 3, 2, 3, 4]
    assert result.lasso.coef[1] == 0 < result.lasso.coef[3]
    assert result.p_outcome[1] == result.p_outcome[3] < 0.001


def test_paper_procedure_names_duplicates_in_a_note(small_study):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=counts["by_abundance"])
    result = cp.mediate(counts, metadata, outcome="weight", procedure="paper", **OPTIONS)
    assert any("('by_abundance', 'copy'). The published test" in note for note in result.notes)


def test_shared_outlier_or_exposure_effect_does_not_make_duplicates():
    rng = np.random.default_rng(1)
    counts = rng.negative_binomial(20, 0.1, (300, 100))
    counts[:2, 0] = 10**7
    counts[2:4] *= np.arange(100) % 2
    counts[4:6] = 0
    counts[[100, 200]] = counts[7]
    groups = find_duplicate_groups(build_mediators(counts), np.ones(300, bool))
    assert [members.tolist() for members in groups] == [[7, 100, 200]]


def test_correlated_pair_that_masks_itself_gets_a_note():
    rng, exposure = np.random.default_rng(2), np.arange(100) % 2
    log_rates = rng.normal(6, 1, (100, 10))
    shared = rng.normal(size=100) + 1.5 * exposure
    log_rates[:, :2] = 6 + shared[:, None] + rng.normal(0, 0.12, (100, 2))
    samples = [f"sample{index}" for index in range(100)]
    counts = pd.DataFrame(rng.poisson(np.exp(log_rates)), samples, list("abcdefghij"))
    columns = {"treated": exposure, "weight": 0.8 * shared + rng.normal(size=100), "reads": 10**6}
    result = cp.mediate(
        counts, pd.DataFrame(columns, samples), outcome="weight", **OPTIONS, procedure="calibrated"
    )
    assert result.mediators == []
    assert any("mask each other: ('a', 'b')." in note for note in result.notes)


def test_distinct_taxa_get_no_collinearity_note(small_result):
    assert not any(note.startswith("Some") for note in small_result.notes)
