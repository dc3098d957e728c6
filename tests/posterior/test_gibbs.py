"""The Gibbs sampler against importance sampling from the NumPyro model's own prior."""

from functools import cache, partial
from itertools import product

import jax
import numba
import numpy as np
import pytest
import statsmodels.api as sm
from numpyro.infer import Predictive, log_likelihood
from scipy.special import softmax

import cramed_prob as cp
from cramed_prob.core.linear_algebra import add_intercept
from cramed_prob.models.outcome import outcome_model
from cramed_prob.models.outcome_families import student_t
from cramed_prob.posterior import gibbs, partition
from cramed_prob.posterior.class_kernels import HYPERPARAMETER_SITES
from cramed_prob.posterior.gibbs_kernels import exchange_members
from cramed_prob.posterior.outcome_draws import OutcomeProblem

SAMPLE_COUNT, TAXON_COUNT, MINIMUM_NU = 8, 5, 1.5
HYPERPARAMETER_DRAW_COUNT, REPEAT_COUNT = 25_000, 32  # gamma variates are slow, so they are reused
LOG_BAYES_FACTORS = np.array([1.5, 0.5, -1.0, 0.0, 1.0])
RNG = np.random.default_rng(4)
LEVELS = 0.6 * RNG.normal(size=(SAMPLE_COUNT, TAXON_COUNT)) + RNG.normal(size=(SAMPLE_COUNT, 1))
X = add_intercept(np.resize([-1.0, 1.0], SAMPLE_COUNT), LEVELS)
Y = X @ [0.0, 0.1, 0.7, 0, 0, 0, 0] + 0.6 * RNG.normal(size=SAMPLE_COUNT)
Y[0] += 1.0


def build_problem(name):
    """The priors of all families are equal on the scale of the linear predictor."""
    family = cp.OUTCOME_FAMILIES[name]
    unit, y = family.predictor_scale, 1.0 * (Y > 0) if family.has_event else Y
    priors = cp.OutcomePriors(fixed=0.3 / unit, slab=0.5 / unit, sigma=1.0, any_mediation=0.4)
    term_evidence = 0.7 * (np.arange(TAXON_COUNT) == 2)
    return OutcomeProblem(X, TAXON_COUNT, family, priors, LOG_BAYES_FACTORS, y, (), term_evidence)


def compute_quantities(sites, beta):
    """Return the quantities to compare, with draws on the first axis."""
    is_mediator = sites["exposure_associated"] * sites["outcome_associated"]
    quantities = sites | {"is_mediator": is_mediator, "beta": beta, "beta_squared": beta**2}
    quantities |= {"beta_product": beta[:, 1:] * beta[:, :-1], "fixed_squared": sites["fixed"] ** 2}
    for name in sites.keys() & {"slab_variance", "sigma", "nu"}:
        quantities[name] = np.log(sites[name])
    return {name: 1.0 * values for name, values in quantities.items()}


@cache
def draw_prior():
    problem = build_problem("student_t")._replace(x=np.ones((1, 2 + TAXON_COUNT)), y=np.ones(1))
    problem = problem._replace(log_bayes_factors=np.zeros(TAXON_COUNT))

    @jax.jit
    def draw_sites(keys):
        predict = partial(Predictive, outcome_model, parallel=True)
        sites = predict(num_samples=HYPERPARAMETER_DRAW_COUNT)(keys[0], *problem)
        shared = {name: sites[name].repeat(REPEAT_COUNT) for name in HYPERPARAMETER_SITES}
        return shared | predict(shared)(keys[1], *problem)

    sites = draw_sites(jax.random.split(jax.random.key(0)))
    return {name: np.asarray(sites[name]) for name in sites.keys() - {"outcome", "counts", "terms"}}


@cache
def compute_expected_moments(name):
    """Return each quantity's posterior mean and standard deviation."""
    problem, sites = build_problem(name), draw_prior()
    terms = jax.jit(lambda x: log_likelihood(outcome_model, x, *problem, parallel=True))(sites)
    assert terms.keys() == {"outcome", "counts", "terms"}
    log_weights = sum(np.asarray(values, float).sum(1) for values in terms.values())
    if name == "student_t":
        log_weights[sites["nu"] < MINIMUM_NU] = -np.inf
    weights, moments = softmax(log_weights), {}
    effective_size = 1 / (weights @ weights)
    assert effective_size > 2000
    beta = sites["slab_beta"] * sites["outcome_associated"]
    for key, values in compute_quantities(sites, beta).items():
        mean = weights @ values
        moments[key] = mean, np.sqrt(weights @ (values - mean) ** 2)
    return moments


@pytest.mark.parametrize(
    ("name", "block_size", "thinning"),
    [*product(["normal", "student_t", "bernoulli"], [32, 2], [1]), ("student_t", 32, 9)],
)
def test_draws_match_importance_sampling(name, block_size, thinning, monkeypatch):
    monkeypatch.setattr(partition, "_BLOCK_SIZE", block_size)
    monkeypatch.setattr(student_t, "compute_minimum_nu", lambda *arguments: MINIMUM_NU)
    rng, expected = np.random.default_rng(0), compute_expected_moments(name)
    shape = 100, 400 // thinning
    draws = gibbs.sample_by_gibbs(build_problem(name), np.zeros(TAXON_COUNT), shape, thinning, rng)
    classes = draws.classes
    sites = draws.parameters | classes.hyperparameters | {"fixed": draws.fixed}
    sites["exposure_associated"] = classes.exposure_associated
    sites["outcome_associated"] = classes.outcome_associated
    pooled = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), (sites, draws.coef[..., 2:]))
    means = [(key, values.mean(0)) for key, values in compute_quantities(*pooled).items()]
    means += [
        ("exposure_associated", classes.exposure_probability.mean(0)),
        ("outcome_associated", classes.outcome_probability.mean(0)),
        ("is_mediator", classes.mediation_probability.mean(0)),
    ]
    errors = [(np.max(abs(mean - expected[key][0]) / expected[key][1]), key) for key, mean in means]
    assert max(errors)[0] < 0.09, max(errors)


def test_coefficient_of_an_excluded_taxon_matches_least_squares():
    rng = np.random.default_rng(0)
    x = add_intercept(rng.normal(size=(200, 31)))
    x[:, 3] = 0.8 * x[:, 2] + 0.6 * x[:, 3]
    y = 0.3 * x[:, 2] + 0.5 * rng.normal(size=200)
    model = x, 30, cp.OUTCOME_FAMILIES["normal"], cp.OutcomePriors(), np.zeros(30)
    draws = gibbs.sample_by_gibbs(OutcomeProblem(*model, y), np.zeros(30), (10, 200), 1, rng)
    expected, beta = sm.OLS(y, x[:, :4]).fit(), draws.slab_beta[..., 1]
    assert draws.in_model[..., 1].mean() < 0.2
    assert beta.mean() == pytest.approx(expected.params[3], abs=0.3 * expected.bse[3])
    assert beta.std() == pytest.approx(expected.bse[3], rel=0.12)


def test_exchange_draws_the_member_from_its_exact_posterior():
    rng, chain_count, size, variance = np.random.default_rng(0), 20_000, 0.4, 0.05
    columns, weights = np.ascontiguousarray(LEVELS.T), rng.uniform(0.5, 3, SAMPLE_COUNT)
    log_odds, group = np.array([0.0, -1.0, 1.0, 0.5, 0.0]), np.arange(4)
    coef = np.tile([0.3, 0, 0, 0, -0.2], (chain_count, 1))  # the last is outside the group
    residual, signs = Y - coef @ columns, np.sign(coef)
    shared = (np.tile(each, (chain_count, 1)) for each in (weights, [size, variance], log_odds))
    exchange = numba.njit(lambda *arguments: exchange_members(*arguments))
    exchange(columns, group, np.array([0, 4]), *shared, rng, residual, coef, signs)

    grid = np.linspace(-2, 2, 2001)
    errors = Y + 0.2 * columns[4] - grid[:, None, None] * columns[group]
    prior = sum(np.exp(-((grid - mean) ** 2) / (2 * variance)) for mean in (size, -size))
    expected = prior[:, None] * np.exp(log_odds[group] - errors**2 @ weights / 2)
    expected /= expected.sum()
    assert (signs[:, group] != 0).mean(0) == pytest.approx(expected.sum(0), abs=0.015)
    assert coef[:, group].mean(0) == pytest.approx(grid @ expected, abs=0.01)
    assert residual == pytest.approx(Y - coef @ columns)


def test_correlated_taxa_outside_the_block_replace_each_other(monkeypatch):
    """One of 200 nearly equal columns acts on the outcome, so all are about equally probable."""
    rng = np.random.default_rng(0)
    source = rng.normal(size=(100, 1))
    x = add_intercept(source + 0.01 * rng.normal(size=(100, 200)))
    y, start = 0.25 * source[:, 0] + 0.2 * rng.normal(size=100), 0.25 * (np.arange(200) == 0)
    priors = cp.OutcomePriors(expected_taxa=0.1)
    problem = OutcomeProblem(x, 200, cp.OUTCOME_FAMILIES["normal"], priors, np.full(200, -50.0), y)

    def count_visited_taxa():
        return gibbs.sample_by_gibbs(problem, start, (1, 200), 1, rng).in_model.any(1).sum()

    with_exchanges = count_visited_taxa()
    monkeypatch.setattr(partition, "_MIN_GROUP_CORRELATION", 2.0)
    assert with_exchanges > 2 * count_visited_taxa()
