"""`cluster=` through the whole product."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cramed_prob as cp
from cramed_prob.robustness.stability import draw_study_subsample
from cramed_prob.selection import exposure_statistics, exposure_tests
from cramed_prob.simulate import ClusterDesign, plasmode


def test_cages_keep_every_sample_and_give_the_mediator(caged_result):
    assert caged_result.mediators == ["mediator"] and len(caged_result.study.samples) == 96
    row = caged_result.table.loc["mediator"]
    assert row["nie_lower"] < np.log(6) < row["nie_upper"]
    assert caged_result.table["nie"].sum() == approx(caged_result.effects["nie"])
    text = " ".join(caged_result.summary().split())
    assert "16 by cage (within-cluster correlation 0." in text and "between clusters" in text


def test_formula_and_reordered_rows_give_the_same_result(analyse, simulate, caged_result):
    counts, metadata = simulate()
    result = analyse((counts[::-1], metadata), covariates="(1 | cage)")
    pd.testing.assert_frame_equal(result.table, caged_result.table)


def test_clusters_widen_the_interval_of_a_comparison_between_them(analyse, simulate, caged_result):
    naive = analyse(simulate(), assume_independent=True)
    assert caged_result.regression.standard_error > 1.5 * naive.regression.standard_error
    assert any("'cage'" in note and "as requested" in note for note in naive.notes)


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_subject_whose_exposure_changes_is_a_cluster(analyse, simulate, procedure):
    result = analyse(simulate(is_within=True), subject="cage", procedure=procedure)
    assert result.mediators == ["mediator"] and result.study.clusters.comparison == "within"
    assert any("analysed as clusters" in note for note in result.notes)


def test_difference_between_subjects_does_not_confound_a_comparison_within(analyse, simulate):
    counts, metadata = simulate(cage_count=48, size=2, is_within=True, beta=0.0)
    cage_means = np.log1p(counts["mediator"]).groupby(metadata["cage"]).transform("mean")
    tables = counts, metadata.assign(weight=metadata["weight"] + 3 * cage_means)
    assert analyse(tables, assume_independent=True).mediators == ["mediator"]
    assert analyse(tables, cluster="cage").mediators == []


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_two_cages_per_arm_select_nothing(analyse, simulate, procedure):
    result = analyse(simulate(cage_count=4, size=24), cluster="cage", procedure=procedure)
    assert result.mediators == [] and result.mediator_sets.empty
    assert any("only 4 independent clusters" in note for note in result.notes)


def test_outcome_with_one_value_per_mouse_is_pooled_within_cages(analyse, simulate):
    counts, metadata = simulate()
    metadata["weight"] = metadata.groupby("mouse")["weight"].transform("mean")
    study = analyse((counts, metadata), cluster=["cage", "mouse"]).study
    assert (study.subject, len(study.samples), study.clusters.names) == ("mouse", 48, ("cage",))


def test_binary_outcome_has_effects_on_the_marginal_risk(analyse, simulate):
    counts, metadata = simulate()
    metadata["weight"] = metadata["weight"] > metadata["weight"].median()
    result = analyse((counts, metadata), cluster="cage")
    risks = metadata.groupby("treated")["weight"].mean()
    assert result.effects["total"] == approx(risks[1] - risks[0], abs=0.02)
    assert 0 < result.effects["nie"] < 1


def test_draws_sensitivity_stability_and_saving_keep_the_clusters(caged_result, tmp_path):
    cp.save(tmp_path / "result.nc", caged_result)
    result = cp.load(tmp_path / "result.nc").result
    assert result.summary() == caged_result.summary()
    options = {"taxa": "mediator", "progress": False}
    posterior = cp.sample_posterior(result, log_likelihood=True, predictive=True, **options)
    table = cp.intervals(result, cp.bootstrap(result, 400, **options), posterior)
    totals = table[table["effect"] == "total"]
    half_width = 2.15 * result.regression.standard_error  # t with 14 degrees of freedom
    assert (totals["upper"] - totals["lower"]).tolist() == approx([2 * half_width] * 2, rel=0.2)
    assert float(posterior["posterior"]["cluster_sd"].mean()) == approx(0.7, abs=0.25)
    predicted = posterior["posterior_predictive"]["outcome"].mean(["chain", "draw"])
    assert np.std(predicted.values - result.study.outcome) < 0.6  # the noise within cages is 0.5
    curve = cp.sensitivity(result, draws=200, **options).table.loc["mediator"]
    assert curve["nie"] == approx(result.table.at["mediator", "nie"], rel=0.1)
    assert cp.stability(result, subsamples=1, seeds=2).table.at["mediator", "seeds"] > 0
    subsample = draw_study_subsample(result.study, 0.8, np.random.default_rng(0))
    assert subsample.clusters.units.sizes.tolist() == [6] * 12


def test_each_of_many_outcomes_equals_its_own_analysis(simulate, caged_result):
    options = {"exposure": "treated", "depth": "reads", "cluster": "cage", "progress": False}
    table = cp.mediate_many(*simulate(), outcomes=["age", "weight"], **options)["weight"].table
    pd.testing.assert_frame_equal(table.drop(columns="q_overall"), caged_result.table)


def test_exposure_statistics_are_calibrated_under_cage_effects(caged_result):
    rng, data = np.random.default_rng(1), caged_result.study.mediators
    cage = data.scheme.units.codes
    counts = rng.poisson(
        np.exp(3 + rng.normal(size=(600, 16))[:, cage] + rng.normal(size=(600, 96)))
    )
    data = data._replace(counts=1.0 * counts)
    z = exposure_statistics.compute_regression_statistics(data).z[:, 0]
    p_values = exposure_tests.run_exposure_tests(data, cp.BAYESIAN, 0).p_values[:, 0]
    assert z.std() == approx(1, abs=0.1) and 0.01 < np.mean(p_values <= 0.05) < 0.075


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "cage", "procedure": "paper"}, "assumes independent samples"),
        ({"cluster": ["cage", "visit"]}, "must be nested"),
        ({"cluster": "arm"}, "cannot be told apart from the cluster 'arm'"),
        ({"cluster": "treated"}, "cannot be a cluster"),
        ({"cluster": "reads"}, "one value only"),
        ({"cluster": "cgae"}, "cgae"),
        ({"cluster": 3}, "cluster must be a column name"),
        ({"covariates": "age + (age|cage)"}, "random intercepts"),
    ],
)
def test_invalid_clusters_are_refused_with_the_reason(analyse, simulate, options, message):
    counts, metadata = simulate()
    metadata = metadata.assign(visit=np.arange(96) % 6, arm=metadata["treated"])
    with pytest.raises(cp.InputError, match=message):
        analyse((counts, metadata), **options)


@pytest.mark.parametrize("exposure", ["between", "within"])
def test_plasmode_follows_its_cluster_design(exposure):
    design = ClusterDesign(size=4, exposure=exposure, correlation=0.6)
    pilot = cp.simulate.paper_design(400, 25).counts
    study = plasmode(pilot, clusters=design, mediators=0, drivers_only=0, direct=0.0)
    groups = study.metadata.groupby("cluster")
    assert set(groups["exposure"].sum()) == ({0, 4} if exposure == "between" else {2})
    assert groups["outcome"].var().mean() == approx(0.4, abs=0.08)
    assert groups["outcome"].mean().var() == approx(0.7, abs=0.25)


def test_standard_error_of_the_fold_change_allows_for_cages(simulate, analyse, caged_result):
    """Cage means have a standard deviation of 0.5 and an error of 0.24, in 8 cages per group."""
    independent = analyse(simulate(), assume_independent=True, procedure="paper")
    assert caged_result.table["se_alpha1"].median() == approx(np.hypot(0.5, 0.24) / 2, rel=0.15)
    assert independent.table["se_alpha1"].median() < 0.18
