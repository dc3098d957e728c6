"""The interface through which all code uses the outcome's distribution."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

type Parameters = dict[str, np.ndarray]  # a family's further parameters; the first axis is chains

_SLOPE_STEP = 1e-5


class WorkingRegression(NamedTuple):
    """Given a family's latent variables, `target` is normal around the linear predictor."""

    target: np.ndarray  # broadcasts to (chains, samples)
    precision: np.ndarray  # (chains, samples)
    parameters: Parameters


class OutcomeFamily(ABC):
    """The outcome's distribution, given its linear predictor. Subclass it to add a family.

    A subclass needs ``name``, ``build_distribution`` and ``compute_mean``. Its point estimates
    then come from automatic differentiation of the NumPyro model, and its posterior from NUTS.

    Attributes
    ----------
    name : str
        Label in reports and saved files, and the key in ``OUTCOME_FAMILIES``.
    is_linear : bool, default False
        Whether the linear predictor is the outcome's location. The outcome is then standardised
        for fitting, and a parameter named ``sigma`` is reported in the outcome's units.
    is_robust : bool, default False
        Whether the LASSO and zidCRT limit the influence of outlying working responses.
    has_event : bool, default False
        Whether the outcome has two values, to be coded 1 for ``event`` and 0 otherwise.
    predictor_scale : float, default 1.0
        Plausible standard deviation of the linear predictor: the unit of ``OutcomePriors``.
    latent_noise_sd : float or None, default None
        Standard deviation of the noise of a latent linear model, if the family has one.
        ``sensitivity`` needs this or ``is_linear``.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> import numpyro.distributions as dist
    >>> class PoissonFamily(cp.OutcomeFamily):
    ...     name = "poisson"
    ...     def build_distribution(self, linear):
    ...         return dist.Poisson(jnp.exp(linear))
    ...     def compute_mean(self, linear):
    ...         return np.exp(linear)
    >>> PoissonFamily().compute_mean(np.zeros(2))
    array([1., 1.])
    """

    is_linear = False
    is_robust = False
    has_event = False
    predictor_scale = 1.0
    latent_noise_sd: float | None = None
    max_effect = math.inf

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def description(self) -> str:
        """The model's name, as it qualifies the word "regression"."""
        return self.name.replace("_", " ")

    @abstractmethod
    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        """Return the NumPyro distribution, given the further parameters by name. Use JAX."""

    @abstractmethod
    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        """Return the inverse link, in NumPy. Effects are differences in this mean."""

    def build_parameter_priors(self, priors: OutcomePriors) -> dict[str, dist.Distribution]:
        """Return the prior of each further scalar parameter, such as a scale, by name."""
        return {}

    def encode_response(self, values: np.ndarray) -> np.ndarray:
        """Return the outcome as the distribution takes it. Its support is checked afterwards."""
        return values

    def get_support(self) -> dist.constraints.Constraint:
        """Return the values that the distribution allows."""
        priors = self.build_parameter_priors(OutcomePriors()).items()
        parameters = {name: prior.support.feasible_like(np.zeros(())) for name, prior in priors}
        return self.build_distribution(np.zeros(()), **parameters).support

    def adapt_to_response(self, response: np.ndarray) -> Self:
        """Return the family for one study. The fields of a dataclass are saved with the result."""
        return self

    def build_observation(
        self, distribution: dist.Distribution, response: Any
    ) -> tuple[dist.Distribution, Any]:
        """Return the distribution and the value that NumPyro observes, as under censoring."""
        return distribution, response

    def compute_location_and_scale(self, response: np.ndarray) -> tuple[float, float]:
        """Return what is removed from the response before fitting: nothing unless `is_linear`."""
        if not self.is_linear:
            return 0.0, 1.0
        _, mean, scale = standardise_columns(response[:, None])
        return mean[0], scale[0]

    @property
    def has_gibbs_step(self) -> bool:
        """Whether this class itself defines `draw_working_regression`; a parent's may not fit."""
        return "draw_working_regression" in vars(type(self))

    def initialise_parameters(self, response: np.ndarray) -> dict[str, Any]:
        """Return the Gibbs sampler's starting value of each further parameter."""
        return {}

    def draw_working_regression(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        parameters: Parameters,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> WorkingRegression:
        """Draw the further parameters and any latent variables, given `linear` (chains, samples).

        This is optional. Without it, the taxa's classes come from the working response.
        """
        raise NotImplementedError(f"outcome_family {self.name!r} has no Gibbs step.")

    def compute_working_response(self, response: np.ndarray) -> np.ndarray:
        """Return the response that the LASSO and zidCRT, which are linear, work on."""
        return response

    def compute_residuals(self, response: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return the residuals that the diagnostic plots show."""
        return response - mean

    def compute_slope(self, linear: np.ndarray) -> np.ndarray:
        """Return the derivative of the mean with respect to the linear predictor."""
        change = self.compute_mean(linear + _SLOPE_STEP) - self.compute_mean(linear - _SLOPE_STEP)
        return change / (2 * _SLOPE_STEP)

    def compute_marginal_terms(self, variance: np.ndarray) -> tuple[Any, Any]:
        """Return the factor and offset that average the predictor over a random intercept."""
        if self.latent_noise_sd is None:
            return 1.0, 0.0
        return (1 + variance / self.latent_noise_sd**2) ** -0.5, 0.0

    def compute_attenuation(self, taxon_variance: np.ndarray) -> np.ndarray:
        """Return the factor by which effects shrink when the taxa's terms join the noise.

        It is below 1 if the noise defines the effects' unit, as on a latent scale.
        """
        return np.ones_like(taxon_variance)

    def count_effective_samples(self, response: np.ndarray) -> int:
        """Return the sample size that limits how many coefficients can be estimated."""
        return len(response)

    def describe_effect_unit(self, outcome_name: str, event: str | None) -> str:
        """Return what the effects are a difference in."""
        return f"risk that {outcome_name} = {event}" if self.has_event else outcome_name
