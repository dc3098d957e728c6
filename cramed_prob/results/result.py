"""The result of one analysis, and the collection of several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeFit
from cramed_prob.effects.proportion import Proportion, compute_proportion
from cramed_prob.effects.regression import TotalEffect
from cramed_prob.models.mediator_families.protocol import ResidualKind
from cramed_prob.results.findings import MAX_CLOSEST_Q, MAX_CLOSEST_TAXA
from cramed_prob.results.names import build_display_names, get_display_names
from cramed_prob.results.notebook import render_result, render_results
from cramed_prob.results.summary import summarise_result, summarise_results


@dataclass(frozen=True, eq=False, repr=False)
class Result(FittedStudy):
    """The analysis of one outcome and one contrast, from ``mediate``. Print it for a summary.

    Attributes
    ----------
    table : DataFrame
        Tests and estimates, one row per kept taxon, sorted by ``q``.
    effects : Series
        The natural direct effect ``nde``, the indirect effect of all taxa ``nie``, and ``total``.
    effect_intervals : DataFrame
        The ``lower`` and ``upper`` 95% limits of ``effects``. Like the table's, they are posterior
        under ``"bayesian"``, bootstrap under ``"calibrated"``, and missing under ``"paper"``.
    any_mediation_probability : float
        Posterior probability that at least one taxon mediates. NaN unless ``"bayesian"``.
    mediator_sets : DataFrame
        Sets of correlated taxa that the data cannot tell apart, of which at least one mediates:
        ``taxa``, ``probability``, and their joint ``nie``, ``nie_lower`` and ``nie_upper``.
    p_direct : float
        P-value of the natural direct effect.
    p_global : float
        P-value for the null hypothesis that no taxon mediates.
    scale : {"counts", "log"}
        Scale on which the taxa enter the outcome model.
    penalty : float
        Penalty of the screening LASSO.
    study : Study
        The data as analysed.
    fits : MediatorFits
        The count models, in the order of ``study.taxa``.
    outcome_fit : OutcomeFit
        The outcome model from which the effects are computed.
    regression : TotalEffect
        The regression of the outcome on the exposure and the covariates, without taxa.
    procedure : Procedure
        Settings of the selection.
    fdr : float
        Target false discovery rate.
    seed : int
        Seed of all random draws.
    notes : tuple of str
        Diagnostic notes on the data and the fits.
    survival_effects : DataFrame or None
        For a time to event, ``effects`` as a ``time_ratio`` and as a difference ``rmst`` in the
        restricted mean survival time, each with its ``_lower`` and ``_upper`` 95% limit.
    interactions : DataFrame or None
        For each ``taxon`` with an exposure-by-taxon term, the ``effect`` ``pure_indirect`` and
        ``mediated_interaction``, which add up to its NIE: ``estimate``, the ``lower`` and ``upper``
        95% limits, and the term's adjusted ``p_interaction``. None if no taxon has a term.
    subgroups : DataFrame or None
        With an ``effect_modifier``, the ``estimate``, ``lower`` and ``upper`` of each ``taxon`` and
        ``effect`` by ``subgroup``: each level, and its difference from the first.

    Examples
    --------
    >>> result.effects.index.tolist()
    ['nde', 'nie', 'total']
    """

    table: pd.DataFrame
    effects: pd.Series
    effect_intervals: pd.DataFrame
    any_mediation_probability: float
    mediator_sets: pd.DataFrame
    p_direct: float
    p_global: float
    penalty: float
    outcome_fit: OutcomeFit
    regression: TotalEffect
    fdr: float
    seed: int
    notes: tuple[str, ...]
    survival_effects: pd.DataFrame | None = None
    interactions: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None

    @property
    def mediators(self) -> list[str]:
        """The selected taxa.

        Returns
        -------
        list of str
            Taxa with ``q <= fdr``, in the order of ``table``.

        Examples
        --------
        >>> "taxon1" in result.mediators
        True
        """
        return self.table.index[self.table["selected"]].tolist()

    @property
    def display_names(self) -> pd.Series:
        """The short, unique name by which summaries, plots and the report show each taxon.

        Returns
        -------
        Series of str
            Indexed by id, in the order of ``study.taxa``. Every ``taxa=`` accepts these names.

        Examples
        --------
        >>> result.display_names["taxon1"]
        'taxon1'
        """
        return get_display_names(self.study)

    @property
    def closest_taxa(self) -> list[str]:
        """The unselected taxa that are closest to selection.

        Returns
        -------
        list of str
            Up to three tested taxa with ``fdr < q < 0.5``, in the order of ``table``.

        Examples
        --------
        >>> set(result.closest_taxa) & set(result.mediators)
        set()
        """
        table = self.table
        is_close = self._is_ranked & ~table["selected"] & (table["q"] < MAX_CLOSEST_Q)
        return table.index[is_close][:MAX_CLOSEST_TAXA].tolist()

    @property
    def default_taxa(self) -> list[str]:
        """The taxa that plots and ``sensitivity`` use by default.

        Returns
        -------
        list of str
            The mediators, else the closest taxa, else the first three, tested if any was.

        Examples
        --------
        >>> result.default_taxa == result.mediators
        True
        """
        table = self.table
        ranked = table.index[self._is_ranked] if self._is_ranked.any() else table.index
        return self.mediators or self.closest_taxa or ranked[:MAX_CLOSEST_TAXA].tolist()

    @property
    def _is_ranked(self) -> pd.Series:
        """Whether each taxon's ``q`` reflects evidence on both paths."""
        return self.table["tested"] | self.procedure.posterior

    @property
    def interval_method(self) -> str | None:
        """The kind of the 95% intervals in ``table``, ``effect_intervals`` and ``mediator_sets``.

        Returns
        -------
        {"posterior", "bootstrap"} or None
            None if there are no such intervals, as under ``"paper"``.

        Examples
        --------
        >>> result.interval_method
        'posterior'
        """
        if self.effect_intervals.isna().all(axis=None):
            return None
        is_posterior = self.procedure.posterior and self.study.outcome_family.has_gibbs_step
        return "posterior" if is_posterior else "bootstrap"

    @property
    def sample_weights(self) -> pd.Series:
        """The weight of each sample in the outcome model.

        Returns
        -------
        Series
            In (0, 1]. Under the Student-t family it falls as the residual grows; else it is 1.

        Examples
        --------
        >>> bool(result.sample_weights.between(0, 1).all())
        True
        """
        response = self.outcome_fit.pseudo_response
        weights = 1.0 if response is None else response.weights
        return pd.Series(weights, self.study.samples, name="weight")

    @property
    def variance_components(self) -> pd.DataFrame:
        """The outcome's variance between and within clusters, given exposure and covariates.

        Returns
        -------
        DataFrame
            REML estimates of a linear model without taxa: one row per level of ``cluster``,
            innermost first, then ``"residual"``. ``correlation`` is that of two samples of one
            cluster. Empty without clusters.

        Examples
        --------
        >>> list(result.variance_components)
        ['count', 'variance', 'correlation']
        """
        columns = ["count", "variance", "correlation"]
        if (clusters := self.study.clusters) is None:
            return pd.DataFrame(columns=columns)
        counts = [*map(len, clusters.levels), len(self.study.samples)]
        values = counts, clusters.variances, [*clusters.correlations, np.nan]
        return pd.DataFrame(dict(zip(columns, values, strict=True)), [*clusters.names, "residual"])

    @property
    def dropped(self) -> pd.DataFrame:
        """The samples, taxa and covariate columns that were excluded.

        Returns
        -------
        DataFrame
            One row per exclusion.

        Examples
        --------
        >>> list(result.dropped)
        ['kind', 'name', 'reason']
        """
        return self.study.dropped

    @property
    def in_model(self) -> pd.Series:
        """Whether each taxon is in the outcome model. Any other has an NIE of 0.

        Returns
        -------
        Series of bool
            Indexed like ``table``.

        Examples
        --------
        >>> bool(result.in_model["taxon1"])
        True
        """
        index = self.table.index
        return pd.Series(index.isin(self.study.taxa[self.outcome_fit.taxa]), index)

    @property
    def is_duplicate(self) -> np.ndarray:
        """Whether each taxon duplicates another, whose effect includes that of both.

        Returns
        -------
        ndarray of bool
            In the order of ``study.taxa``.

        Examples
        --------
        >>> int(result.is_duplicate.sum())
        0
        """
        if "duplicate_of" not in self.table:
            return np.zeros(len(self.table), bool)
        return (self.table.loc[self.study.taxa, "duplicate_of"] != "").to_numpy()

    @property
    def has_published_effects(self) -> bool:
        """Whether the effects follow the published formulas, as all in a format-1 file do."""
        difference = abs(self.effects["total"] - self.regression.estimate)
        tolerance = 1e-6 * self.regression.standard_error + 1e-9 * self.effects.abs().max()
        is_additive = difference <= tolerance
        return self.procedure.is_published or not is_additive

    def compute_proportion(self, effect: float, level: float) -> Proportion:
        """Compute an effect's proportion of the total effect.

        Parameters
        ----------
        effect : float
            An effect in the outcome's units, such as a taxon's NIE.
        level : float
            Confidence level, in (0, 1), at which the total effect must differ from zero.

        Returns
        -------
        Proportion
            ``value`` is NaN, and ``why_not`` gives the reason, if the proportion is outside
            [0, 1] or the interval of ``regression`` includes zero.

        Examples
        --------
        >>> result.compute_proportion(result.effects["nie"], level=0.95).why_not
        "the total effect's interval spans zero"
        """
        return compute_proportion(effect, self.effects["total"], self.regression, level)

    def get_taxon_indices(self, taxa: Sequence[str] | str) -> np.ndarray:
        """Look up taxa in ``study.taxa``.

        Parameters
        ----------
        taxa : list of str or str
            Ids or display names of kept taxa. Any other name raises ``InputError``.

        Returns
        -------
        ndarray of int
            One index per distinct taxon.

        Examples
        --------
        >>> result.study.taxa[result.get_taxon_indices("taxon1")].tolist()
        ['taxon1']
        """
        names = [taxa] if isinstance(taxa, str) else list(map(str, taxa))
        if not all(name in self.study.taxa for name in names):
            id_by_name = {name: str(taxon) for taxon, name in self.display_names.items()}
            names = [id_by_name.get(name, name) for name in names]
        if unknown := format_names(name for name in names if name not in self.study.taxa):
            raise InputError(f"taxa {unknown} are not among the kept taxa. See result.dropped.")
        return self.study.taxa.get_indexer(pd.Index(names, dtype=str).unique())

    def residuals(
        self, kind: ResidualKind = "quantile", taxa: Sequence[str] | str | None = None
    ) -> pd.DataFrame:
        """Compute the residuals of the count models.

        Parameters
        ----------
        kind : {"quantile", "pearson", "response"}, default "quantile"
            Quantile residuals are randomised, and standard normal if the model is correct.
            Response residuals are the value minus its fitted mean. Pearson residuals divide
            those by the fitted standard deviation.
        taxa : list of str or str, optional
            Taxa to include. By default all.

        Returns
        -------
        DataFrame
            Samples in rows, taxa in columns.

        Examples
        --------
        >>> result.residuals("pearson", taxa="taxon1").shape
        (100, 1)
        """
        study = self.study
        rows = np.arange(len(study.taxa)) if taxa is None else self.get_taxon_indices(taxa)
        rng = RandomStream.RESIDUALS.create_generator(self.seed)
        family = self.procedure.mediator_family
        predictors = study.design.compute_predictors(self.fits.params[rows])
        values = family.compute_residuals(study.counts[rows], predictors, kind, rng)
        return pd.DataFrame(values.T, study.samples, study.taxa[rows])

    def summary(self) -> str:
        """Summarise the question, the data and the findings.

        Returns
        -------
        str
            The text that ``print(result)`` shows.

        Examples
        --------
        >>> result.summary().splitlines()[0]
        'Which taxa mediate the effect of exposure on outcome?'
        """
        return summarise_result(self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return render_result(self)


@dataclass(frozen=True, eq=False, repr=False)
class Results(Mapping[str, Result]):
    """A read-only mapping of ``Result`` objects, from ``mediate_many`` or ``mediate``.

    A member's ``q`` is adjusted within that member, and its ``q_overall`` across all members.

    Attributes
    ----------
    members : dict of str to Result
        Keyed by outcome, by exposure level, or by both as ``"outcome: level"``.
    skipped : dict of str to str
        The reason for each outcome or member that could not be analysed.

    Examples
    --------
    >>> list(results)
    ['outcome', 'high']
    """

    members: dict[str, Result]
    skipped: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Result:
        return self.members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def mediators(self) -> dict[str, list[str]]:
        """The taxa selected within each member, with no adjustment across members.

        Returns
        -------
        dict of str to list of str
            Taxa with ``q <= fdr``, by member.

        Examples
        --------
        >>> results.mediators["outcome"] == results["outcome"].mediators
        True
        """
        return {name: result.mediators for name, result in self.items()}

    @property
    def overall_mediators(self) -> dict[str, list[str]]:
        """The taxa selected after adjustment across all members.

        Returns
        -------
        dict of str to list of str
            Taxa with ``q_overall <= fdr``, by member.

        Examples
        --------
        >>> list(results.overall_mediators)
        ['outcome', 'high']
        """
        if len(self) == 1 or any("q_overall" not in result.table for result in self.values()):
            return self.mediators
        return {
            name: result.table.index[result.table["q_overall"] <= result.fdr].tolist()
            for name, result in self.items()
        }

    @property
    def display_names(self) -> pd.Series:
        """The short, unique name of each taxon that any member keeps.

        Returns
        -------
        Series of str
            Indexed by id. They equal each member's if all members keep the same taxa.

        Examples
        --------
        >>> results.display_names["taxon1"]
        'taxon1'
        """
        studies = [result.study for result in self.values()]
        taxa = dict.fromkeys(taxon for study in studies for taxon in study.taxa.tolist())
        taxonomies = [study.taxonomy for study in studies if study.taxonomy is not None]
        taxonomy = pd.concat(taxonomies).groupby(level=0).first() if taxonomies else None
        return build_display_names(taxa, taxonomy)

    @property
    def effects(self) -> pd.DataFrame:
        """The overall effects of all members.

        Returns
        -------
        DataFrame
            One row per member, with the columns ``nde``, ``nie`` and ``total``.

        Examples
        --------
        >>> results.effects.shape
        (2, 3)
        """
        return pd.DataFrame({name: result.effects for name, result in self.items()}).T

    @property
    def table(self) -> pd.DataFrame:
        """The members' tables, concatenated.

        Returns
        -------
        DataFrame
            One row per member and taxon, with the added columns ``outcome`` and ``contrast``.

        Examples
        --------
        >>> results.table["outcome"].unique().tolist()
        ['outcome', 'high']
        """
        return pd.concat(
            each.table.assign(outcome=each.study.outcome_name, contrast=str(each.study.contrast))
            for each in self.values()
        )

    def summary(self) -> str:
        """Summarise the findings across all members and, if there are at most three, each member.

        Returns
        -------
        str
            The text that ``print(results)`` shows.

        Examples
        --------
        >>> results.summary().startswith("Across all 2 analyses")
        True
        """
        return summarise_results(self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return render_results(self)
