"""The fits against R's `survreg`, `glm.nb`, `polr` and `survfit`, on tests/data/outcomes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats

import cramed_prob as cp
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.kaplan_meier import estimate_kaplan_meier
from cramed_prob.models.outcome_families import SurvivalFamily

DIRECTORY = Path(__file__).parents[1] / "data" / "outcomes"
SAMPLES = pd.read_csv(DIRECTORY / "samples.tsv", sep="\t").rename(index="s{}".format)
REFERENCES = pd.read_csv(DIRECTORY / "references.tsv", sep="\t", index_col=[0, 1])["value"]
OPTIONS = {
    "survival": {"outcome": "time", "event_observed": "death", "horizon": 24},
    "left_censored": {"outcome": "level"},
    "negative_binomial": {"outcome": "count", "outcome_family": "negative_binomial"},
    "ordinal": {"outcome": "grade", "outcome_family": "ordinal"},
}


def test_model_without_taxa_is_that_of_r(family_name):
    counts = np.random.default_rng(0).negative_binomial(2, 0.05, (len(SAMPLES), 3))
    counts = pd.DataFrame(counts, SAMPLES.index, ["a", "b", "c"])
    options = {"exposure": "exposure", "covariates": ["age"], "progress": False}
    result = cp.mediate(counts, SAMPLES, **options, **OPTIONS[family_name])
    expected, family = REFERENCES[family_name], result.study.outcome_family
    assert family.name == family_name
    assert result.effects["total"] == approx(expected.get("total", expected["exposure"]), rel=3e-3)

    design = OutcomeDesign(result.study, "log", np.zeros(0, int))
    mode = find_outcome_mode(design.x, design.y, family)
    _, exposure, age = design.convert_to_data_units(mode.coef)
    assert exposure == approx(expected["exposure"], rel=3e-3)
    assert age / SAMPLES["age"].std(ddof=0) == approx(expected["age"], rel=3e-3)
    parameters = expected[list(family.get_prior_settings(cp.OutcomePriors()))].to_numpy()
    assert np.exp(mode.parameters.logs) * design.y_scale == approx(parameters, rel=3e-3)
    # Only survreg's errors are robust, as these are.
    error = np.linalg.norm(mode.influence[1]) * exposure / mode.coef[1]
    assert error == approx(expected["error"], rel=0.005 if "sigma" in expected else 0.08)
    if family_name == "survival":
        assert result.survival_effects.at["total", "rmst"] == approx(expected["rmst"], rel=3e-3)


def test_kaplan_meier_estimate_is_that_of_r():
    curve = estimate_kaplan_meier(SAMPLES["time"].to_numpy(), SAMPLES["death"].to_numpy() == 0)
    assert curve.values.tolist() == list(map(int, REFERENCES["kaplan_meier"].index))
    assert curve.survival == approx(REFERENCES["kaplan_meier"].to_numpy(), rel=1e-6)


@pytest.mark.parametrize("sigma", [0.02, 0.5, 1.0, 3.0])
@pytest.mark.parametrize("median", [0.01, 5.0, 1e4])
def test_restricted_mean_is_the_integral_of_the_survival_function(sigma, median):
    survival = stats.fisk(1 / sigma, scale=median).sf
    with np.errstate(divide="ignore", over="ignore"):
        expected = integrate.quad(survival, 0, 20, points=np.geomspace(0.005, 19, 30))[0]
    actual = SurvivalFamily(horizon=20).compute_restricted_mean(np.log([median]), np.array([sigma]))
    assert actual[0] == approx(expected, rel=1e-3)
