"""The total effect on a censored outcome whose spread changes with the exposure."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats

import cramed_prob as cp

SAMPLE_COUNT, LOG_LIMIT = 3000, 1.6
LOCATIONS, SCALES = np.array([2.0, 2.3]), np.array([0.4, 1.0])


def analyse_outcome(build_columns, **options):
    rng, exposure = np.random.default_rng(0), np.arange(SAMPLE_COUNT) % 2
    counts = pd.DataFrame(rng.negative_binomial(2, 0.05, (SAMPLE_COUNT, 3))).add_prefix("otu")
    values = rng.logistic(LOCATIONS[exposure], SCALES[exposure])
    metadata = pd.DataFrame({"t": exposure, **build_columns(values)})
    result = cp.mediate(counts, metadata, exposure="t", outcome="y", **options, progress=False)
    return result, [values[exposure == group] for group in (0, 1)]


def test_time_ratio_and_restricted_mean_are_those_of_separate_fits():
    result, groups = analyse_outcome(
        lambda y: {"y": np.exp(np.minimum(y, LOG_LIMIT)), "event": 1 * (y < LOG_LIMIT)},
        event_observed="event",
    )
    censored = [
        stats.CensoredData.right_censored(np.minimum(y, LOG_LIMIT), y >= LOG_LIMIT) for y in groups
    ]
    fits = [stats.logistic(*stats.logistic.fit(each)) for each in censored]
    assert result.effects["total"] == approx(fits[1].mean() - fits[0].mean(), abs=0.01)
    assert pd.Interval(*result.effect_intervals.loc["total"]).overlaps(pd.Interval(0.3, 0.301))
    means = [integrate.quad(lambda t, f=f: f.sf(np.log(t)), 0, np.exp(LOG_LIMIT))[0] for f in fits]
    assert result.survival_effects.at["total", "rmst"] == approx(means[1] - means[0], rel=0.01)
    assert any("spread of y" in note for note in result.notes)


@pytest.mark.parametrize("limit", [2.0, 2.5])
def test_left_censored_difference_is_that_of_the_hidden_values(limit):
    result, (first, second) = analyse_outcome(
        lambda y: {"y": np.where(y < limit, f"<{limit}", y.astype(str))}
    )
    assert result.effects["total"] == approx(second.mean() - first.mean(), abs=0.12)
