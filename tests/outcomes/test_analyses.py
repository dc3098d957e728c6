"""Whole analyses of censored, count and ordinal outcomes whose true effects are known."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from typer.testing import CliRunner

import cramed_prob as cp
from cramed_prob.cli import app
from cramed_prob.robustness.stability import draw_study_subsample


def get_true_effects(study):
    nie = study.truth["nie"].sum()
    return pd.Series({"nde": study.nde, "nie": nie, "total": study.nde + nie})


def assert_near_truth(estimates, limits, truth):
    """Require each error to be within 1.5 half-widths, which is about three standard errors."""
    half_widths = np.diff(limits.to_numpy())[:, 0] / 2
    assert (np.abs(estimates - truth) < 1.5 * half_widths).all(), (estimates, truth, half_widths)


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_mediators_and_effects_are_recovered(simulate, analyse, family_name, procedure):
    study = simulate(family_name, 1500)
    result = analyse(family_name, study=study, procedure=procedure)
    assert set(result.mediators) == set(study.mediators)
    rows, truth = result.table.loc[study.mediators], study.truth.loc[study.mediators]
    assert rows["nie"].to_numpy() == approx(truth["nie"], rel=0.25)
    assert rows["beta"].to_numpy() == approx(truth["beta"], rel=0.15)
    assert_near_truth(rows["nie"], rows[["nie_lower", "nie_upper"]], truth["nie"])
    assert_near_truth(result.effects, result.effect_intervals, get_true_effects(study))
    assert result.table["nie"].sum() == approx(result.effects["nie"])
    assert result.effects["total"] == approx(result.regression.estimate)
    if family_name == "survival":
        table = result.survival_effects
        assert result.study.outcome_family.horizon == study.rmst["horizon"]
        assert_near_truth(table["rmst"], table[["rmst_lower", "rmst_upper"]], study.rmst[1:])
        assert rows["nie_rmst"].to_numpy() == approx(truth["nie_rmst"], rel=0.25)
        assert result.table["nie_rmst"].sum() == approx(table.at["nie", "rmst"])
        assert np.log(table["time_ratio"]).to_numpy() == approx(result.effects)


def test_saved_result_has_the_same_summary_and_draws(get_result, family_name, tmp_path):
    result = get_result(family_name)
    cp.save(tmp_path / "result.nc", result)
    loaded = cp.load(tmp_path / "result.nc").result
    assert loaded.summary() == result.summary()
    assert vars(loaded.study.outcome_family) == vars(result.study.outcome_family)
    options = {"draws": 50, "taxa": result.mediators[0], "progress": False}
    assert cp.bootstrap(loaded, **options).equals(cp.bootstrap(result, **options))


def test_both_kinds_of_interval_agree_and_are_reported(get_result, family_name, tmp_path):
    result = get_result(family_name)
    options = {"draws": 400, "taxa": result.mediators[0], "progress": False}
    bootstrap = cp.bootstrap(result, **options)
    posterior = cp.sample_posterior(result, predictive=family_name == "survival", **options)
    table = cp.intervals(result, bootstrap, posterior).query("effect in ('nie', 'nde', 'total')")
    pairs = [["lower", "upper"], ["rmst_lower", "rmst_upper"]][: 1 + (family_name == "survival")]
    for pair in pairs:
        first, second = (rows[pair].to_numpy() for _, rows in table.groupby("method"))
        assert (np.abs(first - second) < 0.3 * np.diff(first)).all()
    if family_name == "survival":
        centre = posterior["posterior_predictive"]["outcome"].median(["chain", "draw"])
        noise = stats.logistic(centre, posterior["posterior"]["sigma"].mean().item())
        times, is_censored = result.study.outcome, result.study.is_censored
        expected = np.where(is_censored, noise.logsf(times), noise.logpdf(times))
        actual = posterior["log_likelihood"]["outcome"].mean(["chain", "draw"]).values
        assert (actual - expected)[is_censored].mean() == approx(0, abs=0.05)
        assert (actual - expected)[~is_censored].mean() == approx(0, abs=0.05)
    if family_name in ("survival", "ordinal"):
        cp.write_report(tmp_path / "report.html", result, bootstrap=bootstrap, posterior=posterior)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert f"{result.study.outcome_family.description} regression" in page
        assert "Not assessed. The sensitivity analysis needs" in page
        assert ("RMST change" in page) == ("Kaplan-Meier" in page) == (family_name == "survival")


def test_clustered_total_has_a_larger_error(simulate, analyse, family_name):
    study = simulate(family_name, clusters=cp.simulate.ClusterDesign(size=8))
    result = analyse(family_name, study=study, cluster="cluster")
    independent = analyse(family_name, study.metadata.drop(columns="cluster"), study)
    assert result.regression.standard_error > 1.2 * independent.regression.standard_error
    assert_near_truth(result.effects, result.effect_intervals, get_true_effects(study))


def test_one_huge_count_does_not_make_the_total_significant(simulate, analyse):
    metadata = simulate("negative_binomial").metadata.copy()
    metadata.loc["sample1", "outcome"] = 10**7
    result = analyse("negative_binomial", metadata, covariates=None, procedure="calibrated")
    assert not result.regression.excludes_zero(0.95)


def test_unsupported_methods_say_so(simulate, analyse, get_result, family_name):
    with pytest.raises(cp.InputError, match=f"'paper' is defined for .* '{family_name}'"):
        analyse(family_name, procedure="paper")
    with pytest.raises(cp.InputError, match=f"sensitivity analysis needs .* '{family_name}'"):
        cp.sensitivity(get_result(family_name))
    study = simulate(family_name)
    options = {"exposure": "exposure", "outcome": "outcome", "outcome_family": family_name}
    options["event_observed"] = "event" if family_name == "survival" else None
    for method in ("ikt", "cramed-paper"):
        with pytest.raises(cp.InputError, match=f"'{method}' needs .* '{family_name}'"):
            cp.compare(study.counts, study.metadata, **options, methods=method)


def test_subsample_keeps_each_sample_with_its_censoring(simulate, get_result):
    subsample = draw_study_subsample(get_result("survival").study, 0.6, np.random.default_rng(0))
    expected = simulate("survival").metadata.loc[subsample.samples]
    assert subsample.is_censored.tolist() == (expected["event"] == 0).tolist()
    assert np.exp(subsample.outcome) == approx(expected["outcome"])


def test_unit_of_time_changes_only_the_restricted_means(simulate, analyse, get_result):
    metadata = simulate("survival").metadata
    days = analyse("survival", metadata.assign(outcome=30 * metadata["outcome"]))
    expected = get_result("survival").survival_effects * [1, 1, 1, 30, 30, 30]
    pd.testing.assert_frame_equal(days.survival_effects, expected, rtol=1e-3)


def test_survival_plot_draws_each_group_with_its_fit(simulate, get_result):
    result, metadata = get_result("survival"), simulate("survival").metadata
    axes = cp.plots.survival(result).axes
    assert len(axes) == 1 + len(result.mediators)
    curves = [line for line in axes[0].lines if line.get_label() == "Kaplan-Meier"]
    fits = [line for line in axes[0].lines if line.get_label() == "model"]
    for (_, rows), curve, fit in zip(metadata.groupby("exposure"), curves, fits, strict=True):
        assert curve.get_xdata()[1:] == approx(np.unique(rows["outcome"]))
        fitted = np.interp(curve.get_xdata(), *fit.get_data())
        assert np.abs(fitted - curve.get_ydata()).mean() < 5
    with pytest.raises(cp.InputError, match="time to event; got outcome_family 'ordinal'"):
        cp.plots.survival(get_result("ordinal"))


def test_residual_plot_shows_standard_normal_residuals(get_result, family_name):
    axes = cp.plots.outcome_residuals(get_result(family_name)).axes[0]
    [residuals] = [line.get_ydata() for line in axes.lines if line.get_label() == "residuals"]
    assert (residuals.mean(), residuals.std()) == approx((0, 1), abs=0.12)


def test_command_takes_the_event_and_the_horizon(simulate, tmp_path):
    study = simulate("survival")
    study.counts.to_csv(counts := tmp_path / "counts.csv")
    study.metadata.to_csv(metadata := tmp_path / "metadata.csv")
    arguments = ["run", str(counts), str(metadata), "--out", str(tmp_path / "output")]
    flags = "--exposure exposure --outcome outcome --event-observed event --horizon 7.5"
    run = CliRunner().invoke(app, arguments + flags.split(), catch_exceptions=False)
    assert "without the event up to 7.5" in " ".join(run.output.split())
    taxa = pd.read_csv(tmp_path / "output" / "taxa.tsv", sep="\t", index_col="taxon")
    assert (taxa.loc[study.mediators, "nie_rmst"] * study.truth["nie_rmst"]).dropna().gt(0).all()


def test_simulated_total_is_the_difference_between_randomised_groups(simulate):
    design = {"samples": 40_000, "confounding": 0, "censoring": 0}
    study = simulate("negative_binomial", **design)
    means = study.metadata.groupby("exposure")["outcome"].mean()
    assert means[1] - means[0] == approx(get_true_effects(study)["total"], abs=0.03 * means.mean())
    study = simulate("survival", **design, hazard="gompertz")
    logs = np.log(study.metadata["outcome"]).groupby(study.metadata["exposure"]).mean()
    assert logs[1] - logs[0] == approx(get_true_effects(study)["total"], abs=0.04)
    times = study.metadata["outcome"].clip(upper=study.rmst["horizon"])
    means = times.groupby(study.metadata["exposure"]).mean()
    assert means[1] - means[0] == approx(study.rmst["total"], abs=0.3)
