"""Simulation-based calibration: is the truth's rank among posterior draws uniform?

    python benchmarks/sampler_calibration.py [--replicates 500]

Parameters and data are drawn from the NumPyro models themselves (Talts et al. 2018).
"""

from functools import partial

import jax
import numpy as np
import pandas as pd
import typer
from numpyro.infer import Predictive
from scipy.stats import chisquare

from cramed_prob.core.linear_algebra import add_intercept, standardise_columns
from cramed_prob.fitting.mediators import MediatorFitter
from cramed_prob.models.mediator import Design, MediatorPriors, mediator_model
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.outcome import outcome_model
from cramed_prob.models.outcome_families import OUTCOME_FAMILIES, OutcomeFamily
from cramed_prob.models.outcome_families.student_t import compute_minimum_nu
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.posterior.gibbs import sample_by_gibbs
from cramed_prob.posterior.nuts import build_tuning_at_mode, sample_mediator
from cramed_prob.posterior.outcome_draws import OutcomeProblem

SAMPLES, TAXA, KEPT, BINS = 60, 12, 49, 10
CHAINS, THINNING = 7, 6
# A prior that is centred on the counts cannot generate them, so these have means of 0.
MEDIATOR_PRIORS = MediatorPriors(1.0, 1.0, 1.0, 1.0, centre_intercepts=False)
ZINB = MEDIATOR_FAMILIES["zinb"]
OUTCOME_PRIORS = OutcomePriors(expected_taxa=3)

_rng = np.random.default_rng(0)
DESIGN = Design(
    np.arange(SAMPLES) % 2.0, _rng.normal(size=(SAMPLES, 1)), _rng.uniform(2, 4, SAMPLES)
)
# The taxa are correlated with each other and with the exposure.
_levels = _rng.normal(size=(SAMPLES, TAXA)) + (_rng.normal(size=SAMPLES) + DESIGN.exposure)[:, None]
X = add_intercept(standardise_columns(np.column_stack([DESIGN.exposure, _levels]))[0])
NO_EVIDENCE = np.zeros(TAXA)  # log Bayes factors, which leave the classes at their priors


def compute_mediator_ranks(seed: int) -> pd.DataFrame:
    scales, free = MEDIATOR_PRIORS.build_scales(DESIGN.layout), DESIGN.layout.free
    with jax.enable_x64(True):
        drawn = jax.tree.map(np.asarray, _draw_mediator_prior(jax.random.PRNGKey(seed)))
    truth = np.hstack([drawn[site][0] for site in ("alpha", "gamma", "log_phi")])
    counts = drawn["counts"][0].astype(float)
    fit = MediatorFitter(ZINB, MEDIATOR_PRIORS).fit(counts, DESIGN)
    tuning = build_tuning_at_mode(fit.params[0], fit.covariance[0], fit.free[0], scales)
    model = ZINB, counts, DESIGN, scales, free, tuning._replace(thinning=4)
    draws = sample_mediator(*model, 2, KEPT, np.random.default_rng(seed)).params[0]
    names = ["alpha0", "alpha1", "alphax", "gamma0", "gamma1", "gammax", "log_phi"]
    return pd.DataFrame([(draws < truth).sum(0)], columns=names)


def compute_outcome_ranks(family: OutcomeFamily, seed: int) -> pd.DataFrame:
    """Discrete and tied values get their ranks at random among the ties."""
    rng, minimum_nu = np.random.default_rng(seed), compute_minimum_nu(np.arange(SAMPLES), TAXA)
    while True:  # the sampler truncates the prior of nu, which depends on the design alone here
        with jax.enable_x64(True):
            drawn = _draw_outcome_prior(jax.random.PRNGKey(rng.integers(2**31)), family)
        truth = {name: np.asarray(values, float)[0] for name, values in drawn.items()}
        if truth.get("nu", np.inf) >= minimum_nu:
            break
    problem = OutcomeProblem(X, TAXA, family, OUTCOME_PRIORS, NO_EVIDENCE, truth["outcome"])
    draws = sample_by_gibbs(problem, np.zeros(TAXA), (CHAINS, KEPT // CHAINS), THINNING, rng)
    coef = np.append(truth["fixed"], truth["slab_beta"] * truth["outcome_associated"])
    columns = {"beta0": 0, "beta1": 1, "first beta": 2, "last beta": -1}
    pairs = {name: (draws.coef[..., index], coef[index]) for name, index in columns.items()}
    for name, values in (draws.parameters | draws.classes.hyperparameters).items():
        pairs[name] = values, truth[name]
    mediator_count = truth["exposure_associated"] @ truth["outcome_associated"]
    pairs["mediator count"] = draws.classes.is_mediator.sum(-1), mediator_count
    ranks = {
        name: (values < value).sum() + rng.integers((values == value).sum() + 1)
        for name, (values, value) in pairs.items()
    }
    return pd.DataFrame([ranks])


def compute_uniformity_p_values(ranks: pd.DataFrame) -> pd.Series:
    """A chi-square p-value per column."""
    bins = ranks * BINS // (KEPT + 1)
    return bins.apply(lambda column: chisquare(np.bincount(column, minlength=BINS)).pvalue)


@jax.jit
def _draw_mediator_prior(key: jax.Array) -> dict[str, jax.Array]:
    scales = MEDIATOR_PRIORS.build_scales(DESIGN.layout)
    return Predictive(mediator_model, num_samples=1)(key, ZINB, DESIGN, scales)


@partial(jax.jit, static_argnums=1)
def _draw_outcome_prior(key: jax.Array, family: OutcomeFamily) -> dict[str, jax.Array]:
    return Predictive(outcome_model, num_samples=1)(
        key, X, TAXA, family, OUTCOME_PRIORS, NO_EVIDENCE
    )


MODELS = {
    "mediator": compute_mediator_ranks,
    "normal outcome": partial(compute_outcome_ranks, OUTCOME_FAMILIES["normal"]),
    "Student-t outcome": partial(compute_outcome_ranks, OUTCOME_FAMILIES["student_t"]),
    "binary outcome": partial(compute_outcome_ranks, OUTCOME_FAMILIES["bernoulli"]),
}


def main(replicates: int = 500) -> None:
    """Print, for each parameter, the p-value against uniform ranks."""
    for name, ranks in MODELS.items():
        rows = pd.concat(map(ranks, range(replicates)))
        print(f"{name}: {compute_uniformity_p_values(rows).round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    typer.run(main)
