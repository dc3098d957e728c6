"""One mediator's effects against R's `mediation`, on tests/data/interaction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cramed_prob as cp

DIRECTORY = Path(__file__).parents[1] / "data" / "interaction"
SAMPLES = pd.read_csv(DIRECTORY / "samples.tsv", sep="\t", index_col=0).assign(depth=10_000)
REFERENCES = pd.read_csv(DIRECTORY / "references.tsv", sep="\t", index_col=[0, 1])
COLUMNS = ["estimate", "lower", "upper"]
OPTIONS = {"exposure": "treated", "depth": "depth", "scale": "log", "outcome_family": "normal"}


def analyse_samples(**options):
    counts, metadata = SAMPLES[["count"]], SAMPLES.drop(columns="count")
    return cp.mediate(counts, metadata, **OPTIONS, **options, progress=False)


def assert_agreement(values, key):
    """Both sides have Monte Carlo error, which is larger in the limits."""
    estimate, lower, upper = REFERENCES.loc[key]
    assert values[0] == approx(estimate, abs=0.06 * (upper - lower))
    assert list(values[1:]) == approx([lower, upper], abs=0.13 * (upper - lower))


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_effects_with_interaction_are_those_of_r(procedure):
    result = analyse_samples(outcome="y", covariates="age", procedure=procedure)
    for effect in ("nie", "nde", "total"):
        values = result.effects[effect], *result.effect_intervals.loc[effect]
        assert_agreement(values, ("interaction", effect))
    parts = result.interactions.set_index("effect")[COLUMNS]
    assert_agreement(parts.loc["pure_indirect"].to_numpy(), ("interaction", "pure_indirect"))
    assert parts["estimate"].sum() == approx(result.table.at["count", "nie"])


@pytest.mark.parametrize("procedure", ["bayesian", "calibrated"])
def test_effects_by_subgroup_are_those_of_r(procedure):
    options = {"effect_modifier": "sex", "interaction": False, "procedure": procedure}
    rows = analyse_samples(outcome="y_sex", **options).subgroups
    rows = rows.set_index(["subgroup", "effect"])[COLUMNS]
    for effect in ("nie", "nde", "total"):
        for level in ("F", "M"):
            assert_agreement(rows.loc[level, effect].to_numpy(), (level, effect))
        difference = rows.loc["M", effect] - rows.loc["F", effect]
        assert rows.at[("M - F", effect), "estimate"] == approx(difference["estimate"])
    widths = rows["upper"] - rows["lower"]
    independent_width = np.hypot(widths["F", "total"], widths["M", "total"])
    assert widths["M - F", "total"] == approx(independent_width, rel=0.1)
