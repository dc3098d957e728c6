"""Run the stages that follow the selection, saving and printing each as it finishes."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import cramed_prob as cp
from cramed_prob.cli.output_directory import FileWriters, OutputDirectory
from cramed_prob.cli.output_files import (
    COMPARISON,
    INTERACTIONS,
    INTERVALS,
    REPORT,
    RESULT,
    SETS,
    SUBGROUPS,
    SUPPLEMENT,
    TAXA,
)
from cramed_prob.core.atomic import write_atomically
from cramed_prob.core.errors import format_names
from cramed_prob.core.validation import check_bootstrap_draws
from cramed_prob.results.conditional_tables import list_conditional_sections
from cramed_prob.results.contents import MAX_LISTED_TAXA
from cramed_prob.results.formatting import make_printable
from cramed_prob.results.interval_table import merge_intervals
from cramed_prob.results.result import Result, Results
from cramed_prob.results.summary import format_sections, format_table
from cramed_prob.results.tables import Table, build_effect_table, build_overall_table


def check_bootstrap_count(bootstrap_count: int | None) -> None:
    """Raise `InputError` if `--bootstrap` is out of range for 95% intervals."""
    if bootstrap_count is not None:
        check_bootstrap_draws(bootstrap_count, 0.95)


def write_outputs(
    result: Result | Results,
    output_directory: OutputDirectory,
    *,
    bootstrap_count: int | None,
    sample_posterior: bool,
    quiet: bool,
    input_writers: FileWriters | None = None,
) -> None:
    """Save the selection, then compute and save the bootstrap, the posterior and the report.

    `input_writers` write generated input tables, which are saved with the selection.
    """
    selection_writers: dict[str, Callable[[Path], None]] = {
        RESULT: partial(cp.save, result=result),
        TAXA: partial(write_table, table=result.table.reset_index()),
        SUPPLEMENT: partial(_write_supplement, result=result),
        **(input_writers or {}),
    }
    members = result if isinstance(result, Results) else {"": result}
    if any(member.procedure.posterior for member in members.values()):
        selection_writers[SETS] = partial(write_table, table=_tabulate_sets(result))
    for file_name, field in {INTERACTIONS: "interactions", SUBGROUPS: "subgroups"}.items():
        if (table := _join_tables(result, field)) is not None:
            selection_writers[file_name] = partial(write_table, table=table)
    try:
        output_directory.save_stage("selection", selection_writers)
    finally:
        if not quiet:  # also after a failed write, when it is the only record of the result
            print(result.summary())

    samplers: dict[str, Any] = {}
    if bootstrap_count is not None:
        samplers["bootstrap"] = partial(cp.bootstrap, result, bootstrap_count)
    if sample_posterior:
        samplers["posterior"] = partial(cp.sample_posterior, result)
    draws: dict[str, Any] = {}
    for stage, sampler in samplers.items():
        draws[stage] = sampler(progress=not quiet)
        # The draws are saved first: the intervals can be recomputed from them.
        output_directory.save_stage(stage, {RESULT: partial(cp.save, result=result, **draws)})
        intervals = cp.intervals(result, **draws)
        table_writers: FileWriters = {
            INTERVALS: partial(write_table, table=intervals),
            SUPPLEMENT: partial(_write_supplement, result=result, **draws),
        }
        output_directory.save_stage(stage, table_writers)
    if draws and not quiet:
        _print_main_intervals(result, intervals)

    write_report = partial(cp.write_report, result=result, **draws)
    output_directory.save_stage("report", {REPORT: write_report})
    if not quiet:
        _print_file_changes(output_directory)


def write_comparison(table: pd.DataFrame, output_directory: OutputDirectory, quiet: bool) -> None:
    """Save the table from `compare`, and print each method's selected taxa."""
    try:
        output_directory.save_stage("comparison", {COMPARISON: partial(write_table, table=table)})
    finally:
        if not quiet:
            _print_selected_taxa(table)
    if not quiet:
        _print_file_changes(output_directory)


def write_table(path: Path, table: pd.DataFrame, float_format: str | None = None) -> None:
    """Write a TSV file. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype(str)
    escaped = {name: text[name].str.replace(r"^(?=\s*[=+@-])", "'", regex=True) for name in text}
    with write_atomically(path) as temporary:
        table.assign(**escaped).to_csv(
            temporary, sep="\t", index=False, encoding="utf-8", float_format=float_format
        )


def _write_supplement(path: Path, result: Result | Results, **draws: Any) -> None:
    write_table(path, cp.build_supplement(result, **draws), "%.6g")


def _print_selected_taxa(table: pd.DataFrame) -> None:
    group_columns = [name for name in ("method", "contrast") if name in table]
    for key, rows in table.groupby(group_columns, sort=False):
        selected = rows[rows["selected"]].sort_values("q", kind="stable")["taxon"]
        print(
            f"{', '.join(key):<14} {len(selected):>3} selected  {format_names(selected)}".rstrip()
        )


def _print_file_changes(output_directory: OutputDirectory) -> None:
    print(f"\nWrote {', '.join(output_directory.saved_names)} to {output_directory.path}")
    if output_directory.removed_names:
        print(f"Removed the previous run's {', '.join(output_directory.removed_names)}")


def _join_tables(result: Result | Results, field: str) -> pd.DataFrame | None:
    """Return the optional table `field` of every member that has it; None if none has."""
    if isinstance(result, Result):
        return getattr(result, field)
    tables = [
        table.assign(result=name)
        for name, member in result.items()
        if (table := getattr(member, field)) is not None
    ]
    return pd.concat(tables) if tables else None


def _tabulate_sets(result: Result | Results) -> pd.DataFrame:
    """Return `mediator_sets` with the ids of each set as a JSON list: an id can hold any text."""
    if isinstance(result, Results):
        return pd.concat(_tabulate_sets(each).assign(result=name) for name, each in result.items())
    sets = result.mediator_sets
    return sets.assign(taxa=[json.dumps(taxa, ensure_ascii=False) for taxa in sets["taxa"]])


def _print_main_intervals(result: Result | Results, table: pd.DataFrame) -> None:
    """Print each kind of interval in a column. Of several results, print those with findings."""
    if isinstance(result, Results):
        for name, taxa in result.overall_mediators.items():
            if taxa:
                print(f"\n{make_printable(name)}")
                _print_main_intervals(result[name], table[table["result"] == name])
        return
    intervals = merge_intervals(result, table)
    effects = Table(build_effect_table(result, MAX_LISTED_TAXA, intervals).columns[:-2])
    for text in filter(None, map(format_table, [effects, build_overall_table(result, intervals)])):
        print(f"\n{text}")
    for text in format_sections(list_conditional_sections(result, MAX_LISTED_TAXA, intervals)):
        print(f"\n{text}")
    if failed_count := table["failed"].max():
        print(f"{failed_count:,} bootstrap resamples failed.")
