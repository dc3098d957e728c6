"""Invariance to order, units and extreme magnitudes."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.study import build as study_builder


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
def test_result_is_invariant_to_row_and_column_order(run_mediation, counts, metadata, procedure):
    def permute_axes(frame, seed):
        return frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)

    first = run_mediation(counts, metadata, procedure=procedure)
    second = run_mediation(
        permute_axes(counts, 1).T, permute_axes(metadata, 2), procedure=procedure
    )
    pd.testing.assert_frame_equal(first.table, second.table, check_exact=True)


@pytest.mark.parametrize(("factor", "shift"), [(1e-150, 0), (1e150, 0), (1000, 0), (1, 1e7)])
def test_outcome_units_only_scale_effects(run_mediation, baseline, counts, metadata, factor, shift):
    result = run_mediation(counts, metadata.assign(weight=metadata["weight"] * factor + shift))
    pd.testing.assert_series_equal(result.table["q"], baseline.table["q"])
    pd.testing.assert_series_equal(result.table["nie"] / factor, baseline.table["nie"])
    pd.testing.assert_series_equal(result.effects / factor, baseline.effects)


def test_outcome_sign_reverses_effects_within_monte_carlo_error(
    run_mediation, baseline, counts, metadata
):
    result = run_mediation(counts, metadata.assign(weight=-metadata["weight"]))
    assert result.mediators == baseline.mediators
    pd.testing.assert_series_equal(-result.effects, baseline.effects, atol=0.02)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_study_is_invariant_to_exposure_and_covariate_units(build_study, counts, metadata, factor):
    options = {"exposure": "reads", "covariates": ["age"]}
    rescaled = metadata.assign(age=metadata["age"] * factor, reads=metadata["reads"] * factor)
    original, extreme = (build_study(counts, table, **options) for table in (metadata, rescaled))
    assert extreme.exposure == pytest.approx(original.exposure)
    assert extreme.contrast.coded == pytest.approx(original.contrast.coded)
    assert extreme.design.covariates == pytest.approx(original.design.covariates)


def test_large_counts_converge(run_mediation, baseline, counts, metadata):
    result = run_mediation(counts * 10**8, metadata.assign(reads=metadata["reads"] * 10**8))
    assert result.mediators == ["mediator"]
    assert result.table["converged"].all()
    assert result.effects["total"] == pytest.approx(baseline.effects["total"], rel=0.05)


@pytest.mark.parametrize(
    "options", [{"seed": 2**63 - 1}, {"fdr": 0.001}, {"screen": False}, {"min_prevalence": 1}]
)
def test_extreme_settings_select_mediator(run_mediation, counts, metadata, options):
    assert run_mediation(counts, metadata, **options).mediators == ["mediator"]


def test_insufficient_resamples_add_note(run_mediation, counts, metadata):
    result = run_mediation(counts, metadata, resamples=1, procedure="calibrated")
    assert result.mediators == []
    assert any("below 0.5" in note and "Raise resamples" in note for note in result.notes)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("fdr", value) for value in (0, 1, 5, "0.05", np.nan)),
        *(("min_prevalence", value) for value in (-0.1, 10, np.nan, None)),
        *(("seed", value) for value in (-1, 1.5, 2**63)),
        *(("resamples", value) for value in (0, 10**9)),
        *((name, "other") for name in ("procedure", "family", "adjustment", "scale", "folds")),
    ],
)
def test_invalid_setting_error_names_parameter(run_mediation, counts, metadata, name, value):
    with pytest.raises(cp.InputError, match=name):
        run_mediation(counts, metadata, **{name: value})


def test_cell_limit_applies_after_prevalence_filter(build_study, counts, metadata, monkeypatch):
    monkeypatch.setattr(study_builder, "MAX_CELLS", 600)
    assert len(build_study(counts.assign(absent=0), metadata).taxa) == 10
    with pytest.raises(cp.InputError, match="11 taxa in 60 samples exceed the limit of 600 cells"):
        build_study(counts.assign(present=1), metadata)


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (["kit"], "'kit' has 20,000 levels; the limit is 100"),
        ("C(number)", "19,999 columns; the limit is 100"),
        ("row * column", "columns; the limit is 100"),
    ],
)
def test_covariate_column_limit_is_checked_before_expansion(run_mediation, covariates, message):
    number = np.arange(20_000)
    metadata = pd.DataFrame({"treated": number % 2, "weight": number, "number": number})
    metadata["kit"], metadata["row"], metadata["column"] = (
        [f"level{value}" for value in values] for values in (number, number % 97, number % 89)
    )
    counts = pd.DataFrame({"a": number + 1, "b": 5})
    with pytest.raises(cp.InputError, match=message):
        run_mediation(counts, metadata, covariates=covariates, depth=None)
