"""The effect modifier of a study, and the products of taxa with it or with the exposure."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

type InteractionMode = bool | Literal["auto"]

EXPOSURE_FACTOR = 0  # factor k > 0 is the indicator of the modifier's level k
SCREENING_LEVEL = 0.05


class Term(NamedTuple):
    """A column of the outcome model: a centred taxon times a centred factor."""

    taxon: int  # an index into `study.taxa`
    factor: int
    z: float  # the robust score statistic with which it entered the model
    p: float  # adjusted for the number of taxa screened

    @property
    def is_significant(self) -> bool:
        return self.p <= SCREENING_LEVEL


@dataclass(frozen=True, eq=False)
class Interactions:
    """The options `interaction` and `effect_modifier`, and the terms that the analysis added."""

    mode: InteractionMode = False
    modifier: str | None = None
    levels: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()  # per sample: an index into `levels`
    terms: tuple[Term, ...] = ()
    subgroup_taxa: tuple[int, ...] = ()  # those whose NIE is reported by level

    @property
    def exposure_taxa(self) -> list[int]:
        """The taxa with an exposure-by-taxon term."""
        return [term.taxon for term in self.terms if term.factor == EXPOSURE_FACTOR]

    @property
    def taxa(self) -> np.ndarray:
        """The sorted taxa that the outcome model must hold."""
        return np.union1d([term.taxon for term in self.terms], self.subgroup_taxa).astype(int)

    def list_level_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(np.equal(self.codes, code)) for code in range(len(self.levels))]

    def build_factors(self, exposure: np.ndarray, value: float | None = None) -> np.ndarray:
        """Return the centred factors (factors, samples), with any `value` as every exposure."""
        indicators = [np.equal(self.codes, code) for code in range(1, len(self.levels))]
        factors = np.array([exposure, *indicators], float)
        means = factors.mean(1, keepdims=True)
        if value is not None:
            factors[EXPOSURE_FACTOR] = value
        return factors - means

    def build_modifier_columns(
        self, exposure: np.ndarray, value: float | None = None
    ) -> np.ndarray:
        """Return (samples, levels - 1): the exposure times each indicator."""
        factors = self.build_factors(exposure, value)
        return (factors[EXPOSURE_FACTOR] * factors[1:]).T

    def select_samples(self, rows: np.ndarray) -> Interactions:
        """Return the options for a subset of the samples, without any term."""
        codes = tuple(np.take(self.codes, rows).tolist()) if self.levels else ()
        return replace(self.remove_terms(), codes=codes)

    def remove_terms(self) -> Interactions:
        return replace(self, terms=(), subgroup_taxa=())
