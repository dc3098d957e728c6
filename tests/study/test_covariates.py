"""Encoding and validation of covariates, given as names or as a formula."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp


def standardise_column(values):
    return ((values - values.mean()) / values.std(ddof=0)).to_numpy()


def test_numbers_are_standardised_and_levels_become_centred_indicators(
    build_study, counts, metadata
):
    study = build_study(counts, metadata, covariates=["site", "age"])
    columns = study.outcome_covariates
    assert columns.columns.tolist() == ["age", "site=north", "site=west"]
    assert columns["age"].to_numpy() == pytest.approx(standardise_column(metadata["age"]))
    assert columns["site=west"].tolist() == pytest.approx(
        list((metadata["site"] == "west") - 1 / 3)
    )
    pd.testing.assert_frame_equal(study.mediator_covariates, columns)


@pytest.mark.parametrize("formula", ["age + site", "~ age + C(site)", "1 + scale(age) + `site`"])
def test_formula_and_names_give_equal_columns(build_study, counts, metadata, formula):
    by_formula, by_name = (
        build_study(counts, metadata, covariates=covariates).design.covariates
        for covariates in (formula, ["age", "site"])
    )
    assert by_formula == pytest.approx(by_name)


def test_formula_supports_transforms_interactions_and_factors(build_study, counts, metadata):
    metadata["batch"] = np.repeat([1, 2, 3], 20)
    formula = "np.log(age) + I(age**2) + age:reads + C(batch)"
    columns = build_study(counts, metadata, covariates=formula).outcome_covariates
    age = metadata["age"]
    assert columns["np.log(age)"].to_numpy() == pytest.approx(standardise_column(np.log(age)))
    assert columns["age:reads"].to_numpy() == pytest.approx(
        standardise_column(age * metadata["reads"])
    )
    assert columns.filter(like="batch").shape[1] == 2
    assert columns.shape[1] == 5


@pytest.mark.parametrize(
    "covariates", ["age (years)", ["age (years)"], "`age (years)` + 1", "Q('age (years)')"]
)
def test_column_name_may_contain_formula_syntax(build_study, counts, metadata, covariates):
    renamed = metadata.rename(columns={"age": "age (years)"})
    study = build_study(counts, renamed, covariates=covariates)
    assert study.design.covariates[:, 0] == pytest.approx(standardise_column(metadata["age"]))


@pytest.mark.parametrize("name", ["age.years", "scale"])
@pytest.mark.parametrize("formula", ["{} + 1", "center({})", "poly({}, 1)"])
def test_formula_accepts_dotted_and_function_names(build_study, counts, metadata, name, formula):
    study = build_study(
        counts, metadata.rename(columns={"age": name}), covariates=formula.format(name)
    )
    assert study.design.covariates[:, 0] == pytest.approx(standardise_column(metadata["age"]))


@pytest.mark.parametrize("covariates", [None, [], "", "1"])
def test_no_covariates(build_study, counts, metadata, covariates):
    assert build_study(counts, metadata, covariates=covariates).design.covariates.shape == (60, 0)


@pytest.mark.parametrize("origin", [pd.Timestamp("2020-01-01"), pd.Timedelta(0)])
def test_dates_and_durations_are_numeric(build_study, counts, metadata, origin):
    metadata["when"] = origin + pd.to_timedelta(metadata["age"], unit="D")
    study = build_study(counts, metadata, covariates=["when"])
    assert study.design.covariates[:, 0] == pytest.approx(standardise_column(metadata["age"]))


def test_each_model_can_have_its_own_covariates(run_mediation, counts, metadata):
    metadata["weight"] += metadata["site"].map({"east": 0, "north": 8, "west": -8})
    result = run_mediation(counts, metadata, covariates=["age"], outcome_covariates=["site"])
    assert result.study.mediator_covariates.columns.tolist() == ["age"]
    assert "taxa: age; outcome: site=north, site=west" in result.summary()
    assert result.mediators == ["mediator"]
    assert result.table.at["mediator", "beta"] == pytest.approx(2, abs=0.2)


def test_adjustment_removes_confounding_of_direct_effect(run_mediation, counts, metadata):
    metadata["age"] += 20 * metadata["treated"]
    metadata["weight"] += 0.25 * metadata["age"]
    crude, adjusted = (
        run_mediation(counts, metadata, covariates=covariates) for covariates in (None, ["age"])
    )
    assert crude.effects["total"] > adjusted.effects["total"] + 3
    assert adjusted.effects["nde"] == pytest.approx(1, abs=0.5)
    assert adjusted.mediators == ["mediator"]


def test_singleton_level_is_kept_with_note(run_mediation, baseline, counts, metadata):
    metadata["site"] = ["main"] * 59 + ["remote"]
    metadata.loc["s60", "weight"] += 100
    result = run_mediation(counts, metadata, covariates=["site"])
    assert any("'site'" in note and "'remote'" in note for note in result.notes)
    assert result.mediators == ["mediator"]
    assert result.effects["total"] == pytest.approx(baseline.effects["total"], rel=0.1)


def test_constant_and_redundant_columns_are_dropped_by_name(
    build_study, counts, metadata, get_drop_reasons
):
    metadata = metadata.assign(months=12 * metadata["age"], kit="A", dose=3.0)
    study = build_study(counts, metadata, covariates=["age", "months", "kit", "dose"])
    assert study.outcome_covariates.columns.tolist() == ["age"]
    assert set(get_drop_reasons(study, "covariate")) == {"months", "kit=A", "dose"}


@pytest.mark.parametrize(
    "cage_values",
    [
        lambda table: 1 - table["treated"],
        lambda table: np.tile(list("abcdef"), 10),  # cages, nested within the exposure
        lambda table: 100 * table["treated"] + table["age"],  # a threshold separates the groups
    ],
)
@pytest.mark.parametrize("option", ["covariates", "mediator_covariates", "outcome_covariates"])
def test_covariate_determining_exposure_is_rejected(
    run_mediation, counts, metadata, cage_values, option
):
    with pytest.raises(cp.InputError, match="'treated' is determined by the covariate 'cage',"):
        run_mediation(counts, metadata.assign(cage=cage_values), **{option: ["cage", "site"]})


def test_covariates_jointly_determining_exposure_are_rejected(run_mediation, counts, metadata):
    metadata["rest"] = metadata["age"] - metadata["treated"]
    with pytest.raises(cp.InputError, match="covariate 'age', 'rest', so"):
        run_mediation(counts, metadata, covariates=["age", "site", "rest"])


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (["Age"], "no column 'Age' .* Did you mean 'age'"),
        ("age + sight", "no column 'sight'"),
        (["treated"], "is the exposure"),
        ("age + np.log(weight)", "is the outcome"),
        (["pounds"], "outcome 'weight' is determined by the covariate 'pounds'"),
        ("weight ~ age", "only the covariates"),
        ("age +* site", "is invalid"),
        ("np.log(site)", "is invalid"),
        ("unknown(age)", "unknown"),
        ("np.log(age - 40)", "must be numbers"),
        (["barcode"], "too few for 59 covariate columns"),
        (5, "covariates"),
        ([["age"]], "covariates"),
    ],
)
def test_invalid_covariates_are_rejected(run_mediation, counts, metadata, covariates, message):
    metadata = metadata.assign(pounds=2.2 * metadata["weight"], barcode=metadata.index)
    with pytest.raises(cp.InputError, match=message):
        run_mediation(counts, metadata, covariates=covariates)
