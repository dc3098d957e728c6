"""Reading times, detection limits, counts and ordered levels from the metadata."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cramed_prob as cp
from cramed_prob.study.build import build_studies
from cramed_prob.study.record import StudySpecification
from cramed_prob.study.sources import join_tables

IDS = pd.Index([f"s{number}" for number in range(24)])
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(20, (24, 3)), IDS, ["a", "b", "c"])
COLUMNS = {"group": [0, 1], "y": range(1, 25), "status": [1, 1, 0], "mouse": np.arange(24) % 12}
SURVIVAL = {"event_observed": "status"}


def build_study(columns, outcomes=("y",), **options):
    """Each column's values are repeated to fill it."""
    repeated = {
        name: pd.Series(values).take(np.arange(24) % len(values)).set_axis(IDS)
        for name, values in (COLUMNS | columns).items()
    }
    spec = StudySpecification("group", assume_independent=True, **options)
    studies = build_studies(join_tables(COUNTS, pd.DataFrame(repeated)), outcomes, spec)
    return studies["y"] if len(outcomes) == 1 else studies


@pytest.mark.parametrize(
    ("status", "event"),
    [([1, 1, 0], None), ([2, 2, 1], None), (["dead", "dead", "alive"], None), ([0, 0, 1], 0)],
)
def test_event_coding_is_inferred_and_stated(status, event):
    study = build_study({"status": status}, **SURVIVAL, event=event)
    assert study.is_censored.tolist() == [False, False, True] * 8
    assert f"The event is status = {status[0]}; 'y' is right-censored in 8 of 24" in study.notes[-1]


def test_sample_without_a_status_is_dropped():
    study = build_study({"status": [np.nan, *[1] * 23]}, **SURVIVAL)
    assert study.dropped.to_numpy().tolist() == [["sample", "s0", "no status"]]
    assert not study.is_censored.any()


def test_default_horizon_is_where_both_groups_are_followed():
    assert build_study({}, **SURVIVAL).outcome_family.horizon == 23
    assert "extrapolated" in build_study({}, **SURVIVAL, horizon=24).notes[-1]


def test_entirely_censored_group_is_noted():
    assert "entirely censored" in build_study({"status": [1, 0]}, **SURVIVAL).notes[-1]


def test_levels_that_separate_the_groups_are_noted():
    assert "separates" in build_study({"y": [1, 2, 2, 3]}, outcome_family="ordinal").notes[-1]
    assert "separates" not in build_study({"y": [1, 2, 3]}, outcome_family="ordinal").notes[-1]


def test_each_time_has_its_own_event_column():
    columns = {"z": range(24, 0, -1), "relapse": [0, 1, 1, 1], "bmi": [20, 25, 22, 21, 30]}
    studies = build_study(
        columns, ["y", "z", "bmi"], event_observed={"y": "status", "z": "relapse"}
    )
    assert [studies[name].is_censored.sum() for name in "yz"] == [8, 6]
    assert studies["bmi"].is_censored is None


def test_pooled_subjects_keep_their_censoring():
    study = build_study({"y": range(1, 13)}, **SURVIVAL, subject="mouse")
    assert study.is_censored.tolist() == [False, False, True] * 4


@pytest.mark.parametrize("mark", ".,")
def test_values_below_a_limit_are_left_censored(mark):
    texts = [text.replace(".", mark) for text in ["<0.01", "0.5", "≤ 0.2", "2", "1.25"]]
    study = build_study({"y": texts})
    assert study.outcome_family.name == "left_censored"
    assert study.outcome[:5] == approx([0.01, 0.5, 0.2, 2, 1.25])
    assert study.is_censored[:5].tolist() == [True, False, True, False, False]


def test_levels_follow_the_order_of_numbers_or_categories():
    study = build_study({"y": [10, 2, 9]}, outcome_family="ordinal")
    assert study.outcome[:3].tolist() == [2, 0, 1]
    grades = pd.Categorical(
        ["severe", "mild", "moderate"], ["none", "mild", "moderate", "severe"], True
    )
    study = build_study({"y": grades}, outcome_family="ordinal")
    assert study.outcome[:3].tolist() == [2, 0, 1]
    assert "are mild < moderate < severe" in study.notes[-1]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": range(24)}, SURVIVAL, "must be positive, but is 0 for 's0'"),
        ({"status": [0, 1, 2]}, SURVIVAL, "must have two values"),
        ({"status": ["relapse", "censored"]}, SURVIVAL, "Which value of event_observed"),
        ({"status": [0]}, SURVIVAL, "Which value of event_observed"),
        ({"status": [1, 1, *[0] * 22]}, SURVIVAL, "2 distinct uncensored values"),
        ({}, {"event_observed": "stat"}, "Did you mean 'status'"),
        ({}, {"event_observed": "group"}, "also the exposure or the time"),
        ({}, {"event_observed": {"z": "status"}}, "not outcomes: 'z'"),
        ({}, SURVIVAL | {"covariates": ["status"]}, "cannot also be a covariate"),
        ({}, SURVIVAL | {"horizon": 25}, "at most 24"),
        ({}, SURVIVAL | {"outcome_family": "normal"}, "'auto' or 'survival'; got 'normal'"),
        ({}, SURVIVAL | {"subject": "mouse"}, "'y' differs within mouse"),
        ({}, SURVIVAL | {"outcomes": ["y", "mouse"]}, "map each time to its own column"),
        ({}, {"horizon": 10}, "pass event_observed"),
        ({}, {"outcome_family": "survival"}, "needs event_observed"),
        ({"y": [1, 2.5, 4]}, {"outcome_family": "negative_binomial"}, "the value 2.5"),
        ({"y": ["low", "mid", "high"]}, {"outcome_family": "ordinal"}, "order .* is not known"),
        ({}, {"outcome_family": "ordinal"}, "has 24 levels"),
        ({"y": ["<LOD", "1", "2"]}, {}, "limits such as '<0.01', but is '<LOD'"),
        ({"y": [">9", "1", "2"]}, {}, "would drop the extreme values"),
        ({"y": ["<1", "1", "2"]}, {"outcome_family": "normal"}, "'normal' cannot model"),
    ],
)
def test_invalid_input_is_rejected(columns, options, message):
    with pytest.raises(cp.InputError, match=message):
        build_study(columns, **options)
