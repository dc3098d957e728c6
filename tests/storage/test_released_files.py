"""The committed files of each format version. tests/data/saved/README.md describes them."""

import json
import runpy
from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cramed_prob as cp
from cramed_prob.posterior.priors import deserialize_priors, serialize_priors
from cramed_prob.storage.netcdf import FORMAT_VERSION

SAVED_DIRECTORY = Path(__file__).parents[1] / "data" / "saved"
FILE_STEMS = [
    "format1_all_groups",
    "format1_binary",
    "format1_custom_procedure",
    "format1_many_outcomes",
    "format1_numeric_paper",
    "format1_pooled",
    "format2_pooled",
]
TAXON = "by_abundance"

describe_value = runpy.run_path(SAVED_DIRECTORY / "write_files.py")["describe_value"]
load_file = cache(cp.load)


@pytest.fixture(scope="module", params=FILE_STEMS)
def path(request):
    return SAVED_DIRECTORY / f"{request.param}.nc"


@pytest.fixture(scope="module")
def saved(path):
    return load_file(path)


@pytest.fixture(scope="module")
def expected(path):
    return json.loads(path.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def last_result(saved):
    return [*saved.result.values()][-1] if isinstance(saved.result, cp.Results) else saved.result


def flatten_mapping(mapping, prefix=""):
    """Return the leaves of nested dicts by path, without those that a release may change."""
    leaves = {}
    for key, value in mapping.items():
        if isinstance(value, dict):
            leaves |= flatten_mapping(value, f"{prefix}/{key}")
        else:
            leaves[f"{prefix}/{key}"] = value
    volatile = ("/attrs/result", "/attrs/fingerprint", "/attrs/versions", "/attrs/cramed_format")
    return {key: value for key, value in leaves.items() if not key.endswith(volatile)}


def assert_contains(actual, expected):
    """Assert that `actual` has every leaf of `expected`. Later releases may add leaves."""
    actual, expected = flatten_mapping(actual), flatten_mapping(expected)
    assert {key: actual.get(key, "missing") for key in expected} == expected


def describe_file(path):
    """Return the stored names and values of a file, read without the package."""
    groups = {}
    for node in xr.load_datatree(path, engine="h5netcdf").subtree:
        group = node.to_dataset()
        documents = {
            key: json.loads(group[key].item()) for key in {"settings", "description"} & {*group}
        }
        groups[node.path] = describe_value(group.drop_vars(documents)) | documents
    return groups


def test_current_format_has_a_committed_file():
    assert any(stem.startswith(f"format{FORMAT_VERSION}_") for stem in FILE_STEMS)


def test_loaded_values_equal_saved_values(saved, expected):
    assert_contains(describe_value(saved), expected["saved"])
    assert saved.result.mediators == expected["mediators"]


def test_result_prints(saved, last_result):
    assert last_result.mediators[0] in repr(saved.result)
    assert last_result.mediators[0] in saved.result._repr_html_()


def test_intervals_equal_those_of_the_writing_release(saved, expected, last_result):
    actual, expected_table = cp.intervals(*saved), pd.DataFrame(expected["intervals"])
    if "median" not in expected_table:  # in 0.1.0, a posterior's estimate was its median
        is_posterior = expected_table["method"] == "posterior"
        medians = expected_table.loc[is_posterior, "estimate"]
        np.testing.assert_allclose(actual.loc[is_posterior, "median"], medians)
        point_estimates = [
            *last_result.table.loc[TAXON, ["nie", "niea", "niep"]],
            *last_result.effects,
        ]
        expected_table.loc[is_posterior, "estimate"] = point_estimates[: len(medians)]
    pd.testing.assert_frame_equal(actual[expected_table.columns], expected_table)


def test_posterior_summary_equals_that_of_the_writing_release(saved, expected):
    if saved.posterior is None:
        assert "posterior_summary" not in expected
        return
    actual = cp.posterior_summary(saved.result, saved.posterior)
    for column in ("p_positive", "p_negative", "p_presence_larger"):
        np.testing.assert_allclose(actual[column], expected["posterior_summary"][column])


def test_outcome_fit_reproduces_stored_coefficients(last_result):
    fit, study = last_result.outcome_fit, last_result.study
    np.testing.assert_allclose(fit.beta, last_result.table.loc[study.taxa[fit.taxa], "beta"], 1e-5)
    assert fit.fitted_mean.mean() == pytest.approx(study.outcome.mean(), abs=0.01)


def test_new_bootstrap_interval_contains_stored_estimate(last_result):
    draws = cp.bootstrap(last_result, 40, taxa=last_result.mediators[0])
    nie = cp.intervals(last_result, draws).iloc[0]
    assert nie["lower"] < nie["estimate"] < nie["upper"]


def test_sensitivity_matches_stored_estimate(last_result):
    nie = cp.sensitivity(last_result, rho=0, draws=40).table["nie"]
    stored_nie = last_result.table.loc[nie.index, "nie"]
    if last_result.procedure.name == "paper":  # the stored estimates are penalised
        assert (nie > stored_nie).all()
    else:  # 0.1.0 took each taxon's change from its count model, not from the data
        np.testing.assert_allclose(nie, stored_nie, rtol=0.15)


def test_forest_plot_draws_stored_intervals(saved, last_result):
    _, bootstrap, posterior = saved
    if isinstance(bootstrap, dict):
        bootstrap = bootstrap[last_result.study.outcome_name]
    figure = cp.plots.forest(last_result, bootstrap, posterior, taxa=TAXON)
    assert any(TAXON in label.get_text() for label in figure.axes[0].get_yticklabels())


@pytest.mark.parametrize(
    "path",
    ["format1_all_groups", "format1_many_outcomes", "format1_numeric_paper", "format2_pooled"],
    indirect=True,
)
def test_saving_again_keeps_every_stored_name_and_value(path, saved, tmp_path):
    cp.save(tmp_path / "copy.nc", *saved)
    assert_contains(describe_file(tmp_path / "copy.nc"), describe_file(path))
    np.testing.assert_equal(describe_value(cp.load(tmp_path / "copy.nc")), describe_value(saved))


def test_stored_priors_keep_their_meaning():
    result, _, posterior = load_file(SAVED_DIRECTORY / "format1_all_groups.nc")
    priors = deserialize_priors(posterior.attrs["priors"])
    assert result.procedure.priors == cp.MediatorPriors(100, centre_intercepts=False)
    assert priors.mediator == cp.MediatorPriors(90, 4, 2, 1.5, centre_intercepts=False)
    assert priors.outcome == cp.OutcomePriors(3, 0.35, 2, 0.8, 1.1)
    assert priors.outcome.wide_scale == json.loads(posterior.attrs["priors"])["outcome"]["slab"]
    for each in (priors, cp.Priors()):
        assert deserialize_priors(serialize_priors(each)) == each


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_new_posterior_interval_contains_stored_estimate(last_result):
    taxon = last_result.mediators[0]
    posterior = cp.sample_posterior(last_result, taxa=taxon, chains=2, draws=20)
    table = cp.intervals(last_result, posterior=posterior, taxon_sets={"set": taxon})
    nie, set_nie = table.query("effect == 'nie'").itertuples()
    assert nie.estimate < nie.upper and nie.median > 0
    assert nie.lower < nie.estimate or last_result.procedure.is_published  # which is penalised
    assert set_nie.median == pytest.approx(nie.median)


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_stored_posterior_is_sampled_again_for_prior_sensitivity():
    result, _, posterior = load_file(SAVED_DIRECTORY / "format1_all_groups.nc")
    priors = {"same": deserialize_priors(posterior.attrs["priors"])}
    with pytest.warns(UserWarning, match="earlier release"):
        table = cp.prior_sensitivity(result, posterior, priors=priors)
    assert (table["shift"] == 0).all()


@pytest.mark.parametrize("method", ["bootstrap", "posterior"])
def test_taxon_sets_need_new_draws(method):
    saved = load_file(SAVED_DIRECTORY / "format1_pooled.nc")
    with pytest.raises(cp.InputError, match="these saved draws lack"):
        cp.intervals(saved.result, **{method: getattr(saved, method)}, rank="genus")


def test_stored_procedure_is_not_filled_from_preset():
    result = load_file(SAVED_DIRECTORY / "format1_custom_procedure.nc").result
    assert (result.procedure.name, result.procedure.priors) == ("calibrated", None)
    assert result.procedure.resamples == cp.PAPER.resamples


def test_format_1_continuous_outcome_has_expected_intervals():
    result, bootstrap, posterior = cp.load(SAVED_DIRECTORY / "format1.nc")
    expected = pd.read_csv(SAVED_DIRECTORY / "format1_intervals.tsv", sep="\t")
    actual = cp.intervals(result, bootstrap, posterior)
    columns = expected.columns.drop("estimate")
    pd.testing.assert_frame_equal(actual[columns], expected[columns])
    stored = actual["median"].where(actual["method"] == "posterior", actual["estimate"])
    is_comparable = (actual["method"] == "posterior") | (actual["estimate"] != 0)
    np.testing.assert_allclose(stored[is_comparable], expected["estimate"][is_comparable])
    assert set(result.mediators) == {"by_abundance", "by_presence"}
    assert result.study.counts.shape == (5, 120)
    assert list(result.study.outcome_covariates) == ["age"]


@pytest.mark.parametrize("name", ["format1.nc", "format2_pooled.nc"])
def test_arviz_opens_file(name):
    idata = az.from_netcdf(SAVED_DIRECTORY / name)
    assert "nde" in az.summary(idata, var_names=["nde"]).index
    assert "numpyro" in json.loads(idata.attrs["versions"])
