"""The contract of `MediatorFamily`: every method agrees with `log_prob` and `mediator_model`."""

import pickle
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import optimize, stats
from scipy.special import expit

import cramed_prob as cp
from cramed_prob.fitting.curvature import compute_loglik_derivatives
from cramed_prob.fitting.mediators import MediatorFitter
from cramed_prob.models.effects import compute_depth_factors, transform_abundance
from cramed_prob.models.layout import NEVER_ABSENT
from cramed_prob.models.mediator import MediatorPriors, Predictors, mediator_model
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES, MediatorFamily
from cramed_prob.posterior.nuts import build_tuning_at_mode, sample_mediator

DRAW_COUNT = 3000
THRESHOLDS = np.array([0, 1, 2, 5, 10, 30, 100])[:, None, None]
# Narrow and unequal, so that a wrong scale at any site changes the MAP.
PRIORS = MediatorPriors(
    alpha_intercept=3.0, alpha_slopes=0.4, gamma=0.7, log_phi=0.25, centre_intercepts=False
)


class HurdleGammaFamily(MediatorFamily):
    """A continuous family outside the package. It has a NumPyro distribution and no derivatives."""

    description = "hurdle gamma"

    def build_layout(self, design):
        return design.layout

    @staticmethod
    def build_distribution(predictors):
        log_mean, gate_logit, log_phi = predictors
        gate = jax.nn.sigmoid(jnp.clip(gate_logit, -30, 30))
        return dist.HurdleGamma(gate, jnp.exp(log_phi), jnp.exp(log_phi - log_mean))

    def initialise_parameters(self, values, design, weights, free):
        start = np.zeros(free.shape)
        start[:, design.layout.abundance.intercept] = -5.0
        return start

    def get_model_names(self, free, layout):
        return np.where(free[:, layout.absence.intercept], "hurdle-gamma", "gamma")

    def draw_values(self, predictors, rng, draw_count=None):
        values, _ = self.draw_present_pairs(predictors, predictors, rng, draw_count or 1)
        values *= rng.random(values.shape) >= expit(predictors.absence)
        return values if draw_count else values[0]

    def draw_present_pairs(self, first, second, rng, draw_count):
        phi = np.exp(first.dispersion)
        factors = rng.gamma(phi, 1 / phi, (draw_count, *first.abundance.shape))
        return factors * np.exp(first.abundance), factors * np.exp(second.abundance)

    def compute_cdf(self, values, predictors):
        log_mean, gate_logit, log_phi = predictors
        present_cdf = stats.gamma.cdf(values, np.exp(log_phi), scale=np.exp(log_mean - log_phi))
        return expit(gate_logit) * (values >= 0) + expit(-gate_logit) * present_cdf

    def compute_moments(self, predictors):
        log_mean, gate_logit, log_phi = predictors
        mean = expit(-gate_logit) * np.exp(log_mean)
        return mean, mean * np.exp(log_mean) * (1 + np.exp(-log_phi)) - mean**2

    def compute_component_means(self, predictors, log_depth, scale):
        log_mean, gate_logit, log_phi = predictors
        if scale == "counts":
            return expit(gate_logit), np.exp(log_mean)
        scales, phi = np.exp(log_mean - log_phi) * compute_depth_factors(log_depth), np.exp(log_phi)
        nodes = np.exp(np.arange(-25, 4, 0.5))
        return expit(gate_logit), sum((1 - (1 + t * scales) ** -phi) / np.exp(t) for t in nodes) / 2

    def compute_absence_posterior(self, values, predictors):
        return np.where(values == 0, np.ones_like(predictors.absence), 0.0)


FAMILIES = MEDIATOR_FAMILIES | {"unregistered": HurdleGammaFamily()}


class Table(NamedTuple):
    """`log_prob` tabulated on cells that cover the support, with axes (cell, taxon, sample)."""

    values: np.ndarray
    upper_edges: np.ndarray
    probabilities: np.ndarray
    tolerance: float

    def compute_expectation(self, values):
        return (values * self.probabilities).sum(0)


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture(scope="module")
def family_params(family, design, params):
    layout = family.build_layout(design)
    return np.where(layout.free, params, layout.fixed_values)


@pytest.fixture(scope="module")
def predictors(design, family_params):
    return design.compute_predictors(family_params)


@pytest.fixture(scope="module")
def values(family, predictors):
    return family.draw_values(predictors, np.random.default_rng(0))


@pytest.fixture(scope="module")
def table(family, predictors):
    with jax.enable_x64(True):
        if family.build_distribution(predictors).support.is_discrete:
            values = np.arange(6000.0)
            edges, widths, tolerance = values + 0.5, np.ones(6000), 1e-7
        else:
            # A point mass at 0, then the midpoint rule in log(value).
            grid, step = np.linspace(-35, 22, 5999, retstep=True)
            values, tolerance = np.append(0, np.exp(grid)), 1e-4
            edges, widths = values * np.exp(step / 2), np.append(1, np.exp(grid) * step)
        values, edges, widths = (array[:, None, None] for array in (values, edges, widths))
        log_prob = jax.jit(lambda x, at: family.build_distribution(x).log_prob(at))
        return Table(values, edges, np.exp(log_prob(predictors, values)) * widths, tolerance)


def assert_draws_follow_cdf(draws, family, predictors):
    expected = stats.binom(len(draws), np.minimum(family.compute_cdf(THRESHOLDS, predictors), 1))
    actual = (draws[:, None] <= THRESHOLDS).sum(0)
    assert np.minimum(expected.cdf(actual), expected.sf(actual - 1)).min() > 1e-6


def remove_absence(predictors):
    return predictors._replace(absence=np.full_like(predictors.absence, NEVER_ABSENT))


@partial(jax.jit, static_argnums=0)
def differentiate_model(family, design, values, weights, params):
    """Return the value, gradient and Hessian of the model's log-density, by autodiff."""
    arguments = family, design, PRIORS.build_scales(design.layout), None, values, weights

    def compute_log_density(params):
        return log_density(mediator_model, arguments, {}, design.layout.split_sites(params))[0]

    def compute_gradient(params):
        value, gradient = jax.value_and_grad(compute_log_density)(params)
        return gradient, (value, gradient)

    hessian, (value, gradient) = jax.jacfwd(compute_gradient, has_aux=True)(params)
    return value, gradient, hessian


def test_cdf_matches_log_prob(family, predictors, table):
    expected = table.probabilities.cumsum(0)
    assert_allclose(expected[-1], 1, table.tolerance)
    cells = np.r_[:40, 40 : len(expected) : 50]
    actual = family.compute_cdf(table.upper_edges[cells], predictors)
    assert_allclose(actual, expected[cells], atol=table.tolerance)
    assert not family.compute_cdf(np.nextafter(0.0, -1), predictors).any()


def test_moments_match_log_prob(family, predictors, table):
    mean = table.compute_expectation(table.values)
    variance = table.compute_expectation((table.values - mean) ** 2)
    assert_allclose(family.compute_moments(predictors), [mean, variance], table.tolerance)


@pytest.mark.parametrize("scale", ["counts", "log"])
def test_component_means_match_log_prob(family, design, predictors, table, scale):
    absence, present_mean = family.compute_component_means(predictors, design.log_depth, scale)
    expected = table.compute_expectation(transform_abundance(table.values, design.log_depth, scale))
    assert_allclose(absence, expit(predictors.absence))
    assert_allclose((1 - absence) * present_mean, expected, 1e-4)


def test_absence_posterior_follows_bayes_rule(family, predictors, values, table):
    zero_probability = table.probabilities[0]
    actual = family.compute_absence_posterior(values, predictors)
    expected = np.where(values == 0, expit(predictors.absence), 0.0)
    assert_allclose(actual * zero_probability, expected, 1e-9)


def test_scores_match_finite_differences_of_log_prob(family, predictors, values, x64):
    log_prob = jax.jit(lambda x: family.build_distribution(x).log_prob(values))
    scores = family.compute_scores(values, predictors)
    for name, actual in zip(("abundance", "absence"), scores, strict=True):
        above, below = (
            log_prob(predictors._replace(**{name: getattr(predictors, name) + step}))
            for step in (1e-5, -1e-5)
        )
        assert_allclose(actual, (above - below) / 2e-5, 1e-6, 1e-6)


def test_repeated_draws_of_one_taxon_follow_the_cdf(family, predictors):
    rng = np.random.default_rng(0)
    by_taxon = map(Predictors._make, zip(*predictors, strict=True))
    draws = np.stack([family.draw_values(each, rng, DRAW_COUNT) for each in by_taxon], 1)
    assert_draws_follow_cdf(draws, family, predictors)


def test_single_draws_of_many_taxa_follow_the_cdf(family, design, family_params, predictors):
    repeated = design.compute_predictors(np.tile(family_params, (DRAW_COUNT, 1, 1)))
    draws = family.draw_values(repeated, np.random.default_rng(0))
    assert_draws_follow_cdf(draws, family, predictors)


def test_numpyro_draws_follow_the_cdf(family, predictors, x64):
    draw = jax.jit(lambda x, key: family.build_distribution(x).sample(key, (DRAW_COUNT // 10,)))
    assert_draws_follow_cdf(np.asarray(draw(predictors, jax.random.key(0))), family, predictors)


def test_present_pairs_have_the_right_marginals_and_common_random_numbers(
    family, design, family_params, predictors
):
    unexposed = design.compute_predictors(family_params, 0.0)
    pair = family.draw_present_pairs(unexposed, predictors, np.random.default_rng(0), DRAW_COUNT)
    for draws, own_predictors in zip(pair, (unexposed, predictors), strict=True):
        assert_draws_follow_cdf(draws, family, remove_absence(own_predictors))
    assert np.equal(*pair)[..., design.exposure == 0].all()


def test_quantile_residuals_are_normal_only_under_the_true_model(family, design, family_params):
    rng = np.random.default_rng(0)
    correct = design.compute_predictors(np.tile(family_params, (100, 1)))
    values, shifted = family.draw_values(correct, rng), correct.abundance + 0.5
    p_correct, p_shifted = (
        stats.kstest(family.compute_residuals(values, each, "quantile", rng).ravel(), "norm").pvalue
        for each in (correct, correct._replace(abundance=shifted))
    )
    assert p_correct > 0.01 and p_shifted < 1e-6


def test_curvature_kernel_matches_autodiff_of_the_model(family, design, family_params, x64):
    rng, layout = np.random.default_rng(0), family.build_layout(design)
    # Each row has its own numeric exposure and weights, as in permutations and resamples.
    exposure, weights = rng.normal(size=(3, 30)), rng.poisson(1, (3, 30)) * 1.0
    values = family.draw_values(design.compute_predictors(family_params, exposure), rng)
    data = family_params, values, weights, np.arange(3)
    derivatives = compute_loglik_derivatives(family, design._replace(exposure=exposure), *data)

    for row, params in enumerate(np.where(layout.free, family_params, 0.0)):
        model = family, design._replace(exposure=exposure[row]), values[row]
        # With weights of 0, the model's density is its prior.
        joint, prior = (
            differentiate_model(*model, w, params) for w in (weights[row], 0 * values[0])
        )
        masks = True, layout.free, np.outer(layout.free, layout.free)
        for actual, total, offset, mask in zip(derivatives, joint, prior, masks, strict=True):
            assert_allclose(np.asarray(actual)[row] * mask, np.subtract(total, offset), 1e-8, 1e-8)


def test_map_matches_a_general_optimiser_on_the_model(family, design, family_params, x64):
    rng, layout = np.random.default_rng(1), family.build_layout(design)
    values = family.draw_values(design.compute_predictors(family_params[1]), rng)
    weights, free = rng.uniform(0.5, 1.5, len(values)), layout.free
    fit = MediatorFitter(family, PRIORS).fit(values, design, weights).select_rows(0)

    def compute_loss(params):
        return [
            -np.asarray(x) for x in differentiate_model(family, design, values, weights, params)
        ]

    start = np.where(free, family_params[1], 0.0)
    mode = optimize.minimize(lambda x: compute_loss(x)[:2], start, method="BFGS", jac=True).x
    loss, _, hessian = compute_loss(mode)
    assert fit.converged and (fit.free == free).all()
    assert_allclose(fit.params, np.where(free, mode, layout.fixed_values), atol=1e-4)
    assert_allclose(fit.covariance, np.linalg.inv(hessian) * np.outer(free, free), 0.01, 1e-4)
    log_prior = float(differentiate_model(family, design, values, 0 * weights, mode)[0])
    assert fit.loglik == pytest.approx(-loss - log_prior, abs=1e-3)


# "nb" and "zip" are "zinb" with fixed entries, and each family compiles its own sampler.
@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"nb", "zip"}), indirect=True)
def test_nuts_agrees_with_the_laplace_approximation(family, design, family_params):
    rng, scales = np.random.default_rng(1), PRIORS.build_scales(design.layout)
    values = family.draw_values(design.compute_predictors(family_params[0]), rng)
    fit = MediatorFitter(family, PRIORS).fit(values, design).select_rows(0)
    tuning = build_tuning_at_mode(fit.params, fit.covariance, fit.free, scales)
    draws = sample_mediator(family, values, design, scales, fit.free, tuning, 2, 200, rng)
    params, errors = np.vstack(draws.params), np.sqrt(np.diag(fit.covariance))
    assert not draws.diverging.any()
    assert (params == fit.params)[:, ~fit.free].all()
    assert (np.abs(params.mean(0) - fit.params) < 0.7 * errors)[fit.free].all()
    assert_allclose(params.std(0)[fit.free], errors[fit.free], 0.3)


def test_unpickled_family_is_equal_so_that_workers_reuse_compilations(family):
    copy = pickle.loads(pickle.dumps(family))
    assert copy == family and hash(copy) == hash(family)
    assert copy.build_distribution is family.build_distribution
    assert list(FAMILIES.values()).count(family) == 1


def test_registry_entry_is_enough_to_analyse_with_a_new_family(analyse_small, monkeypatch):
    with pytest.raises(cp.InputError, match="family is 'hurdle-gamma'; choose one of 'zinb'"):
        analyse_small(family="hurdle-gamma")
    monkeypatch.setitem(MEDIATOR_FAMILIES, "hurdle-gamma", HurdleGammaFamily())
    result = analyse_small(family="hurdle-gamma")
    assert set(result.mediators) == {"by_abundance", "by_presence"}
    assert set(result.table["family"]) == {"hurdle-gamma", "gamma"}
    assert result.table["converged"].all()
    assert np.isfinite(result.residuals()).all(axis=None)
    assert result.table.loc["by_presence", "niep"] > 0.8 * result.table.loc["by_presence", "nie"]
