"""`outcome_table`, `outcome_transform`, and outcomes that cannot be analysed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cramed_prob as cp
from cramed_prob.analysis import mediation, outcome_fitting

ROLES = {"exposure": "treated", "depth": "reads", "progress": False}


@pytest.fixture
def metabolites(small_study):
    metadata = small_study[1]
    columns = {"2' acid": np.exp(metadata["weight"] / 3), "sugar": (metadata["age"] - 30).clip(0)}
    return pd.DataFrame(columns)


@pytest.fixture
def build_studies(small_study, monkeypatch):
    """Return a function like `mediate_many`, whose members are the studies and are not fitted."""
    monkeypatch.setattr(mediation, "analyse_studies", lambda studies, *_: cp.Results(studies))

    def run_mediate_many(metadata=small_study[1], **options):
        return cp.mediate_many(small_study[0], metadata, **ROLES | options)

    return run_mediate_many


@pytest.mark.parametrize("is_transposed", [False, True])
def test_table_is_joined_on_sample_id(build_studies, metabolites, tmp_path, is_transposed):
    table = metabolites.drop("s5").rename(index={"s6": "unknown"}).iloc[::-1]
    (table.T if is_transposed else table).to_csv(path := tmp_path / "table.tsv", sep="\t")
    studies = build_studies(outcome_table=path)
    assert list(studies) == ["2' acid", "sugar"]
    study = studies["sugar"]
    assert_allclose(study.outcome, metabolites["sugar"].drop(["s5", "s6"])[study.samples])
    assert study.dropped.query("reason == 'not in outcome_table'")["name"].tolist() == ["s5", "s6"]
    assert any("ignored: 'unknown'" in note for note in study.notes)


def test_row_of_units_is_rejected_with_its_cause(build_studies, tmp_path):
    (path := tmp_path / "table.csv").write_text("sample,acid\n,mg\ns0,1.5\ns1,2.5\n")
    with pytest.raises(cp.InputError, match=r"outcome_table .* row of units below the header"):
        build_studies(outcome_table=path)


def test_outcomes_select_from_both_tables(build_studies, metabolites):
    studies = build_studies(outcome_table=metabolites, outcomes=["weight", "sugar"])
    assert list(studies) == ["weight", "sugar"]


def test_missing_values_apply_to_columns_of_either_table(build_studies, metabolites):
    metabolites.loc["s1", "sugar"] = -999
    codes = {"sugar": -999, "age": []}
    studies = build_studies(outcome_table=metabolites, missing_values=codes)
    assert [len(study.samples) for study in studies.values()] == [120, 119]


def test_log_adds_offset_only_with_zeros(build_studies, metabolites):
    studies = build_studies(outcome_table=metabolites, outcome_transform="log")
    acid, sugar = metabolites.to_numpy().T
    assert_allclose(studies["2' acid"].outcome, np.log(acid))
    assert_allclose(studies["sugar"].outcome, np.log(sugar + sugar[sugar > 0].min() / 2))


def test_rank_gives_normal_scores_and_leaves_binary_outcome(build_studies, metabolites):
    table = metabolites.assign(high=(metabolites["sugar"] > 20).astype(int))
    studies = build_studies(outcome_table=table, outcome_transform="rank")
    expected = stats.norm.ppf((stats.rankdata(table["sugar"]) - 0.5) / 120)
    assert_allclose(studies["sugar"].outcome, expected)
    assert_allclose(studies["high"].outcome, table["high"])
    assert studies["high"].preparation.outcome_transform is None


def test_transform_precedes_pooling(build_studies, small_study, metabolites):
    metadata = small_study[1].assign(mouse=np.arange(120) % 60)
    options = {"outcome_table": metabolites, "outcome_transform": "log", "subject": "mouse"}
    expected = np.log(metabolites["2' acid"]).groupby(metadata["mouse"]).mean()
    assert_allclose(build_studies(metadata, **options)["2' acid"].outcome, expected)


def test_invalid_outcomes_are_skipped_by_name(build_studies, metabolites):
    table = metabolites.assign(constant=0.0, signed=metabolites["sugar"] - 5.5, empty=np.nan)
    with pytest.warns(UserWarning, match="Skipped 'constant', 'signed', 'empty'"):
        results = build_studies(outcome_table=table, outcome_transform="log")
    assert list(results) == ["2' acid", "sugar"]
    assert "same in all" in results.skipped["constant"] and "-5.5" in results.skipped["signed"]


def test_failed_fit_is_skipped_and_saved(small_study, small_result, monkeypatch, tmp_path):
    estimate_effects = outcome_fitting.estimate_effects

    def fail_for_age(fitted, *arguments):
        if fitted.study.outcome_name == "age":
            raise cp.InputError("No convergence.")
        return estimate_effects(fitted, *arguments)

    monkeypatch.setattr(outcome_fitting, "estimate_effects", fail_for_age)
    with pytest.warns(UserWarning, match="Skipped 'age'"):
        results = cp.mediate_many(*small_study[:2], outcomes=["age", "weight"], **ROLES)
    assert results.mediators == {"weight": small_result.mediators}
    cp.save(tmp_path / "result.nc", results)
    loaded = cp.load(tmp_path / "result.nc").result
    assert loaded.skipped == {"age": "No convergence."}
    assert loaded["weight"].study.preparation == small_result.study.preparation


def test_repeated_samples_stop_the_scan(build_studies, small_study, metabolites):
    metadata = small_study[1].assign(mouse=[f"m{index % 60}" for index in range(120)])
    table = metabolites.assign(repeated=np.tile(metabolites["2' acid"][:60], 2))
    with pytest.raises(cp.InputError, match="subject='mouse'"):
        build_studies(metadata, outcome_table=table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome_table": None}, "outcomes and outcome_table are both None"),
        ({"outcomes": ["sugar", "suggar"]}, "no column 'suggar'.*Did you mean 'sugar'"),
        ({"outcome_transform": "sqrt"}, "outcome_transform is 'sqrt'"),
        ({"covariates": ["height"]}, "no column 'height'"),
        ({"missing_values": {"salt": 9}}, "missing_values names 'salt'"),
        ({"outcome_table": pd.DataFrame({"x": [1, 2]}, ["a", "b"])}, "shares no sample id"),
    ],
)
def test_invalid_option_raises(build_studies, metabolites, options, message):
    with pytest.raises(cp.InputError, match=message):
        build_studies(**{"outcome_table": metabolites} | options)
