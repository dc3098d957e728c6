"""Draws of the effects from draws of the parameters."""

import numpy as np

from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.contrast import draw_perturbation
from cramed_prob.effects.decomposition import Decomposer, Effects
from cramed_prob.parallel import map_parallel, split_range
from cramed_prob.posterior.joint_design import JointDesign
from cramed_prob.posterior.outcome_draws import OutcomeDraws

_TASK_CELLS = 2**18


def draw_effects(
    decomposer: Decomposer,
    design: JointDesign,
    outcome: OutcomeDraws,
    params: np.ndarray,
    seed: int,
    round_index: int = 0,
) -> Effects:
    """Join each draw with a Bayesian-bootstrap draw of the samples' weights.

    `params` is (chains, draws, reported taxa, parameters): those of the count models.
    """
    study, shape = decomposer.study, outcome.diverging.shape
    draw_count, outcome = outcome.diverging.size, outcome.marginalise(design.family)
    arrays = [
        outcome.fixed,
        outcome.slab_beta,
        outcome.in_model,
        outcome.classes.may_mediate,
        params,
    ]
    arrays = [values.reshape(draw_count, *values.shape[2:]) for values in arrays]
    blocks = split_range(draw_count, max(32, _TASK_CELLS // sum(study.counts.shape)))
    tasks = [(block.start, *(values[block] for values in arrays)) for block in blocks]

    def draw_block(task: tuple) -> Effects:
        first_draw, fixed, slab_beta, in_model, may_mediate, params = task
        rng = RandomStream.SAMPLE_WEIGHTS.create_generator(seed, first_draw, round_index)
        perturbation = draw_perturbation(study, len(fixed), rng)
        coef = design.convert_to_data_units(np.hstack([fixed, slab_beta * in_model]))
        own_beta = design.rescale_beta(slab_beta, design.taxa)
        return decomposer.compute_effects(coef, params, perturbation, own_beta, rng, may_mediate)

    joined = map(np.concatenate, zip(*map_parallel(draw_block, tasks, "Effects"), strict=True))
    return Effects(*(values.reshape(*shape, *values.shape[1:]) for values in joined))
