"""The intervals that every result holds: of each taxon's NIE, and of the overall effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.analysis.estimation import Estimates
from cramed_prob.analysis.joint_selection import JointSelection
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.contrast import draw_perturbation
from cramed_prob.effects.decomposition import Decomposer, Effects
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.effects.taxon_sets import compute_limits, sum_set_effects
from cramed_prob.posterior.effect_draws import draw_effects
from cramed_prob.results.interval_table import DEFAULT_LEVEL

_BOOTSTRAP_DRAW_COUNT = 1000
_NO_TAXA = np.zeros(0, int)


class DefaultIntervals(NamedTuple):
    """Lower and upper limits, on the first axis. They are NaN where there is no estimate."""

    by_taxon: np.ndarray
    by_set: np.ndarray
    overall: pd.DataFrame  # rows as in `Result.effects`
    draws: Effects | None
    taxa: np.ndarray  # those of `draws.taxon_nie`


def compute_default_intervals(
    fitted: FittedStudy, estimates: Estimates, selection: JointSelection | None, seed: int
) -> DefaultIntervals:
    """Use the joint posterior if there is one, else the wild bootstrap of an unpenalised fit."""
    study, fit = fitted.study, estimates.outcome_fit
    by_taxon, overall = np.full((2, len(study.taxa)), np.nan), np.full((2, 3), np.nan)
    taxa, effects = fit.taxa, None
    if selection is not None and study.outcome_family.has_gibbs_step:
        taxa, draws = selection.design.taxa, selection.draws
        decomposer = Decomposer(fitted, estimates.regression, taxa, _NO_TAXA, fit)
        params = np.zeros((*draws.diverging.shape, 0, 0))
        effects = draw_effects(decomposer, selection.design, draws, params, seed)
    elif fit.standardised is not None and not fitted.procedure.is_published:
        effects = _draw_wild_effects(fitted, estimates, seed)

    sets = [] if selection is None else selection.sets
    by_set = np.full((2, len(sets)), np.nan)
    if effects is not None:
        nie = effects.taxon_nie.reshape(effects.nde.size, len(taxa))
        in_model = effects.in_model.reshape(nie.shape)
        by_taxon[:, taxa] = compute_limits(nie, DEFAULT_LEVEL)
        totals = np.stack([effects.nde, effects.nie_total, effects.nde + effects.nie_total], -1)
        overall = compute_limits(totals.reshape(-1, 3), DEFAULT_LEVEL)
        for index, (members, _) in enumerate(sets):
            columns = np.searchsorted(taxa, members[np.isin(members, taxa)])
            by_set[:, index] = compute_limits(
                sum_set_effects(nie, in_model, columns), DEFAULT_LEVEL
            )
    table = pd.DataFrame(overall.T, ["nde", "nie", "total"], ["lower", "upper"])
    return DefaultIntervals(by_taxon, by_set, table, effects, taxa)


def _draw_wild_effects(fitted: FittedStudy, estimates: Estimates, seed: int) -> Effects:
    """Draw as `bootstrap` does, without the count models' refits, which only the split needs."""
    taxa, _, _, fit, pseudo_response = estimates.outcome_fit
    study = substitute_response(fitted.study, pseudo_response)
    assert fit is not None
    rng = RandomStream.DEFAULT_INTERVALS.create_generator(seed)
    coef = fit.draw_coefficients(study.resampling_scheme, _BOOTSTRAP_DRAW_COUNT, rng)
    coef = OutcomeDesign(study, fitted.scale, taxa).convert_to_data_units(coef)
    decomposer = Decomposer(fitted, estimates.regression, taxa, _NO_TAXA, estimates.outcome_fit)
    params, perturbation = np.zeros((len(coef), 0, 0)), draw_perturbation(study, len(coef), rng)
    return decomposer.compute_effects(coef, params, perturbation)
