"""The interface of a comparison method, and the conversion of a `Study` to its input arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cramed_prob.core import linear_algebra
from cramed_prob.study.record import Study


class StudyArrays(NamedTuple):
    """The arrays of a study, without its constant taxa."""

    counts: np.ndarray  # (taxa, samples)
    log_counts: np.ndarray  # log(count + 1)
    depth: np.ndarray
    exposure: np.ndarray
    outcome: np.ndarray  # 0 or 1 if `is_binary`, else standardised
    covariates: np.ndarray  # (samples, columns): the union of both models' covariates
    is_binary: bool


@dataclass(frozen=True)
class Comparator:
    """A comparison method, and its restrictions on the study."""

    name: str
    compute_q_values: Callable[[StudyArrays, float, int], np.ndarray]  # of (data, fdr, seed)
    supports_binary: bool = False
    max_taxa: int | None = None
    requires_counts: bool = False

    def describe_incompatibility(self, study: Study) -> str | None:
        """Return an error message if the method does not support `study`, else None."""
        if study.outcome_family.has_event and not self.supports_binary:
            return (
                f"Method {self.name!r} requires a continuous outcome; got the binary outcome "
                f"{study.outcome_name!r}. Remove it from methods, or omit methods."
            )
        if study.has_abundances and self.requires_counts:
            return describe_count_requirement(self.name)
        if self.max_taxa is not None and len(study.taxa) > self.max_taxa:
            return (
                f"Method {self.name!r} supports at most {self.max_taxa:,} taxa; got "
                f"{len(study.taxa):,}. Increase min_prevalence, or set rank."
            )
        return None

    def __call__(self, study: Study, fdr: float, seed: int) -> np.ndarray:
        """Return a q-value for each taxon of a supported `study`; 1 if the taxon is not tested."""
        is_tested, q_values = np.ptp(study.counts, axis=1) > 0, np.ones(len(study.taxa))
        if is_tested.any():
            q_values[is_tested] = self.compute_q_values(_build_arrays(study, is_tested), fdr, seed)
        return q_values


def describe_count_requirement(name: str) -> str:
    """Return the error message for relative abundances, of a method that models read counts."""
    return (
        f"Method {name!r} requires read counts; got relative abundances. Remove it from methods, "
        "or omit methods."
    )


def _build_arrays(study: Study, taxa: np.ndarray) -> StudyArrays:
    counts, is_binary = study.counts[taxa], study.outcome_family.has_event
    frames = study.mediator_covariates, study.outcome_covariates
    design = linear_algebra.add_intercept(*(frame.to_numpy(float) for frame in frames))
    covariates = design[:, linear_algebra.find_independent_columns(design)[0]][:, 1:]
    outcome = study.outcome
    if not is_binary:
        outcome = linear_algebra.standardise_columns(outcome[:, None])[0][:, 0]
    arrays = counts, np.log1p(counts), study.depth, study.exposure, outcome, covariates
    return StudyArrays(*arrays, is_binary)
