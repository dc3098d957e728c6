"""`stability`: each taxon's selection frequency over subsamples and over seeds."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from cramed_prob.analysis.pipeline import analyse_studies
from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, find_independent_columns
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.core.validation import check_integer, check_open_interval
from cramed_prob.parallel import map_parallel, show_progress
from cramed_prob.resampling.independent import FOLD_COUNT
from cramed_prob.results.draws import resolve_seed
from cramed_prob.results.result import Result, Results
from cramed_prob.study.record import Study

_RUN_KINDS = ("subsamples", "seeds")


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The result of ``stability``.

    Attributes
    ----------
    table : DataFrame
        One row per taxon that the result or any run selected. ``selected`` and ``q`` are the
        result's. ``subsamples`` and ``seeds`` are the selection frequencies in each kind of run,
        and ``subsamples_se`` and ``seeds_se`` their Monte Carlo standard errors.
    runs : DataFrame
        Whether each run selected each of those taxa. The index levels are ``varied``
        (``"subsamples"`` or ``"seeds"``) and ``run``.

    Examples
    --------
    >>> cp.stability(result, subsamples=1, seeds=0).runs.index.tolist()
    [('subsamples', 0)]
    """

    table: pd.DataFrame
    runs: pd.DataFrame

    def __repr__(self) -> str:
        return repr(self.table.round(3))

    def _repr_html_(self) -> str:
        return self.table.round(3).to_html()


def stability(
    result: Result | Results,
    *,
    subsamples: int = 20,
    seeds: int = 10,
    fraction: float = 0.8,
    seed: int | None = None,
    progress: bool = True,
) -> Stability | dict[str, Stability]:
    """Repeat the selection on subsamples and under other seeds, and tabulate its frequencies.

    Every run has the result's settings, and its own seed and random folds. A subsample has less
    power, so a true mediator with ``q`` near ``fdr`` has a frequency well below 1. Only single taxa
    count as selected; a member of one of a run's ``mediator_sets`` does not.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    subsamples : int, default 20
        Number of runs on a random subset of the samples, or of the subjects or clusters.
    seeds : int, default 10
        Number of runs on all the samples.
    fraction : float, default 0.8
        Proportion that a subsample keeps of each exposure group, by binary outcome value or
        censoring, in (0, 1).
    seed : int, optional
        Seed from which those of all runs derive. By default the result's.
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    Stability or dict
        For ``Results``, a dict by member.

    Examples
    --------
    >>> list(cp.stability(result, subsamples=0, seeds=2).table)
    ['selected', 'q', 'seeds', 'seeds_se']
    """
    check_integer("subsamples", subsamples, 0, 10**6)
    check_integer("seeds", seeds, 0 if subsamples else 1, 10**6)
    check_open_interval("fraction", fraction)
    run_counts = zip(_RUN_KINDS, (subsamples, seeds), strict=True)
    tasks = [(kind, run) for kind, count in run_counts for run in range(count)]

    def tabulate_runs(member: Result) -> Stability:
        run_task = partial(_run_selection, member, float(fraction), resolve_seed(member, seed))
        with show_progress(progress):
            selections = map_parallel(run_task, tasks, "Reruns")
        taxa, index = member.table.index, pd.MultiIndex.from_tuples(tasks, names=["varied", "run"])
        runs = pd.DataFrame([taxa.isin(names) for names in selections], index, taxa)
        runs = runs.loc[:, runs.any() | member.table["selected"]]
        table = member.table.loc[runs.columns, ["selected", "q"]]
        for kind, group in runs.astype(float).groupby("varied", sort=False):
            table[kind], table[f"{kind}_se"] = group.mean(), group.sem()
        return Stability(table, runs)

    if isinstance(result, Results):
        return {name: tabulate_runs(member) for name, member in result.items()}
    return tabulate_runs(result)


def draw_study_subsample(study: Study, fraction: float, rng: np.random.Generator) -> Study:
    """Draw a stratified subsample, without its all-zero taxa and its collinear covariates."""
    labels = np.zeros(len(study.samples)) if study.contrast.numeric else study.exposure
    if study.outcome_family.has_event:
        labels = labels + 2 * study.outcome
    if study.is_censored is not None:
        labels = labels + 2 * study.is_censored
    strata = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    rows = study.resampling_scheme.draw_subsample(strata, fraction, rng)
    if not FOLD_COUNT <= len(rows) < len(labels):
        raise InputError(
            f"fraction={fraction:g} keeps {len(rows):,} of the {len(labels):,} {study.unit}; it "
            f"must keep at least {FOLD_COUNT}, and not all. Change it, or set subsamples=0."
        )
    has_reads, basis = study.counts[:, rows].any(1), compute_orthonormal_basis(study.exposure[rows])

    def select_covariates(covariates: pd.DataFrame) -> pd.DataFrame:
        subset = covariates.iloc[rows]
        subset = subset.loc[:, find_independent_columns(subset.to_numpy(float), basis)[0]]
        return subset - subset.mean()

    return replace(
        study.select_samples(rows),
        taxa=study.taxa[has_reads],
        counts=study.counts[np.ix_(has_reads, rows)],
        mediator_covariates=select_covariates(study.mediator_covariates),
        outcome_covariates=select_covariates(study.outcome_covariates),
        taxonomy=None,
    )


def _run_selection(result: Result, fraction: float, seed: int, task: tuple[str, int]) -> list[str]:
    """Return the taxa that one run selects; none if the exposure or the outcome is constant."""
    kind, run = task
    rng = RandomStream.STABILITY.create_generator(seed, _RUN_KINDS.index(kind), run)
    study = replace(result.study, interactions=result.study.interactions.remove_terms())
    if kind == "subsamples":
        study = draw_study_subsample(study, fraction, rng)
    if not len(study.taxa) or not np.ptp(study.outcome) or not np.ptp(study.exposure):
        return []
    results = analyse_studies({"": study}, result.procedure, result.fdr, int(rng.integers(2**62)))
    return results[""].mediators
