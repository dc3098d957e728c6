"""`compare`: run several mediation tests on one study."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cramed_prob.analysis.pipeline import analyse_studies
from cramed_prob.comparators import COMPARATORS
from cramed_prob.comparators.method import describe_count_requirement
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_choice, check_open_interval, check_seed
from cramed_prob.io.missing_values import MissingValues
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.parallel import show_progress
from cramed_prob.selection.procedure import BAYESIAN, CALIBRATED, PAPER
from cramed_prob.study.build import build_studies
from cramed_prob.study.interactions import Interactions
from cramed_prob.study.modifiers import resolve_interaction
from cramed_prob.study.record import OTHER_LEVEL_REASON, Covariates, Study, StudySpecification
from cramed_prob.study.sources import join_tables

_PROCEDURES = {"cramed": BAYESIAN, "cramed-calibrated": CALIBRATED, "cramed-paper": PAPER}
METHODS = (*_PROCEDURES, *COMPARATORS)


def compare(
    counts: object,
    metadata: object = None,
    *,
    exposure: str,
    outcome: str,
    methods: str | Sequence[str] | None = None,
    covariates: Covariates = None,
    reference: object = None,
    contrast: tuple[float, float] | None = None,
    event: object = None,
    event_observed: str | Mapping[str, str] | None = None,
    outcome_family: str | OutcomeFamily = "auto",
    depth: str | None = None,
    subject: str | None = None,
    cluster: str | Sequence[str] | None = None,
    assume_independent: bool = False,
    missing_values: MissingValues = None,
    taxonomy: object = None,
    rank: str | None = None,
    min_prevalence: float = 0.1,
    min_abundance: float = 0.0,
    label: str | None = None,
    orientation: str | None = None,
    fdr: float = 0.05,
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Run several mediation tests on the same samples and taxa.

    Parameters
    ----------
    counts : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        Read counts or relative abundances, or the path of a file that contains them.
    metadata : str, os.PathLike or pandas.DataFrame, optional
        Sample metadata, joined to ``counts`` on sample id. By default, the metadata embedded in
        ``counts``.
    exposure : str
        Metadata column of the exposure: binary, categorical or numeric.
    outcome : str
        Metadata column of the outcome: numeric or binary.
    methods : str or sequence of str, optional
        Names from ``METHODS``. By default, all methods that support the study.
    covariates : str or sequence of str, optional
        Metadata columns, or a formula such as ``"age + C(site)"``. Both paths are adjusted for
        them.
    reference : object, optional
        The unexposed level of a categorical exposure. By default it is inferred from the values.
    contrast : tuple of (float, float), optional
        The ``(from, to)`` values of a numeric exposure. By default, its quartiles.
    event : object, optional
        The value of a binary outcome that is coded 1. By default it is inferred from the values.
    event_observed : str or mapping, optional
        Metadata column of the events, if the outcome is a right-censored time.
    outcome_family : str or OutcomeFamily, default "auto"
        As in ``mediate``. Only ``"cramed"`` and ``"cramed-calibrated"`` take an outcome that is
        censored, a count or ordinal.
    depth : str, optional
        Metadata column of sequencing depths. By default, each sample's total count.
    subject : str, optional
        Metadata column of subject ids. The samples of each subject are pooled.
    cluster : str or list of str, optional
        As for ``mediate``. Only ``"cramed"`` and ``"cramed-calibrated"`` allow for clusters.
    assume_independent : bool, default False
        Treat the samples as independent, even if they appear to be repeated measures.
    missing_values : sequence or mapping, optional
        Additional codes for missing metadata, such as ``[-999]``, or a mapping from column name
        to codes.
    taxonomy : str, os.PathLike or pandas.DataFrame, optional
        Lineages of the taxa. By default, the taxonomy embedded in ``counts``.
    rank : str, optional
        Taxonomic rank, such as ``"genus"``, to which the counts are summed before the analysis.
    min_prevalence : float, default 0.1
        Minimum proportion of samples in which a kept taxon is present.
    min_abundance : float, default 0
        Keep the taxa whose mean proportion of the depth is at least this, such as ``1e-4``.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer of ``counts`` to read.
    orientation : {"samples", "taxa"}, optional
        What the rows of ``counts`` are. By default it is inferred.
    fdr : float, default 0.05
        Target false discovery rate, in (0, 1).
    seed : int, default 0
        Seed of the cross-validation folds, permutations and other random draws.
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    pandas.DataFrame
        One row per method and kept taxon, with columns ``method``, ``taxon``, ``q`` (1 if the
        taxon is not tested) and ``selected``, plus ``contrast`` if the exposure has three or more
        levels. With ``"cramed"`` it also has ``mediation_probability``, which is missing for the
        other methods. ``attrs["dropped"]`` lists the exclusions as ``(kind, name, reason)``.

    Raises
    ------
    InputError
        If the input is invalid, or one of ``methods`` is unknown or does not support the study.

    Examples
    --------
    >>> study = cp.simulate.paper_design(60, 25)
    >>> columns = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"}
    >>> table = cp.compare(study.counts, study.metadata, **columns, methods=["ikt", "multimed"])
    >>> table.columns.tolist()
    ['method', 'taxon', 'q', 'selected']
    >>> table.pivot(index="taxon", columns="method", values="selected").columns.tolist()
    ['ikt', 'multimed']
    """
    names = list(METHODS) if methods is None else _validate_methods(methods)
    check_open_interval("fdr", fdr)
    check_seed(seed)
    spec = StudySpecification(
        exposure=exposure,
        covariates=covariates,
        reference=reference,
        contrast=contrast,
        event=event,
        event_observed=event_observed,
        outcome_family=outcome_family,
        depth=depth,
        subject=subject,
        cluster=cluster,
        assume_independent=assume_independent,
        min_prevalence=min_prevalence,
        min_abundance=min_abundance,
    )
    tables = join_tables(counts, metadata, taxonomy, rank, missing_values, label, orientation)
    studies = {}  # by `_is_paper_procedure`; one study for each contrast
    for is_paper in dict.fromkeys(map(_is_paper_procedure, names)):
        variant = replace(spec, depth_before_filter=not is_paper, has_robust_default=not is_paper)
        studies[is_paper] = list(build_studies(tables, [outcome], variant).values())
    for name in names.copy():
        messages = (_describe_incompatibility(name, s) for s in studies[_is_paper_procedure(name)])
        if message := next(filter(None, messages), None):
            if methods is not None:
                raise InputError(message)
            names.remove(name)

    runs = [(name, study) for name in names for study in studies[_is_paper_procedure(name)]]
    is_automatic = outcome_family == "auto"
    with show_progress(progress):
        frames = [
            _run_method(name, study, float(fdr), int(seed), is_automatic) for name, study in runs
        ]
    table = pd.concat(frames, ignore_index=True)
    if len(runs) == len(names):  # a single contrast
        table = table.drop(columns="contrast")
    table.attrs["dropped"] = _report_exclusions([s for group in studies.values() for s in group])
    return table


def _validate_methods(methods: str | Sequence[str]) -> list[str]:
    is_sequence = isinstance(methods, Iterable) and not isinstance(methods, str)
    names = list(dict.fromkeys(map(str, methods if is_sequence else [methods])))
    if not names:
        raise InputError(f"methods must include one or more of {METHODS}; got {methods!r}.")
    for name in names:
        check_choice("An entry of methods", name, METHODS)
    return names


def _describe_incompatibility(name: str, study: Study) -> str | None:
    family, is_published = study.outcome_family, name in COMPARATORS or _is_paper_procedure(name)
    if is_published and not (family.is_linear or family.has_event):
        return (
            f"Method {name!r} needs an uncensored continuous outcome or a binary one; got "
            f"outcome_family {family.name!r} for {study.outcome_name!r}. Remove it from methods."
        )
    if study.clusters is not None and is_published:
        return (
            f"Method {name!r} assumes independent samples, so it cannot take cluster. Remove it "
            "from methods, or pool each subject's samples with subject=..."
        )
    if name in COMPARATORS:
        return COMPARATORS[name].describe_incompatibility(study)
    return describe_count_requirement(name) if is_published and study.has_abundances else None


def _is_paper_procedure(name: str) -> bool:
    return name in _PROCEDURES and _PROCEDURES[name].is_published


def _run_method(
    name: str, study: Study, fdr: float, seed: int, is_family_automatic: bool
) -> pd.DataFrame:
    if name in COMPARATORS:
        q_values = COMPARATORS[name](study, fdr, seed)
        columns = {"q": q_values, "selected": q_values <= fdr}
    else:
        procedure = _PROCEDURES[name]
        procedure = procedure.adapt_to_abundances() if study.has_abundances else procedure
        interactions = Interactions(resolve_interaction("auto", None, _PROCEDURES[name]))
        study = replace(study, interactions=interactions)  # as `mediate` has by default
        results = analyse_studies({name: study}, procedure, fdr, seed, None, is_family_automatic)
        table = results[name].table
        keys = [key for key in ("q", "selected", "mediation_probability") if key in table]
        columns = {key: table.loc[study.taxa, key].to_numpy() for key in keys}
    identifiers = {"method": name, "taxon": study.taxa}
    return pd.DataFrame(identifiers | columns | {"contrast": str(study.contrast)})


def _report_exclusions(studies: Sequence[Study]) -> list[tuple[str, str, str]]:
    """Return the distinct exclusion records of `studies`, and warn if samples were dropped."""
    rows = (row for study in studies for row in study.dropped.itertuples(index=False, name=None))
    records = list(dict.fromkeys(rows))
    ignored = OTHER_LEVEL_REASON + studies[0].contrast.column
    samples = [(name, reason) for kind, name, reason in records if kind == "sample"]
    if dropped := {name: reason for name, reason in samples if reason != ignored}:
        warnings.warn(
            f"Dropped {len(dropped):,} of the samples "
            f"({'; '.join(dict.fromkeys(dropped.values()))}): {format_names(dropped)}. "
            "The table's attrs['dropped'] lists all exclusions.",
            stacklevel=3,
        )
    return records
