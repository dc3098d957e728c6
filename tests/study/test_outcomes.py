"""Binary outcomes, and several outcomes at once."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp


@pytest.fixture
def is_heavy(metadata):
    noise = np.random.default_rng(1).logistic(0, 0.5, len(metadata))
    return metadata["weight"] + noise > metadata["weight"].median()


def run_many_outcomes(counts, metadata, outcomes, **options):
    roles = {"exposure": "treated", "outcomes": outcomes, "depth": "reads"}
    return cp.mediate_many(counts, metadata, **roles, **options, progress=False)


def test_binary_outcome_effects_are_risk_differences(run_mediation, counts, metadata, is_heavy):
    result = run_mediation(counts, metadata.assign(weight=is_heavy))
    risks = is_heavy.groupby(metadata["treated"]).mean()
    assert result.effects["total"] == pytest.approx(risks[1] - risks[0], abs=0.08)
    assert 0 < result.table.at["mediator", "nie"] < 1
    assert "differences in the risk that weight = True" in " ".join(result.summary().split())

    opposite = run_mediation(counts, metadata.assign(weight=is_heavy), event=False)
    assert opposite.effects.to_numpy() == pytest.approx(-result.effects.to_numpy(), abs=0.04)


@pytest.mark.parametrize(
    ("other", "event"), [(0, 1), (1, 2), ("no", "yes"), ("control", "adenoma"), ("alive", "dead")]
)
def test_conventional_event_is_inferred(build_study, counts, metadata, is_heavy, other, event):
    study = build_study(counts, metadata.assign(weight=np.where(is_heavy, event, other)))
    assert study.event == str(event)
    assert study.outcome.tolist() == is_heavy.tolist()


def test_ambiguous_levels_require_event(build_study, counts, metadata, is_heavy):
    metadata["weight"] = np.where(is_heavy, "obese", "lean")
    with pytest.raises(cp.InputError, match=r"'lean', 'obese'.* event="):
        build_study(counts, metadata)
    assert build_study(counts, metadata, event="obese").outcome.tolist() == is_heavy.tolist()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([3.5], {}, "the same in all samples"),
        ([True], {}, "the same in all samples"),
        ([10, 20], {}, "linear function of the exposure"),
        (["lean", "normal", "obese"], {}, "must be numbers, but is 'lean' for sample 's1'"),
        ([*range(59), "<LOD"], {}, "'<LOD' for sample 's60'"),
        ([*range(59), -np.inf], {}, "'-inf' for sample 's60'"),
        ([np.nan], {}, "no value of 'weight'"),
        ([*range(60)], {"event": 1}, "event is for an outcome with two values"),
        ([*range(60)], {"outcome": "treated"}, "both the exposure and the outcome"),
    ],
)
def test_invalid_outcome_is_rejected(run_mediation, counts, metadata, values, options, message):
    with pytest.raises(cp.InputError, match=message):
        run_mediation(counts, metadata.assign(weight=values * (60 // len(values))), **options)


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
def test_each_outcome_equals_separate_analysis(
    run_mediation, counts, metadata, is_heavy, procedure
):
    metadata = metadata.assign(is_heavy=is_heavy, incomplete=-metadata["weight"].iloc[5:])
    names = ["weight", "incomplete", "age", "is_heavy"]
    results = run_many_outcomes(counts, metadata, names, procedure=procedure)
    assert list(results) == names
    assert [len(result.study.samples) for result in results.values()] == [60, 55, 60, 60]
    for name, result in results.items():
        separate = run_mediation(counts, metadata, outcome=name, procedure=procedure)
        pd.testing.assert_frame_equal(result.table.drop(columns="q_overall"), separate.table)
        pd.testing.assert_series_equal(result.effects, separate.effects)


def test_overall_q_values_adjust_across_outcomes(counts, metadata):
    results = run_many_outcomes(counts, metadata, ["weight", "age"], adjustment="bonferroni")
    row = results["weight"].table.loc["mediator"]
    assert row["q"] == pytest.approx(10 * row["p"])
    assert row["q_overall"] == pytest.approx(20 * row["p"])
    assert results.mediators == {"weight": ["mediator"], "age": []}
    assert results.table["outcome"].tolist() == ["weight"] * 10 + ["age"] * 10


@pytest.mark.parametrize("outcomes", [[], ["weight", "weight"]])
def test_empty_or_duplicate_outcomes_are_rejected(counts, metadata, outcomes):
    with pytest.raises(cp.InputError, match="each outcome once"):
        run_many_outcomes(counts, metadata, outcomes)
