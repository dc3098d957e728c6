"""`sensitivity`: each NIE as a function of the strength of an unmeasured confounder."""

import numbers
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_bootstrap_draws
from cramed_prob.parallel import map_parallel, show_progress
from cramed_prob.results.draws import (
    Taxa,
    compute_result_fingerprint,
    resolve_seed,
    select_reported_taxa,
)
from cramed_prob.results.result import Result, Results
from cramed_prob.robustness.confounder import OutcomeRegression
from cramed_prob.robustness.e_value import compute_e_values, compute_risk_ratios

_NIE_COLUMNS = ["nie", "lower", "upper"]
_DEFAULT_RHO = tuple(step / 20 for step in range(-18, 19))


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """The result of ``sensitivity``. docs/sensitivity.md describes the columns.

    Attributes
    ----------
    table : DataFrame
        One row per taxon: the NIE, the rho at which it or its interval reaches zero, and E-values.
    curves : DataFrame
        One row per taxon and rho: ``nie``, ``lower`` and ``upper``.
    yardsticks : DataFrame
        One row per taxon and outcome covariate: the rho that omitting the covariate would induce,
        and the NIE under a confounder of that strength. Empty without covariates.
    level : float
        Confidence level of the intervals.
    origin : str
        Fingerprint of the ``Result`` that was analysed.

    Examples
    --------
    >>> analysis = cp.sensitivity(result, taxa="taxon1", draws=100)
    >>> list(analysis.curves)
    ['taxon', 'rho', 'nie', 'lower', 'upper']
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    yardsticks: pd.DataFrame
    level: float
    origin: str

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.3g}".format)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format="{:.3g}".format)


def sensitivity(
    result: Result | Results,
    *,
    taxa: Taxa = None,
    rho: Iterable[float] | float = _DEFAULT_RHO,
    draws: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    progress: bool = True,
) -> Sensitivity | dict[str, Sensitivity]:
    """Estimate each mediator's NIE under an unmeasured confounder of the taxon and the outcome.

    The confounder's strength rho is the correlation that it induces between the taxon's and the
    outcome's residuals; ``mediate`` assumes 0. The exposure must not affect the confounder. The
    effects come from an unpenalised outcome model, so they differ from the result's posterior
    means, and under ``procedure="paper"`` from its LASSO estimates.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    taxa : list of str or str, optional
        Taxa to analyse. By default ``result.default_taxa``: the mediators, else the closest taxa,
        else the first three rows of the table, with a warning.
    rho : float or iterable of float, optional
        Correlations at which to evaluate ``curves``, in (-1, 1). By default -0.9 to 0.9 in steps
        of 0.05.
    draws : int, default 1000
        Number of bootstrap resamples.
    level : float, default 0.95
        Confidence level, in (0, 1).
    seed : int, optional
        Seed of the resamples. By default the result's.
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    Sensitivity or dict
        For ``Results``, a dict by member. A taxon that is constant, a duplicate, or collinear with
        the outcome model's other columns has missing values in ``table`` and no rows in ``curves``.

    Examples
    --------
    >>> analysis = cp.sensitivity(result, taxa="taxon1", rho=[0, 0.2], draws=100)
    >>> analysis.curves["rho"].tolist()
    [0.0, 0.2]
    >>> row = analysis.table.loc["taxon1"]
    >>> bool(abs(row["rho_limit"]) < abs(row["rho_zero"]))
    True
    """
    values = list(rho) if isinstance(rho, Iterable) else [rho]
    if not values or not all(isinstance(x, numbers.Real) and abs(float(x)) < 1 for x in values):
        raise InputError(f"rho must be one or more numbers between -1 and 1; got {rho!r}.")
    analyse = partial(_analyse_result, taxa, sorted(set(map(float, values))), draws, level, seed)
    with show_progress(progress):
        if isinstance(result, Results):
            return {name: analyse(member) for name, member in result.items()}
        return analyse(result)


def _analyse_result(
    taxa: Taxa, grid: list[float], draw_count: int, level: float, seed: int | None, result: Result
) -> Sensitivity:
    seed = resolve_seed(result, seed)
    check_bootstrap_draws(draw_count, level)
    indices = select_reported_taxa(result, result.default_taxa if taxa is None else taxa)
    names = result.study.taxa[indices]
    if taxa is None and not result.mediators and not result.closest_taxa:
        warnings.warn(
            f"No taxon was selected or came close for {result.study.outcome_name!r}; using the "
            f"first rows of its table, {format_names(names)}. Pass taxa=... to choose others.",
            stacklevel=3,
        )
    analyse = partial(_analyse_taxon, _fit_base_model(result), grid, draw_count, level, seed)
    taxon_tables = list(filter(None, map_parallel(analyse, indices.tolist(), "Sensitivity")))
    if not taxon_tables:
        raise InputError(
            f"taxa {format_names(names)} are constant or collinear with the outcome model's other "
            "columns, so their effects are not identified. Pass other taxa."
        )
    parts = zip(*taxon_tables, strict=True)
    table, curves, benchmarks = (pd.concat(tables, ignore_index=True) for tables in parts)
    table = table.set_index("taxon").reindex(names)
    table.insert(0, "selected", result.table["selected"])
    return Sensitivity(table, curves, benchmarks, float(level), compute_result_fingerprint(result))


def _fit_base_model(result: Result) -> OutcomeRegression:
    """Fit the outcome model's taxa. Of a LASSO model too large to refit, keep the top-ranked."""
    study, model_taxa = result.study, result.table.index[result.in_model]
    degrees_of_freedom = len(study.samples) - 2 - study.outcome_covariates.shape[1]
    if degrees_of_freedom < 3:
        raise InputError(
            "result must have at least 3 residual degrees of freedom after the exposure and the "
            f"covariates; got {degrees_of_freedom}. Use fewer covariates or more {study.unit}."
        )
    max_count = min(max(degrees_of_freedom // 2, len(result.mediators)), degrees_of_freedom - 2)
    return OutcomeRegression(result, np.sort(study.taxa.get_indexer(model_taxa[:max_count])))


def _analyse_taxon(
    model: OutcomeRegression, grid: list[float], draws: int, level: float, seed: int, taxon: int
) -> list[pd.DataFrame]:
    """Return the taxon's rows of the three tables, or none if its effect is not identified."""
    # A duplicate is never added: its representative's effect includes that of both.
    if taxon not in model.taxa and not model.result.is_duplicate[taxon]:
        model = OutcomeRegression(model.result, np.append(model.taxa, taxon))
    if taxon not in model.taxa:
        return []
    study, curve = model.result.study, model.draw_curve(taxon, draws, level, seed)
    benchmarks = model.compute_covariate_benchmarks(taxon)
    adverse_rho = np.copysign(benchmarks["rho"], curve.rho_zero)
    benchmarks["multiple"] = curve.rho_zero / adverse_rho
    benchmarks[_NIE_COLUMNS] = np.reshape(list(map(curve.compute_interval, adverse_rho)), (-1, 3))

    nie, lower, upper = curve.compute_interval(0.0)
    risk_ratios = compute_risk_ratios(study, np.array([nie, np.clip(0.0, lower, upper)]))
    e_value, e_value_limit = compute_e_values(risk_ratios)
    row = {"nie": nie, "lower": lower, "upper": upper, "rho_zero": curve.rho_zero}
    row |= {"rho_limit": curve.find_rho_limit(), "rho_covariate": benchmarks["rho"].abs().max()}
    row |= {"e_value": e_value, "e_value_limit": e_value_limit, "draws": draws}
    points = [(rho, *curve.compute_interval(rho)) for rho in grid]
    tables = [pd.DataFrame([row]), pd.DataFrame(points, columns=["rho", *_NIE_COLUMNS]), benchmarks]
    for table in tables:
        table.insert(0, "taxon", study.taxa[taxon])
    return tables
