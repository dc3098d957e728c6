"""Mediators whose slopes differ by exposure or by subgroup, and their true effects."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cramed_prob.core.validation import check_choice, check_number
from cramed_prob.simulate.record import Simulated

type ActiveGroup = Literal["both", "exposed", "unexposed"]

_LEVELS = "a", "b"


@dataclass(frozen=True)
class SlopeModifiers:
    """`plasmode` documents the fields."""

    active_in: ActiveGroup
    subgroup_ratio: float | None

    def __post_init__(self) -> None:
        check_choice("active_in", self.active_in, ("both", "exposed", "unexposed"))
        if self.subgroup_ratio is not None:
            check_number("subgroup_ratio", self.subgroup_ratio)

    @property
    def exposure_factors(self) -> np.ndarray:
        """The factor on the mediators' slopes without exposure, and with it."""
        return 1.0 * np.array([self.active_in != "exposed", self.active_in != "unexposed"])

    @property
    def subgroup_factors(self) -> np.ndarray:
        return np.array([1.0, 1.0 if self.subgroup_ratio is None else self.subgroup_ratio])

    def draw_subgroups(self, sample_count: int, seed: int) -> np.ndarray:
        """Return 0 or 1 for each sample, from a stream that leaves the other draws unchanged."""
        return np.random.default_rng([seed, 1]).permutation(np.arange(sample_count) % 2)

    def modify_truth(self, study: Simulated, subgroups: np.ndarray) -> Simulated:
        """Convert the effects of `study`, in which the mediators have one slope."""
        truth, metadata, nie = study.truth.copy(), study.metadata, study.truth["nie"]
        unexposed, exposed = self.exposure_factors
        mean_factor = self.subgroup_factors.mean()
        truth[["nie", "niea", "niep"]] = (
            truth[["nie", "niea", "niep"]] * exposed * mean_factor + 0.0
        )
        if self.active_in != "both":
            truth["pure_indirect"] = nie * unexposed * mean_factor + 0.0
            truth["mediated_interaction"] = truth["nie"] - truth["pure_indirect"]
        if self.subgroup_ratio is not None:
            metadata = metadata.assign(subgroup=pd.Index(_LEVELS)[subgroups].to_numpy())
            for level, factor in zip(_LEVELS, self.subgroup_factors, strict=True):
                truth[f"nie_{level}"] = nie * exposed * factor + 0.0
        return replace(study, truth=truth, metadata=metadata)
