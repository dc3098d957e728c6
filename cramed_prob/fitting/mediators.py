"""MAP fits of the mediator model, in batches."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cramed_prob.fitting.curvature import compute_loglik_derivatives
from cramed_prob.fitting.newton import maximise_batch
from cramed_prob.models.mediator import Design, MediatorPriors
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.parallel import map_parallel, split_range

FIT_TOLERANCE = 1e-6  # on the predicted increase of the log-density
RESAMPLE_TOLERANCE = 1e-3  # sufficient for a resample: parameters within 0.03 standard errors
_TASK_CELLS = 2**17


class MediatorFits(NamedTuple):
    """One fit per row. A `ParameterLayout` names the entries of a parameter vector."""

    params: np.ndarray
    covariance: np.ndarray
    free: np.ndarray
    loglik: np.ndarray
    converged: np.ndarray

    def select_rows(self, rows: np.ndarray) -> MediatorFits:
        return MediatorFits(*(values[rows] for values in self))


@dataclass(frozen=True)
class MediatorFitter:
    """A family and its priors. `priors=None` means flat priors, that is, maximum likelihood."""

    family: MediatorFamily
    priors: MediatorPriors | None

    def fit_taxa(
        self, counts: np.ndarray, design: Design, null_params: np.ndarray | None = None
    ) -> MediatorFits:
        """Fit each row of `counts` (taxa, samples), in parallel.

        Given `null_params`, start from them and keep their two exposure slopes fixed.
        """
        task_count = math.ceil(len(counts) / max(16, _TASK_CELLS // counts.shape[1]))
        tasks = split_range(len(counts), math.ceil(len(counts) / max(1, task_count)))
        items = [(counts[t], None if null_params is None else null_params[t]) for t in tasks]
        batches = map_parallel(partial(self._fit_task, design), items, "Fitting taxa")
        return MediatorFits(*map(np.concatenate, zip(*batches, strict=True)))

    def _fit_task(self, design: Design, item: tuple[np.ndarray, np.ndarray | None]) -> MediatorFits:
        counts, start = item
        if start is None:
            return self.fit(counts, design)
        return self.fit(counts, design, start=start, tolerance=RESAMPLE_TOLERANCE, fix_slopes=True)

    def fit(
        self,
        counts: np.ndarray,
        design: Design,
        weights: np.ndarray | float = 1.0,
        start: np.ndarray | None = None,
        tolerance: float = FIT_TOLERANCE,
        fix_slopes: bool = False,
        prior_shifts: np.ndarray | float = 0.0,
    ) -> MediatorFits:
        """Fit one batch. `counts`, the exposure and `weights` broadcast to (fits, samples).

        `fix_slopes` keeps the two exposure slopes at their starting values. `prior_shifts`
        is added to the means of the priors, and broadcasts to (fits, parameters).
        """
        data = np.atleast_2d(counts), design.exposure, weights
        counts, exposure, weights = np.broadcast_arrays(*(np.asarray(x, float) for x in data))
        family, layout = self.family, self.family.build_layout(design)
        free = layout.find_free_entries(((counts == 0) & (weights > 0)).any(1))
        if start is None:
            start = family.initialise_parameters(counts, design, weights, free)
        # An entry that was fixed in `start` may be free for these counts.
        start = np.where(start == layout.fixed_values, 0.0, start)
        start = np.where(free, start, layout.fixed_values)
        if fix_slopes:
            free[:, layout.exposure_slopes] = False
        means, scales = np.zeros(layout.size), np.full(layout.size, np.inf)
        shift = np.eye(layout.size)  # from the parameters to the variables that have the priors
        if self.priors is not None:
            shift = layout.build_intercept_shift(self.priors.compute_exposure_centre(design))
            means = self.priors.compute_means(counts, design)
            scales = self.priors.build_scales(layout)
        means, precision = np.broadcast_to(means + prior_shifts, free.shape), free * scales**-2.0
        prior_hessian = (shift.T * precision[:, None]) @ shift
        differentiate = partial(
            compute_loglik_derivatives, family, design._replace(exposure=exposure)
        )

        def compute_log_posterior(params: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
            value, gradient, hessian = differentiate(params, counts, weights, rows)
            prior_gradient = precision[rows] * (offset := means[rows] - params @ shift.T)
            value -= (prior_gradient * offset).sum(1) / 2
            return [value, gradient + prior_gradient @ shift, hessian - prior_hessian[rows]]

        mode = maximise_batch(compute_log_posterior, start, free, layout.upper_bounds, tolerance)
        loglik = mode.value + (precision * (mode.params @ shift.T - means) ** 2).sum(1) / 2
        return MediatorFits(mode.params, mode.covariance, free, loglik, mode.converged)
