"""The interface through which all code uses the distribution of a taxon's values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol, get_args

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from cramed_prob.core.devices import configure_jax
from cramed_prob.core.validation import check_choice
from cramed_prob.models.effects import Scale
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design, Predictors
from cramed_prob.parallel import split_range

if TYPE_CHECKING:
    import numpyro.distributions as dist

type ArrayPair = tuple[np.ndarray, np.ndarray]
type ResidualKind = Literal["quantile", "pearson", "response"]

_BLOCK_CELLS = 2**14


@dataclass(frozen=True)  # an unpickled copy is equal, so a worker process compiles only once
class MediatorFamily(Protocol):
    """A distribution that is 0 if the taxon is absent, as a function of three `Predictors`.

    A family is a stateless subclass. NUTS and the default derivatives come from `build_layout` and
    `build_distribution`, the only methods that JAX traces. All others use NumPy arrays.
    """

    description: ClassVar[str]  # the distribution's name in the report
    requires_counts: ClassVar[bool] = True  # if False, the table is read as relative abundances

    def __hash__(self) -> int:
        return hash(type(self))

    def build_layout(self, design: Design) -> ParameterLayout:
        """Return `design.layout` with this family's free entries, fixed values and bounds."""

    @staticmethod
    def build_distribution(predictors: Predictors) -> dist.Distribution:
        """Return the distribution of the values.

        Samples are padded with zeros, so `log_prob(0)` must be finite even at `NEVER_ABSENT`.
        """

    def initialise_parameters(
        self, values: np.ndarray, design: Design, weights: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Return the optimiser's start for each row of `values`, in the shape of `free`."""

    def get_model_names(self, free: np.ndarray, layout: ParameterLayout) -> np.ndarray:
        """Return the name of the model that each row of `free` defines, for the table."""

    def draw_values(
        self, predictors: Predictors, rng: Generator, draw_count: int | None = None
    ) -> np.ndarray:
        """Draw one value per element of `predictors`, or `draw_count` on a new leading axis."""

    def draw_present_pairs(
        self, first: Predictors, second: Predictors, rng: Generator, draw_count: int
    ) -> ArrayPair:
        """Draw values given presence under two exposures, from common random numbers.

        The draws are on a new leading axis. A pair is equal where its abundance predictors are.
        """

    def compute_cdf(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        """Return P(M <= `values`), for any real `values`."""

    def compute_moments(self, predictors: Predictors) -> ArrayPair:
        """Return the mean and the variance of M."""

    def compute_component_means(
        self, predictors: Predictors, log_depth: np.ndarray, scale: Scale
    ) -> ArrayPair:
        """Return the probability of absence, and the mean of g(M) given presence."""

    def compute_absence_posterior(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        """Return the probability that the taxon is absent, given its observed `values`."""

    def compute_derivatives(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        """Return (fits, 10, samples) for `values` (fits, samples): each log-probability, its
        derivatives by the three predictors, and the lower triangle of its Hessian, row by row.

        The default uses autodiff. A closed form avoids a compilation for each shape of `values`.
        """
        points = np.stack(np.broadcast_arrays(*predictors), -1)
        with configure_jax():
            return np.array(_compile_derivatives(self)(points, values))

    def compute_scores(self, values: np.ndarray, predictors: Predictors) -> ArrayPair:
        """Differentiate each value's log-probability by the abundance and absence predictors."""
        scores = np.empty((2, *values.shape))
        for rows in split_range(len(values), _BLOCK_CELLS // values.shape[1]):
            block = Predictors(*(each[rows] for each in predictors))
            scores[:, rows] = self.compute_derivatives(values[rows], block)[:, 1:3].swapaxes(0, 1)
        return scores[0], scores[1]

    def compute_residuals(
        self, values: np.ndarray, predictors: Predictors, kind: ResidualKind, rng: Generator
    ) -> np.ndarray:
        """Return a residual for each value. Quantile residuals follow Dunn and Smyth (1996)."""
        check_choice("kind", kind, get_args(ResidualKind.__value__))
        if kind == "quantile":
            limits = np.stack([np.nextafter(values, -np.inf), values])
            lower, upper = self.compute_cdf(limits, predictors)
            quantiles = lower + rng.random(values.shape) * (upper - lower)
            return ndtri(quantiles.clip(1e-15, 1 - 1e-15))
        mean, variance = self.compute_moments(predictors)
        return (values - mean) / (np.sqrt(variance.clip(1e-300)) if kind == "pearson" else 1.0)


@cache
def _compile_derivatives(family: MediatorFamily) -> Callable[[np.ndarray, np.ndarray], object]:
    """Return one jitted function per family, so that each shape compiles once."""
    import jax
    import jax.numpy as jnp

    def differentiate_cell(point: jax.Array, value: jax.Array) -> jax.Array:
        def compute_log_probability(x: jax.Array) -> jax.Array:
            return family.build_distribution(Predictors(*x)).log_prob(value)

        hessian = jax.hessian(compute_log_probability)(point)[np.tril_indices(3)]
        return jnp.hstack([*jax.value_and_grad(compute_log_probability)(point), hessian])

    return jax.jit(jax.vmap(jax.vmap(differentiate_cell, 0, 1)))
