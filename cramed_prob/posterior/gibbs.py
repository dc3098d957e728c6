"""A Gibbs sampler for `outcome_model` with the taxa's classes, which NUTS cannot sample.

The family first draws latent variables, given which the outcome is a weighted normal regression.
A block of the most probable taxa is then updated with its coefficients integrated out, and the
other taxa one at a time; correlated taxa also replace each other. All chains advance
together, on a leading axis.
"""

import math
from itertools import cycle

import numpy as np

from cramed_prob.models.outcome_families.protocol import Parameters
from cramed_prob.posterior.class_kernels import (
    HYPERPARAMETER_SITES,
    ClassPriors,
    draw_hyperparameters,
)
from cramed_prob.posterior.gibbs_state import Chains, DrawRecorder
from cramed_prob.posterior.outcome_draws import OutcomeDraws, OutcomeProblem
from cramed_prob.posterior.partition import choose_partition
from cramed_prob.posterior.random_intercepts import draw_cluster_sd, draw_intercepts
from cramed_prob.posterior.step_kernels import Clock, begin_step, finish_step
from cramed_prob.resampling.nesting import Whitening
from cramed_prob.selection.bayes_factors import convert_log_bayes_factors

_WARMUP_STAGES, _STEPS_PER_STAGE = 8, 8  # the block is chosen again after each stage
_BURN_IN_DRAWS = 32  # they complete the warm-up of a thinned chain


def sample_by_gibbs(
    problem: OutcomeProblem,
    start: np.ndarray,
    shape: tuple[int, int],
    thinning: int,
    rng: np.random.Generator,
) -> OutcomeDraws:
    """Return `shape` = (chains, draws) draws, from the taxa's coefficients `start`.

    A chain takes `thinning` steps per draw while it allows mediators, and about the square root of
    that otherwise, since those states mix faster. The prior odds of mediators are multiplied by
    the ratio, which leaves the distribution of the draws unchanged.

    It is fastest if `problem.x` is in column-major order.
    """
    (chain_count, draw_count), null_thinning = shape, math.ceil(math.sqrt(thinning))
    priors = _build_class_priors(problem)
    # A chain without mediators is slow to allow them again, so the first stages always do.
    stage_priors = [priors._replace(any_mediation=1.0), priors]
    sampler = _Sampler(problem, stage_priors[0], start, shape, rng)
    inclusion = np.minimum(np.abs(start) / problem.priors.slab, 1.0)
    for stage in range(_WARMUP_STAGES):
        clock = _create_clock(chain_count, 0, _STEPS_PER_STAGE * null_thinning)
        probabilities = sampler.run(stage_priors[stage >= _WARMUP_STAGES // 2], inclusion, clock)
        inclusion = (inclusion + probabilities[1].mean(0)) / 2

    allowed, excluded = priors.any_mediation * thinning, (1 - priors.any_mediation) * null_thinning
    priors = priors._replace(any_mediation=allowed / (allowed + excluded))
    period = thinning * null_thinning
    burn_in = _BURN_IN_DRAWS * (thinning - null_thinning) * null_thinning
    clock = _create_clock(chain_count, -burn_in, draw_count * period)
    clock = clock._replace(period=period, duration=null_thinning, null_duration=thinning)
    return sampler.recorder.build_draws(sampler.run(priors, inclusion, clock))


def _create_clock(chain_count: int, start: int, end: int) -> Clock:
    """Return a clock that counts steps and records no draw."""
    times = np.full(chain_count, start)
    return Clock(times, end, 0, 1, 1, np.zeros(chain_count), np.zeros_like(times))


def _build_class_priors(problem: OutcomeProblem) -> ClassPriors:
    return ClassPriors(
        convert_log_bayes_factors(problem.log_bayes_factors),
        problem.term_evidence + np.zeros(problem.taxon_count),
        np.ascontiguousarray(problem.priors.compute_beta_shapes(problem.taxon_count)),
        float(problem.priors.any_mediation),
        float(problem.priors.slab * problem.family.predictor_scale),
    )


class _Sampler:
    """A group of chains, which start alternately from `beta` and from the model without taxa."""

    def __init__(
        self,
        problem: OutcomeProblem,
        priors: ClassPriors,
        beta: np.ndarray,
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._columns, self._rng = problem, np.ascontiguousarray(problem.x.T), rng
        chain_count, count = shape[0], problem.taxon_count
        fixed_columns, taxon_columns = np.split(problem.x, [problem.fixed_count], axis=1)
        fixed = np.zeros((chain_count, problem.fixed_count))
        beta = np.outer(np.arange(chain_count) % 2 == 0, beta)
        if problem.family.is_linear:
            fixed = np.linalg.lstsq(fixed_columns, (problem.y - beta @ taxon_columns.T).T)[0].T
        coef = np.hstack([fixed, beta])
        self._parameters: Parameters = {
            name: np.repeat([value], chain_count, 0)
            for name, value in problem.family.initialise_parameters(problem.y).items()
        }
        self._chains = chains = Chains(
            coef=coef,
            signs=np.sign(coef) * (np.arange(coef.shape[1]) >= problem.fixed_count),
            conditional=np.ones((3, *coef.shape)),
            log_odds=np.zeros(coef.shape),
            shared=np.zeros((chain_count, len(HYPERPARAMETER_SITES))),
            exposure_associated=np.tile(
                problem.log_bayes_factors > np.log(count), (chain_count, 1)
            ),
            probability_sums=np.zeros((3, chain_count, count)),
            linear=coef @ problem.x.T,
            intercepts=np.zeros((chain_count, len(problem.x))),
            residual=np.zeros((chain_count, len(problem.x))),
            cluster_sd=rng.uniform(0.1, 0.5, (len(problem.levels), chain_count, 1)),
        )
        classes = coef, chains.signs, chains.exposure_associated
        draw_hyperparameters(priors, *classes, rng, chains.shared, chains.log_odds)
        self.recorder = DrawRecorder(problem, self._parameters, shape)

    def run(self, priors: ClassPriors, inclusion: np.ndarray, clock: Clock) -> np.ndarray:
        """Take steps until `clock` ends. Return the classes' probabilities, (3, chains, taxa)."""
        problem, columns, chains, rng = self._problem, self._columns, self._chains, self._rng
        block, batches = choose_partition(problem, columns, inclusion)
        fixed_precision = (problem.priors.fixed * problem.family.predictor_scale) ** -2.0
        rows = np.empty((len(chains.coef), len(block) + 1, len(problem.x)))
        target, records = np.empty(chains.linear.shape), self.recorder.records
        chains.probability_sums[:] = 0.0
        for batch in cycle(batches):
            target[:], precision, parameters = problem.family.draw_working_regression(
                problem.y, chains.linear, self._parameters, problem.priors, rng
            )
            is_last = begin_step(
                columns, batch, block, target, precision, rng, clock, records, chains, rows
            )
            self.recorder.record_parameters(self._parameters, chains, clock.draws)
            self._parameters = parameters
            systems = self._multiply_rows(rows, precision)
            finish_step(
                systems, columns, block, fixed_precision, priors, target, clock.weights, rng, chains
            )
            if problem.levels:
                self._update_clusters(precision)
            if is_last:
                break
        return chains.probability_sums

    def _multiply_rows(self, rows: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Return each chain's products of `rows`, with the clusters' intercepts integrated out."""
        if levels := self._problem.levels:
            variances = self._chains.cluster_sd[..., None] ** 2
            rows = Whitening(levels, variances, np.sqrt(precision)[:, None]).apply(rows)
        return rows @ rows.transpose(0, 2, 1)

    def _update_clusters(self, precision: np.ndarray) -> None:
        """Redraw their standard deviations and intercepts, and add those to the predictor."""
        problem, chains, rng = self._problem, self._chains, self._rng
        data = chains.residual, np.sqrt(precision)
        prior_scale = problem.priors.sigma * problem.family.predictor_scale
        sd = draw_cluster_sd(problem.levels, chains.cluster_sd, *data, prior_scale, rng)
        chains.cluster_sd[:] = sd
        chains.intercepts[:] = draw_intercepts(problem.levels, sd, *data, rng)
        chains.linear[:] += chains.intercepts
