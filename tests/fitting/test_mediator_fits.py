"""Fits of the count model against statsmodels and SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from statsmodels.tools.numdiff import approx_hess

from cramed_prob.fitting.mediators import MediatorFitter
from cramed_prob.models.mediator import Design, MediatorPriors
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.mediator_families.zinb import MAX_LOG_PHI

SAMPLE_COUNT = 100
RNG = np.random.default_rng(0)
DESIGN = Design(
    np.arange(SAMPLE_COUNT) % 2.0,
    RNG.normal(size=(SAMPLE_COUNT, 1)),
    RNG.uniform(7, 9, SAMPLE_COUNT),
)
X = np.column_stack([np.ones(SAMPLE_COUNT), DESIGN.exposure, DESIGN.covariates])
MEAN = np.exp(X @ [-5, 0.8, 0.3] + DESIGN.log_depth)
PRESENT = RNG.random(SAMPLE_COUNT) > expit(X @ [-0.3, -0.8, 0.5])
DISPERSED = RNG.negative_binomial(3, 3 / (3 + MEAN)) * 1.0
TAXA = {
    "typical": DISPERSED * PRESENT,
    "only in the exposed": DISPERSED * PRESENT * DESIGN.exposure,
    "always in the exposed": np.where(DESIGN.exposure, DISPERSED + 1, DISPERSED * PRESENT),
    "no zero": DISPERSED + 1,
    "near Poisson": np.round(MEAN) * PRESENT,
    "one read": np.eye(SAMPLE_COUNT)[3],
    "large counts": DISPERSED * PRESENT * 1e5,
}
SCALES = [2.5, 5, 5, 2.5, 2.5, 2.5, 2]
LAYOUT, ZINB = DESIGN.layout, MEDIATOR_FAMILIES["zinb"]
ML_FITTER, MAP_FITTER = MediatorFitter(ZINB, None), MediatorFitter(ZINB, MediatorPriors())


def compute_loglik(params, counts):
    alpha, gamma, log_phi = LAYOUT.split_sites(params).values()
    mean, phi = np.exp(X @ alpha + DESIGN.log_depth), np.exp(log_phi)
    absent = expit(X @ gamma) * (counts == 0).any()
    present = stats.nbinom.pmf(counts, phi, phi / (phi + mean))
    return np.log(np.maximum(absent * (counts == 0) + (1 - absent) * present, 1e-300)).sum()


def fit_taxon(fitter, counts, **options):
    fit = fitter.fit(counts, DESIGN, **options).select_rows(0)
    assert fit.converged
    return fit


@pytest.mark.parametrize("family", ["zinb", "nb", "zip"])
def test_maximum_likelihood_matches_statsmodels(family):
    counts, offset = TAXA["typical"], DESIGN.log_depth
    fit = fit_taxon(MediatorFitter(MEDIATOR_FAMILIES[family], None), counts)
    # statsmodels has gamma, alpha, then 1 / phi.
    model, start, order = {
        "zinb": (sm.ZeroInflatedNegativeBinomialP, [0, 0, 0, -5, 0, 0, 1], [3, 4, 5, 0, 1, 2]),
        "nb": (sm.NegativeBinomialP, [-5, 0, 0, 1], [0, 1, 2]),
        "zip": (sm.ZeroInflatedPoisson, [0, 0, 0, -5, 0, 0], [3, 4, 5, 0, 1, 2]),
    }[family]
    model = model(counts, X, offset=offset, **({} if family == "nb" else {"exog_infl": X}))
    optimum = optimize.minimize(
        lambda p: -model.loglike(p),
        start,
        method="SLSQP",
        tol=1e-12,
        bounds=[(-8, 8)] * len(order) + ([] if family == "zip" else [(0.01, 20)]),
    ).x
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(optimum, model.loglike))))
    assert fit.free.sum() == len(optimum)
    assert fit.loglik == pytest.approx(model.loglike(optimum), abs=1e-5)
    assert_allclose(fit.params[: len(order)], optimum[order], atol=1e-3)
    assert_allclose(np.sqrt(np.diag(fit.covariance))[: len(order)], errors[order], 5e-3)
    if family != "zip":
        assert np.exp(-fit.params[LAYOUT.dispersion]) == pytest.approx(optimum[-1], abs=1e-3)


@pytest.mark.parametrize("taxon", TAXA)
def test_mode_and_its_curvature_match_scipy(taxon):
    counts = TAXA[taxon]
    fit = fit_taxon(MAP_FITTER, counts)

    def compute_loss(params):
        centred = params.copy()
        centred[[0, 3]] += DESIGN.exposure.mean() * params[[1, 4]]
        centred[0] -= np.log((counts / np.exp(DESIGN.log_depth))[counts > 0]).mean()
        return -compute_loglik(params, counts) - stats.norm.logpdf(centred, 0, SCALES).sum()

    start = np.eye(LAYOUT.size)[LAYOUT.abundance.intercept] * np.log(
        counts.sum() / np.exp(DESIGN.log_depth).sum()
    )
    if taxon == "one read":  # its posterior has a mode for each sign of the covariate's slopes
        start = fit.params + 0.3
    optimum, free = optimize.minimize(compute_loss, start, method="BFGS", jac="3-point").x, fit.free
    assert free.sum() == (4 if taxon == "no zero" else 7)
    assert_allclose(fit.params[free], optimum[free], atol=2e-3)
    assert fit.loglik == pytest.approx(compute_loglik(optimum, counts), abs=1e-2)
    covariance = np.linalg.inv(approx_hess(optimum, compute_loss, 1e-3))
    assert_allclose(fit.covariance, covariance * np.outer(free, free), 0.02, 2e-3)


def test_without_priors_a_separated_taxon_reaches_the_likelihood_of_its_one_group():
    counts = TAXA["only in the exposed"]
    separate = fit_taxon(ML_FITTER, counts, weights=DESIGN.exposure)
    assert fit_taxon(ML_FITTER, counts).loglik == pytest.approx(separate.loglik, abs=1e-3)


def test_without_priors_a_taxon_with_no_zero_is_negative_binomial():
    counts = TAXA["no zero"]
    model = sm.NegativeBinomial(counts, X, offset=DESIGN.log_depth)
    expected = model.fit([-5, 0, 0, 1], gtol=1e-6, maxiter=200, disp=False)
    fit = fit_taxon(ML_FITTER, counts)
    assert not fit.free[LAYOUT.absence.all].any()
    assert_allclose(fit.params[LAYOUT.abundance.all], expected.params[:3], atol=1e-4)


def test_without_priors_a_near_poisson_taxon_stops_at_the_bound_with_the_zip_fit():
    counts = TAXA["near Poisson"]
    fit, poisson = (
        fit_taxon(ML_FITTER, counts),
        fit_taxon(MediatorFitter(MEDIATOR_FAMILIES["zip"], None), counts),
    )
    assert fit.params[LAYOUT.dispersion] == pytest.approx(MAX_LOG_PHI)
    assert_allclose(fit.params[poisson.free], poisson.params[poisson.free], atol=1e-3)


def test_mode_is_invariant_to_the_reference_level_and_the_unit_of_depth():
    counts = np.array([row for row in TAXA.values() if row.sum() > 1] + [np.zeros(SAMPLE_COUNT)])
    recoded = DESIGN._replace(exposure=1 - DESIGN.exposure, log_depth=DESIGN.log_depth + 14)
    expected, actual = (
        design.compute_predictors(MAP_FITTER.fit(counts, design).params)
        for design in (DESIGN, recoded)
    )
    for values, expected_values in zip(actual, expected, strict=True):
        assert_allclose(values, expected_values, atol=1e-6)


def test_weights_count_as_repeated_samples():
    rows = np.random.default_rng(1).integers(SAMPLE_COUNT, size=SAMPLE_COUNT)
    fitter = MediatorFitter(ZINB, MediatorPriors(centre_intercepts=False))  # centres are unweighted
    repeated = fitter.fit(TAXA["typical"][rows], Design(*(part[rows] for part in DESIGN)))
    weighted = fit_taxon(fitter, TAXA["typical"], weights=np.bincount(rows, minlength=SAMPLE_COUNT))
    assert_allclose(weighted.params, repeated.params[0], atol=1e-6)


@pytest.mark.parametrize("fitter", [ML_FITTER, MAP_FITTER], ids=["ML", "MAP"])
def test_fit_does_not_depend_on_its_batch(fitter):
    # Seven parameters on one read have no maximum without priors.
    taxa = [counts for counts in TAXA.values() if fitter.priors or counts.sum() > 1]
    batch = fitter.fit_taxa(np.tile(taxa, (30, 1)), DESIGN)
    separate = [fit_taxon(fitter, counts).loglik for counts in taxa]
    assert batch.converged.all()
    assert_allclose(batch.loglik, np.tile(separate, 30), atol=1e-6)


def test_fit_that_reaches_the_iteration_limit_is_flagged(monkeypatch):
    monkeypatch.setattr("cramed_prob.fitting.newton._MAX_ITERATIONS", 2)
    assert not MAP_FITTER.fit(TAXA["typical"], DESIGN).converged.any()
