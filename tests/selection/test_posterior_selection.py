"""Selection from the joint posterior, the Student-t default, and sets of taxa."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cramed_prob as cp
from cramed_prob.posterior import classes
from cramed_prob.selection import probabilities
from cramed_prob.selection.exposure_statistics import compute_regression_statistics

MEDIATORS = {"by_abundance", "by_presence"}


def test_q_is_the_mean_error_of_the_more_probable_taxa():
    q = probabilities.compute_posterior_q_values(np.array([0.9, 1.0, 0.2, 0.9, 0.6]))
    assert q == approx([0.2 / 3, 0.0, 0.8, 0.2 / 3, 0.15])


def test_improbable_taxon_is_not_selected_beside_many_certain_ones():
    assert probabilities.compute_posterior_q_values(np.append(np.ones(50), 0.1))[-1] == 0.9


def test_lone_finding_is_discounted_among_many_null_outcomes():
    assert probabilities.compute_multiplicity_factors([0.97]) == approx(1, abs=1e-3)
    assert probabilities.compute_multiplicity_factors([0.97] + [0.1] * 99)[0] * 0.97 < 0.3
    assert probabilities.compute_multiplicity_factors([0.97] * 60 + [0.1] * 40)[0] > 0.9


def test_default_separates_the_roles_of_the_taxa(small_result, small_study):
    table = small_result.table
    assert small_result.procedure == cp.BAYESIAN and set(small_result.mediators) == MEDIATORS
    assert small_result.any_mediation_probability > 0.99
    is_probable = table[["exposure_probability", "outcome_probability"]] > 0.7
    assert is_probable.loc["effect_on_outcome"].tolist() == [False, True]
    assert is_probable.loc["exposure_associated"].tolist() == [True, False]
    assert (table.loc["by_abundance", ["q_abundance", "q_presence"]] < 0.05).tolist() == [
        True,
        False,
    ]
    assert (table.loc["by_presence", ["q_abundance", "q_presence"]] < 0.05).tolist() == [
        False,
        True,
    ]
    truth = small_study[2]
    assert truth.between(*table.loc[truth.index, ["nie_lower", "nie_upper"]].T.values).all()
    assert table["nie"].between(table["nie_lower"], table["nie_upper"]).all()


def test_clear_finding_does_not_depend_on_the_seed(small_result, analyse_small):
    other = analyse_small(seed=5).table.reindex(small_result.table.index)
    assert other["selected"].equals(small_result.table["selected"])
    assert list(other["mediation_probability"]) == approx(
        list(small_result.table["mediation_probability"]), abs=0.05
    )


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_two_outliers_are_named_and_change_little(
    small_study, analyse_small, small_result, procedure
):
    metadata = small_study[1].copy()
    metadata.loc[["s3", "s9"], "weight"] += [80, 500]
    result = analyse_small(metadata, procedure=procedure)
    assert set(result.mediators) == MEDIATORS
    assert result.effects.tolist() == approx(small_result.effects.tolist(), abs=0.25)
    assert set(result.sample_weights.nsmallest(2).index) == {"s3", "s9"}
    assert any("'s9', 's3'" in note for note in result.notes)


def test_outcome_tied_at_a_limit_does_not_make_the_rest_outliers(small_study, analyse_small):
    weight = small_study[1]["weight"].clip(lower=small_study[1]["weight"].quantile(0.6))
    result = analyse_small(small_study[1].assign(weight=weight))
    means = weight.groupby(small_study[1]["treated"]).mean()
    assert result.effects["total"] == approx(means[1] - means[0], rel=0.15)


def test_taxa_that_cannot_be_told_apart_form_a_set():
    rng = np.random.default_rng(3)
    treated, level = np.arange(120) % 2, rng.normal(size=120)
    log_mean = rng.normal(5, 1, (120, 5))
    log_mean[:, :3] = (5 + level + 1.5 * treated)[:, None] + rng.normal(0, 0.13, (120, 3))
    counts = pd.DataFrame(rng.poisson(np.exp(log_mean)), columns=list("abcde"))
    metadata = pd.DataFrame({"t": treated, "y": 0.5 * level + rng.normal(size=120), "n": 10**5})
    result = cp.mediate(counts, metadata, exposure="t", outcome="y", depth="n", scale="log")
    [row] = result.mediator_sets.itertuples()
    assert result.mediators == [] and len(row.taxa) > 1 and set(row.taxa) <= {"a", "b", "c"}
    assert row.probability > 0.95 and row.nie_lower < 0.75 < row.nie_upper


def test_chains_that_disagree_are_extended_and_then_reported(analyse_small, monkeypatch):
    thinnings, sample = [], classes.sample_by_gibbs

    def record_thinning(problem, start, shape, thinning, rng):
        thinnings.append(thinning)
        draws = sample(problem, start, (4, 50), 1, rng)
        draws.classes.mediation_probability[0] = 0.0
        return draws

    monkeypatch.setattr(classes, "sample_by_gibbs", record_thinning)
    result = analyse_small()
    assert thinnings == [1, 4, 16] and any("chains disagree" in note for note in result.notes)
    assert result.table.at["by_presence", "mediation_probability"] == 0 and not result.mediators

    monkeypatch.setattr(classes, "_MAX_UNCONVERGED_COUNT", 1)
    assert not analyse_small().mediators and thinnings[3:] == [1]


def test_chains_run_as_two_tasks_give_the_same_posterior(analyse_small, small_result, monkeypatch):
    monkeypatch.setattr(classes, "_MIN_PARALLEL_CELLS", 0)
    with cp.computing(jobs=1):
        serial = analyse_small().table
    with cp.computing(jobs=2):
        pd.testing.assert_frame_equal(analyse_small().table, serial, check_exact=True)
    columns = ["mediation_probability", "nie"]
    difference = (serial[columns] - small_result.table[columns]).abs().max(axis=None)
    assert 0 < difference < 0.05


def test_unequal_depth_is_not_evidence_of_an_effect(small_result):
    """Deeply sequenced samples also hold more of each taxon, so a regression on depth fails."""
    rng, data = np.random.default_rng(0), small_result.study.mediators
    richness = rng.normal(size=120)
    depth = np.exp(9 + 0.5 * richness - 1.2 * data.design.exposure)
    counts = rng.poisson(depth * np.exp(rng.normal(-8, 1, (400, 120)) + 0.3 * richness))
    data = data._replace(counts=1.0 * counts, design=data.design._replace(log_depth=np.log(depth)))
    assert np.abs(compute_regression_statistics(data).z.mean(0)).max() < 0.6


def test_adjustment_selects_by_p_values(analyse_small):
    assert analyse_small(adjustment="holm").procedure == replace(cp.CALIBRATED, adjustment="holm")
