"""The command's arguments and options."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _create_option(panel: str, help_text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=help_text, rich_help_panel=panel, **settings)


Counts = Annotated[Path, typer.Argument(help="The table of read counts or relative abundances.")]
Metadata = Annotated[
    Path | None, typer.Argument(help="The sample metadata, unless the counts carry their own.")
]

Exposure = Annotated[str, _create_option("Question", "The exposure's column.")]
Outcome = Annotated[str, _create_option("Question", "The outcome's column.")]
Outcomes = Annotated[
    list[str] | None, _create_option("Question", "The outcome's column. Repeat for several.")
]
OutcomeTable = Annotated[
    Path | None,
    _create_option("Question", "A table of outcomes: all its columns, or those in --outcome."),
]
OutcomeTransform = Annotated[
    str | None, _create_option("Question", "log or rank, for each continuous outcome.")
]
Covariates = Annotated[
    list[str] | None,
    _create_option("Question", "A column to adjust for (repeatable), or one formula."),
]
MediatorCovariates = Annotated[
    list[str] | None, _create_option("Question", "Replaces --covariate in the model of the taxa.")
]
OutcomeCovariates = Annotated[
    list[str] | None,
    _create_option("Question", "Replaces --covariate in the model of the outcome."),
]
Reference = Annotated[str | None, _create_option("Question", "The unexposed level.")]
Contrast = Annotated[
    tuple[float, float] | None,
    _create_option(
        "Question", "For a numeric exposure. By default, its quartiles.", metavar="FROM TO"
    ),
]
Event = Annotated[
    str | None,
    _create_option(
        "Question", "The level of a binary outcome, or of --event-observed, that is the event."
    ),
]
EventObserved = Annotated[
    list[str] | None,
    _create_option("Question", "The column of events, if the outcome is a time. One per outcome."),
]
Horizon = Annotated[
    float | None, _create_option("Question", "The end of the restricted mean survival time.")
]
Interaction = Annotated[
    str, _create_option("Question", "Exposure-by-taxon terms: auto, true or false.")
]
EffectModifier = Annotated[
    str | None, _create_option("Question", "A column by whose levels to report the effects.")
]
OutcomeFamily = Annotated[
    str,
    _create_option("Question", "auto, student_t, normal, bernoulli, negative_binomial or ordinal."),
]

Depth = Annotated[str | None, _create_option("Data", "A column of sequencing depths.")]
Cluster = Annotated[
    list[str] | None,
    _create_option("Data", "A column of cage, family or subject ids; repeat for nested levels."),
]
Subject = Annotated[
    str | None, _create_option("Data", "A column of ids; a subject's samples are pooled.")
]
AssumeIndependent = Annotated[
    bool, _create_option("Data", "Skip the check for repeated samples.", "--assume-independent")
]
MissingValues = Annotated[
    list[str] | None,
    _create_option(
        "Data",
        "A further code for missing metadata: -999, or smoker=9 for one column (repeatable).",
        metavar="CODE",
    ),
]
Taxonomy = Annotated[Path | None, _create_option("Data", "A table that labels the taxa.")]
Rank = Annotated[str | None, _create_option("Data", "Sum the counts to this rank, such as genus.")]
MinPrevalence = Annotated[
    float, _create_option("Data", "Keep taxa present in this proportion of the samples.")
]
MinAbundance = Annotated[
    float, _create_option("Data", "Keep taxa with at least this mean proportion.")
]
Label = Annotated[
    str | None, _create_option("Data", "The sheet, R object, assay or layer with the counts.")
]
Orientation = Annotated[
    str | None, _create_option("Data", "What the rows of the counts are: samples or taxa.")
]

Procedure = Annotated[str, _create_option("Test", "bayesian, calibrated or paper.")]
Methods = Annotated[
    list[str] | None, _create_option("Test", "A method (repeatable). By default, all.")
]
Fdr = Annotated[float, _create_option("Test", "The target false discovery rate.")]
Seed = Annotated[int, _create_option("Test", "The seed of all resampling.")]
Resamples = Annotated[int | None, _create_option("Test", "zidCRT's number of draws.")]
NoScreen = Annotated[bool, _create_option("Test", "Test every taxon.", "--no-screen")]
Family = Annotated[str | None, _create_option("Test", "zinb, nb, zip or hurdle_lognormal.")]
Adjustment = Annotated[
    str | None, _create_option("Test", "adaptive, adafilter, bh, by, holm or bonferroni.")
]
Scale = Annotated[str | None, _create_option("Test", "counts, log or auto.")]

Posterior = Annotated[bool, _create_option("Uncertainty", "Sample the posterior.", "--posterior")]
Bootstrap = Annotated[
    int | None, _create_option("Uncertainty", "Take N bootstrap resamples.", metavar="N")
]

OutputPath = Annotated[
    Path, _create_option("Running", "The output directory.", "--out", metavar="DIR")
]
Quiet = Annotated[bool, _create_option("Running", "Print only warnings and errors.", "--quiet")]
Jobs = Annotated[
    int | None, _create_option("Running", "The number of local cores. By default, all.", min=1)
]
Scheduler = Annotated[
    str | None,
    _create_option("Running", "Run on the Dask cluster at this address.", metavar="ADDRESS"),
]
Checkpoint = Annotated[
    Path | None,
    _create_option("Running", "Store finished parts here, and resume from them.", metavar="DIR"),
]
