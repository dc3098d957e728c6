"""The public interface of `compare`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cramed_prob as cp
from cramed_prob.comparators import COMPARATORS

PEER_METHODS = list(COMPARATORS)
BINARY_METHODS = ["hima", "hdma", "ldm-med", "ikt"]


@pytest.fixture(scope="module")
def tables():
    """Counts and metadata. `t0` is the mediator; `t1` is only confounded by `age`."""
    rng, sample_count = np.random.default_rng(3), 160
    age = rng.normal(size=sample_count)
    exposure = (age + rng.normal(size=sample_count) > 0).astype(int)
    log_means = rng.normal(3, 0.6, (sample_count, 20))
    log_means[:, 0] += exposure - 1
    log_means[:, 1] += 0.8 * age - 1
    ids = [f"s{i:03}" for i in range(sample_count)]
    counts = pd.DataFrame(rng.poisson(np.exp(log_means)), ids, [f"t{j}" for j in range(20)])
    outcome = 2 * np.log1p(counts["t0"]) + age + 0.7 * rng.normal(size=sample_count)
    columns = {
        "exposure": exposure,
        "outcome": outcome,
        "ill": np.where(outcome > outcome.median(), "yes", "no"),
        "noise": rng.normal(size=sample_count),
        "age": age,
        "site": rng.choice(["a", "b", "c"], sample_count),
        "diet": np.where(exposure, "rich", rng.choice(["lean", "plain"], sample_count)),
        "reads": 5000,
    }
    return counts, pd.DataFrame(columns, ids)


def run_compare(counts, metadata, **options):
    columns = {"exposure": "exposure", "outcome": "outcome", "depth": "reads"}
    return cp.compare(counts, metadata, **columns | {"methods": PEER_METHODS} | options)


def get_selected_taxa(table):
    return {name: set(rows["taxon"][rows["selected"]]) for name, rows in table.groupby("method")}


@pytest.fixture(scope="module")
def adjusted_table(tables):
    return run_compare(*tables, covariates=["age", "site"])


def test_every_method_selects_mediator_and_adjusts_for_covariates(tables, adjusted_table):
    assert list(adjusted_table.columns) == ["method", "taxon", "q", "selected"]
    assert adjusted_table.groupby("method").size().to_dict() == dict.fromkeys(PEER_METHODS, 20)
    for method, selected in get_selected_taxa(adjusted_table).items():
        assert "t0" in selected and "t1" not in selected, method
    for method, selected in get_selected_taxa(run_compare(*tables)).items():
        assert "t1" in selected, method


def test_q_values_are_invariant_to_input_order_and_outcome_units(tables, adjusted_table):
    counts, metadata = tables
    rescaled = metadata.assign(outcome=1e6 * metadata["outcome"] + 5)
    table = run_compare(counts.iloc[::-1, ::-1], rescaled, covariates=["age", "site"])
    assert_allclose(table["q"], adjusted_table["q"], 1e-4)


def test_hima_from_tables_matches_r(reference_table, read_reference):
    table = reference_table.rename(index=lambda row: f"s{row:03}")
    options = {"exposure": "T", "outcome": "Y", "methods": "hima", "min_prevalence": 0}
    comparison = cp.compare(table.iloc[:, 2:], table[["Y", "T"]], **options)
    expected = read_reference("hima").set_index("taxon")["q"].fillna(1)
    assert_allclose(comparison["q"], expected[comparison["taxon"]], 1e-3)


def test_binary_outcome_defaults_to_supported_methods(tables):
    subset = tables[0][["t0", "t2", "t3"]], tables[1]
    table = run_compare(*subset, outcome="ill", event="yes", covariates="age", methods=None)
    selected = get_selected_taxa(table)
    assert set(selected) == {"cramed", "cramed-calibrated", "cramed-paper", *BINARY_METHODS}
    assert all("t0" in selected[method] for method in ["cramed", *BINARY_METHODS])


def test_cramed_methods_match_mediate(tables):
    subset = tables[0][["t0", "t2", "t3"]], tables[1]
    options = {"exposure": "exposure", "outcome": "outcome", "covariates": "age", "seed": 4}
    comparison = cp.compare(*subset, **options, methods=["cramed", "cramed-paper"])
    for method, procedure in ("cramed", "bayesian"), ("cramed-paper", "paper"):
        rows = comparison[comparison["method"] == method]
        expected = cp.mediate(*subset, **options, procedure=procedure).table
        assert_allclose(rows["q"], expected["q"][rows["taxon"]])
        probabilities = expected.reindex(index=rows["taxon"], columns=["mediation_probability"])
        assert_allclose(rows[["mediation_probability"]], probabilities)


def test_three_levels_give_two_contrasts(tables):
    comparison = run_compare(*tables, exposure="diet", reference="lean", covariates="age")
    selection_rate = comparison[comparison["taxon"] == "t0"].groupby("contrast")["selected"].mean()
    assert list(selection_rate.index) == ["diet = plain against lean", "diet = rich against lean"]
    assert selection_rate.iloc[0] < 0.25 and selection_rate.iloc[1] == 1


@pytest.mark.parametrize("taxon_count", [1, 2, 3])
@pytest.mark.parametrize(
    ("outcome", "methods"), [("outcome", PEER_METHODS), ("ill", BINARY_METHODS)]
)
def test_mediator_is_selected_among_at_most_three_taxa(tables, taxon_count, outcome, methods):
    counts = tables[0][["t0", "t2", "t3"][:taxon_count]]
    comparison = run_compare(counts, tables[1], outcome=outcome, methods=methods, covariates="age")
    assert comparison["q"].between(0, 1).all()
    for method, selected in get_selected_taxa(comparison).items():
        if method != "camra":  # CAMRA measures change against the median taxon
            assert "t0" in selected, method


def test_constant_and_collinear_taxa_give_valid_q_values(tables):
    counts, metadata = tables
    counts = counts.assign(constant=7, duplicate=counts["t5"], collinear=3 * metadata["exposure"])
    comparison = run_compare(counts, metadata, covariates="age")
    assert comparison["q"].between(0, 1).all()
    assert (comparison.loc[comparison["taxon"] == "constant", "q"] == 1).all()


def test_null_outcome_gives_full_table_with_no_selection(tables):
    comparison = run_compare(*tables, outcome="noise")
    assert len(comparison) == 20 * len(PEER_METHODS)
    assert not comparison["selected"].any()


def test_dropped_samples_are_reported(tables):
    metadata = tables[1].copy()
    metadata.loc["s007", "outcome"] = np.nan
    with pytest.warns(UserWarning, match="s007"):
        comparison = run_compare(tables[0], metadata, methods="ikt")
    assert ("sample", "s007") in [record[:2] for record in comparison.attrs["dropped"]]


def test_method_with_taxon_limit_is_skipped_unless_requested(tables, monkeypatch):
    monkeypatch.setitem(COMPARATORS, "camra", replace(COMPARATORS["camra"], max_taxa=2))
    subset = tables[0][["t0", "t2", "t3"]], tables[1]
    assert set(run_compare(*subset, methods=None)["method"]) == set(cp.METHODS) - {"camra"}
    with pytest.raises(cp.InputError, match="'camra' supports at most 2 taxa; got 3"):
        run_compare(*subset, methods="camra")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["hima", "himma"]}, "methods is 'himma'.*'camra'"),
        ({"methods": "cramed-bayesian"}, "methods is 'cramed-bayesian'"),
        ({"methods": 3}, "methods is '3'"),
        ({"methods": []}, r"methods must include .* got \[\]"),
        ({"methods": "hima2", "outcome": "ill"}, "'hima2' requires a continuous outcome.*'ill'"),
        ({"fdr": 5}, "fdr must lie between"),
        ({"seed": -1}, "seed"),
        ({"outcome": "weight"}, "weight"),
    ],
)
def test_invalid_input_raises(tables, options, message):
    with pytest.raises(cp.InputError, match=message):
        run_compare(*tables, **options)


def test_published_method_gives_outliers_full_weight(small_study, analyse_small):
    metadata = small_study[1].copy()
    metadata.loc[["s3", "s9"], "weight"] += [80, 500]
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    table = cp.compare(small_study[0], metadata, **roles, methods="cramed-paper").set_index("taxon")
    expected = analyse_small(metadata, procedure="paper").table["q"]
    assert table["q"].to_dict() == expected.to_dict()
