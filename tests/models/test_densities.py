"""The densities against NumPyro's own distributions and SciPy's."""

from itertools import product

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import expit, log_expit

from cramed_prob.models.layout import NEVER_ABSENT
from cramed_prob.models.mediator import MediatorPriors, mediator_model
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.mediator_families.zero_inflated_counts import ZeroInflatedCounts
from cramed_prob.models.mediator_families.zip import POISSON_LOG_PHI

pytestmark = pytest.mark.usefixtures("x64")

COUNT, LOG_MEAN, GATE, LOG_PHI = np.array(
    list(product([0, 1, 2, 7, 150, 10**6], [-8, 0, 3, 14], [-20, -1, 4], [-6, 0, 2, 9]))
).T.astype(float)


@jax.jit
def log_prob(log_mean, gate, log_phi):
    return ZeroInflatedCounts(log_mean, gate, log_phi).log_prob(COUNT)


def add_zero_inflation(count, gate, present):
    present = log_expit(-gate) + present
    return np.where(count == 0, np.logaddexp(log_expit(gate), present), present)


def test_counts_match_scipy():
    present = stats.nbinom.logpmf(COUNT, np.exp(LOG_PHI), expit(LOG_PHI - LOG_MEAN))
    assert_allclose(
        log_prob(LOG_MEAN, GATE, LOG_PHI), add_zero_inflation(COUNT, GATE, present), 1e-8, 1e-8
    )


def test_counts_match_numpyro():
    @jax.jit
    def compute_expected(log_mean, gate, log_phi):
        present = dist.NegativeBinomialLogits(jax.numpy.exp(log_phi), log_mean - log_phi)
        return dist.ZeroInflatedDistribution(present, gate_logits=gate).log_prob(COUNT)

    point = LOG_MEAN, GATE, LOG_PHI
    assert_allclose(log_prob(*point), compute_expected(*point), 1e-6, 1e-6)


def test_limits_are_the_negative_binomial_and_the_zero_inflated_poisson():
    nb = stats.nbinom.logpmf(COUNT, np.exp(LOG_PHI), expit(LOG_PHI - LOG_MEAN))
    assert_allclose(log_prob(LOG_MEAN, np.full_like(GATE, NEVER_ABSENT), LOG_PHI), nb, 1e-8, 1e-8)
    zip_ = add_zero_inflation(COUNT, GATE, stats.poisson.logpmf(COUNT, np.exp(LOG_MEAN)))
    assert_allclose(log_prob(LOG_MEAN, GATE, np.full_like(GATE, POISSON_LOG_PHI)), zip_, 1e-8, 1e-8)


@pytest.mark.parametrize("family", ["zinb", "nb", "zip"])
def test_mediator_model_is_its_priors_times_the_weighted_likelihood(
    design, params, build_reference, family
):
    rng, theta = np.random.default_rng(1), params[0]
    absence, present = build_reference(theta)
    counts, weights = present.rvs(random_state=rng) * (rng.random(30) > 0.3), rng.uniform(0, 2, 30)
    if family == "zip":
        present = stats.poisson(present.mean())
    if family == "nb":
        absence = 0.0
    likelihood = np.log(absence * (counts == 0) + (1 - absence) * present.pmf(counts)) @ weights
    prior = stats.norm.logpdf(theta, 0, [2.5, 5, 5, 2.5, 2.5, 2.5, 2]).sum()

    scales, sites = MediatorPriors().build_scales(design.layout), design.layout.split_sites(theta)
    arguments = MEDIATOR_FAMILIES[family], design, scales, None, counts, weights
    actual = jax.jit(lambda: log_density(mediator_model, arguments, {}, sites)[0])()
    assert actual == pytest.approx(prior + likelihood, abs=1e-8)
