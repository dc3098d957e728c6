import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from cramed_prob.selection.monte_carlo import compute_monte_carlo_p_values
from cramed_prob.selection.multiplicity import adjust_p_values, compute_joint_q_values
from cramed_prob.selection.permutation import compute_tail_p_values


@pytest.mark.parametrize(
    ("adjustment", "statsmodels_method"),
    [("bh", "fdr_bh"), ("by", "fdr_by"), ("holm", "holm"), ("bonferroni", "bonferroni")],
)
def test_adjustments_match_statsmodels(adjustment, statsmodels_method):
    p = np.random.default_rng(0).random(40) ** 4
    np.testing.assert_allclose(
        adjust_p_values(p, adjustment), multipletests(p, method=statsmodels_method)[1]
    )


def test_adafilter_matches_its_definition():
    first, second = np.random.default_rng(1).random((2, 60)) ** 6
    p_min, p_max = np.minimum(first, second), np.maximum(first, second)
    rate = {t: t * (p_min <= t).sum() / (p_max <= t).sum() for t in p_max}
    expected = [min(1, *(r for t, r in rate.items() if t >= threshold)) for threshold in p_max]
    np.testing.assert_allclose(compute_joint_q_values(first, second, "adafilter"), expected)


@pytest.mark.parametrize(("mediator_count", "one_path_count"), [(0, 0), (0, 10), (5, 10), (20, 3)])
def test_adaptive_adjustment_controls_fdr_and_adds_selections(mediator_count, one_path_count):
    rng, false_proportions, extra_selection_count = np.random.default_rng(2), [], 0
    for _ in range(1500):
        p = rng.random((2, 100))
        p[:, :mediator_count] **= 12
        p[0, 40 : 40 + one_path_count] = p[1, 60 : 60 + one_path_count] = 1e-6
        q, q_adafilter = (
            compute_joint_q_values(*p, "adaptive"),
            compute_joint_q_values(*p, "adafilter"),
        )
        assert (p.max(0) <= q + 1e-12).all()
        false_proportions.append((q[mediator_count:] <= 0.05).sum() / max(1, (q <= 0.05).sum()))
        extra_selection_count += (q <= 0.05).sum() - (q_adafilter <= 0.05).sum()
    assert np.mean(false_proportions) <= 0.05 + 2 * np.std(false_proportions) / np.sqrt(
        len(false_proportions)
    )
    assert extra_selection_count > 0 or not mediator_count


@pytest.mark.parametrize("sequential", [False, True])
def test_monte_carlo_p_values_are_uniform_under_the_null(sequential):
    rng = np.random.default_rng(3)
    observed, max_draws = rng.random(4000), np.full(4000, 499)
    p = compute_monte_carlo_p_values(
        lambda size: rng.random((size, 4000)), observed, max_draws, sequential, 10
    )
    assert p.min() == 1 / 500
    for level in (0.01, 0.05, 0.2):
        assert np.mean(p <= level) == pytest.approx(level, abs=3 * (level / 4000) ** 0.5)


@pytest.mark.parametrize("scale", [1, 3])
def test_extrapolated_tail_p_values_are_calibrated(scale):
    rng = np.random.default_rng(4)
    p = compute_tail_p_values(rng.exponential(scale, 40_000), rng.exponential(scale, (128, 40_000)))
    for level in (0.001, 0.01):
        assert 0.3 * level < np.mean(p <= level) < 1.4 * level


def test_adaptive_adjustment_has_a_margin_when_few_taxa_pass_one_path():
    p_values = np.random.default_rng(5).random((20_000, 2, 40))
    p_values[:, 0, :6] = 1e-6
    any_selected = [compute_joint_q_values(*p, "adaptive").min() <= 0.05 for p in p_values]
    assert 0.03 < np.mean(any_selected) < 0.044
