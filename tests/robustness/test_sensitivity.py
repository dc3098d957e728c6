from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import cramed_prob as cp
from cramed_prob.robustness.e_value import compute_e_values, compute_risk_ratios

NORMAL = {"outcome_family": "normal", "resamples": 20}  # the references are least squares
DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "paper_design"


@pytest.fixture(scope="module")
def analysis(result):
    return cp.sensitivity(result, draws=400)


def compute_curves(result, rho, **options):
    return cp.sensitivity(result, rho=rho, **{"taxa": "mediator", "draws": 40} | options).curves


@pytest.mark.parametrize("taxon", ["taxon2", "taxon4"])
def test_curve_is_proportional_to_r_medsens(run_analysis, taxon):
    data = pd.read_csv(DATA_DIRECTORY / "n100_m100.tsv.gz", sep="\t").rename(index="s{}".format)
    reference = pd.read_csv(DATA_DIRECTORY / "peers" / "ikt_sensitivity.tsv", sep="\t")
    acme = reference[reference["taxon"] == taxon].set_index("rho")["acme"]
    metadata = data[["T", "Y"]].set_axis(["t", "y"], axis=1).assign(depth=10**6)
    result = run_analysis(data[[taxon]], metadata, **NORMAL)
    nie = compute_curves(result, acme.index, taxa=taxon)["nie"].to_numpy()
    # R's curve is for log(1 + counts); another scale changes it by a factor only.
    assert nie / nie[9] == approx(acme.to_numpy() / acme.iloc[9], abs=1e-3)


def test_rho_zero_equals_partial_correlation(tables, run_analysis):
    counts, metadata = tables
    result = run_analysis(counts[["mediator"]], covariates=["age"], **NORMAL)
    data = metadata.assign(level=np.log1p(counts["mediator"]))
    residuals = [smf.ols(f"{name} ~ t + age", data).fit().resid for name in ("level", "y")]
    row = cp.sensitivity(result, draws=200).table.loc["mediator"]
    assert row["rho_zero"] == approx(residuals[0].corr(residuals[1]))
    assert 0 < row["rho_limit"] < row["rho_zero"]
    curve = compute_curves(result, [row["rho_limit"], row["rho_zero"]], draws=200)
    assert [curve["lower"][0], curve["nie"][1]] == approx([0, 0], abs=1e-8)


def test_covariate_rho_corrects_omitted_variable_bias(tables, run_analysis):
    counts = tables[0][["mediator"]]
    measured = run_analysis(
        counts, mediator_covariates=["age"], outcome_covariates=["age", "noise"], **NORMAL
    )
    omitted = run_analysis(
        counts, mediator_covariates=["age"], outcome_covariates=["noise"], **NORMAL
    )
    adjusted = cp.sensitivity(measured, draws=40)
    age = adjusted.yardsticks.set_index("covariate").loc["age"]
    naive, corrected = compute_curves(omitted, [0, age["rho"]])["nie"]
    assert corrected == approx(adjusted.table["nie"].item())
    assert naive > 1.1 * corrected
    assert age["nie"] == approx(compute_curves(measured, age["rho"])["nie"].item())
    assert age["multiple"] * age["rho"] == approx(adjusted.table["rho_zero"].item())
    assert adjusted.table["rho_covariate"].item() == approx(age["rho"])


def test_covariate_benchmark_attenuates_negative_effect(tables, run_analysis, analysis):
    negated_result = run_analysis(metadata=tables[1].assign(y=-tables[1]["y"]), covariates=["age"])
    negated_analysis = cp.sensitivity(negated_result, draws=400)
    assert negated_analysis.table["rho_zero"].item() == approx(-analysis.table["rho_zero"].item())
    assert negated_analysis.table["e_value"].item() == approx(analysis.table["e_value"].item())
    assert negated_analysis.table["nie"].item() < negated_analysis.yardsticks["nie"].item() < 0


@pytest.mark.parametrize("options", [{}, {"outcome": "ill"}, {"exposure": "dose"}])
def test_zero_rho_matches_result_and_bootstrap(run_analysis, options):
    result = run_analysis(covariates=["age"], procedure="calibrated", resamples=20, **options)
    row = cp.sensitivity(result, taxa="mediator", draws=400).table.loc["mediator"]
    interval = cp.intervals(result, cp.bootstrap(result, 300, taxa="mediator")).iloc[0]
    assert row["nie"] == approx(result.table.loc["mediator", "nie"])
    width = interval["upper"] - interval["lower"]
    assert [row["lower"], row["upper"]] == approx(
        [interval["lower"], interval["upper"]], abs=0.2 * width
    )


def test_binary_outcome_clips_risk_difference_and_uses_exact_risk_ratio(tables, run_analysis):
    result = run_analysis(outcome="ill", resamples=20)
    analysis = cp.sensitivity(result, taxa="mediator", rho=[-0.999, 0.999], draws=40)
    assert analysis.curves["nie"].tolist() == [1, -1]
    risk = tables[1].query("t == 1")["ill"].mean()
    ratio = risk / (risk - analysis.table["nie"].item())
    assert analysis.table["e_value"].item() == approx(
        ratio + (ratio * (ratio - 1)) ** 0.5, rel=0.01
    )


def test_e_values_match_published_values(result, analysis):
    assert compute_e_values(np.array([2, 0.5, 1, 0])) == approx(
        [3.4142, 3.4142, 1, np.inf], abs=1e-4
    )
    risk_ratio = compute_risk_ratios(
        result.study, np.array([0.5 * result.study.outcome.std(ddof=1)])
    )
    assert [*risk_ratio, *compute_e_values(risk_ratio)] == approx([1.5762, 2.5291], abs=1e-4)
    assert 1 < analysis.table["e_value_limit"].item() < analysis.table["e_value"].item()


def test_unselected_taxa_have_zero_rho_limit(null_result):
    analysis = cp.sensitivity(null_result, taxa=null_result.default_taxa, draws=100)
    assert len(analysis.table) and not analysis.table["selected"].any()
    assert (analysis.table["rho_limit"] == 0).all() and (analysis.table["e_value_limit"] == 1).all()
    assert analysis.yardsticks.empty
    assert cp.plots.sensitivity(null_result, analysis).get_suptitle().startswith("No ")


def test_default_taxa_exclude_taxa_with_large_q(null_result):
    table = null_result.table.assign(tested=True, q=[0.2, 1.0])
    analysis = cp.sensitivity(replace(null_result, table=table), draws=100)
    assert analysis.table.index.tolist() == [table.index[0]]
    with pytest.warns(UserWarning, match="came close for 'noise'") as caught:
        cp.sensitivity(replace(null_result, table=table.assign(q=1.0)), draws=100)
    assert caught[0].filename == __file__


def test_taxon_row_is_independent_of_other_requested_taxa(result, analysis):
    extended = cp.sensitivity(result, taxa=["null_taxon", "mediator"], draws=400)
    pd.testing.assert_frame_equal(extended.table.loc[["mediator"]], analysis.table)


def test_paper_procedure_uses_unpenalised_effects(run_analysis, analysis):
    result = run_analysis(covariates=["age"], procedure="paper")
    nie = compute_curves(result, 0)["nie"].item()
    assert nie == approx(analysis.table["nie"].item(), rel=0.05)
    assert nie > result.table.loc["mediator", "nie"]


def test_constant_taxon_has_no_curve(tables, run_analysis):
    result = run_analysis(tables[0].assign(constant=3), resamples=20)
    analysis = cp.sensitivity(result, taxa=["mediator", "constant"], draws=40)
    assert analysis.table["nie"].isna().tolist() == [False, True]
    assert cp.plots.sensitivity(result, analysis).axes[1].texts[0].get_text() == "Not estimable"
    with pytest.raises(cp.InputError, match="'constant' are constant or collinear"):
        cp.sensitivity(result, taxa="constant")


def test_too_few_degrees_of_freedom_raise(result):
    covariates = pd.DataFrame(np.eye(160, 156), result.study.samples)
    saturated = replace(result, study=replace(result.study, outcome_covariates=covariates))
    with pytest.raises(cp.InputError, match=r"at least 3 residual degrees of freedom.*got 2"):
        cp.sensitivity(saturated)


def test_results_return_one_analysis_per_member(level_results):
    analysis = cp.sensitivity(level_results, taxa="mediator", rho=iter([0.0]), draws=40)
    nie = {name: member.curves["nie"].item() for name, member in analysis.items()}
    assert nie == approx(
        {name: level_results[name].table["nie"]["mediator"] for name in "bc"}, rel=0.15
    )


def test_plot_draws_curve_rho_zero_and_covariate_benchmark(result, analysis):
    (axes,) = cp.plots.sensitivity(result, analysis).axes
    lines, row = {line.get_label(): line for line in axes.lines}, analysis.table.iloc[0]
    assert lines["nie"].get_xydata() == approx(analysis.curves[["rho", "nie"]].to_numpy())
    assert lines["root"].get_xdata() == approx([row["rho_zero"]])
    assert lines["covariate"].get_xdata()[0] == approx(row["rho_covariate"])


def test_plot_rejects_analysis_of_another_result(result, null_result, analysis):
    with pytest.raises(cp.InputError, match="for this result"):
        cp.plots.sensitivity(null_result, analysis)
    with pytest.raises(cp.InputError, match="'null_taxon' are not in"):
        cp.plots.sensitivity(result, analysis, taxa="null_taxon")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": [0, 1]}, r"between -1 and 1; got \[0, 1\]"),
        ({"rho": float("nan")}, "between -1 and 1"),
        ({"rho": "0.5"}, "between -1 and 1"),
        ({"rho": []}, "one or more"),
        ({"taxa": "unknown"}, "'unknown'"),
        ({"taxa": []}, "empty"),
        ({"draws": 10}, "too few"),
        ({"level": 95}, "level"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_parameters_raise(result, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.sensitivity(result, **options)
