"""Small-sample corrections of robust variances: HC2 and CR2 (Bell and McCaffrey 2002)."""

import numpy as np

MAX_LEVERAGE = 0.99


def compute_leverage_factors(leverage: np.ndarray) -> np.ndarray:
    """Return the factors that restore the variance of residuals with this `leverage`."""
    return 1 / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE))


def compute_degrees_of_freedom(squares: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """Return Satterthwaite's degrees of freedom, which are few if a few units dominate a sum.

    `squares` (sums, units) is each unit's sum of squared adjusted weights, and `projections`
    (sums, units, rank) their products with the orthonormal basis of the regression.
    """
    explained, cross_products = np.vecdot(projections, projections), projections.mT @ projections
    variance = np.vecdot(squares, squares - 2 * explained) + (cross_products**2).sum((1, 2))
    return np.maximum(2.0, (squares - explained).sum(1) ** 2 / np.maximum(variance, 1e-300))
