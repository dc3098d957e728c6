"""Numba kernels of the cross-validated LASSO: coordinate descent on all folds' paths in lockstep.

There is one regularisation path for each held-out fold, and a last one, `full`, on all samples.
Sweeps, tolerance and stopping rules are those of glmnet (Friedman, Hastie and Tibshirani 2010;
strong rule: Tibshirani et al. 2012), because the length of a path, and so the published penalty,
depends on them. benchmarks/kernels.py times these kernels against scikit-learn.

In every kernel, `omitted` is the index of a column to exclude from the fit, or `NO_COLUMN`.
"""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.compilation import compile_helper, compile_kernel

PENALTY_COUNT = 100
NO_COLUMN = -1
_EXCLUDED, _INACTIVE, _STRONG = -3, -2, -1  # states of a column outside the active set
_MAX_SWEEPS = 100_000
_LANE_COUNT = 16
_RECENT_ROW_COUNT = 128

_compile = compile_kernel(error_model="numpy", fastmath={"reassoc", "contract"}, _nrt=False)
_compile_helper = compile_helper(error_model="numpy", fastmath={"reassoc", "contract"})


class PathRules(NamedTuple):
    """The stopping rules and the convergence tolerance of a regularisation path."""

    min_ratio: float = 0.0  # smallest penalty / largest; 0 selects 0.01 if x is wide, else 1e-4
    max_nonzero: int = 2**62  # stop once more coefficients than this are nonzero
    stop_on_plateau: bool = False  # stop once R^2 exceeds 0.999 or no longer increases
    early_stopping: bool = True  # stop once the cross-validated error is well past its minimum
    restart: bool = False  # solve the fit on all columns again from zero, at the selected penalty
    tolerance: float = 1e-7  # on a sweep's largest squared step, relative to the variance of y


class FoldData(NamedTuple):
    """Standardised data with rows sorted by fold, and the moments of each training set."""

    x: np.ndarray  # (samples, columns)
    y: np.ndarray
    bounds: np.ndarray  # a path holds out rows bounds[fold] to bounds[fold + 1]
    gram: np.ndarray  # stored rows of x'x
    gram_row: np.ndarray  # per column: its row in `gram`, or -1
    mean: np.ndarray  # (paths, columns)
    inverse_sd: np.ndarray  # zero for a column that is constant in the training set
    covariance: np.ndarray  # of each standardised column with y
    y_mean: np.ndarray
    y_variance: np.ndarray


class Paths(NamedTuple):
    """The state of each path. Its active set is the columns that have ever been nonzero."""

    size: np.ndarray  # of the active set
    penalty: np.ndarray
    previous_penalty: np.ndarray
    length: np.ndarray  # the number of penalties solved
    nonzero_count: np.ndarray
    r_squared: np.ndarray
    is_finished: np.ndarray
    prediction: np.ndarray  # per sample: by the path that holds it out
    previous_prediction: np.ndarray
    active_index: np.ndarray  # per column: its index in the active set, or one of the states above
    gradient: np.ndarray  # per column: covariance with the residual, at the last solved penalty
    active: np.ndarray  # column indices, in order of entry
    coef: np.ndarray  # per active column
    active_gradient: np.ndarray  # per active column, updated at every step
    active_gram: np.ndarray  # correlations among the active columns
    active_row: np.ndarray  # per active column: its row in `cache`
    cache: np.ndarray  # rows of the correlation matrix, in single precision; reused between calls
    cache_row: np.ndarray  # per column: its row in `cache`, or -1
    cache_size: np.ndarray
    strong_set: np.ndarray  # buffer for the indices of the columns to sweep
    sample_rows: np.ndarray  # buffers for a weighted sum of samples
    sample_weights: np.ndarray
    products: np.ndarray  # per column
    recent_gram: np.ndarray  # a ring buffer of rows of x'x that `FoldData.gram` lacks
    recent_columns: np.ndarray  # per row of `recent_gram`: its column, or -1
    recent_count: np.ndarray  # one element: the number of rows ever written to it


def allocate_paths(
    data: FoldData, capacity_per_sample: int = 2, max_capacity: int = 2**62
) -> Paths:
    """Allocate the kernels' working memory. A path writes only to the part that it needs."""
    path_count, column_count = data.mean.shape
    capacity = min(capacity_per_sample * len(data.y) + 20, column_count, max_capacity)
    padded_capacity = (capacity // _LANE_COUNT + 1) * _LANE_COUNT + 8
    cache_shape = path_count, min(2 * capacity, column_count), column_count
    return Paths(
        size=np.empty(path_count, np.int64),
        penalty=np.empty(path_count),
        previous_penalty=np.empty(path_count),
        length=np.empty(path_count, np.int64),
        nonzero_count=np.empty(path_count, np.int64),
        r_squared=np.empty(path_count),
        is_finished=np.empty(path_count, bool),
        prediction=np.empty(len(data.y)),
        previous_prediction=np.empty(len(data.y)),
        active_index=np.empty((path_count, column_count), np.int64),
        gradient=np.empty((path_count, column_count), np.float32),
        active=np.empty((path_count, capacity), np.int64),
        coef=np.empty((path_count, capacity)),
        active_gradient=_allocate_aligned(path_count, padded_capacity),
        active_gram=_allocate_aligned(path_count, capacity + 3, padded_capacity),
        active_row=np.empty((path_count, capacity), np.int64),
        cache=np.empty(cache_shape, np.float32),
        cache_row=np.full((path_count, column_count), -1),
        cache_size=np.zeros(path_count, np.int64),
        strong_set=np.empty(column_count, np.int64),
        sample_rows=np.empty(len(data.y), np.int64),
        sample_weights=np.empty(len(data.y)),
        products=np.empty(column_count),
        recent_gram=np.empty((_RECENT_ROW_COUNT, column_count)),
        recent_columns=np.full(_RECENT_ROW_COUNT, -1),
        recent_count=np.zeros(1, np.int64),
    )


def _allocate_aligned(*shape: int) -> np.ndarray:
    """Return zeros aligned to a cache line. Sweeps of misaligned rows take up to twice as long."""
    memory = np.zeros(np.prod(shape) + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + np.prod(shape)].reshape(shape)


@_compile
def cross_validate(
    data: FoldData,
    paths: Paths,
    omitted: int,
    min_ratios: np.ndarray,
    rules: PathRules,
    coef: np.ndarray,
) -> tuple[float, float]:
    """Return the penalty and error at the minimum cross-validated error, and fill the zeros `coef`.

    Each path has its own grid of penalties, down to `min_ratios[fold]` times its largest. A fold's
    predictions are interpolated at the full path's penalties, and constant beyond its own grid.
    """
    full, sample_count, bounds = len(min_ratios) - 1, len(data.y), data.bounds
    lengths, nonzero_counts, previous_penalty = (
        paths.length,
        paths.nonzero_count,
        paths.previous_penalty,
    )
    is_finished, previous_prediction, prediction = (
        paths.is_finished,
        paths.previous_prediction,
        paths.prediction,
    )
    for fold in range(full + 1):
        _initialise_path(data, paths, fold, omitted)
        is_finished[fold] = paths.penalty[fold] < 1e-10
        _predict_held_out(data, paths, fold, prediction)

    best_error, best_penalty, best_nonzero_count, steps_since_best = np.inf, 0.0, 0, 0
    while True:
        penalty, error = paths.penalty[full], 0.0
        for fold in range(full + 1):
            while not is_finished[fold] and paths.penalty[fold] > penalty:
                previous_penalty[fold] = paths.penalty[fold]
                for i in range(bounds[fold], bounds[fold + 1]):
                    previous_prediction[i] = prediction[i]
                is_finished[fold] = _extend_path(data, paths, fold, min_ratios, rules)
                _predict_held_out(data, paths, fold, prediction)
            lower, upper = paths.penalty[fold], previous_penalty[fold]
            should_interpolate = lengths[fold] > 1 and penalty > lower
            for i in range(bounds[fold], bounds[fold + 1]):
                residual = prediction[i] - data.y[i]
                if should_interpolate:
                    weight = (penalty - lower) / (upper - lower)
                    residual += weight * (previous_prediction[i] - prediction[i])
                error += residual * residual / sample_count

        steps_since_best += 1
        if error < best_error * (1 - 1e-12):
            best_error, best_penalty = error, penalty
            best_nonzero_count, steps_since_best = nonzero_counts[full], 0
            for a in range(paths.size[full]):
                coef[paths.active[full, a]] = paths.coef[full, a]
        is_overfit = error > 1.15 * best_error or nonzero_counts[full] > 2 * best_nonzero_count + 40
        if is_finished[full] or (rules.early_stopping and is_overfit and steps_since_best >= 8):
            return best_penalty, best_error
        is_finished[full] = _extend_path(data, paths, full, min_ratios, rules)


@_compile
def solve_lasso(
    data: FoldData, paths: Paths, omitted: int, penalty: float, tolerance: float, coef: np.ndarray
) -> bool:
    """Solve on all samples at `penalty`, updating `coef` in place. Return whether it converged."""
    full = len(paths.size) - 1
    _initialise_path(data, paths, full, omitted)
    paths.penalty[full] = penalty
    for j in range(len(coef)):
        if coef[j] != 0 and j != omitted:
            _activate_column(data, paths, full, j, 0.0)
            paths.coef[full, paths.size[full] - 1] = coef[j]
    size, gradient, rows = paths.size[full], paths.gradient[full], paths.active_row[full]
    start, covariance = paths.coef[full], data.covariance[full]
    _compute_gradient(gradient, covariance, paths.cache[full], rows, start, size)
    for a in range(size):
        slope = _compute_slope(
            covariance, paths.cache[full], rows, start, size, paths.active[full, a]
        )
        paths.active_gradient[full, a] = slope
    # From a cold start, glmnet applies the strong rule only if there are at least 500 columns.
    cold_threshold = 2 * penalty if len(coef) >= 500 else 0.0
    if not _solve_step(data, paths, full, penalty if size else cold_threshold, tolerance):
        return False
    for j, index in enumerate(paths.active_index[full]):
        coef[j] = paths.coef[full, index] if index >= 0 else 0.0
    return True


def compute_errors(
    data: FoldData, paths: Paths, omitted: int, tolerance: float, penalties: np.ndarray
) -> np.ndarray:
    """Return the held-out mean squared errors (penalties, folds) at decreasing `penalties`."""
    errors = np.zeros((len(penalties), len(paths.size) - 1))
    _add_errors(data, paths, omitted, tolerance, penalties, errors)
    return errors


@_compile
def _add_errors(
    data: FoldData,
    paths: Paths,
    omitted: int,
    tolerance: float,
    penalties: np.ndarray,
    errors: np.ndarray,
) -> None:
    prediction = paths.prediction
    for fold in range(errors.shape[1]):
        _initialise_path(data, paths, fold, omitted)
        start, stop, converged = data.bounds[fold], data.bounds[fold + 1], True
        for k, penalty in enumerate(penalties):
            if converged and penalty < paths.penalty[fold]:
                threshold, paths.penalty[fold] = 2 * penalty - paths.penalty[fold], penalty
                fold_tolerance = tolerance * data.y_variance[fold]
                converged = _solve_step(data, paths, fold, threshold, fold_tolerance)
            _predict_held_out(data, paths, fold, prediction)
            for i in range(start, stop):
                errors[k, fold] += (prediction[i] - data.y[i]) ** 2 / (stop - start)


@_compile_helper
def _initialise_path(data: FoldData, paths: Paths, fold: int, omitted: int) -> None:
    max_penalty, column_count = 0.0, data.x.shape[1]
    for j in range(column_count):
        is_eligible = j != omitted and data.inverse_sd[fold, j] > 0
        paths.active_index[fold, j] = _INACTIVE if is_eligible else _EXCLUDED
        paths.gradient[fold, j] = data.covariance[fold, j]
        if is_eligible:
            max_penalty = max(max_penalty, abs(data.covariance[fold, j]))
    paths.size[fold], paths.penalty[fold] = 0, max_penalty
    paths.length[fold], paths.nonzero_count[fold], paths.r_squared[fold] = 1, 0, 0.0
    if paths.cache.shape[1] < min(paths.cache_size[fold] + paths.coef.shape[1], column_count):
        paths.cache_size[fold] = 0
        for j in range(column_count):
            paths.cache_row[fold, j] = -1


@_compile_helper
def _predict_held_out(data: FoldData, paths: Paths, fold: int, out: np.ndarray) -> None:
    for i in range(data.bounds[fold], data.bounds[fold + 1]):
        out[i] = data.y_mean[fold]
    for a in range(paths.size[fold]):
        j = paths.active[fold, a]
        weight, mean = paths.coef[fold, a] * data.inverse_sd[fold, j], data.mean[fold, j]
        for i in range(data.bounds[fold], data.bounds[fold + 1]):
            out[i] += weight * (data.x[i, j] - mean)


@_compile_helper
def _extend_path(
    data: FoldData,
    paths: Paths,
    fold: int,
    min_ratios: np.ndarray,
    rules: PathRules,
) -> bool:
    """Solve a path at its next penalty. Return whether it is finished."""
    lengths, nonzero_counts, previous_r_squared = paths.length, paths.nonzero_count, paths.r_squared
    previous_penalty, tolerance = paths.penalty[fold], rules.tolerance * data.y_variance[fold]
    penalty = paths.penalty[fold] = previous_penalty * min_ratios[fold] ** (1 / (PENALTY_COUNT - 1))
    converged = _solve_step(data, paths, fold, 2 * penalty - previous_penalty, tolerance)
    r_squared, nonzero_counts[fold] = 0.0, 0
    for a in range(paths.size[fold]):
        if paths.coef[fold, a] != 0:
            covariance = data.covariance[fold, paths.active[fold, a]]
            r_squared += paths.coef[fold, a] * (covariance + paths.active_gradient[fold, a])
            nonzero_counts[fold] += 1
    r_squared /= data.y_variance[fold]
    is_plateau = r_squared > 0.999 or r_squared - previous_r_squared[fold] < 1e-5 * r_squared
    previous_r_squared[fold], lengths[fold] = r_squared, lengths[fold] + 1
    should_stop = (rules.stop_on_plateau and is_plateau) or nonzero_counts[fold] > rules.max_nonzero
    return not converged or lengths[fold] == PENALTY_COUNT or (should_stop and lengths[fold] >= 5)


@_compile_helper
def _solve_step(
    data: FoldData, paths: Paths, fold: int, strong_threshold: float, tolerance: float
) -> bool:
    """Solve at the path's current penalty: active set, then strong set, then the KKT conditions.

    The strong set starts as the columns whose gradient exceeds `strong_threshold`. Return False if
    the active set is full or `_MAX_SWEEPS` is reached, as can happen at very small penalties.
    """
    penalty, indices, gradient = paths.penalty[fold], paths.active_index[fold], paths.gradient[fold]
    coef, slopes, gram = paths.coef[fold], paths.active_gradient[fold], paths.active_gram[fold]
    cache, rows = paths.cache[fold], paths.active_row[fold]
    covariance, strong_set = data.covariance[fold], paths.strong_set
    strong_count = _build_strong_set(
        strong_set, indices, gradient, strong_threshold, np.bool_(False)
    )
    change = np.inf
    for _ in range(_MAX_SWEEPS):
        size = paths.size[fold]
        if change >= tolerance:
            change = _run_sweep(coef, slopes, gram, size, penalty)
            if change >= tolerance:
                continue
        change = 0.0
        for position in range(strong_count):
            j = strong_set[position]
            if indices[j] < 0:
                slope = _compute_slope(covariance, cache, rows, coef, size, j)
                if abs(slope) <= penalty * (1 + 1e-6):  # excludes a duplicate of an active column
                    continue
                if size == len(coef):
                    return False
                _activate_column(data, paths, fold, j, slope)
                size += 1
            index = indices[j]
            step = _update_coefficient(coef, index, slopes[index], penalty)
            if step != 0:
                change = max(change, step * step)
                for b in range(_pad_size(size)):
                    slopes[b] -= step * gram[index, b]
        if change < tolerance:
            _compute_gradient(gradient, covariance, cache, rows, coef, size)
            violation_count = 0
            for j in range(len(indices)):
                if (indices[j] == _INACTIVE) & (abs(gradient[j]) > penalty):  # `&` vectorises
                    violation_count += 1
            if not violation_count:
                return True
            strong_count = _build_strong_set(strong_set, indices, gradient, penalty, np.bool_(True))
    return False


@_compile_helper
def _run_sweep(
    coef: np.ndarray, gradient: np.ndarray, gram: np.ndarray, size: int, penalty: float
) -> float:
    """Update each active coefficient in turn. Return the largest squared step.

    Four steps share one pass over `gradient`; within them, only their own entries are updated.
    """
    change = 0.0
    for start in range(0, size, 4):
        a, b, c, d = np.uintp(start), np.uintp(start + 1), np.uintp(start + 2), np.uintp(start + 3)
        s0, s1, s2, s3 = _update_coefficient(coef, a, gradient[a], penalty), 0.0, 0.0, 0.0
        if start + 1 < size:
            s1 = _update_coefficient(coef, b, gradient[b] - s0 * gram[a, b], penalty)
        if start + 2 < size:
            s2 = _update_coefficient(
                coef, c, gradient[c] - s0 * gram[a, c] - s1 * gram[b, c], penalty
            )
        if start + 3 < size:
            slope = gradient[d] - s0 * gram[a, d] - s1 * gram[b, d] - s2 * gram[c, d]
            s3 = _update_coefficient(coef, d, slope, penalty)
        change = max(change, s0 * s0, s1 * s1, s2 * s2, s3 * s3)
        for k in range(_pad_size(size)):
            gradient[k] -= s0 * gram[a, k] + s1 * gram[b, k] + s2 * gram[c, k] + s3 * gram[d, k]
    return change


@_compile_helper
def _update_coefficient(coef: np.ndarray, index: int, slope: float, penalty: float) -> float:
    """Soft-threshold one coefficient, and return its step."""
    previous = coef[index]
    coef[index] = max(slope + previous - penalty, 0.0) + min(slope + previous + penalty, 0.0)
    return coef[index] - previous


@_compile_helper
def _pad_size(size: int) -> np.uintp:
    """Round up, so that a vectorised loop has no scalar remainder."""
    return np.uintp((size + _LANE_COUNT - 1) // _LANE_COUNT * _LANE_COUNT)


@_compile_helper
def _compute_slope(
    covariance: np.ndarray, cache: np.ndarray, rows: np.ndarray, coef: np.ndarray, size: int, j: int
) -> float:
    """Return the covariance of column `j` with the residual."""
    slope = covariance[j]
    for a in range(size):
        slope -= coef[a] * cache[np.uintp(rows[a]), np.uintp(j)]
    return slope


@_compile_helper
def _build_strong_set(
    out: np.ndarray, active_index: np.ndarray, gradient: np.ndarray, threshold: float, extend: bool
) -> int:
    """Write to `out` the active columns and those with |gradient| > `threshold`; return the count.

    With `extend`, columns already in the strong set stay in it.
    """
    for j in range(len(active_index)):
        state = active_index[j]
        is_strong = (abs(gradient[j]) > threshold) | (extend & (state == _STRONG))
        is_candidate = (state == _INACTIVE) | (state == _STRONG)
        active_index[j] = (_STRONG if is_strong else _INACTIVE) if is_candidate else state
    count = 0
    for j in range(len(active_index)):
        if active_index[j] >= _STRONG:
            out[count] = j
            count += 1
    return count


@_compile_helper
def _activate_column(data: FoldData, paths: Paths, fold: int, column: int, gradient: float) -> None:
    if paths.cache_row[fold, column] < 0:
        _compute_correlations(data, paths, fold, column, paths.cache[fold, paths.cache_size[fold]])
        paths.cache_row[fold, column] = paths.cache_size[fold]
        paths.cache_size[fold] += 1
    index, row = paths.size[fold], paths.cache_row[fold, column]
    paths.active[fold, index], paths.active_row[fold, index] = column, row
    paths.coef[fold, index], paths.active_gradient[fold, index] = 0.0, gradient
    paths.active_index[fold, column], paths.size[fold] = index, index + 1
    for a in range(index + 1):
        correlation = paths.cache[fold, row, paths.active[fold, a]]
        paths.active_gram[fold, a, index] = paths.active_gram[fold, index, a] = correlation


@_compile_helper
def _compute_correlations(
    data: FoldData, paths: Paths, fold: int, column: int, out: np.ndarray
) -> None:
    """Write to `out` the training-set correlations of `column` with all columns."""
    sample_count, start, stop = len(data.y), data.bounds[fold], data.bounds[fold + 1]
    products = paths.products
    _load_gram_row(data, paths, column, products)
    for i in range(stop - start):
        paths.sample_rows[i], paths.sample_weights[i] = start + i, data.x[start + i, column]
    _subtract_rows(products, data.x, paths.sample_rows, paths.sample_weights, stop - start)
    mean, inverse_sd = data.mean[fold], data.inverse_sd[fold]
    weight, centre, scale = 1 / (sample_count - stop + start), mean[column], inverse_sd[column]
    for j in range(len(out)):
        out[j] = (products[j] * weight - centre * mean[j]) * scale * inverse_sd[j]


@_compile_helper
def _load_gram_row(data: FoldData, paths: Paths, column: int, out: np.ndarray) -> None:
    """Write a row of x'x to `out`. A computed one is kept, since the other folds soon need it."""
    matrix, row = data.gram, data.gram_row[column]
    for slot in range(_RECENT_ROW_COUNT):
        if paths.recent_columns[slot] == column:
            matrix, row = paths.recent_gram, slot
    if row < 0:
        matrix, row = paths.recent_gram, paths.recent_count[0] % _RECENT_ROW_COUNT
        paths.recent_columns[row] = column
        paths.recent_count[0] += 1
        for j in range(len(out)):
            matrix[row, j] = 0.0
        for i in range(len(data.y)):
            paths.sample_rows[i], paths.sample_weights[i] = i, -data.x[i, column]
        _subtract_rows(matrix[row], data.x, paths.sample_rows, paths.sample_weights, len(data.y))
    for j in range(len(out)):
        out[j] = matrix[row, j]


@_compile_helper
def _compute_gradient(
    out: np.ndarray,
    covariance: np.ndarray,
    cache: np.ndarray,
    rows: np.ndarray,
    coef: np.ndarray,
    size: int,
) -> None:
    """Write every column's `_compute_slope` to `out`, in single precision."""
    for j in range(len(out)):
        out[j] = covariance[j]
    _subtract_rows(out, cache, rows, coef, size)


@_compile_helper
def _subtract_rows(
    out: np.ndarray,
    matrix: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> None:
    """Subtract `weights[:count] @ matrix[rows[:count]]` from `out`, four rows per pass."""
    cast = out.dtype.type
    for a in range(0, count - 3, 4):
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        w0, w1 = cast(weights[a]), cast(weights[a + 1])
        w2, w3 = cast(weights[a + 2]), cast(weights[a + 3])
        for j in range(len(out)):
            out[j] -= (
                w0 * matrix[r0, j] + w1 * matrix[r1, j] + w2 * matrix[r2, j] + w3 * matrix[r3, j]
            )
    for a in range(count - count % 4, count):
        r0, w0 = rows[a], cast(weights[a])
        for j in range(len(out)):
            out[j] -= w0 * matrix[r0, j]
