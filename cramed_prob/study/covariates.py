"""Convert covariates, given as names or as a formula, to numeric columns."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.core import linear_algebra
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.study import columns
from cramed_prob.study.record import Covariates, ExclusionLog

MAX_COLUMNS = 100
_MIN_LEVEL_SIZE = 5


class CovariateTerms(NamedTuple):
    """Unscaled covariate columns, and the source covariate of each."""

    values: pd.DataFrame
    sources: list[str]


def get_covariate_names(covariates: Covariates, metadata: pd.DataFrame) -> list[str]:
    """Return the names of the metadata columns that `covariates` uses."""
    if formula := _extract_formula(covariates, metadata):
        from cramed_prob.study.formulas import get_formula_variables  # formulaic is slow to import

        names = get_formula_variables(formula, metadata.columns)
    elif isinstance(covariates, str):
        names = [covariates] if covariates.strip() else []
    elif covariates is None or isinstance(covariates, Iterable):
        names = [] if covariates is None else list(covariates)
    else:
        raise InputError(f"covariates must be column names or a formula; got {covariates!r}.")
    for name in names:
        columns.require_column(metadata, name, "covariates")
    return sorted(set(names))


def build_covariate_terms(
    covariates: Covariates, metadata: pd.DataFrame, exclusions: ExclusionLog
) -> CovariateTerms:
    """Return one column per numeric covariate, and one indicator per level except the first."""
    variables = {}
    for name in get_covariate_names(covariates, metadata):
        column = metadata[name]
        if column.dtype.kind in "Mm":  # M: dates, m: durations
            column = (column - column.min()).dt.total_seconds()
        if columns.is_numeric(column):
            variables[name] = columns.require_numbers(column, "covariate")
        else:
            labels = columns.convert_to_labels(column, "covariate")
            variables[name] = _build_categorical(labels, exclusions)
    frame = pd.DataFrame(variables, index=metadata.index)
    if formula := _extract_formula(covariates, metadata):
        return _build_formula_terms(formula, frame)
    parts = {name: _build_columns(column) for name, column in frame.items()}
    sources = [name for name, part in parts.items() for _ in part]
    return CovariateTerms(pd.concat([frame[[]], *parts.values()], axis=1).astype(float), sources)


def build_covariate_matrix(
    terms: CovariateTerms, exposure: pd.Series, outcome: pd.Series, exclusions: ExclusionLog
) -> pd.DataFrame:
    """Return centred, independent columns; reject any that determine `exposure` or `outcome`."""
    raw = terms.values.to_numpy(float)
    _check_column_count(raw.shape[1])
    values, _, scale = linear_algebra.standardise_columns(raw)
    values *= np.where(np.isin(raw, (0, 1)).all(0), scale, 1.0)  # an indicator keeps its unit step
    is_kept = linear_algebra.find_independent_columns(linear_algebra.add_intercept(values))[0][1:]
    for name in terms.values.columns[~is_kept]:
        row = "covariate", name, "constant, or follows from the others"
        if row not in exclusions.rows:
            exclusions.rows.append(row)
    if is_kept.sum() + 4 > len(values):
        raise InputError(
            f"{len(values)} samples or subjects are too few for {is_kept.sum()} "
            "covariate columns. Use fewer covariates, or merge levels."
        )
    sources = np.array(terms.sources)
    for role, target in ("exposure", exposure), ("outcome", outcome):
        names = _find_determining_covariates(values, sources, target.to_numpy(), role)
        if names:
            raise InputError(
                f"The {role} {target.name!r} is determined by the covariate "
                f"{format_names(names)}, so the exposure's effect is not identifiable. Remove it."
            )
    return pd.DataFrame(values[:, is_kept], terms.values.index, terms.values.columns[is_kept])


def _find_determining_covariates(
    values: np.ndarray, sources: np.ndarray, target: np.ndarray, role: str
) -> list[str]:
    """Return a minimal set of covariates that determines `target`, linearly or by a threshold."""
    target = linear_algebra.standardise_columns(target[:, None])[0][:, 0]
    if role == "exposure" and len(np.unique(target)) == 2:
        low, high = values[target < 0], values[target > 0]
        is_separating = (low.max(0) < high.min(0)) | (high.max(0) < low.min(0))
        if is_separating.any():
            return [sources[is_separating][0]]

    def is_determined_by(names: list[str]) -> bool:
        basis = linear_algebra.compute_orthonormal_basis(values[:, np.isin(sources, names)])
        return linear_algebra.residualise_on_basis(target, basis).std() < 1e-6

    required = list(dict.fromkeys(sources.tolist()))
    if not is_determined_by(required):
        return []
    for name in required.copy():
        if is_determined_by(others := [other for other in required if other != name]):
            required = others
    return required


def _build_categorical(labels: pd.Series, exclusions: ExclusionLog) -> pd.Categorical:
    levels, sizes = columns.get_sorted_levels(labels), labels.value_counts()
    if len(levels) > MAX_COLUMNS:
        raise InputError(
            f"The covariate {labels.name!r} has {len(levels):,} levels; the limit is "
            f"{MAX_COLUMNS}. Merge levels or, if it is continuous, store it as numbers."
        )
    if rare_levels := list(compress(levels, sizes[levels] < _MIN_LEVEL_SIZE)):
        note = (
            f"Levels of {labels.name!r} with under {_MIN_LEVEL_SIZE} samples were kept: "
            f"{format_names(rare_levels)}."
        )
        if note not in exclusions.notes:
            exclusions.notes.append(note)
    return pd.Categorical(labels, levels)


def _build_columns(column: pd.Series) -> pd.DataFrame:
    if columns.is_numeric(column):
        return column.to_frame()
    return pd.get_dummies(column, drop_first=column.nunique() > 1).add_prefix(f"{column.name}=")


def _extract_formula(covariates: Covariates, metadata: pd.DataFrame) -> str | None:
    if not isinstance(covariates, str) or covariates in metadata.columns:
        return None
    formula = covariates.strip().removeprefix("~")
    if "~" in formula or "|" in formula:
        raise InputError(
            "A covariates formula must list only the covariates, as in 'age + C(site)', and "
            f"random intercepts such as '(1|cage)'; got {covariates!r}."
        )
    return formula or None


def _build_formula_terms(formula: str, frame: pd.DataFrame) -> CovariateTerms:
    from cramed_prob.study.formulas import build_formula_columns, compute_minimum_column_count

    _check_column_count(compute_minimum_column_count(formula, frame))
    values, sources = build_formula_columns(formula, frame)
    for name in values:
        columns.require_numbers(values[name], "covariate")
    return CovariateTerms(values.astype(float), sources)


def _check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The covariates expand to {column_count:,} columns; the limit is {MAX_COLUMNS}. "
            "Merge levels, or use fewer covariates."
        )
