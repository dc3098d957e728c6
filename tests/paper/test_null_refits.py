"""zidCRT refits each null draw. Without covariates, the fitted mean is the group's mean."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cramed_prob.fitting.mediators import MediatorFitter
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.selection import zidcrt

SAMPLE_COUNT = 100
ZINB = MEDIATOR_FAMILIES["zinb"]
PARAMS = np.array([2.0, -0.7, -0.5, 0.8, 0.7])


@pytest.mark.parametrize("family", ["zinb", "nb", "zip"])
def test_closed_form_equals_the_general_refit(family, monkeypatch):
    design = Design(
        np.arange(SAMPLE_COUNT) % 2.0, np.empty((SAMPLE_COUNT, 0)), np.zeros(SAMPLE_COUNT)
    )
    counts = ZINB.draw_values(design.compute_predictors(PARAMS), np.random.default_rng(0), 50)
    fitter = MediatorFitter(MEDIATOR_FAMILIES[family], None)
    general = zidcrt.refit_residuals(fitter, design, PARAMS, counts)
    monkeypatch.delattr(zidcrt, "refit_residuals")  # so that only the closed form can be used
    assert_allclose(
        zidcrt._build_residual_function(fitter, design, PARAMS)(counts), general, atol=0.01
    )


def test_covariate_requires_the_general_refit():
    rng = np.random.default_rng(0)
    design = Design(
        np.arange(SAMPLE_COUNT) % 2.0, rng.normal(size=(SAMPLE_COUNT, 1)), np.zeros(SAMPLE_COUNT)
    )
    params = np.insert(PARAMS, [2, 4], [1.0, 0.0])
    counts = ZINB.draw_values(design.compute_predictors(params), rng, 20)
    fitter = MediatorFitter(ZINB, None)
    residuals = zidcrt._build_residual_function(fitter, design, params)(counts)
    covariate = design.covariates[:, 0]
    assert abs((residuals @ covariate).mean()) < 0.15 * (counts @ covariate).mean()
