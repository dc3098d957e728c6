"""`bootstrap`: frequentist draws of the effects."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from cramed_prob.analysis import coefficient_draws
from cramed_prob.core.errors import InputError
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.core.validation import check_bootstrap_draws, check_level
from cramed_prob.effects.contrast import draw_perturbation
from cramed_prob.effects.decomposition import TAXON_EFFECTS, Decomposer, Effects
from cramed_prob.effects.published import compute_published_effects
from cramed_prob.fitting.mediators import RESAMPLE_TOLERANCE
from cramed_prob.parallel import map_parallel, show_progress, split_range
from cramed_prob.results.draws import (
    Taxa,
    build_effect_dataset,
    build_name_dataset,
    resolve_seed,
    select_reported_taxa,
)
from cramed_prob.results.result import Result, Results

_DRAWS_PER_TASK = 100
_TASK_CELLS = 2**18


class _BootstrapProblem(NamedTuple):
    """The inputs that all resamples share."""

    result: Result
    taxa: np.ndarray  # sorted indices: the outcome model's taxa and the reported ones
    in_model: np.ndarray  # per element of `taxa`
    draw_coef: coefficient_draws.CoefficientSampler
    seed: int


def bootstrap(
    result: Result | Results,
    draws: int = 1000,
    *,
    taxa: Taxa = None,
    level: float = 0.95,
    seed: int | None = None,
    progress: bool = True,
) -> xr.Dataset | dict[str, Any]:
    """Draw the effects by the bootstrap.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    draws : int, default 1000
        Number of resamples. Those that fail are omitted, with a warning, and counted in
        ``attrs["failed"]``.
    taxa : list of str or str, optional
        Taxa to report. By default the selected ones, then the next by rank, up to 20.
    level : float, default 0.95
        Confidence level that ``draws`` must suffice for. ``intervals`` can take any level.
    seed : int, optional
        By default the result's.
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    xarray.Dataset or dict
        The effects, named as in the posterior. For ``Results``, a dict by member.

    Examples
    --------
    >>> cp.bootstrap(result, 100, taxa="taxon1")["nie"].shape
    (100, 1)
    """
    if isinstance(result, Results):
        draw = partial(bootstrap, draws=draws, taxa=taxa, level=level, seed=seed, progress=progress)
        return {name: draw(member) for name, member in result.items()}
    seed = resolve_seed(result, seed)
    check_bootstrap_draws(draws, level)
    reported = select_reported_taxa(result, taxa)
    fitted_taxa = np.union1d(result.outcome_fit.taxa, reported)
    in_model = np.isin(fitted_taxa, result.outcome_fit.taxa)
    if (fit := result.outcome_fit.standardised) is not None:
        draw_coef = coefficient_draws.build_wild_sampler(result, fitted_taxa, fit)
    else:
        draw_coef = coefficient_draws.build_lasso_sampler(result, fitted_taxa)
    problem = _BootstrapProblem(result, fitted_taxa, in_model, draw_coef, seed)
    if result.procedure.is_published:
        method = "samples for the taxa, wild for the outcome" if fit else "as published"
        resample = partial(_resample_published, problem, reported)
    else:
        method = "random weights for the taxa, wild for the outcome" if fit else "samples"
        resample = partial(
            _resample_adjusted,
            problem,
            Decomposer(result, result.regression, fitted_taxa, reported, result.outcome_fit),
        )

    tasks = split_range(draws, min(_DRAWS_PER_TASK, _TASK_CELLS // len(result.study.samples)))
    with show_progress(progress):
        parts = map_parallel(resample, tasks, "Bootstrap")
    effects = Effects(*map(np.concatenate, zip(*parts, strict=True)))
    valid = np.isfinite(effects.nde + effects.nie_total) & np.isfinite(effects.nie).all(1)
    failed = int(draws - valid.sum())
    _report_failures(failed, draws, level)
    effects = Effects(*(values[valid] for values in effects))
    dataset = build_effect_dataset(result, reported, ("draw",), effects)
    dataset = dataset.assign_coords(build_name_dataset(result, reported).coords)
    model_taxa = result.study.taxa[result.outcome_fit.taxa].to_numpy(object)
    dataset["model_nie"] = ("draw", "model_taxon"), effects.taxon_nie[:, in_model]
    return dataset.assign_coords(model_taxon=model_taxa).assign_attrs(
        method=method, requested=draws, failed=failed, seed=seed
    )


def _resample_adjusted(problem: _BootstrapProblem, decomposer: Decomposer, task: slice) -> Effects:
    """Return the effects for the resamples in `task`. A failed one has an NDE of NaN."""
    result, _, in_model, draw_coef, seed = problem
    study, size = result.study, task.stop - task.start
    rng = RandomStream.BOOTSTRAP.create_generator(seed, task.start)
    perturbation = draw_perturbation(study, size, rng)
    if result.outcome_fit.standardised is None:  # the LASSO needs whole samples
        perturbation = perturbation._replace(weights=_draw_sample_counts(result, size, rng))
    coef = draw_coef(perturbation.weights, rng)
    params, valid = _refit_taxa(result, decomposer.reported, perturbation.weights, seed, task.start)
    fixed, beta = np.split(coef, [coef.shape[1] - len(in_model)], axis=1)
    coef = np.hstack([fixed, beta * in_model])
    effects = decomposer.compute_effects(coef, params, perturbation, beta)
    return effects._replace(nde=np.where(valid, effects.nde, np.nan))


def _resample_published(problem: _BootstrapProblem, reported: np.ndarray, task: slice) -> Effects:
    """Return the effects by the published formulas, which need a refit of every taxon."""
    result, taxa, in_model, draw_coef, seed = problem
    rng = RandomStream.BOOTSTRAP.create_generator(seed, task.start)
    weights = _draw_sample_counts(result, task.stop - task.start, rng)
    coef = draw_coef(weights, rng)
    params, valid = _refit_taxa(result, taxa, weights, seed, task.start)
    with np.errstate(over="ignore", invalid="ignore"):
        effects = compute_published_effects(result, coef, params, rng, weights, in_model)
    columns = np.searchsorted(taxa, reported)
    by_taxon = {name: getattr(effects, name)[:, columns] for name in TAXON_EFFECTS}
    return effects._replace(**by_taxon, nde=np.where(valid, effects.nde, np.nan))


def _draw_sample_counts(result: Result, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return (size, samples): each sample's multiplicity in each resample."""
    study = result.study
    groups = np.zeros(len(study.samples))
    if result.outcome_fit.standardised is not None and not study.contrast.numeric:
        groups = study.exposure
    strata = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    return study.resampling_scheme.draw_bootstrap_counts(strata, size, rng)


def _refit_taxa(
    result: Result, taxa: np.ndarray, weights: np.ndarray, seed: int, first_draw: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the count models' parameters under each row of `weights`, and which rows are valid."""
    study, fitter, design = result.study, result.procedure.fitter, result.study.design
    valid = np.array([np.ptp(study.exposure[row > 0]) > 0 for row in weights])
    params = np.empty((len(weights), len(taxa), result.fits.params.shape[1]))
    for index, taxon in enumerate(taxa):
        # Without priors the original fit may lie on a boundary, which is a poor starting point.
        start, shifts = None, np.zeros_like(params[:, index])
        if fitter.priors is not None:
            # Priors with fixed means would keep an ill-determined parameter constant across
            # resamples, and so hide its uncertainty. Their means are drawn too.
            rng = RandomStream.PRIOR_MEANS.create_generator(seed, first_draw, taxon)
            start = result.fits.params[taxon]
            shifts = rng.normal(0.0, fitter.priors.build_scales(design.layout), shifts.shape)
        counts = study.counts[taxon]
        fits = fitter.fit(counts, design, weights, start, RESAMPLE_TOLERANCE, prior_shifts=shifts)
        params[:, index], valid = fits.params, valid & fits.converged
    return params, valid


def _report_failures(failed: int, draws: int, level: float) -> None:
    if not failed:
        return
    message = (
        f"{failed:,} of {draws:,} bootstrap resamples failed: they held one exposure value only, "
        "or a count model did not converge."
    )
    try:
        check_level(level, draws - failed)
    except InputError as error:
        raise InputError(f"{message} {error}") from None
    warnings.warn(f"{message} They were left out.", stacklevel=3)
