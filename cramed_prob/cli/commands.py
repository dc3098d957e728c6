"""`cramed run`, `cramed demo` and `cramed compare`."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import typer

import cramed_prob as cp
from cramed_prob.cli import options as opt
from cramed_prob.cli import output_files
from cramed_prob.cli.output_directory import OutputDirectory
from cramed_prob.cli.process import configure_process
from cramed_prob.core.errors import InputError

app = typer.Typer(
    help="Which taxa carry an exposure's effect to an outcome? CRAmed for microbiome counts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_DEMO_SAMPLE_COUNT = 200


@app.command()
def run(
    counts: opt.Counts,
    metadata: opt.Metadata = None,
    *,
    exposure: opt.Exposure,
    outcome: opt.Outcomes = None,
    outcome_table: opt.OutcomeTable = None,
    outcome_transform: opt.OutcomeTransform = None,
    covariate: opt.Covariates = None,
    mediator_covariate: opt.MediatorCovariates = None,
    outcome_covariate: opt.OutcomeCovariates = None,
    reference: opt.Reference = None,
    contrast: opt.Contrast = None,
    event: opt.Event = None,
    event_observed: opt.EventObserved = None,
    horizon: opt.Horizon = None,
    interaction: opt.Interaction = "auto",
    effect_modifier: opt.EffectModifier = None,
    outcome_family: opt.OutcomeFamily = "auto",
    depth: opt.Depth = None,
    subject: opt.Subject = None,
    cluster: opt.Cluster = None,
    assume_independent: opt.AssumeIndependent = False,
    missing_values: opt.MissingValues = None,
    taxonomy: opt.Taxonomy = None,
    rank: opt.Rank = None,
    min_prevalence: opt.MinPrevalence = 0.1,
    min_abundance: opt.MinAbundance = 0.0,
    label: opt.Label = None,
    orientation: opt.Orientation = None,
    procedure: opt.Procedure = "bayesian",
    fdr: opt.Fdr = 0.05,
    seed: opt.Seed = 0,
    resamples: opt.Resamples = None,
    no_screen: opt.NoScreen = False,
    family: opt.Family = None,
    adjustment: opt.Adjustment = None,
    scale: opt.Scale = None,
    posterior: opt.Posterior = False,
    bootstrap: opt.Bootstrap = None,
    output_path: opt.OutputPath,
    quiet: opt.Quiet = False,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    checkpoint: opt.Checkpoint = None,
) -> None:
    """Find the mediators in a study. Writes report.html, result.nc and the tables."""
    names = _list_analysis_files(procedure, bootstrap, posterior)
    inputs = [counts, metadata, taxonomy, outcome_table]
    with (
        configure_process(procedure, jobs, scheduler, checkpoint),
        OutputDirectory(output_path, names, inputs) as output_directory,
    ):
        from cramed_prob.cli.outputs import check_bootstrap_count, write_outputs

        check_bootstrap_count(bootstrap)
        mediate: Callable[..., cp.Result | cp.Results]
        if not outcome and outcome_table is None:
            raise InputError("Name the outcome with --outcome, or pass --outcome-table.")
        if outcome and len(outcome) == 1 and outcome_table is None:
            mediate = partial(cp.mediate, outcome=outcome[0])
        else:
            mediate = partial(
                cp.mediate_many, outcomes=outcome or None, outcome_table=outcome_table
            )
        result = mediate(
            counts,
            metadata,
            exposure=exposure,
            covariates=_parse_covariates(covariate),
            mediator_covariates=_parse_covariates(mediator_covariate),
            outcome_covariates=_parse_covariates(outcome_covariate),
            reference=reference,
            contrast=contrast,
            event=event,
            event_observed=_pair_event_columns(outcome or [], event_observed),
            horizon=horizon,
            interaction=_parse_interaction(interaction),
            effect_modifier=effect_modifier,
            outcome_family=outcome_family,
            outcome_transform=outcome_transform,
            depth=depth,
            subject=subject,
            cluster=cluster,
            assume_independent=assume_independent,
            taxonomy=taxonomy,
            rank=rank,
            min_prevalence=min_prevalence,
            min_abundance=min_abundance,
            label=label,
            orientation=orientation,
            procedure=procedure,
            fdr=fdr,
            seed=seed,
            resamples=resamples,
            screen=False if no_screen else None,
            family=family,
            adjustment=adjustment,
            scale=scale,
            progress=not quiet,
            missing_values=_parse_missing_values(missing_values),
        )
        write_outputs(
            result,
            output_directory,
            bootstrap_count=bootstrap,
            sample_posterior=posterior,
            quiet=quiet,
        )


@app.command()
def demo(
    *,
    output_path: opt.OutputPath,
    seed: opt.Seed = 0,
    procedure: opt.Procedure = "bayesian",
    posterior: opt.Posterior = False,
    bootstrap: opt.Bootstrap = 400,
    quiet: opt.Quiet = False,
) -> None:
    """Simulate the paper's design, write its two tables, and analyse them with both intervals."""
    table_names = [output_files.DEMO_COUNTS, output_files.DEMO_METADATA]
    names = [*_list_analysis_files(procedure, bootstrap, posterior), *table_names]
    with configure_process(procedure), OutputDirectory(output_path, names, []) as output_directory:
        from cramed_prob.cli.outputs import check_bootstrap_count, write_outputs, write_table

        check_bootstrap_count(bootstrap)
        study = cp.simulate.paper_design(
            _DEMO_SAMPLE_COUNT, output_files.DEMO_TAXON_COUNT, seed=seed
        )
        result = cp.mediate(
            study.counts,
            study.metadata,
            exposure="exposure",
            outcome="outcome",
            depth="depth",
            procedure=procedure,
            seed=seed,
            progress=not quiet,
        )
        input_writers = {
            name: partial(write_table, table=table.reset_index())
            for name, table in zip(table_names, (study.counts, study.metadata), strict=True)
        }
        write_outputs(
            result,
            output_directory,
            bootstrap_count=bootstrap,
            sample_posterior=posterior,
            quiet=quiet,
            input_writers=input_writers,
        )
        if not quiet:
            print(f"The true mediators of this simulation: {', '.join(study.mediators)}.")


@app.command()
def compare(
    counts: opt.Counts,
    metadata: opt.Metadata = None,
    *,
    exposure: opt.Exposure,
    outcome: opt.Outcome,
    covariate: opt.Covariates = None,
    reference: opt.Reference = None,
    contrast: opt.Contrast = None,
    event: opt.Event = None,
    event_observed: opt.EventObserved = None,
    outcome_family: opt.OutcomeFamily = "auto",
    depth: opt.Depth = None,
    subject: opt.Subject = None,
    cluster: opt.Cluster = None,
    assume_independent: opt.AssumeIndependent = False,
    missing_values: opt.MissingValues = None,
    taxonomy: opt.Taxonomy = None,
    rank: opt.Rank = None,
    min_prevalence: opt.MinPrevalence = 0.1,
    min_abundance: opt.MinAbundance = 0.0,
    label: opt.Label = None,
    orientation: opt.Orientation = None,
    method: opt.Methods = None,
    fdr: opt.Fdr = 0.05,
    seed: opt.Seed = 0,
    output_path: opt.OutputPath,
    quiet: opt.Quiet = False,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    checkpoint: opt.Checkpoint = None,
) -> None:
    """Run other published methods beside CRAmed. Writes comparison.tsv."""
    names = [output_files.COMPARISON]
    procedure = "bayesian" if not method or "cramed" in method else None
    with (
        configure_process(procedure, jobs, scheduler, checkpoint),
        OutputDirectory(output_path, names, [counts, metadata, taxonomy]) as output_directory,
    ):
        from cramed_prob.cli.outputs import write_comparison

        table = cp.compare(
            counts,
            metadata,
            exposure=exposure,
            outcome=outcome,
            methods=method or None,
            covariates=_parse_covariates(covariate),
            reference=reference,
            contrast=contrast,
            event=event,
            event_observed=_pair_event_columns([outcome], event_observed),
            outcome_family=outcome_family,
            depth=depth,
            subject=subject,
            cluster=cluster,
            assume_independent=assume_independent,
            taxonomy=taxonomy,
            rank=rank,
            min_prevalence=min_prevalence,
            min_abundance=min_abundance,
            label=label,
            orientation=orientation,
            fdr=fdr,
            seed=seed,
            progress=not quiet,
            missing_values=_parse_missing_values(missing_values),
        )
        write_comparison(table, output_directory, quiet)


def _list_analysis_files(
    procedure: str, bootstrap_count: int | None, sample_posterior: bool
) -> list[str]:
    names = [output_files.RESULT, output_files.TAXA, output_files.SUPPLEMENT, output_files.REPORT]
    names += output_files.OPTIONAL_NAMES
    if procedure == "bayesian":
        names.append(output_files.SETS)
    if bootstrap_count is not None or sample_posterior:
        names.append(output_files.INTERVALS)
    return names


def _pair_event_columns(outcomes: list[str], columns: list[str] | None) -> dict[str, str] | None:
    if columns and len(columns) != len(outcomes):
        raise cp.InputError(
            f"Give one --event-observed per --outcome, in the same order; got {len(columns)} for "
            f"{len(outcomes)}."
        )
    return dict(zip(outcomes, columns, strict=True)) if columns else None


def _parse_interaction(text: str) -> bool | Literal["auto"]:
    modes: dict[str, bool | Literal["auto"]] = {"auto": "auto", "true": True, "false": False}
    if text.lower() not in modes:
        raise cp.InputError(f"--interaction must be auto, true or false; got {text!r}.")
    return modes[text.lower()]


def _parse_covariates(values: list[str] | None) -> list[str] | str | None:
    """Return a single value as a string, which the library reads as a column name or a formula."""
    if not values:
        return None
    return values[0] if len(values) == 1 else values


def _parse_missing_values(values: list[str] | None) -> list[str | dict[str, str]] | None:
    """Return `CODE` or `=CODE` as a code of every column, and `COLUMN=CODE` as a mapping."""
    if not values:
        return None
    pairs = [value.split("=", 1) if "=" in value else ["", value] for value in values]
    return [{column: code} if column else code for column, code in pairs]
