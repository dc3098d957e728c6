"""`sample_posterior`: posterior draws of the effects, as ArviZ InferenceData."""

import warnings
from functools import partial
from typing import Any, Literal

import xarray as xr

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_choice, check_integer
from cramed_prob.models.mediator import MediatorPriors
from cramed_prob.parallel import show_progress
from cramed_prob.posterior.convergence import MAX_R_HAT, MIN_ESS, diagnostics
from cramed_prob.posterior.inference_data import build_groups
from cramed_prob.posterior.priors import Priors, serialize_priors
from cramed_prob.posterior.sampler import build_problem, run_sampler
from cramed_prob.results.draws import Taxa, resolve_seed, select_reported_taxa
from cramed_prob.results.result import Result, Results

MAX_DRAWN_VALUES = 500_000_000


def sample_posterior(
    result: Result | Results,
    *,
    taxa: Taxa = None,
    draws: int = 500,
    chains: int = 4,
    priors: Priors | None = None,
    log_likelihood: bool | Literal["outcome", "counts"] = True,
    predictive: bool = False,
    seed: int | None = None,
    progress: bool = True,
) -> xr.DataTree | dict[str, Any]:
    """Draw the effects and the parameters from their posterior.

    Blocks that have not converged are retuned and sampled again. What still fails is named in a
    warning and in ``attrs["unconverged"]``; ``diagnostics`` has the statistics.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    taxa : list of str or str, optional
        Taxa to report. By default the selected ones, then the next by rank, up to 20.
    draws : int, default 500
        Number of draws kept per chain.
    chains : int, default 4
        Number of chains, at least 2.
    priors : Priors, optional
        Print ``Priors()`` for the defaults.
    log_likelihood : bool or {"outcome", "counts"}, default True
        Add the pointwise log-likelihood of the outcome, or with ``"counts"`` of the taxa.
    predictive : bool, default False
        Add the prior, prior predictive and posterior predictive groups.
    seed : int, optional
        By default the result's.
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    xarray.DataTree or dict
        ArviZ InferenceData, whose total NIE covers all the kept taxa. For ``Results``, a dict by
        member.

    Examples
    --------
    >>> cp.sample_posterior(result, taxa="taxon1")["posterior"]["nie"].shape
    (4, 500, 1)
    """
    if isinstance(result, Results):
        sample = partial(sample_posterior, taxa=taxa, draws=draws, chains=chains, priors=priors)
        sample = partial(sample, log_likelihood=log_likelihood, predictive=predictive, seed=seed)
        return {name: sample(member, progress=progress) for name, member in result.items()}
    seed = resolve_seed(result, seed)
    check_integer("chains", chains, 2, 64)
    check_integer("draws", draws, 20, MAX_DRAWN_VALUES // (chains * len(result.study.taxa)))
    check_choice("log_likelihood", log_likelihood, (True, False, "outcome", "counts"))
    priors = Priors(result.procedure.priors or MediatorPriors()) if priors is None else priors
    if not isinstance(priors, Priors):
        raise InputError(f"priors must be a Priors(mediator=..., outcome=...); got {priors!r}.")

    with show_progress(progress):
        shape = int(chains), int(draws)
        problem = build_problem(result, select_reported_taxa(result, taxa), priors, shape, seed)
        state = run_sampler(problem)
    tree = xr.DataTree.from_dict(build_groups(problem, state, log_likelihood, predictive))
    tree.attrs = {
        "priors": serialize_priors(priors),
        "seed": seed,
        "rounds": state.round_count,
        "unconverged": _describe_unconverged(tree),
    }
    if tree.attrs["unconverged"]:
        warnings.warn(tree.attrs["unconverged"], stacklevel=2)
    return tree


def _describe_unconverged(tree: xr.DataTree) -> str:
    table = diagnostics(tree)
    failed = table.loc[~table["converged"], "taxon"].unique()
    if not len(failed):
        return ""
    return (
        f"The posterior has not converged for {format_names(failed, len(failed))} (limits: R-hat "
        f"{MAX_R_HAT}, bulk ESS {MIN_ESS}, no divergence). Do not report those; take more draws."
    )
