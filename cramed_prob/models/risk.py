"""Effects on a binary outcome, as differences in risk.

The logistic link is nonlinear, so the effects depend on whole distributions of counts, not only on
their means. Each sample's counts are therefore simulated under both exposures, from common random
numbers. Its change in risk is divided among taxa and components in proportion to their changes in
log-odds, so the effects add up, and a taxon that is not exposure-associated gets exactly 0.
"""

import numpy as np
from scipy.special import expit

from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MediatorFamily


def simulate_risk_effects(
    family: MediatorFamily,
    params: np.ndarray,
    beta: np.ndarray,
    in_model: np.ndarray,
    baseline: np.ndarray,
    direct_effect: float,
    design: Design,
    contrast: tuple[float, float],
    scale: Scale,
    weights: np.ndarray,
    draw_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the NDE, and (taxa, 2) NIEA and NIEP, from `draw_count` simulations of each sample.

    `baseline` is each sample's log-odds at the reference exposure without these taxa. The exposure
    adds `direct_effect` to it. Only the taxa `in_model` change the risk; the effects of the others
    are their changes in log-odds multiplied by the same slope.
    """
    reference, exposed = (design.compute_predictors(params, exposure) for exposure in contrast)
    term0, term1 = (
        transform_abundance(values, design.log_depth, scale) * beta[:, None]
        for values in family.draw_present_pairs(reference, exposed, rng, draw_count)
    )
    uniform = rng.random(term0.shape)
    present0, present1 = uniform >= expit(reference.absence), uniform >= expit(exposed.absence)
    components = np.stack([present0 * (term1 - term0), term1 * present1 - term1 * present0], -1)

    unexposed = baseline + (present0 * term0)[:, in_model].sum(1)
    start, change = unexposed + direct_effect, components[:, in_model].sum((1, 3))
    is_negligible = np.abs(change) < 1e-8
    secant = (expit(start + change) - expit(start)) / np.where(is_negligible, 1.0, change)
    slope = np.where(is_negligible, expit(start) * expit(-start), secant)
    draw_weights = weights / (weights.sum() * draw_count)
    nde = ((expit(start) - expit(unexposed)) * draw_weights).sum()
    return nde, np.einsum("rjik,ri->jk", components, slope * draw_weights)
