"""`procedure="paper"` against the authors' R package."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cramed_prob.models.effects import compute_model_shifts
from cramed_prob.selection.pipeline import compute_q_values

COEFFICIENTS = ["alpha0", "alpha1", "gamma0", "gamma1"]


def find_interior_fits(r):
    """Mark the fits that are not on a boundary, where the estimates depend on the optimiser."""
    is_interior = (r["se_alpha1"] < 2) & (r["se_gamma1"] < 2)
    assert is_interior.sum() >= 5
    return is_interior


def test_penalty_matches_r(case):
    assert case.result.penalty == pytest.approx(case.penalty, rel=1e-6)


def test_lasso_coefficients_match_r(case):
    actual = case.result.table["beta"]
    assert_allclose(actual, case.r["beta"].reindex(actual.index, fill_value=0), atol=case.tolerance)


def test_screened_taxa_match_r(case):
    table = case.result.table
    screened = table.index[table["screened"]]
    assert screened.equals(table.index[table["tested"]])
    differing = screened.symmetric_difference(case.r.index)
    # The test of the coefficients shows that the coefficient of any such taxon is nearly 0.
    assert len(differing) <= (0 if case.name == "diabimmune" else 0.1 * len(case.r))


def test_direct_effect_matches_r(case):
    assert case.result.effects["nde"] == pytest.approx(
        case.nde, abs=case.tolerance * (case.nde != 0)
    )


def test_interior_zinb_fits_match_r(case):
    is_interior = find_interior_fits(case.r)
    actual, r = case.actual[is_interior], case.r[is_interior]
    assert_allclose(actual[COEFFICIENTS], r[COEFFICIENTS], rtol=1e-3, atol=1e-3)
    assert_allclose(1 / actual["phi"], 1 / r["phi"], rtol=1e-3, atol=1e-3)
    assert_allclose(actual[["se_alpha1", "se_gamma1"]], r[["se_alpha1", "se_gamma1"]], rtol=0.01)
    assert_allclose(actual["p_exposure"], r["p_exposure"], atol=1e-3)


def test_no_zinb_fit_has_a_lower_loglik_than_in_r(case):
    assert case.actual["converged"].all()
    assert (case.actual["loglik"] >= case.r["loglik"] - 1e-3).all()


def test_effect_formulas_give_the_effects_of_r_from_its_coefficients(case):
    r = case.r.dropna(subset=COEFFICIENTS)
    params = np.column_stack([r[COEFFICIENTS], np.log(r["phi"])])
    family, design = case.result.procedure.mediator_family, case.result.study.design
    shifts = compute_model_shifts(family, params, design, (0, 1), "counts")
    assert_allclose(shifts * r[["beta"]].to_numpy(), r[["niea", "niep"]], rtol=1e-5, atol=1e-9)


def test_effects_match_r(case):
    """Per unit of `beta`, which has its own, looser, tolerance."""
    rows = find_interior_fits(case.r) & case.actual["screened"]
    actual, r = (t[["niea", "niep"]].div(t["beta"], axis=0)[rows] for t in (case.actual, case.r))
    assert (actual - r).abs().max(axis=1).le(0.01 * r.abs().sum(axis=1) + 1e-3).all()
    table, effects = case.result.table, case.result.effects
    assert_allclose(table["nie"], table["niea"] + table["niep"])
    assert effects["total"] == pytest.approx(effects["nde"] + table["nie"].sum())


def test_outcome_p_values_are_within_monte_carlo_error(case):
    tested = case.actual["tested"]
    references = {"p_outcome": 100, "p_outcome_10000": 10_000}
    actual_draws = case.result.procedure.resamples
    for column in references.keys() & set(case.r):
        reference_draws = references[column]
        exceedances = [
            np.round(p[tested] * (draws + 1)).astype(int) - 1
            for p, draws in (
                (case.actual["p_outcome"], actual_draws),
                (case.r[column], reference_draws),
            )
        ]
        # If both estimate the same probability, our exceedance count is hypergeometric.
        distribution = stats.hypergeom(
            actual_draws + reference_draws, sum(exceedances).clip(lower=0), actual_draws
        )
        assert (
            np.minimum(distribution.cdf(exceedances[0]), distribution.sf(exceedances[0] - 1)).min()
            > 1e-4
        )


def test_q_values_and_selection_follow_from_the_p_values_of_r(case):
    r = case.r
    p_values = r["p_outcome"].to_numpy(), r["p_exposure"].fillna(1).to_numpy()
    q = compute_q_values(case.result.procedure, np.ones(len(r), bool), *p_values)
    # R leaves a Wald test that it could not compute out of the family.
    assert_allclose(q, r["q"].fillna(1), rtol=1e-6 + len(r) / r["p_exposure"].count() - 1)
    assert ((q <= 0.05) == r["selected"].eq(True)).all()
