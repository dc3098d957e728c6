"""`power`: recall and error rate against sample size, in studies simulated from a pilot table."""

import inspect
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cramed_prob.analysis.mediation import mediate
from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_choice, check_integer, check_seed
from cramed_prob.io import read_counts
from cramed_prob.parallel import map_parallel, show_progress
from cramed_prob.selection.procedure import Procedure
from cramed_prob.simulate import plasmode

_MIN_SAMPLE_SIZE = 20  # below this, an exposure group too often has a single sample
_RESERVED_OPTIONS = ("counts", "samples", "seed")  # set by `power` itself
_DESIGN_OPTIONS = [p for p in inspect.signature(plasmode).parameters if p not in _RESERVED_OPTIONS]


def power(
    pilot_counts: object,
    sample_sizes: int | Iterable[int] = (50, 100, 200),
    *,
    replicates: int = 100,
    procedure: str | Procedure = "bayesian",
    fdr: float = 0.05,
    seed: int = 0,
    progress: bool = True,
    **design: Any,
) -> pd.DataFrame:
    """Estimate recall and false discovery rate at each sample size, by simulation.

    Each replicate is a plasmode of the pilot table, analysed by ``mediate``. The effects are those
    that ``design`` specifies; none is estimated from the pilot.

    A study larger than the pilot draws its samples with replacement, each with a new exposure and
    outcome. The pilot's spurious correlations between taxa then persist, unlike in new samples, so
    those estimates are approximate and can be biased in either direction.

    Parameters
    ----------
    pilot_counts : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        A count table that resembles the planned study's, or the path of a file that contains one.
    sample_sizes : int or iterable of int, default (50, 100, 200)
        Total numbers of samples, each at least 20. About half of the samples are exposed.
    replicates : int, default 100
        Number of simulated studies per sample size, at least 2. A replicate has the same mediators
        at every size.
    procedure : {"bayesian", "calibrated", "paper"} or Procedure, default "bayesian"
        Selection procedure, passed to ``mediate``.
    fdr : float, default 0.05
        Target false discovery rate, in (0, 1).
    seed : int, default 0
        Seed of all random draws.
    progress : bool, default True
        Show a progress bar if the simulation takes over two seconds.
    **design
        Keyword arguments forwarded to ``simulate.plasmode``, which documents their types and
        defaults: ``taxa``, ``mediators``, ``moved_only``, ``drivers_only``, ``fold``, ``loss``,
        ``effect``, ``direct``, ``scale``, ``confounding``, ``depth_ratio``, ``bloom``,
        ``correlated``, ``gradient``, ``noise``, ``min_prevalence`` and ``clusters``. None is passed
        to ``mediate``, which allows for any confounder, clusters and trend.

    Returns
    -------
    pandas.DataFrame
        One row per sample size, with columns ``samples``, ``replicates``, ``recall``,
        ``any_found`` (the probability of selecting at least one mediator), ``fdr``, the Monte Carlo
        standard errors ``recall_se``, ``any_found_se`` and ``fdr_se``, and ``pilot_reused``
        (whether the size exceeds the pilot's). ``attrs["notes"]`` lists the limitations as text.

    Raises
    ------
    InputError
        If ``pilot_counts`` or a parameter is invalid, or ``design`` has an unknown keyword.

    Examples
    --------
    >>> pilot = cp.simulate.paper_design(60, 25).counts
    >>> design = {"taxa": 4, "mediators": 1, "moved_only": 0, "drivers_only": 0}
    >>> table = cp.power(pilot, [30], replicates=2, progress=False, **design)
    >>> table[["samples", "replicates", "pilot_reused"]]
       samples  replicates  pilot_reused
    0       30           2         False
    """
    sizes = list(sample_sizes) if isinstance(sample_sizes, Iterable) else [sample_sizes]
    if not sizes:
        raise InputError(f"sample_sizes must contain at least one size; got {sample_sizes!r}.")
    for size in sizes:
        check_integer("Each entry of sample_sizes", size, _MIN_SAMPLE_SIZE, 10**6)
    check_integer("replicates", replicates, 2, 10**6)
    check_seed(seed)
    for name in design:
        check_choice("A design keyword", name, _DESIGN_OPTIONS)

    pilot = read_counts(pilot_counts)
    seeds = np.random.SeedSequence(seed).generate_state(replicates).tolist()

    covariates = (
        ["confounder", "visit"] if getattr(design.get("clusters"), "trend", 0) else ["confounder"]
    )

    family = design.get("outcome_family", "continuous")

    def run_replicate(task: tuple[int, int]) -> dict[str, float]:
        sample_count, replicate_seed = task
        study = plasmode(pilot, sample_count, seed=replicate_seed, **design)
        result = mediate(
            study.counts,
            study.metadata,
            exposure="exposure",
            outcome="outcome",
            covariates=[name for name in covariates if name in study.metadata],
            cluster="cluster" if "cluster" in study.metadata else None,
            event_observed="event" if family == "survival" else None,
            outcome_family="auto" if family == "continuous" else family,
            effect_modifier="subgroup" if "subgroup" in study.metadata else None,
            depth="depth",
            procedure=procedure,
            fdr=fdr,
            seed=replicate_seed,
            progress=False,
        )
        return study.score(result.mediators) | {"samples": sample_count}

    tasks = list(product(sorted(set(sizes)), seeds))
    with show_progress(progress):
        scores = pd.DataFrame(map_parallel(run_replicate, tasks, "Simulating studies"))

    scores["any_found"] = np.where(scores["recall"].isna(), np.nan, scores["recall"] > 0)
    groups = scores.groupby("samples")
    columns = {"replicates": groups.size()}
    for name in ("recall", "any_found", "fdr"):
        columns |= {name: groups[name].mean(), f"{name}_se": groups[name].sem()}
    table, pilot_size = pd.DataFrame(columns).reset_index(), int((pilot.sum(axis=1) > 0).sum())
    table["pilot_reused"] = table["samples"] > pilot_size
    table.attrs["notes"] = ["The effects are assumed, not estimated from the pilot."]
    if table["pilot_reused"].any():
        table.attrs["notes"].append(
            f"Studies of more than {pilot_size:,} samples draw the pilot's with replacement, so "
            "they are less diverse than real studies, and their estimates are approximate."
        )
    return table
