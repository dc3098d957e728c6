"""The specification of a study, the validated study, and its log of exclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cramed_prob.models.mediator import Design
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.resampling import ClusteredSamples, IndependentSamples, ResamplingScheme
from cramed_prob.selection.data import Mediators
from cramed_prob.study.interactions import InteractionMode, Interactions

type Covariates = str | Sequence[str] | None

OTHER_LEVEL_REASON = "another level of "  # then the exposure: a sample of another contrast


@dataclass(frozen=True)
class StudySpecification:
    """The roles of the metadata columns. `mediate_many` documents the fields."""

    exposure: str
    covariates: Covariates = None
    mediator_covariates: Covariates = None
    outcome_covariates: Covariates = None
    reference: object = None
    contrast: tuple[float, float] | None = None
    event: object = None
    outcome_family: str | OutcomeFamily = "auto"
    depth: str | None = None
    subject: str | None = None
    cluster: str | Sequence[str] | None = None
    assume_independent: bool = False
    min_prevalence: float = 0.1
    depth_before_filter: bool = True
    min_abundance: float = 0.0
    has_robust_default: bool = True
    event_observed: str | Mapping[str, str] | None = None
    horizon: float | None = None
    interaction: InteractionMode = False
    effect_modifier: str | None = None
    outcome_transform: str | None = None


@dataclass(frozen=True)
class Preparation:
    """The options by which a `Study` was derived from its tables. Older files lack them."""

    min_prevalence: float | None = None
    min_abundance: float = 0.0
    rank: str | None = None
    outcome_transform: str | None = None
    mediator_terms: tuple[str, ...] = ()  # the covariates, before they are coded as columns
    outcome_terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contrast:
    """The change of exposure whose effects are reported."""

    column: str
    reference: str
    exposed: str
    coded: tuple[float, float] = (0.0, 1.0)  # (reference, exposed) on the scale of `Study.exposure`
    numeric: bool = False

    def __str__(self) -> str:
        return f"{self.column} = {self.exposed} against {self.reference}"


@dataclass(frozen=True, eq=False)
class Study:
    """Complete, aligned data. Samples and taxa are sorted by name, so input order is irrelevant."""

    samples: pd.Index  # subjects, if their samples were pooled
    taxa: pd.Index
    counts: np.ndarray  # (taxa, samples); relative abundances are in multiples of `detection_limit`
    depth: np.ndarray  # `counts / depth` is the proportion
    exposure: np.ndarray  # 0 or 1; a numeric one is centred, with standard deviation 1/2
    outcome: np.ndarray  # as its family encodes it: a time's logarithm, an ordinal level's index
    mediator_covariates: pd.DataFrame  # centred; numeric ones are standardised
    outcome_covariates: pd.DataFrame
    contrast: Contrast
    outcome_name: str
    outcome_family: OutcomeFamily
    event: str | None  # of a binary outcome, the value coded 1
    subject: str | None
    depth_source: str
    taxonomy: pd.DataFrame | None
    dropped: pd.DataFrame  # kind, name, reason
    notes: tuple[str, ...]
    preparation: Preparation = Preparation()
    clusters: ClusteredSamples | None = None
    is_censored: np.ndarray | None = None  # per sample: whether `outcome` is only a bound
    interactions: Interactions = field(default_factory=Interactions)
    detection_limit: float | None = None  # a proportion; None for read counts
    depth_covariate: np.ndarray | None = None  # of relative abundances: standardised log depth

    @property
    def has_abundances(self) -> bool:
        """Whether the table holds relative abundances, not read counts."""
        return self.detection_limit is not None

    @property
    def design_covariates(self) -> pd.DataFrame:
        """The covariates of the mediator model. The effects are not adjusted for the depth."""
        if self.depth_covariate is None:
            return self.mediator_covariates
        column = pd.Series(self.depth_covariate, self.mediator_covariates.index, name="(log depth)")
        return pd.concat([self.mediator_covariates, column], axis=1)

    @property
    def response(self) -> np.ndarray:
        """What the family's methods take: `outcome`, and `is_censored` as a second column."""
        if self.is_censored is None:
            return self.outcome
        return np.column_stack([self.outcome, self.is_censored])

    @property
    def design(self) -> Design:
        return Design(self.exposure, self.design_covariates.to_numpy(float), np.log(self.depth))

    @property
    def resampling_scheme(self) -> ResamplingScheme:
        return self.clusters or IndependentSamples(len(self.samples))

    @property
    def mediators(self) -> Mediators:
        """The inputs of the tests, other than the outcome."""
        covariates = self.outcome_covariates.to_numpy(float)
        if self.interactions.levels:
            products = self.interactions.build_modifier_columns(self.exposure)
            covariates = np.hstack([covariates, products])
        return Mediators(self.counts, self.design, covariates, self.resampling_scheme)

    @property
    def unit(self) -> str:
        """The name of the rows, for messages."""
        return "subjects" if self.subject else "samples"

    def select_samples(self, rows: np.ndarray) -> Study:
        """Return the study of the samples `rows`. Their covariates are not centred again."""
        return replace(
            self,
            samples=self.samples[rows],
            counts=self.counts[:, rows],
            depth=self.depth[rows],
            depth_covariate=None if self.depth_covariate is None else self.depth_covariate[rows],
            exposure=self.exposure[rows],
            outcome=self.outcome[rows],
            is_censored=None if self.is_censored is None else self.is_censored[rows],
            mediator_covariates=self.mediator_covariates.iloc[rows],
            outcome_covariates=self.outcome_covariates.iloc[rows],
            clusters=None if self.clusters is None else self.clusters.select_samples(rows),
            interactions=self.interactions.select_samples(rows),
        )

    def has_same_predictors(self, other: Study) -> bool:
        """Return whether all model inputs except the outcome equal those of `other`."""
        codes, other_codes = (
            each.clusters.codes if each.clusters else () for each in (self, other)
        )
        return (
            self.contrast == other.contrast
            and self.samples.equals(other.samples)
            and self.taxa.equals(other.taxa)
            and np.array_equal(self.depth, other.depth)
            and np.array_equal(self.exposure, other.exposure)
            and self.design_covariates.equals(other.design_covariates)
            and self.outcome_covariates.equals(other.outcome_covariates)
            and np.array_equal(self.counts, other.counts)
            and np.array_equal(codes, other_codes)
        )


class ExclusionLog:
    """The samples, taxa and covariates dropped while building a study, and notes for the user."""

    def __init__(self, initial: ExclusionLog | None = None) -> None:
        self.rows: list[tuple[str, str, str]] = [*initial.rows] if initial else []
        self.notes: list[str] = [*initial.notes] if initial else []

    def record_dropped(self, kind: str, names: Sequence[str], reason: str) -> None:
        self.rows += [(kind, name, reason) for name in names]

    def drop_samples(
        self, frame: pd.DataFrame, is_dropped: np.ndarray, reason: str
    ) -> pd.DataFrame:
        """Record the rows of `frame` where `is_dropped` is true, and return the other rows."""
        self.record_dropped("sample", frame.index[is_dropped], reason)
        return frame[~is_dropped]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=["kind", "name", "reason"], dtype=str)
