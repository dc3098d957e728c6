"""One Gibbs step as two kernels, between which NumPy multiplies the block's rows.

Each call from Python converts the generator and exchanges the GIL, which takes as long as a small
update. The updates are therefore called from here.
"""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.compilation import compile_helper, compile_kernel
from cramed_prob.posterior.class_kernels import (
    HAS_MEDIATORS,
    ClassPriors,
    draw_classes,
    draw_hyperparameters,
)
from cramed_prob.posterior.gibbs_kernels import (
    INFORMATION,
    SCORE,
    build_block_rows,
    exchange_members,
    update_block,
    update_single_columns,
)
from cramed_prob.posterior.gibbs_state import Chains, Records
from cramed_prob.posterior.partition import Batch

_compile = compile_kernel(error_model="numpy")
_compile_helper = compile_helper(error_model="numpy")


class Clock(NamedTuple):
    """Each chain's integer time. Probabilities are averaged over the times from 0 to `end`."""

    times: np.ndarray
    end: int
    period: int  # between draws; 0 to record none
    duration: int  # of a step that allows mediators
    null_duration: int  # of any other step
    weights: np.ndarray  # of the current step in each chain's averages
    draws: np.ndarray  # the index at which each chain was recorded in the current step, or -1


@_compile
def begin_step(
    columns: np.ndarray,
    batch: Batch,
    block: np.ndarray,
    target: np.ndarray,
    precision: np.ndarray,
    rng: np.random.Generator,
    clock: Clock,
    records: Records,
    chains: Chains,
    rows: np.ndarray,
) -> bool:
    """Record the chains that are due, update `batch`, and fill `rows` as `build_block_rows` does.

    Return whether every chain has reached `clock.end`.
    """
    coef, signs, residual, is_last = chains.coef, chains.signs, chains.residual, True
    for chain in range(len(coef)):
        _advance_clock(clock, chain, chains.shared[chain, HAS_MEDIATORS] > 0)
        is_last &= clock.times[chain] == clock.end
        if clock.draws[chain] >= 0:
            _record_chain(chains, chain, clock.draws[chain], rng, records)
        for i in range(target.shape[1]):
            residual[chain, i] = target[chain, i] - chains.linear[chain, i]
    slab, log_odds, conditional = chains.shared, chains.log_odds, chains.conditional
    update_single_columns(
        columns, batch.singles, precision, slab, log_odds, rng, residual, coef, signs, conditional
    )
    groups, bounds = batch.grouped, batch.group_bounds
    exchange_members(columns, groups, bounds, precision, slab, log_odds, rng, residual, coef, signs)
    for chain in range(len(coef)):
        for i in range(residual.shape[1]):
            residual[chain, i] += chains.intercepts[chain, i]
    build_block_rows(columns, block, precision, coef, residual, rows)
    return is_last


@_compile
def finish_step(
    systems: np.ndarray,
    columns: np.ndarray,
    block: np.ndarray,
    fixed_precision: float,
    priors: ClassPriors,
    target: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    chains: Chains,
) -> None:
    """Update the block, the classes and the hyperparameters. `chains.linear` omits the clusters."""
    coef, signs, shared, log_odds = chains.coef, chains.signs, chains.shared, chains.log_odds
    associated, conditional = chains.exposure_associated, chains.conditional
    fixed_count, residual = len(columns) - associated.shape[1], chains.residual
    update_block(
        systems,
        columns,
        block,
        fixed_count,
        fixed_precision,
        shared,
        log_odds,
        rng,
        residual,
        coef,
        signs,
        conditional,
    )
    factors, sums = priors.bayes_factors, chains.probability_sums
    draw_classes(factors, coef, conditional, log_odds, shared, rng, weights, associated, sums)
    draw_hyperparameters(priors, coef, signs, associated, rng, shared, log_odds)
    for chain in range(len(coef)):
        for i in range(target.shape[1]):
            chains.linear[chain, i] = target[chain, i] - residual[chain, i]


@_compile_helper
def _advance_clock(clock: Clock, chain: int, has_mediators: bool) -> None:
    start = clock.times[chain]
    stop = min(start + (clock.duration if has_mediators else clock.null_duration), clock.end)
    clock.times[chain], clock.draws[chain] = stop, -1
    clock.weights[chain] = (max(stop, 0) - max(start, 0)) / clock.end
    if clock.period > 0:
        draw = max(-(-start // clock.period), 0)
        clock.draws[chain] = draw if draw * clock.period < stop else -1


@_compile_helper
def _record_chain(
    chains: Chains, chain: int, draw: int, rng: np.random.Generator, records: Records
) -> None:
    """A taxon outside the model gets the coefficient that it would have if added."""
    first = records.fixed.shape[2]
    for j in range(first):
        records.fixed[chain, draw, j] = chains.coef[chain, j]
    for k in range(records.shared.shape[2]):
        records.shared[chain, draw, k] = chains.shared[chain, k]
    for taxon in range(records.slab_beta.shape[2]):
        beta = chains.coef[chain, first + taxon]
        records.in_model[chain, draw, taxon] = beta != 0
        records.exposure_associated[chain, draw, taxon] = chains.exposure_associated[chain, taxon]
        if beta == 0:
            precision = chains.conditional[INFORMATION, chain, first + taxon]
            precision += records.added_precision
            beta = chains.conditional[SCORE, chain, first + taxon] / precision
            beta += rng.standard_normal() / np.sqrt(precision)
        records.slab_beta[chain, draw, taxon] = beta
