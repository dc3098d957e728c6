"""The allowance for omitted terms, against statsmodels' fits that include them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cramed_prob as cp
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.omitted_terms import OmittedTerms

SAMPLE_COUNT = 400


def analyse_study(build_signal, **options):
    """Return the result, the exposure, the outcome, and the first taxon on both scales."""
    rng, exposure = np.random.default_rng(0), np.arange(SAMPLE_COUNT) % 2
    log_mean = rng.normal(3, 0.5 + 0.3 * exposure[:, None], (SAMPLE_COUNT, 2))
    counts = pd.DataFrame(rng.poisson(np.exp(log_mean + exposure[:, None] * [1, 0])))
    reads = counts[0].to_numpy(float)
    signal = build_signal(exposure, np.log1p(reads) - 3.5, reads)
    outcome = 3 * np.log1p(counts[1]) + signal + rng.normal(size=SAMPLE_COUNT)
    metadata = pd.DataFrame({"t": exposure, "y": outcome, "n": 10**5})
    roles = {"exposure": "t", "outcome": "y", "depth": "n", "outcome_family": "normal"}
    result = cp.mediate(counts.add_prefix("otu"), metadata, **roles, **options, progress=False)
    return result, exposure, outcome.to_numpy(), np.log1p(counts.to_numpy(float)), reads


@pytest.mark.parametrize("kind", [0, 1], ids=["interaction", "other scale"])
def test_estimated_change_is_that_of_adding_the_term(kind):
    result, exposure, outcome, levels, reads = analyse_study(lambda t, level, reads: level)
    assert result.scale == "log" and result.interactions is None
    x = sm.add_constant(np.column_stack([exposure, levels]))
    term = reads if kind else exposure * levels[:, 0]
    extended = sm.OLS(outcome, np.column_stack([x, term])).fit().params
    ratio = np.ptp([reads[exposure == t].mean() for t in (0, 1)]) / np.ptp(
        [levels[exposure == t, 0].mean() for t in (0, 1)]
    )
    expected = (
        extended[2] + extended[4] * (ratio if kind else 1) - sm.OLS(outcome, x).fit().params[2]
    )
    omitted = OmittedTerms(result, result.outcome_fit, AdjustedContrast(result.study))
    z, errors, _ = omitted._kinds[kind]
    assert z[0] * errors[0] == pytest.approx(expected, rel=1e-6)


def test_interval_extends_towards_an_interaction_that_the_screen_misses():
    automatic, disabled = (
        analyse_study(lambda t, level, reads: level * (0.5 + 0.38 * t), interaction=mode)[0]
        for mode in ("auto", False)
    )
    row, assumed = automatic.table.loc["otu0"], disabled.table.loc["otu0"]
    assert automatic.interactions is None and row["nie"] == assumed["nie"]
    assert row["nie_upper"] > assumed["nie_upper"] + 0.02


def test_taxon_outside_the_model_enters_it_only_with_a_term():
    result = analyse_study(lambda t, level, reads: level * (0.5 + 0.38 * t))[0]
    omitted = OmittedTerms(result, result.outcome_fit, AdjustedContrast(result.study))
    beta, rng = np.full((4000, 2), 0.5), np.random.default_rng(0)
    slopes, has_entered = omitted.draw_slopes(beta, np.tile([True, False], (4000, 1)), rng)
    assert has_entered[:, 0].mean() > 0.2 and not has_entered[:, 1].any()
    assert (slopes[has_entered] != 0.5).all()


def test_number_of_entering_taxa_does_not_grow_with_the_candidates():
    """The exposure nearly removes 30 taxa, so the data say little about their slopes under it."""
    rng, exposure = np.random.default_rng(0), np.arange(150) % 2
    log_mean = rng.normal(3, 0.7, (150, 60)) - 6 * np.outer(exposure, np.arange(60) < 30)
    counts = pd.DataFrame(rng.poisson(np.exp(log_mean))).add_prefix("otu")
    metadata = pd.DataFrame({"t": exposure, "y": exposure + rng.normal(size=150), "n": 10**5})
    result = cp.mediate(counts, metadata, exposure="t", outcome="y", depth="n", progress=False)
    omitted = OmittedTerms(result, result.outcome_fit, AdjustedContrast(result.study))
    beta = np.zeros((2000, len(omitted.taxa)))
    assert beta.shape[1] >= 30
    assert 1 < omitted.draw_slopes(beta, beta == 0, rng)[1].sum(1).mean() < 6
