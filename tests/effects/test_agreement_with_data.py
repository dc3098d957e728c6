"""Effects against plain regressions, on tables that the count model fits badly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from studies import STUDY_OPTIONS, get_paths
from total_effects import compare_with_regression

import cramed_prob as cp

SAMPLE_COUNT = 120


@pytest.fixture(scope="module")
def tables():
    """Log-normal taxa, and a rare one whose reads follow `age` steeply."""
    rng = np.random.default_rng(3)
    age = rng.normal(size=SAMPLE_COUNT)
    exposure = 1 * (age + rng.logistic(size=SAMPLE_COUNT) > 0)
    log_means = rng.normal(2, 2, (SAMPLE_COUNT, 12)) + np.outer(exposure, [2, -2, *[0] * 10])
    counts = rng.poisson(np.exp(log_means)) * (rng.random(log_means.shape) < 0.7)
    counts[:, -1] *= (np.abs(age) < 0.25) * np.exp(8 * age + 3 * exposure).astype(int)
    outcome = np.log1p(counts[:, [0, 1, -1]]) @ [0.4, -0.3, 0.3] + age + exposure
    outcome += rng.normal(size=SAMPLE_COUNT)
    columns = {"t": exposure, "y": outcome, "age": age, "depth": 10**7}
    columns |= {"ill": 1 * (outcome > np.median(outcome)), "dose": exposure + rng.random(len(age))}
    ids = [f"s{index}" for index in range(SAMPLE_COUNT)]
    return pd.DataFrame(counts, ids).add_prefix("taxon"), pd.DataFrame(columns, ids)


def run_analysis(tables, **options):
    roles = {"exposure": "t", "outcome": "y", "covariates": ["age"], "depth": "depth"}
    return cp.mediate(*tables, **roles | options, min_prevalence=0, progress=False)


def draw_both(result, taxa):
    return {
        "bootstrap": cp.bootstrap(result, taxa=taxa, progress=False),
        "posterior": cp.sample_posterior(result, taxa=taxa, progress=False),
    }


@pytest.mark.parametrize("scale", ["counts", "log"])
def test_each_nie_is_the_product_of_two_regression_coefficients(tables, scale):
    result = run_analysis(tables, scale=scale, procedure="calibrated", outcome_family="normal")
    taxa = result.table.index[result.in_model]
    levels = tables[0] if scale == "counts" else np.log1p(tables[0])
    data = levels.join(tables[1])
    beta = smf.ols(f"y ~ t + age + {' + '.join(taxa)}", data).fit().params
    changes = [smf.ols(f"{taxon} ~ t + age", data).fit().params["t"] for taxon in taxa]
    assert len(taxa) >= 2
    assert result.table["nie"][taxa].tolist() == approx((beta[taxa] * changes).tolist())
    assert result.effects["nde"] == approx(beta["t"])
    # Neither component exceeds what the taxon's whole observed range could give.
    bound = beta[taxa].abs() * levels[taxa].max()
    assert result.table.loc[taxa, ["niea", "niep"]].abs().le(bound, axis=0).all(axis=None)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "counts"},
        {"exposure": "dose"},
        {"outcome": "ill"},
        {"procedure": replace(cp.CALIBRATED, refit=False)},
    ],
    ids=["counts", "numeric exposure", "binary outcome", "no refit"],
)
def test_total_and_its_intervals_match_the_regression(tables, options):
    result = run_analysis(tables, **options)
    table = compare_with_regression(result, draw_both(result, "taxon0"))
    assert table["gap"].max() < 0.5
    assert table["width"].dropna().between(0.8, 1.25).all()


def test_total_adjusts_for_the_covariates_of_both_models(tables):
    result = run_analysis(tables, outcome_covariates=[], outcome_family="normal")
    expected = smf.ols("y ~ t + age", tables[1]).fit(cov_type="HC2")
    assert result.effects["total"] == approx(expected.params["t"])
    assert result.regression.standard_error == approx(expected.bse["t"])
    assert f"regression without taxa: {expected.params['t']:+.3g}" in result.summary()


def test_direct_effect_and_its_test_adjust_for_the_same_covariates(tables):
    """`age` confounds exposure and outcome, and the exposure has no effect."""
    metadata = tables[1].assign(y=3 * tables[1]["age"] + np.random.default_rng(0).normal(size=120))
    result = run_analysis((tables[0], metadata), outcome_covariates=[])
    assert smf.ols("y ~ t", metadata).fit().pvalues["t"] < 1e-4
    assert abs(result.effects["nde"]) < 1 and result.p_direct > 0.05


def test_covariate_sets_that_together_determine_the_exposure_are_refused(tables):
    metadata = tables[1].assign(other=lambda table: table["dose"] - table["age"])
    with pytest.raises(cp.InputError, match="together determine the exposure 'dose'"):
        run_analysis((tables[0], metadata), exposure="dose", outcome_covariates=["other"])


def test_binary_total_is_the_standardised_logistic_risk_difference(tables):
    result, metadata = run_analysis(tables, outcome="ill"), tables[1]
    fit = smf.logit("ill ~ t + age", metadata).fit(disp=False)
    expected = (fit.predict(metadata.assign(t=1)) - fit.predict(metadata.assign(t=0))).mean()
    assert result.effects["total"] == approx(expected, abs=0.002)
    assert result.table["nie"].sum() == approx(result.effects["nie"])


def test_without_refit_the_effects_use_the_lasso_coefficients(tables):
    refitted = run_analysis(tables, procedure="calibrated").table
    shrunken = run_analysis(tables, procedure=replace(cp.CALIBRATED, refit=False)).table
    assert shrunken["beta"].tolist() == approx(shrunken["beta_lasso"].tolist())
    assert 0 < shrunken.at["taxon0", "nie"] < 0.99 * refitted.at["taxon0", "nie"]


@pytest.mark.parametrize("study", STUDY_OPTIONS)
def test_real_totals_match_the_regression(shared, study):
    result = cp.mediate(*get_paths(study), **STUDY_OPTIONS[study], progress=False)
    draws = cp.bootstrap(result, 400, taxa=result.table.index[0], progress=False)
    table = compare_with_regression(result, {"bootstrap": draws})
    assert table["gap"].max() < (0.75 if result.study.outcome_family.is_robust else 0.5)
    assert table["width"].max() < 1.25


def test_published_total_that_contradicts_the_data_gets_a_note(shared):
    options = STUDY_OPTIONS["he_infants"] | {"progress": False}
    default = cp.mediate(*get_paths("he_infants"), **options)
    published = cp.mediate(*get_paths("he_infants"), **options, procedure="paper")
    assert default.effects["total"] == approx(-1.47, abs=0.12)  # half a standard error
    assert "over one standard error" not in default.summary()
    assert "over one standard error" in published.summary()


@pytest.mark.parametrize("study", ["cho_cecal", "diabimmune"])
def test_small_exposure_group_does_not_inflate_the_effects(shared, study):
    result = cp.mediate(*get_paths(study), **STUDY_OPTIONS[study], progress=False)
    assert result.table["nie"].abs().max() < result.study.outcome.std()
