"""The scales of the outcome model's priors."""

from dataclasses import dataclass

import numpy as np

SLAB_DEGREES_OF_FREEDOM = 4.0
SLAB_SIZE_SD, SLAB_SPREAD = 0.5, 0.25  # in units of `OutcomePriors.slab`
_EXPOSURE_SHAPES = 1.0, 10.0
_INCLUSION_CONCENTRATION = 2.0
_MIN_BACKGROUND_SHAPE = 4.0


@dataclass(frozen=True)
class OutcomePriors:
    """The outcome model's priors. models/outcome.md gives the reason for each default.

    Scales refer to standardised columns, and are in standard deviations of the outcome.

    Parameters
    ----------
    fixed : float, default 2.5
        Standard deviation of the intercept, and of the exposure's and covariates' coefficients.
    slab : float, default 0.25
        Typical size of the coefficient of an outcome-associated taxon. The data update it.
    expected_taxa : float, default 10.0
        Approximate number of taxa that are outcome-associated but not exposure-associated. The
        data update it.
    moved_inclusion : float, default 0.4
        Expected proportion of the exposure-associated taxa that mediate, if any can. The data
        update it.
    sigma : float, default 1.0
        Scale of the half-normal prior on the scale of the noise.
    any_mediation : float, default 0.5
        Probability that exposure-associated taxa can be outcome-associated at all.

    Examples
    --------
    >>> cp.Priors(outcome=cp.OutcomePriors(slab=1.0)).outcome.slab
    1.0
    """

    fixed: float = 2.5
    slab: float = 0.25
    expected_taxa: float = 10.0
    moved_inclusion: float = 0.4
    sigma: float = 1.0
    any_mediation: float = 0.5

    @property
    def wide_scale(self) -> float:
        """The standard deviation of the prior of a taxon that is put in the model regardless."""
        return 2 * self.slab

    def compute_beta_shapes(self, taxon_count: int) -> np.ndarray:
        """Return (2, 3): the shapes of the beta priors on three proportions of taxa.

        They are: the exposure-associated among all; the outcome-associated among those that are
        not exposure-associated; and the outcome-associated among those that are.
        """
        background = 1.0, max(_MIN_BACKGROUND_SHAPE, taxon_count / self.expected_taxa)
        mediator = _INCLUSION_CONCENTRATION * np.array(
            [self.moved_inclusion, 1 - self.moved_inclusion]
        )
        return np.column_stack([_EXPOSURE_SHAPES, background, mediator])
