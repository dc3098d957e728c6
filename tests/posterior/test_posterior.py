import arviz as az
import numpy as np
import pytest
import xarray as xr

import cramed_prob as cp
from cramed_prob.posterior import nuts, sampler


def test_effects_have_named_axes_and_add_up(idata, small_result):
    draws = idata["posterior"]
    assert draws["nie"].dims == ("chain", "draw", "taxon")
    assert draws["taxon"].values.tolist() == small_result.table.index.tolist()
    np.testing.assert_allclose(draws["nie"], draws["niea"] + draws["niep"])
    effects = idata["all_taxa"]["nie"] * idata["all_taxa"]["in_model"]
    np.testing.assert_allclose(draws["nie_total"], effects.sum("taxon"), atol=1e-6)
    assert not idata["all_taxa"]["in_model"].all()
    np.testing.assert_allclose(draws["total"], draws["nde"] + draws["nie_total"])
    assert (draws["niep"].sel(taxon="never_zero") == 0).all()


def test_effects_agree_with_the_count_model_where_it_holds(idata, small_result):
    draws = idata["posterior"].to_dataset().sel(taxon=["by_presence", "by_abundance"])
    assert small_result.scale == "counts"
    present = [1 / (1 + np.exp(draws["gamma0"] + t * draws["gamma1"])) for t in (0, 1)]
    mean = [np.exp(draws["alpha0"] + t * draws["alpha1"]) for t in (0, 1)]
    shifts = {"niea": present[0] * (mean[1] - mean[0]), "niep": mean[1] * (present[1] - present[0])}
    for effect, shift in shifts.items():
        expected = draws["beta"] * shift * small_result.study.depth.mean()
        actual, dims = draws[effect], ["chain", "draw"]
        assert (abs(actual.mean(dims) - expected.mean(dims)) < 0.5 * expected.std(dims)).all()
        np.testing.assert_allclose(actual.std(dims), expected.std(dims), rtol=0.3)


def test_the_total_covers_taxa_that_are_not_reported(idata, one_taxon_idata):
    one = one_taxon_idata["posterior"]
    full, total = idata["posterior"]["nie_total"].values, one["nie_total"].values
    assert one["taxon"].values.tolist() == ["effect_on_outcome"]
    assert total.mean() == pytest.approx(full.mean(), abs=0.2 * full.std())
    assert total.std() == pytest.approx(full.std(), rel=0.15)


def test_it_converges_and_separates_the_components(idata, small_result):
    assert cp.diagnostics(idata)["converged"].all()
    table = cp.posterior_summary(small_result, idata)
    assert table.loc["by_presence", "p_presence_larger"] > 0.95
    assert table.loc["by_abundance", "p_presence_larger"] < 0.05
    assert (table.loc[["by_presence", "by_abundance"], "p_positive"] > 0.99).all()
    assert 0.05 < table.loc["exposure_associated", "p_positive"] < 0.95
    assert table.loc["(all)", "proportion"] == pytest.approx(3.24 / 4.74, abs=0.15)


@pytest.mark.parametrize(("direct", "reason"), [(-4.7, "spans zero"), (-12.0, "oppose each other")])
def test_no_output_gives_a_proportion_that_would_mislead(
    small_study, analyse_small, direct, reason
):
    metadata = small_study[1]
    result = analyse_small(
        metadata.assign(weight=metadata["weight"] + direct * metadata["treated"])
    )
    posterior = cp.sample_posterior(result, taxa="by_presence", progress=False)
    row = cp.posterior_summary(result, posterior).loc["(all)"]
    assert row[["proportion", "proportion_lower"]].isna().all()
    assert reason in row["why_not"]
    assert "%" not in cp.plots.shares(result).axes[0].texts[-3].get_text()


@pytest.mark.filterwarnings("ignore:invalid value")  # R-hat of a NIEP that is exactly 0
def test_arviz_works_on_it_as_it_is(idata):
    assert {"nde", "nie[by_presence]"} <= set(az.summary(idata).index)
    assert 3 < az.loo(idata).p < 12  # about the number of coefficients
    assert az.plot_forest(idata, var_names=["nie"], backend="none").viz.children
    assert az.plot_ppc_dist(idata, var_names=["outcome"], backend="none").viz.children


def test_predictions_resemble_the_data(idata):
    seen, predicted = idata["observed_data"], idata["posterior_predictive"]
    zeros = (predicted["counts"] == 0).mean(["chain", "draw", "observation"])
    np.testing.assert_allclose(zeros, (seen["counts"] == 0).mean("observation"), atol=0.03)
    assert 0.95 < predicted["outcome"].std() / seen["outcome"].std() < 1.05
    assert idata["prior"]["alpha1"].values.std() == pytest.approx(5, rel=0.1)


def test_a_seed_fixes_the_draws(one_taxon_idata, small_result):
    again = cp.sample_posterior(small_result, taxa="effect_on_outcome", progress=False)
    xr.testing.assert_equal(again, one_taxon_idata)


def test_indicators_and_intervals_agree_with_the_table(idata, small_result):
    draws, table = idata["posterior"].to_dataset().mean(["chain", "draw"]), small_result.table
    indicators = {"is_mediator": "mediation"} | {
        f"{path}_associated": path for path in ("exposure", "outcome")
    }
    for indicator, name in indicators.items():
        np.testing.assert_allclose(draws[indicator], table[f"{name}_probability"], atol=0.05)
    limits = cp.intervals(small_result, posterior=idata).set_index(["effect", "taxon"])
    actual = [limits.loc["nie"].loc[small_result.mediators], limits.xs("(all)", level="taxon")]
    expected = [table.loc[small_result.mediators, ["nie_lower", "nie_upper"]]]
    expected = np.vstack([*expected, small_result.effect_intervals])
    errors = np.vstack([each[["lower", "upper"]] for each in actual]) - expected
    assert len(expected) == 5 and (abs(errors) < 0.12 * np.diff(expected)).all()


def test_prior_predictive_counts_are_plausible(idata, small_result):
    counts = idata["prior_predictive"]["counts"].values
    assert np.mean(counts > 1e9) < 0.001
    assert np.mean(counts > small_result.study.depth[:, None]) < 0.1
    assert 10 < np.median(counts[counts > 0]) < 200


def test_prior_group_has_the_posteriors_variables_and_its_effects_add_up(idata):
    prior = idata["prior"]
    assert list(prior.data_vars) == list(idata["posterior"].data_vars)
    np.testing.assert_allclose(prior["nde"], prior["beta1"], atol=1e-6)
    np.testing.assert_allclose(prior["nie"], prior["niea"] + prior["niep"], atol=1e-9)
    included_nie = (prior["nie"] * prior["outcome_associated"]).sum("taxon")
    np.testing.assert_allclose(prior["nie_total"], included_nie, atol=1e-6)
    assert prior["has_mediators"].mean() == pytest.approx(0.5, abs=0.07)
    assert (prior["nie"].sel(taxon="by_presence") > 0).mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.filterwarnings("ignore:invalid value")  # of a variable that is constant
def test_default_call_has_what_arviz_needs_for_power_scaling(one_taxon_idata):
    table = az.psense_summary(one_taxon_idata)
    assert table.loc[["nde", "nie_total"], "prior"].between(0, 0.05).all()
    assert table.loc["slab_variance", "prior"] > 0.05 < table.loc["beta0", "likelihood"]
    for name, group in one_taxon_idata.children.items():
        assert group.attrs["inference_library"] == "numpyro" and "created_at" in group.attrs
        assert name.endswith("_data") or list(group.attrs["sample_dims"]) == ["chain", "draw"]


def test_a_changed_prior_changes_the_draws(idata, small_result):
    priors = cp.Priors(cp.MediatorPriors(alpha_slopes=0.01))
    assert "Normal(0, 0.01)" in repr(priors)
    tight = cp.sample_posterior(
        small_result, taxa="exposure_associated", priors=priors, progress=False
    )
    assert abs(tight["posterior"]["alpha1"]).max() < 0.1
    assert idata["posterior"]["alpha1"].sel(taxon="exposure_associated").min() > 0.8


def test_a_poor_start_is_retuned_and_a_lasting_failure_is_named(small_result, monkeypatch):
    at_mode = nuts.build_tuning_at_mode
    monkeypatch.setattr(
        nuts, "build_tuning_at_mode", lambda *fit: at_mode(*fit)._replace(acceptance=0.02)
    )
    mended = cp.sample_posterior(small_result, taxa="by_presence", progress=False)
    assert mended.attrs["rounds"] > 1
    assert cp.diagnostics(mended)["converged"].all()
    monkeypatch.setattr(sampler, "_MAX_ROUNDS", 1)
    with pytest.warns(UserWarning, match="not converged for .*by_presence"):
        cp.sample_posterior(small_result, taxa="by_presence", progress=False)


@pytest.mark.parametrize(
    "options", [{"taxa": ["nobody"]}, {"taxa": []}, {"chains": 1}, {"draws": 0}, {"priors": 1}]
)
def test_bad_options_are_refused(small_result, options):
    with pytest.raises(cp.InputError):
        cp.sample_posterior(small_result, **options)


def test_each_round_redraws_the_sample_weights(small_result, monkeypatch):
    """Otherwise a total effect that fails the limits by chance would fail in every round."""
    totals = []

    def reject_outcome(problem, state):
        totals.append(state.effects.nde + state.effects.nie_total)
        return {}, len(totals) < 2

    monkeypatch.setattr(sampler, "_find_unconverged_blocks", reject_outcome)
    cp.sample_posterior(small_result, taxa="by_presence", progress=False)
    assert abs(np.corrcoef(totals[0].ravel(), totals[1].ravel())[0, 1]) < 0.1
