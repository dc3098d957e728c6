"""The ZINB family's CDF and residuals against SciPy's distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cramed_prob.core.errors import InputError
from cramed_prob.models.layout import NEVER_ABSENT
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.mediator_families.zip import POISSON_LOG_PHI

ZINB = MEDIATOR_FAMILIES["zinb"]
THRESHOLDS = np.array([0, 1, 2, 5, 10, 30, 100])[:, None]


def test_cdf_matches_scipy(design, params, build_reference):
    for taxon_params in params:
        absence, present = build_reference(taxon_params)
        actual = ZINB.compute_cdf(THRESHOLDS, design.compute_predictors(taxon_params))
        assert_allclose(actual, absence + (1 - absence) * present.cdf(THRESHOLDS), 1e-10)


def test_cdf_has_the_poisson_limit(design, params):
    predictors = design.compute_predictors(params[0])
    limit = predictors._replace(absence=NEVER_ABSENT, dispersion=POISSON_LOG_PHI)
    expected = stats.poisson.cdf(THRESHOLDS, np.exp(predictors.abundance))
    assert_allclose(ZINB.compute_cdf(THRESHOLDS, limit), expected, atol=1e-8)


def test_response_and_pearson_residuals_match_scipy(design, params, build_reference):
    rng, support = np.random.default_rng(0), np.arange(6000)[:, None]
    predictors = design.compute_predictors(params)
    counts = ZINB.draw_values(predictors, rng)
    response, pearson = (
        ZINB.compute_residuals(counts, predictors, kind, rng) for kind in ("response", "pearson")
    )
    for taxon, taxon_params in enumerate(params):
        absence, present = build_reference(taxon_params)
        mean, square = ((1 - absence) * (support**k * present.pmf(support)).sum(0) for k in (1, 2))
        assert_allclose(response[taxon], counts[taxon] - mean, 1e-7)
        assert_allclose(pearson[taxon], (counts[taxon] - mean) / np.sqrt(square - mean**2), 1e-7)


def test_unknown_residual_kind_raises_input_error(design, params):
    predictors, rng = design.compute_predictors(params), np.random.default_rng(0)
    with pytest.raises(InputError, match="kind is 'deviance'; choose"):
        ZINB.compute_residuals(np.zeros((3, 30)), predictors, "deviance", rng)
