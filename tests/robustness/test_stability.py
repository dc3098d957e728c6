from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.robustness.stability import draw_study_subsample


def test_strong_mediator_has_selection_frequency_one(result):
    table = cp.stability(result, subsamples=1, seeds=1).table
    assert table.index.tolist() == ["mediator"]
    assert table.loc["mediator", ["subsamples", "seeds"]].tolist() == [1, 1]


def test_selection_frequency_varies_with_seed(tables, run_analysis):
    metadata = tables[1].assign(y=tables[1]["noise"] + 0.03 * tables[1]["y"])
    result = run_analysis(tables[0][["mediator"]], metadata, procedure="paper", screen=False)
    result = replace(result, fdr=result.table["q"].item())
    analysis = cp.stability(result, subsamples=0, seeds=12)
    frequency, standard_error = analysis.table.loc["mediator", ["seeds", "seeds_se"]]
    assert 0 < frequency < 1
    assert frequency == analysis.runs.loc["seeds", "mediator"].sum() / 12
    assert standard_error == pytest.approx((frequency * (1 - frequency) / 11) ** 0.5)
    with cp.computing(jobs=1):
        pd.testing.assert_frame_equal(
            cp.stability(result, subsamples=0, seeds=12).runs, analysis.runs
        )


def test_subsample_is_aligned_and_stratified(tables, run_analysis):
    study = run_analysis(outcome="ill", covariates=["age"], resamples=20).study
    subsample = draw_study_subsample(study, 0.5, np.random.default_rng(0))
    counts, metadata = (table.loc[subsample.samples] for table in tables)
    assert subsample.samples.is_unique
    assert (subsample.counts == counts.to_numpy().T).all()
    assert (subsample.exposure == metadata["t"]).all() and (
        subsample.outcome == metadata["ill"]
    ).all()
    assert subsample.outcome_covariates.iloc[:, 0].corr(metadata["age"]) == pytest.approx(1)
    count_errors = metadata.value_counts(["t", "ill"]) - tables[1].value_counts(["t", "ill"]) / 2
    assert count_errors.abs().max() <= 0.5


def test_subsample_drops_all_zero_taxa_and_constant_covariates(result):
    create_rng = np.random.default_rng
    kept_samples = draw_study_subsample(result.study, 0.5, create_rng(0)).samples
    is_excluded = ~result.study.samples.isin(kept_samples)
    study = replace(
        result.study,
        counts=result.study.counts * [np.ones_like(is_excluded), is_excluded],
        outcome_covariates=result.study.outcome_covariates.assign(site=is_excluded - 0.5),
    )
    subsample = draw_study_subsample(study, 0.5, create_rng(0))
    assert (subsample.taxa.tolist(), subsample.outcome_covariates.columns.tolist()) == (
        ["mediator"],
        ["age"],
    )


def test_runs_are_listed_when_no_taxon_is_selected(null_result):
    analysis = cp.stability(null_result, subsamples=1, seeds=1)
    assert analysis.table.empty
    assert analysis.runs.sum(axis=1).to_dict() == {("subsamples", 0): 0, ("seeds", 0): 0}


def test_results_return_one_table_per_member(result, null_result):
    analysis = cp.stability(cp.Results({"y": result, "noise": null_result}), subsamples=1, seeds=0)
    assert {name: len(member.table) for name, member in analysis.items()} == {"y": 1, "noise": 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fraction": 1}, "between 0 and 1"),
        ({"fraction": 0.01, "seeds": 0}, "keeps 4 of the 160"),
        ({"subsamples": 0, "seeds": 0}, "seeds"),
        ({"subsamples": 2.5}, "subsamples must be an integer; got 2.5"),
    ],
)
def test_invalid_parameters_raise(result, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.stability(result, **options)
