"""The base of the families whose likelihood is a product of logistic functions of the predictor.

Such a family states its log-likelihood in NumPy as well, and gets a Gibbs step (Polson, Scott and
Windle 2013) and a mode that need no compilation. Tests compare both with the NumPyro model.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cramed_prob.models.outcome_families.bernoulli import draw_polya_gamma
from cramed_prob.models.outcome_families.protocol import (
    OutcomeFamily,
    Parameters,
    WorkingRegression,
)
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

_STEP_SCALE, _MAX_STEP = 1.5, 3.0  # in standard errors; on the log scale


class LogisticTerm(NamedTuple):
    """The factor `exp(z)^successes / (1 + exp(z))^trials`, with `z = slope * (linear - centre)`."""

    successes: np.ndarray | float
    trials: np.ndarray | float
    centre: np.ndarray | float
    slope: np.ndarray | float = 1.0

    def compute_logarithm(self, linear: np.ndarray) -> np.ndarray:
        z = self.slope * (linear - self.centre)
        shared = self.trials * np.log1p(np.exp(-np.abs(z)))
        return np.where(z < 0, self.successes, self.successes - self.trials) * z - shared


class LogisticTermFamily(OutcomeFamily):
    """The further parameters are positive, with log-normal priors.

    `values` holds them on its last axis. Its other axes broadcast against those of `linear`.
    """

    @abstractmethod
    def get_prior_settings(self, priors: OutcomePriors) -> dict[str, tuple[float, float]]:
        """Return each parameter's prior median, and the standard deviation of its logarithm."""

    @abstractmethod
    def compute_log_likelihoods(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Return each sample's log-likelihood."""

    @abstractmethod
    def build_terms(self, response: np.ndarray, values: np.ndarray) -> list[LogisticTerm]:
        """Return the factors of the likelihood that depend on the linear predictor."""

    @abstractmethod
    def compute_cdf_limits(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the range of cumulative probabilities that each observation stands for."""

    @abstractmethod
    def approximate_errors(self, response: np.ndarray) -> np.ndarray:
        """Return a rough standard error of each parameter's logarithm, to scale proposals."""

    @property
    def has_gibbs_step(self) -> bool:
        return True

    def build_parameter_priors(self, priors: OutcomePriors) -> dict[str, dist.Distribution]:
        import jax.numpy as jnp
        import numpyro.distributions as dist

        settings = self.get_prior_settings(priors).items()
        return {name: dist.LogNormal(jnp.log(median), sd) for name, (median, sd) in settings}

    def draw_working_regression(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        parameters: Parameters,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> WorkingRegression:
        """Draw the parameters with the Polya-Gamma weights integrated out, then those weights."""
        values = np.array([*parameters.values()]).reshape(-1, len(linear)).T
        if parameters:
            values = self._draw_parameters(response, linear, values, priors, rng)
        precision, weighted_target = np.zeros((2, *linear.shape))
        for successes, trials, centre, slope in self.build_terms(response, values):
            weights = draw_polya_gamma(trials, slope * (linear - centre), rng) * slope**2
            precision += weights
            weighted_target += weights * centre + slope * (successes - trials / 2)
        updated = dict(zip(parameters, values.T, strict=True))
        return WorkingRegression(weighted_target / precision, precision, updated)

    def _draw_parameters(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        values: np.ndarray,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Take a Metropolis step on the log scale, and another on a factor common to all.

        The steps are Cauchy, so that a chain recovers quickly from a distant start.
        """
        median, sd = np.array([*self.get_prior_settings(priors).values()]).T

        def compute_log_density(logs: np.ndarray) -> np.ndarray:
            likelihood = self.compute_log_likelihoods(response, linear, np.exp(logs)).sum(1)
            return likelihood - (((logs - np.log(median)) / sd) ** 2).sum(1) / 2

        errors, logs = self.approximate_errors(response), np.log(values)
        steps = [rng.standard_normal(logs.shape) * errors / np.sqrt(len(errors))]
        if len(errors) > 1:
            steps.append(rng.standard_normal((len(logs), 1)) / np.linalg.norm(1 / errors))
        density = compute_log_density(logs)
        for step in steps:
            step = _STEP_SCALE * step / rng.standard_normal((len(logs), 1))
            proposal = logs + np.clip(step, -_MAX_STEP, _MAX_STEP)
            proposed = compute_log_density(proposal)
            is_accepted = density - proposed < rng.exponential(size=len(logs))
            logs[is_accepted], density[is_accepted] = proposal[is_accepted], proposed[is_accepted]
        return np.exp(logs)
