"""A null fit that fails is retried, and reported if it fails again."""

import numpy as np
import pytest

from cramed_prob.fitting.mediators import MediatorFitter


@pytest.fixture
def inject_null_fit_failures(monkeypatch, small_study):
    """Make the first `failure_count` null fits of `by_abundance` start from NaN."""
    fit_taxa, total_count = MediatorFitter.fit_taxa, small_study[0]["by_abundance"].sum()

    def patch_fitter(failure_count):
        attempts = []

        def fit_with_failures(self, counts, design, null_params=None):
            if null_params is not None and len(attempts) < failure_count:
                attempts.append(null_params)
                null_params = null_params.copy()
                null_params[counts.sum(1) == total_count, design.layout.abundance.intercept] = (
                    np.nan
                )
            return fit_taxa(self, counts, design, null_params)

        monkeypatch.setattr(MediatorFitter, "fit_taxa", fit_with_failures)

    return patch_fitter


def test_failed_null_fit_is_retried(inject_null_fit_failures, analyse_small, small_result):
    inject_null_fit_failures(1)
    result = analyse_small()
    assert result.table["converged"].all()
    assert "by_abundance" in result.mediators
    np.testing.assert_allclose(result.table["q"], small_result.table["q"], rtol=0.05)


def test_null_fit_that_fails_twice_is_reported(inject_null_fit_failures, analyse_small):
    inject_null_fit_failures(2)
    result = analyse_small()
    assert result.table.index[~result.table["converged"]].tolist() == ["by_abundance"]
    assert result.table.loc["by_abundance", "p_exposure"] == 1
    assert result.mediators == ["by_presence"]
    assert any("did not converge for 'by_abundance'" in note for note in result.notes)
