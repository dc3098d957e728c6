"""The effects as published: each coefficient times the change that the count model predicts."""

import numpy as np

from cramed_prob.effects.decomposition import Effects
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import EXPOSURE, compute_baseline
from cramed_prob.models.effects import compute_model_shifts
from cramed_prob.models.risk import simulate_risk_effects
from cramed_prob.parallel import split_range

_RISK_SAMPLES_PER_DRAW = 800  # simulation then adds little to a draw's own variance
_RISK_SAMPLES = 100_000
_RISK_CELLS = 2**20


def compute_published_effects(
    fitted: FittedStudy,
    coef: np.ndarray,
    params: np.ndarray,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
    in_model: np.ndarray | None = None,
) -> Effects:
    """Return the effects for each draw of `coef` and of `params` (draws, taxa, parameters).

    `coef` is as for a `Decomposer`. `weights` (draws, samples) are those of a resample. A taxon
    that is not `in_model` does not enter the NDE or the total NIE. A binary outcome's differences
    in risk are simulated with `rng`.
    """
    study, scale, family = fitted.study, fitted.scale, fitted.procedure.mediator_family
    draw_count, taxon_count = params.shape[:2]
    sample_count, design, contrast = len(study.samples), study.design, study.contrast.coded
    weights = np.ones((draw_count, sample_count)) if weights is None else weights
    in_model = np.ones(taxon_count, bool) if in_model is None else in_model
    fixed, beta = np.split(coef, [coef.shape[1] - taxon_count], axis=1)
    direct = fixed[:, EXPOSURE] * (contrast[1] - contrast[0])
    nde, components = direct, np.zeros((draw_count, taxon_count, 2))
    if study.outcome_family.has_event:
        baseline = compute_baseline(study, fixed, contrast[0])
        repeats = -(-(_RISK_SAMPLES if draw_count == 1 else _RISK_SAMPLES_PER_DRAW) // sample_count)
        nde = np.zeros(draw_count)
        for draw in range(draw_count):
            model = params[draw], beta[draw], in_model, baseline[draw], direct[draw]
            for batch in split_range(repeats, _RISK_CELLS // (sample_count * max(1, taxon_count))):
                size = batch.stop - batch.start
                batch_nde, batch_components = simulate_risk_effects(
                    family, *model, design, contrast, scale, weights[draw], size, rng
                )
                nde[draw] += batch_nde * (size / repeats)
                components[draw] += batch_components * (size / repeats)
    elif taxon_count:
        rows, row_weights = params.reshape(-1, params.shape[2]), weights.repeat(taxon_count, 0)
        shifts = compute_model_shifts(family, rows, design, contrast, scale, row_weights)
        components = shifts.reshape(components.shape) * beta[..., None]
    nie, (niea, niep) = components.sum(2), np.moveaxis(components, -1, 0)
    by_taxon = nie, np.broadcast_to(in_model, nie.shape)
    return Effects(nie, niea, niep, nde, nie[:, in_model].sum(1), *by_taxon, nie[:, :0])
