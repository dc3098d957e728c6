"""The mediator model's log-likelihood with its gradient and Hessian, for a batch of fits.

A value's log-probability depends on the parameters only through the three `Predictors`. The family
differentiates by those, and the chain rule does the rest, so covariates add little to the cost.
"""

from functools import cache

import numpy as np

from cramed_prob.core.compilation import compile_kernel
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.parallel import split_range

_BLOCK_CELLS = 2**15


def compute_loglik_derivatives(
    family: MediatorFamily,
    design: Design,
    params: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return value, gradient and Hessian at each row of `params`.

    Row i is paired with row `rows[i]` of `values`, of `weights` and of `design.exposure`.
    """
    columns = np.ones((2 + design.covariates.shape[1], len(design.log_depth)))
    columns[2:] = design.covariates.T
    is_needed, gradient, hessian = _index_moments(design.covariates.shape[1])
    moments = np.empty((len(params), *is_needed.shape))
    for block in split_range(len(params), _BLOCK_CELLS // columns.shape[1]):
        exposure = design.exposure[rows[block]]
        with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is rejected
            predictors = design.compute_predictors(params[block], exposure)
            per_sample = family.compute_derivatives(values[rows[block]], predictors)
        _sum_moments(per_sample, weights[rows[block]], exposure, columns, is_needed, moments[block])
    moments = moments.reshape(len(params), -1)
    return moments[:, 0], moments.take(gradient, 1), moments.take(hessian, 1)


@cache
def _index_moments(covariate_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a mask of the moments in use, and the flat indices of the gradient and the Hessian."""
    layout, shape = ParameterLayout(covariate_count), (10, covariate_count + 2, covariate_count + 2)
    # Each parameter enters one predictor, through one of the columns.
    sizes = [site.size for site in layout.split_sites(layout.free).values()]
    predictor, column = np.repeat(range(3), sizes), np.concatenate(list(map(np.arange, sizes)))
    high, low = np.maximum.outer(predictor, predictor), np.minimum.outer(predictor, predictor)
    pairs = np.maximum.outer(column, column), np.minimum.outer(column, column)
    gradient = np.ravel_multi_index((1 + predictor, column, 0 * column), shape)
    hessian = np.ravel_multi_index((4 + high * (high + 1) // 2 + low, *pairs), shape)
    is_needed = np.zeros(shape, bool)
    is_needed.flat[[0, *gradient, *hessian.flat]] = True
    return is_needed, gradient, hessian


@compile_kernel(fastmath={"reassoc", "contract"})
def _sum_moments(
    per_sample: np.ndarray,
    weights: np.ndarray,
    exposure: np.ndarray,
    columns: np.ndarray,
    is_needed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out[fit, k, a, b]` to the weighted sum of derivative k times the columns a and b.

    Row 1 of `columns` is overwritten with each fit's exposure.
    """
    products = np.empty(columns.shape[1])
    for fit in range(len(out)):
        for i in range(len(products)):
            columns[1, i] = exposure[fit, i]
        for a in range(len(columns)):
            for b in range(a + 1):
                for i in range(len(products)):
                    products[i] = weights[fit, i] * columns[a, i] * columns[b, i]
                for k in range(len(is_needed)):
                    if is_needed[k, a, b]:
                        total = 0.0
                        for i in range(len(products)):
                            total += per_sample[fit, k, i] * products[i]
                        out[fit, k, a, b] = total
