import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cramed_prob as cp


def test_both_kinds_hold_the_truth_and_agree(small_study, small_result, boot, idata):
    table = cp.intervals(small_result, boot, idata, level=0.99).set_index(["effect", "taxon"])
    truths = {("nie", taxon): nie for taxon, nie in small_study[2].items()}
    for key, truth in (truths | {("nde", "(all)"): 1.5, ("nie", "exposure_associated"): 0}).items():
        rows = table.sort_index().loc[[key]]
        assert rows["method"].tolist() == ["bootstrap", "posterior"]
        assert ((rows["lower"] < truth) & (truth < rows["upper"])).all()
        assert 0.65 < np.divide(*(rows["upper"] - rows["lower"])) < 1.5


def test_the_bootstrap_of_the_nde_matches_least_squares(small_study, analyse_small):
    small_result = analyse_small(procedure="calibrated", outcome_family="normal")
    boot = cp.bootstrap(small_result, 400, taxa="by_presence", progress=False)
    counts, metadata, _ = small_study
    used = small_result.table.index[small_result.in_model]
    x = sm.add_constant(counts[used].join(metadata["treated"]))
    fit = sm.OLS(metadata["weight"], x).fit(cov_type="HC2")
    assert small_result.effects["nde"] == pytest.approx(fit.params["treated"])
    assert boot["nde"].values.std() == pytest.approx(fit.bse["treated"], rel=0.12)


def test_every_output_has_the_results_own_estimates(small_study):
    noise = np.random.default_rng(0).poisson(20, (120, 8))
    counts = small_study[0].join(pd.DataFrame(noise, small_study[0].index).add_prefix("null"))
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    result = cp.mediate(counts, small_study[1], **roles)
    options = {"taxa": [*result.mediators, result.table.index[~result.in_model][0]]}
    posterior = cp.sample_posterior(result, **options, progress=False)
    table = cp.intervals(result, cp.bootstrap(result, 40, **options, progress=False), posterior)
    expected = result.table[["nie", "niea", "niep"]].stack().to_dict()
    overall = result.effects.rename({"nie": "nie_total"})
    expected |= {("(all)", effect): value for effect, value in overall.items()}
    assert not result.in_model.all()
    assert table["estimate"].tolist() == [
        expected[key] for key in zip(table["taxon"], table["effect"], strict=True)
    ]

    proportions = cp.posterior_summary(result, posterior)["proportion"]
    assert proportions["(all)"] == overall["nie_total"] / overall["total"]
    labels = [text.get_text() for text in cp.plots.shares(result).axes[0].texts]
    for label, taxon in zip(labels, result.mediators, strict=False):
        assert label.endswith(f"({100 * proportions[taxon]:.0f}%)")
    assert labels[-3].endswith(f"({100 * proportions['(all)']:.0f}%)")


def test_the_published_bootstrap_centres_on_the_lasso(analyse_small):
    result = analyse_small(procedure="paper")
    draws = cp.bootstrap(result, 100, taxa="by_presence", progress=False)
    assert draws.attrs["method"] == "as published"
    gap = draws["nie"].mean() - result.table.loc["by_presence", "nie"]
    assert abs(gap) < 0.5 * draws["nie"].std()


def test_failed_resamples_are_counted(small_study, analyse_small):
    metadata = small_study[1].assign(treated=np.arange(120) < 2)
    result = analyse_small(metadata, procedure="paper")
    with pytest.warns(UserWarning, match="resamples failed"):
        draws = cp.bootstrap(result, 100, taxa="effect_on_outcome", progress=False)
    # A resample misses both exposed samples with chance exp(-2).
    assert 5 < draws.attrs["failed"] == 100 - draws.sizes["draw"] < 40
    assert (cp.intervals(result, draws)["failed"] == draws.attrs["failed"]).all()


def test_too_few_draws_for_the_level_are_refused(small_result, boot):
    with pytest.raises(cp.InputError, match="at least 40"):
        cp.bootstrap(small_result, 20)
    with pytest.raises(cp.InputError, match="at least 2,000"):
        cp.intervals(small_result, boot, level=0.999)


def test_results_without_any_draws_are_refused(small_result):
    results = cp.Results({"weight": small_result})
    with pytest.raises(cp.InputError, match="no draws for any of"):
        cp.intervals(results, bootstrap={})
    with pytest.raises(cp.InputError, match="no draws for any of"):
        cp.posterior_summary(results, None)


def test_draws_of_another_result_are_refused(analyse_small, boot):
    with pytest.raises(cp.InputError, match="another result"):
        cp.intervals(analyse_small(reference=1), boot)


def test_draws_of_a_result_with_other_taxon_names_are_refused(small_study, boot):
    counts = small_study[0].rename(
        columns={"effect_on_outcome": "effect_on_weight"}
    )  # the order stays the same
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    with pytest.raises(cp.InputError, match="another result"):
        cp.intervals(cp.mediate(counts, small_study[1], **roles), boot)


DESIGNS = {
    "binary outcome": ({"weight": lambda m: m["weight"] > m["weight"].median()}, {}),
    "numeric exposure": ({"treated": lambda m: m["treated"] + m["age"] / 500}, {}),
    "covariate, log scale, NB": ({}, {"covariates": ["age"], "scale": "log", "family": "nb"}),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_has_both_intervals(design, small_study, analyse_small):
    columns, options = DESIGNS[design]
    result = analyse_small(small_study[1].assign(**columns), **options)
    draws = {
        "bootstrap": cp.bootstrap(result, 100, taxa="by_abundance", progress=False),
        "posterior": cp.sample_posterior(result, taxa="by_abundance", progress=False),
    }
    table = cp.intervals(result, **draws)
    for effect in ("nie", "total"):
        both = table[table["effect"] == effect]
        assert (both["lower"] > 0).all()
        assert np.ptp(both["median"]) < (both["upper"] - both["lower"]).min() / 2
    assert np.isfinite(draws["posterior"]["sample_stats"]["lp"]).all()
