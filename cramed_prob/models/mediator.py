"""The model of one taxon's counts given exposure, covariates and depth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cramed_prob.core.validation import check_choice, check_open_interval
from cramed_prob.models.layout import Coefficients, ParameterLayout

if TYPE_CHECKING:
    from cramed_prob.models.mediator_families import MediatorFamily

type AnyArray = Any  # a NumPy or a JAX array

MEDIATOR_SCALE_FIELDS = "alpha_intercept", "alpha_slopes", "gamma", "log_phi"


class Predictors(NamedTuple):
    """The arguments of a family's distribution. Samples are on the last axis."""

    abundance: AnyArray  # the location when present, on the log scale, with the depth offset
    absence: AnyArray  # the log-odds of absence
    dispersion: AnyArray  # log phi; its last axis has length 1


class Design(NamedTuple):
    """The explanatory variables of a taxon's counts. `exposure` may have leading batch axes."""

    exposure: AnyArray  # (..., samples)
    covariates: AnyArray  # (samples, columns)
    log_depth: AnyArray  # (samples,)

    @property
    def layout(self) -> ParameterLayout:
        """The indices of the parameters, without any family's constraints."""
        return ParameterLayout(self.covariates.shape[1])

    def compute_predictors(self, params: AnyArray, exposure: AnyArray = None) -> Predictors:
        """Evaluate the vectors on the last axis of `params`, at `exposure` if it is given."""
        layout, exposure = self.layout, self.exposure if exposure is None else exposure

        def predict(terms: Coefficients) -> AnyArray:
            intercept, slope = params[..., terms.intercept, None], params[..., terms.exposure, None]
            linear = intercept + slope * exposure
            if self.covariates.size or linear.shape[-1] == 1:  # a scalar exposure is broadcast
                linear = linear + params[..., terms.covariates] @ self.covariates.T
            return linear

        abundance = predict(layout.abundance) + self.log_depth
        return Predictors(abundance, predict(layout.absence), params[..., layout.dispersion, None])


@dataclass(frozen=True)
class MediatorPriors:
    """The independent normal priors of each taxon's model. All means but `alpha0`'s are 0.

    Numeric covariates are standardised first. models/mediator.md gives the reason for each default.

    Parameters
    ----------
    alpha_intercept : float, default 2.5
        Standard deviation of `alpha0`, the log proportion of the reads when the taxon is present.
    alpha_slopes : float, default 5.0
        Standard deviation of `alpha1` and `alphax`, the effects of the exposure and of each
        covariate on that log proportion.
    gamma : float, default 2.5
        Standard deviation of `gamma0`, `gamma1` and `gammax`, the coefficients of the log-odds
        of absence.
    log_phi : float, default 2.0
        Standard deviation of the log of `phi`, the shape of the negative binomial distribution.
    centre_intercepts : bool, default True
        Apply the priors of `alpha0` and `gamma0` at the mean exposure, and centre that of `alpha0`
        on the taxon's mean log proportion in the samples that have it. False applies them at an
        exposure of 0, with a mean of 0.

    Raises
    ------
    InputError
        If a standard deviation is not a positive, finite number.

    Examples
    --------
    >>> priors = cp.MediatorPriors(alpha_slopes=1.0)
    >>> cp.Procedure("calibrated", priors=priors).priors.gamma
    2.5
    >>> cp.Priors(mediator=priors).mediator.alpha_slopes
    1.0
    """

    alpha_intercept: float = 2.5
    alpha_slopes: float = 5.0
    gamma: float = 2.5
    log_phi: float = 2.0
    centre_intercepts: bool = True

    def __post_init__(self) -> None:
        check_choice("centre_intercepts", self.centre_intercepts, (True, False))
        for name in MEDIATOR_SCALE_FIELDS:
            check_open_interval(name, getattr(self, name), np.inf)

    def compute_means(self, counts: np.ndarray, design: Design) -> np.ndarray:
        """Return the mean of each entry of the parameter vector, for `counts` (..., samples)."""
        means = np.zeros((*counts.shape[:-1], design.layout.size))
        if self.centre_intercepts:
            is_positive = counts > 0
            is_used = is_positive | ~is_positive.any(-1, keepdims=True)  # all zeros: a count of 1
            log_sum = np.log(counts + ~is_positive).sum(-1) - is_used @ design.log_depth
            means[..., design.layout.abundance.intercept] = log_sum / is_used.sum(-1)
        return means

    def compute_exposure_centre(self, design: Design) -> float:
        """Return the exposure at which the intercepts have their priors."""
        return float(np.mean(design.exposure)) if self.centre_intercepts else 0.0

    def build_scales(self, layout: ParameterLayout) -> np.ndarray:
        """Return the standard deviation of each entry of the parameter vector."""
        scales = np.full(layout.size, self.alpha_slopes, float)
        scales[layout.abundance.intercept] = self.alpha_intercept
        scales[layout.absence.all], scales[layout.dispersion] = self.gamma, self.log_phi
        return scales


def mediator_model(
    family: MediatorFamily,
    design: Design,
    prior_scales: AnyArray,
    free: AnyArray = None,
    counts: AnyArray = None,
    weights: AnyArray = 1.0,
    prior_means: AnyArray = 0.0,
) -> None:
    """NumPyro model of one taxon. `free` defaults to the family's free entries.

    An entry that is not `free` follows its prior, and the likelihood uses its fixed value.
    """
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    layout = family.build_layout(design)
    means = layout.split_sites(prior_means + np.zeros(layout.size))
    scales = layout.split_sites(prior_scales)
    with numpyro.plate("term", len(scales["alpha"])):
        alpha = numpyro.sample("alpha", dist.Normal(means["alpha"], scales["alpha"]))
        gamma = numpyro.sample("gamma", dist.Normal(means["gamma"], scales["gamma"]))
    log_phi = numpyro.sample("log_phi", dist.Normal(means["log_phi"], scales["log_phi"]))
    sampled = jnp.hstack([alpha, gamma, log_phi])
    params = jnp.where(layout.free if free is None else free, sampled, layout.fixed_values)
    with numpyro.plate("sample", len(design.log_depth)), numpyro.handlers.scale(scale=weights):
        distribution = family.build_distribution(design.compute_predictors(params))
        numpyro.sample("counts", distribution, obs=counts)
