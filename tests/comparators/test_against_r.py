"""Each method against its R program. The README of the reference data explains the tolerances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri

from cramed_prob.comparators import hdma, hima, hima2, ikt, ldm_med, multimed, naive_cramed
from cramed_prob.comparators.debiased import fit_debiased_slopes
from cramed_prob.comparators.hdmt import (
    compute_hdmt_q_values,
    estimate_null_weights,
    search_null_weights,
)
from cramed_prob.comparators.penalised import fit_mcp
from cramed_prob.comparators.regression import Slopes, fit_exposure_slopes, fit_marginal_slopes
from cramed_prob.comparators.screening import screen_by_one_path, screen_by_product

RELATIVE_TOLERANCE = 1e-6


def test_multimed_matches_r(data, read_reference):
    expected = read_reference("multimed")
    statistic, p_values = multimed.run_permutation_test(data, seed=0)
    assert_allclose(statistic, expected["statistic"], RELATIVE_TOLERANCE)
    assert_allclose(p_values, expected["p_10000"], atol=0.02)


def test_hima_matches_r(data, read_reference):
    expected, screened = read_reference("hima"), screen_by_one_path(data)
    assert_allclose(fit_marginal_slopes(data).p_values, expected["p_screen"], RELATIVE_TOLERANCE)
    assert_array_equal(screened, np.flatnonzero(expected["screened"]))
    x = data.log_counts[screened].T
    coef, penalty = fit_mcp(x, data.exposure[:, None], data.outcome, False)
    assert penalty == pytest.approx(3.5312, abs=1e-4)
    assert_allclose(coef, expected["beta_mcp"].fillna(0)[screened], 1e-5)
    q_values = hima.compute_q_values(data, 0.05, 0)
    assert_allclose(q_values, expected["q"].fillna(1), RELATIVE_TOLERANCE)


@pytest.mark.parametrize(
    ("name", "screen"), [("hima2", screen_by_product), ("hdma", screen_by_one_path)]
)
def test_debiased_lasso_matches_r_within_fold_variation(data, read_reference, name, screen):
    screened = screen(data)
    assert_array_equal(screened, np.flatnonzero(read_reference(name)["screened"]))
    expected = read_reference(name).iloc[screened]
    fits = [fit_debiased_slopes(data, screened, seed) for seed in range(3)]
    coef, error, _ = (np.median(values, axis=0) for values in zip(*fits, strict=True))
    assert np.max(np.abs(coef - expected["beta"]) / expected["se_beta"]) < 0.75
    # The folds affect the estimate of sigma, which scales all standard errors equally.
    ratio = error / expected["se_beta"]
    assert 0.8 < ratio.mean() < 1.2
    assert_allclose(ratio, ratio.mean(), 0.02)


@pytest.mark.parametrize(("name", "method"), [("hima2", hima2), ("hdma", hdma)])
def test_q_values_match_r_given_its_debiased_fit(data, read_reference, monkeypatch, name, method):
    expected = read_reference(name)

    def get_reference_slopes(data, taxa, seed):
        return Slopes(*expected[["beta", "se_beta"]].to_numpy()[taxa].T)

    monkeypatch.setattr(method, "fit_debiased_slopes", get_reference_slopes)
    q_values = method.compute_q_values(data, 0.05, 0)
    assert_allclose(q_values, expected["q"].fillna(1), 1e-4, atol=1e-9)


def test_hdmt_matches_r(read_reference):
    expected = read_reference("hima2").query("screened == 1")
    p_values = expected["p_alpha"].to_numpy(), expected["p_beta"].to_numpy()
    assert_allclose(estimate_null_weights(*p_values), np.array([8, 4, 14]) / 44)
    searched = search_null_weights(*p_values)
    assert_allclose(searched, [0, 0, 25 / 44], atol=1e-12)
    assert_allclose(compute_hdmt_q_values(*p_values, searched), expected["q_hdmt_1_0_5"], 1e-5)


def test_ldm_med_matches_r(data, read_reference):
    expected = read_reference("ldm_med")
    predictors, responses = ldm_med.compute_partial_residuals(data)
    observed = ldm_med.compute_f_statistics(predictors, responses, np.arange(100)[None])
    columns = ["F_alpha_freq", "F_alpha_tran", "F_beta_freq", "F_beta_tran"]
    assert_allclose(observed.reshape(100, 4), expected[columns], RELATIVE_TOLERANCE)

    p = ldm_med.compute_p_values(data, 0.025, 0)
    reference = expected[["p_alpha", "p_beta"]].to_numpy().T
    permutation_counts = np.where(reference < 0.05, 5000, 1000)  # lower bounds
    tolerance = 4.5 * np.sqrt(reference / permutation_counts) + 1 / permutation_counts
    assert (np.abs(p - reference) < tolerance).all()
    assert_array_equal(ldm_med.compute_q_values(data, 0.05, 0), expected["q"])


def test_ikt_matches_r(data, read_reference):
    expected = read_reference("ikt")
    for slopes, name in (fit_exposure_slopes(data), "alpha"), (fit_marginal_slopes(data), "beta"):
        assert_allclose(slopes.coef, expected[name], RELATIVE_TOLERANCE)
        assert_allclose(slopes.standard_error, expected[f"se_{name}"], RELATIVE_TOLERANCE)
    p = ikt.compute_p_values(data)
    assert (np.abs(p - expected["p_1000"]) < 4 * np.sqrt(p * (2 - p) / 1000) + 0.002).all()
    assert_array_equal(ikt.compute_q_values(data, 0.05, 0) < 0.05, expected["q_1000"] < 0.05)


def test_naive_cramed_matches_r_within_fold_variation(data, read_reference):
    expected = read_reference("naive_cramed")
    screened, p = naive_cramed.run_outcome_tests(data, seed=0)
    expected_screened = np.flatnonzero(expected["screened"])
    common = np.intersect1d(screened, expected_screened)
    assert len(common) > 0.7 * len(np.union1d(screened, expected_screened))
    min_p_value = 1 / 50_001  # of R's 50,000 draws
    actual_z = ndtri(np.maximum(p[common], min_p_value) / 2)
    expected_z = ndtri(np.maximum(expected["p_beta"][common], min_p_value) / 2)
    assert np.median(np.abs(actual_z - expected_z)) < 0.2


def test_naive_cramed_pairs_p_values_by_taxon(data, read_reference):
    expected = read_reference("naive_cramed")
    screened = np.flatnonzero(expected["screened"])
    p_exposure = fit_exposure_slopes(data).p_values
    q = naive_cramed.combine_p_values(screened, p_exposure, expected["p_beta"].to_numpy())
    assert_allclose(q, expected["q"].fillna(1), RELATIVE_TOLERANCE)
    assert (np.flatnonzero(q < 0.05) + 1).tolist() == [2, 4]  # R indexes from 1
