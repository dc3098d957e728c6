"""The tables that only the report shows."""

import pandas as pd
import xarray as xr

from cramed_prob.results.formatting import NOT_IDENTIFIED, format_percent
from cramed_prob.results.result import Result
from cramed_prob.results.tables import (
    Cell,
    Column,
    Table,
    format_evidence,
    format_intervals,
    format_taxa,
    format_texts,
    format_values,
)


def build_taxon_table(result: Result, rows: pd.DataFrame, intervals: pd.DataFrame) -> Table:
    """Tabulate tests and estimates. A taxon outside the outcome model has no estimate."""
    effects = rows[["nie", "niea", "niep"]].where(result.in_model[rows.index], axis=0)
    niea = format_values("NIEA", effects["niea"], tooltip="Component via abundance")
    niep = format_values("NIEP", effects["niep"], tooltip="Component via presence")
    if result.interval_method is not None:  # further draws cover only a few taxa
        intervals = intervals[intervals["method"] == result.interval_method]
    columns = [
        format_taxa(result, rows.index),
        format_texts("Selected", ("yes" if flag else "no" for flag in rows["selected"])),
        *format_evidence(result, rows),
        format_values("NIE", effects["nie"], tooltip="Natural indirect effect"),
        *format_intervals(intervals, [(taxon, "nie") for taxon in rows.index]),
        *(_mark_unidentified(column, rows["niep"].isna()) for column in (niea, niep)),
        format_values("Prevalence", rows["prevalence"], format_percent, "Samples with any read"),
    ]
    return Table(columns, rows["selected"].tolist())


def build_posterior_table(
    result: Result, summary: pd.DataFrame, taxa: pd.Index, draw_count: int
) -> Table:
    """Tabulate the rows of `posterior_summary` for `taxa`, then its last row, for all taxa."""
    taxa = taxa[taxa.isin(summary.index[:-1])]
    rows = pd.concat([summary.iloc[:-1].loc[taxa], summary.iloc[-1:]])
    names, bound = format_taxa(result, taxa), max(0.001, 1 / draw_count)

    def format_frequency(value: float) -> str:
        if value < bound or value > 1 - bound:
            return f"<{bound:.2g}" if value < bound else f">{1 - bound:.3g}"
        return f"{value:.3g}" if value > 0.99 else f"{value:.2g}"

    values = rows[["proportion", "proportion_lower", "proportion_upper"]].to_numpy()
    proportions = [
        f"not meaningful: {reason}" if reason else "{} ({} to {})".format(*map(format_percent, row))
        for reason, row in zip(rows["why_not"], values, strict=True)
    ]
    larger = format_values("P(|NIEP| > |NIEA|)", rows["p_presence_larger"], format_frequency)
    columns = [
        names._replace(cells=[*names.cells, Cell("All taxa")]),
        format_values("P(NIE > 0)", rows["p_positive"], format_frequency),
        format_values("P(NIE < 0)", rows["p_negative"], format_frequency),
        _mark_unidentified(larger, [*result.table.loc[taxa, "niep"].isna(), False]),
        format_texts("Proportion mediated", proportions),
    ]
    return Table(columns)


def build_sensitivity_table(result: Result, rows: pd.DataFrame) -> Table:
    """Tabulate the columns of `Sensitivity.table` that do not depend on resamples."""
    columns = [
        format_taxa(result, rows.index),
        format_values("Strength at which NIE = 0", rows["rho_zero"].abs(), "{:.2g}".format),
        format_values("Strongest covariate", rows["rho_covariate"], "{:.2g}".format),
        format_values("E-value", rows["e_value"], "{:.3g}".format),
    ]
    if rows["rho_covariate"].isna().all():
        del columns[2]
    return Table(columns)


def describe_convergence(
    result: Result, bootstrap: xr.Dataset | None, posterior: xr.DataTree | None
) -> dict[str, str]:
    """Return the diagnostics of the fits and of the draws, by row heading."""
    table, family_counts = result.table, result.table["family"].value_counts()
    if result.study.has_abundances:
        heading = "Abundance models"
    else:
        heading, family_counts = "Count models", family_counts.rename(str.upper)
    families = ", ".join(f"{count:,} {name}" for name, count in family_counts.items())
    rows = {
        heading: f"{table['converged'].sum():,} of {len(table):,} converged ({families})",
        "Outcome model": f"gives effects for {len(result.outcome_fit.taxa):,} of the taxa",
    }
    if bootstrap is not None:
        failed_count = int(bootstrap.attrs["failed"])
        rows["Bootstrap"] = f"{bootstrap.sizes['draw']:,} resamples used; {failed_count:,} failed"
    if posterior is not None:
        from cramed_prob.posterior.convergence import diagnostics  # loads ArviZ

        table = diagnostics(posterior)
        rows["Posterior"] = (
            f"maximum R-hat {table['r_hat'].max():.3f}; minimum bulk ESS "
            f"{table['ess_bulk'].min():,.0f}; {table['divergences'].max():,} divergent draws"
        )
    return rows


def _mark_unidentified(column: Column, mask: pd.Series | list[bool]) -> Column:
    pairs = zip(column.cells, mask, strict=True)
    return column._replace(cells=[Cell(NOT_IDENTIFIED) if flag else cell for cell, flag in pairs])
