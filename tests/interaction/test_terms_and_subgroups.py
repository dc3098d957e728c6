"""Interaction terms and subgroups, on plasmodes with known effects."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

import cramed_prob as cp

ROLES = {"exposure": "exposure", "outcome": "outcome", "depth": "depth", "progress": False}
PROCEDURES = ["bayesian", "calibrated"]


@cache
def simulate_study(**design):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 0.8, (240, 12)))
    pilot = pd.DataFrame(counts).rename(index="s{}".format, columns="otu{}".format)
    roles = {"mediators": 1, "moved_only": 3, "drivers_only": 1, "effect": (1.2, 1.2)}
    return cp.simulate.plasmode(pilot, fold=2, **roles | design)


def analyse_study(study, **options):
    return cp.mediate(study.counts, study.metadata, **ROLES | options)


@cache
def get_combined_result():
    study = simulate_study(active_in="exposed", subgroup_ratio=2.0)
    return analyse_study(study, effect_modifier="subgroup")


def assert_near_truth(row, expected):
    """The error is below about three standard errors."""
    assert abs(row["estimate"] - expected) < 0.75 * (row["upper"] - row["lower"])


@pytest.mark.parametrize("procedure", PROCEDURES)
@pytest.mark.parametrize("active_in", ["exposed", "unexposed"])
def test_taxon_that_acts_in_one_group_is_selected_and_covered(active_in, procedure):
    study = simulate_study(active_in=active_in)
    result, [taxon] = analyse_study(study, procedure=procedure), study.mediators
    assert result.mediators == [taxon] == result.interactions["taxon"].unique().tolist()
    for _, row in result.interactions.iterrows():
        assert_near_truth(row, study.truth.at[taxon, row["effect"]])
    row = result.table.loc[taxon]
    assert row["nie_lower"] < study.truth.at[taxon, "nie"] < row["nie_upper"]
    assert row["niea"] + row["niep"] == approx(row["nie"])
    assert result.effects["total"] == approx(result.regression.estimate)


@pytest.mark.parametrize("procedure", PROCEDURES)
def test_taxon_with_opposite_slopes_is_selected(procedure):
    study = simulate_study()
    [taxon], metadata = study.mediators, study.metadata
    level = np.log1p(study.counts[taxon] * metadata["depth"].median() / metadata["depth"])
    level -= level.groupby(metadata["exposure"]).transform("mean")
    noise = np.random.default_rng(1).normal(size=len(level))
    metadata = metadata.assign(outcome=(2 * metadata["exposure"] - 1) * level + noise)
    assert cp.mediate(study.counts, metadata, **ROLES, procedure=procedure).mediators == [taxon]


def test_estimates_without_interaction_equal_those_of_interaction_false():
    automatic, disabled, forced = (
        analyse_study(simulate_study(), interaction=mode) for mode in ("auto", False, True)
    )
    assert automatic.interactions is None and automatic.subgroups is None
    tables = [each.table.drop(columns=["nie_lower", "nie_upper"]) for each in (automatic, disabled)]
    assert_frame_equal(*tables, check_exact=True)
    assert forced.mediators == automatic.mediators
    assert_near_truth(forced.interactions.iloc[1], 0.0)
    assert forced.interactions["taxon"].nunique() >= 5  # the exposure's and the outcome's taxa


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({"confounding": 1.0}, {"covariates": "confounder", "procedure": "calibrated"}),
        ({"clusters": cp.simulate.ClusterDesign()}, {"cluster": "cluster"}),
        ({"clusters": cp.simulate.ClusterDesign(exposure="within")}, {"cluster": "cluster"}),
        ({"outcome_family": "survival"}, {"event_observed": "event"}),
        ({"outcome_family": "left_censored"}, {}),
    ],
)
def test_subgroup_effects_match_the_truth(design, options):
    study = simulate_study(subgroup_ratio=0.0, **design)
    result = analyse_study(study, effect_modifier="subgroup", **options)
    [taxon], rows = study.mediators, result.subgroups.set_index(["taxon", "effect", "subgroup"])
    nie = study.truth.at[taxon, "nie_a"]
    for subgroup, expected in {"a": nie, "b": 0.0, "b - a": -nie}.items():
        assert_near_truth(rows.loc[taxon, "nie", subgroup], expected)
    assert_near_truth(rows.loc["(all)", "nde", "b - a"], 0.0)
    assert np.sign(rows.loc[taxon, "nie", "b - a"][["lower", "upper"]]).sum() == -2 * np.sign(nie)


@pytest.mark.parametrize("family_name", ["bernoulli", "ordinal", "negative_binomial"])
def test_nonlinear_link_has_no_pure_effect_of_a_taxon_that_acts_in_the_exposed(family_name):
    study, rng = simulate_study(active_in="exposed", drivers_only=0), np.random.default_rng(2)
    latent = study.metadata["outcome"] - study.metadata["outcome"].mean()
    outcomes = {
        "bernoulli": (latent > 0).astype(int),
        "ordinal": np.digitize(latent, [-1, 0, 1]),
        "negative_binomial": rng.poisson(np.exp(2 + 0.5 * latent)),
    }
    metadata = study.metadata.assign(outcome=outcomes[family_name], site=["x", "y", "z"] * 80)
    options = {"outcome_family": family_name, "effect_modifier": "site"}
    result = cp.mediate(study.counts, metadata, **ROLES, **options)
    pure, mediated = (row for _, row in result.interactions.head(2).iterrows())
    assert_near_truth(pure, 0.0)
    assert mediated["lower"] * mediated["upper"] > 0
    by_level = result.subgroups.query("effect == 'nie_total'").set_index("subgroup")["estimate"]
    assert by_level.index.tolist() == ["x", "y", "z", "y - x", "z - x"]
    assert by_level.iloc[:3].mean() == approx(result.effects["nie"], rel=0.2)


def test_draws_of_both_kinds_agree_with_the_result_and_are_saved(tmp_path):
    result = get_combined_result()
    options = {"taxa": result.mediators, "progress": False}
    bootstrap = cp.bootstrap(result, 400, **options)
    posterior = cp.sample_posterior(result, predictive=True, **options)
    table = cp.intervals(result, bootstrap, posterior).set_index(["effect", "taxon", "method"])
    own = result.subgroups.set_index(["effect", "subgroup"]).loc["nie_total", "b - a"]
    for method in ("bootstrap", "posterior"):
        row = table.loc["nie_total[b - a]", "(all)", method]
        assert row["estimate"] == own["estimate"]
        limits = own[["lower", "upper"]].tolist()
        assert row[["lower", "upper"]].tolist() == approx(limits, abs=0.3 * np.ptp(limits))

    cp.save(tmp_path / "result.nc", result, bootstrap=bootstrap, posterior=posterior)
    loaded = cp.load(tmp_path / "result.nc")
    assert_frame_equal(loaded.result.subgroups, result.subgroups)
    assert_frame_equal(loaded.result.interactions, result.interactions)
    assert_frame_equal(cp.intervals(*loaded), cp.intervals(result, bootstrap, posterior))
    assert cp.bootstrap(loaded.result, 400, **options).equals(bootstrap)


def test_summary_and_report_show_the_effects(tmp_path):
    result = get_combined_result()
    cp.write_report(tmp_path / "report.html", result)
    page = (tmp_path / "report.html").read_text()
    for text in (result.summary(), page):
        assert "Mediated interaction" in text and "b - a" in text
    assert "assumes that each taxon has one slope" in page
    assert [axes.get_title() for axes in cp.plots.subgroups(result).axes][-1] == "subgroup\nb - a"
    for plot in (cp.plots.interactions, cp.plots.subgroups):
        axes = plot(result, labels={result.mediators[0]: "Custom"}).axes[0]
        assert "Custom" in [label.get_text() for label in axes.get_yticklabels()]


def test_stability_selects_the_terms_again():
    result = get_combined_result()
    runs = cp.stability(result, subsamples=1, seeds=1, progress=False).runs
    assert runs[result.mediators].all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interaction": "yes"}, "interaction must be 'auto', True or False"),
        ({"interaction": True, "procedure": "paper"}, "interaction=True does not apply"),
        ({"effect_modifier": "rare", "procedure": "paper"}, "'rare' does not apply"),
        ({"effect_modifier": "exposure"}, "is also the exposure"),
        ({"effect_modifier": "missing"}, "missing"),
        ({"effect_modifier": "age"}, "must have 2 to 6 levels"),
        ({"effect_modifier": "rare"}, "rare = True, in which 5 samples are too few"),
    ],
)
def test_invalid_option_is_refused(options, message):
    study = simulate_study()
    metadata = study.metadata.assign(age=np.linspace(20, 60, 240), rare=np.arange(240) < 5)
    with pytest.raises(cp.InputError, match=message):
        cp.mediate(study.counts, metadata, **ROLES, **options)
