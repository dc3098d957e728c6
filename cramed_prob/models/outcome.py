"""The model of the outcome given exposure, covariates and taxa, on standardised columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import potential_energy

from cramed_prob.core.compilation import MODEL_TRACE_LOCK
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_priors import (
    SLAB_DEGREES_OF_FREEDOM,
    SLAB_SIZE_SD,
    SLAB_SPREAD,
    OutcomePriors,
)
from cramed_prob.resampling.nesting import Grouping

_PROPORTION_SITES = "exposure_proportion", "background_inclusion", "mediator_inclusion"


def outcome_model(
    x: Any,
    taxon_count: int,
    family: OutcomeFamily,
    priors: OutcomePriors,
    log_bayes_factors: Any = None,
    outcome: Any = None,
    levels: Sequence[Grouping] = (),
    term_evidence: Any = 0.0,
) -> None:
    """NumPyro model of the outcome. The last `taxon_count` columns of `x` are the taxa.

    Given each taxon's log Bayes factor for an effect of the exposure on it, this is the joint
    model of the taxa's classes. Without them every taxon is outcome-associated. Each cluster of
    each of `levels` has a random intercept. `term_evidence` is each taxon's log Bayes factor from
    its interaction terms, which are among the other columns.
    """
    unit = family.predictor_scale
    parameters = {
        name: numpyro.sample(name, prior)
        for name, prior in family.build_parameter_priors(priors).items()
    }
    with numpyro.plate("term", x.shape[1] - taxon_count):
        coef = numpyro.sample("fixed", dist.Normal(0.0, priors.fixed * unit))
    if log_bayes_factors is not None:
        coef = jnp.concatenate([coef, _sample_taxa(priors, unit, log_bayes_factors, term_evidence)])
    elif taxon_count:
        with numpyro.plate("taxon", taxon_count):
            beta = numpyro.sample("beta", dist.Normal(0.0, priors.wide_scale * unit))
        coef = jnp.concatenate([coef, beta])
    linear = x @ coef
    for index, level in enumerate(levels):
        sd = numpyro.sample(f"cluster_sd_{index}", dist.HalfNormal(priors.sigma * unit))
        with numpyro.plate(f"cluster_{index}", len(level)):
            linear += numpyro.sample(f"intercept_{index}", dist.Normal(0.0, sd))[level.codes]
    distribution = family.build_distribution(linear, **parameters)
    if outcome is not None:
        distribution, outcome = family.build_observation(distribution, outcome)
    with numpyro.plate("sample", len(x)):
        numpyro.sample("outcome", distribution, obs=outcome)


def _sample_taxa(
    priors: OutcomePriors, unit: float, log_bayes_factors: Any, term_evidence: Any
) -> Any:
    """Sample each taxon's class, and return the coefficients."""
    shape, scale = SLAB_DEGREES_OF_FREEDOM / 2, priors.slab * unit
    size = numpyro.sample("slab_size", dist.TruncatedNormal(scale, SLAB_SIZE_SD * scale, low=0.0))
    variance_prior = dist.InverseGamma(shape, shape * (SLAB_SPREAD * scale) ** 2)
    variance = numpyro.sample("slab_variance", variance_prior)
    components = dist.Normal(jnp.array([-size, size]), variance**0.5)
    slab = dist.MixtureSameFamily(dist.Categorical(jnp.full(2, 0.5)), components)
    shapes = priors.compute_beta_shapes(len(log_bayes_factors)).T
    exposure_proportion, background_inclusion, mediator_inclusion = (
        numpyro.sample(name, dist.Beta(*pair))
        for name, pair in zip(_PROPORTION_SITES, shapes, strict=True)
    )
    has_mediators = numpyro.sample("has_mediators", dist.Bernoulli(priors.any_mediation))
    with numpyro.plate("taxon", len(log_bayes_factors)):
        is_changed = numpyro.sample("exposure_associated", dist.Bernoulli(exposure_proportion))
        numpyro.factor("counts", is_changed * log_bayes_factors)
        inclusion = jnp.where(is_changed, has_mediators * mediator_inclusion, background_inclusion)
        is_included = numpyro.sample("outcome_associated", dist.Bernoulli(inclusion))
        numpyro.factor("terms", is_included * term_evidence)
        return is_included * numpyro.sample("slab_beta", slab)


class OutcomeDensity(NamedTuple):
    """`outcome_model` without the classes, as a function of one unconstrained vector.

    The vector holds the coefficients, then the family's parameters.
    """

    family: OutcomeFamily
    priors: OutcomePriors
    taxon_count: int

    @property
    def parameter_priors(self) -> dict[str, dist.Distribution]:
        return self.family.build_parameter_priors(self.priors)

    def compute_potential(self, data: tuple[Any, Any], vector: Any) -> Any:
        """Return minus the log density, given `data` = (x, outcome)."""
        x, outcome = data
        fixed, beta, parameters = jnp.split(vector, [x.shape[1] - self.taxon_count, x.shape[1]])
        sites = dict(zip(self.parameter_priors, parameters, strict=True), fixed=fixed, beta=beta)
        arguments = x, self.taxon_count, self.family, self.priors, None, outcome
        with MODEL_TRACE_LOCK:
            return potential_energy(outcome_model, arguments, {}, sites)

    def constrain_parameters(self, unconstrained: Any) -> dict[str, Any]:
        """Return the family's parameters by name, from the first axis of `unconstrained`."""
        pairs = zip(self.parameter_priors.items(), unconstrained, strict=True)
        return {name: dist.biject_to(prior.support)(values) for (name, prior), values in pairs}
