"""Parse and evaluate covariate formulas with formulaic."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pandas as pd
from formulaic import Formula, model_matrix
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS
from formulaic.utils.variables import Variable, get_required_variables

from cramed_prob.core.errors import InputError

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""


def get_formula_variables(formula: str, columns: pd.Index) -> list[str]:
    """Return the column names that `formula` requires."""
    factors = [factor for term in _parse_formula(formula, columns) for factor in term.factors]
    with _wrap_formula_errors(formula):
        names = {name for factor in factors for name in _get_factor_variables(factor, columns)}
    return sorted(names)


def compute_minimum_column_count(formula: str, frame: pd.DataFrame) -> int:
    """Return a lower bound on the number of columns, without building them."""

    def count_columns(factor: Factor) -> int:
        names = _get_factor_variables(factor, frame.columns)
        is_categorical_call = len(names) == 1 and factor.expr.replace("`", "") == f"C({names[0]})"
        if is_categorical_call or (names == [factor.expr] and frame[names[0]].dtype == "category"):
            return frame[names[0]].nunique() - 1
        return 1 if names else 0

    terms = _parse_formula(formula, frame.columns)
    return sum(math.prod(map(count_columns, term.factors)) for term in terms)


def build_formula_columns(formula: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the model matrix without an intercept, and the source term of each column."""
    parsed = _parse_formula(formula, frame.columns)
    with _wrap_formula_errors(formula), np.errstate(all="ignore"):
        matrix = model_matrix(parsed, frame, na_action="ignore", context={})
    term_by_column = {
        column: str(term)
        for term, indices in matrix.model_spec.term_indices.items()
        for column in matrix.columns[indices]
    }
    values = pd.DataFrame(matrix).drop(columns="Intercept", errors="ignore")
    return values, [term_by_column[name] for name in values]


def _parse_formula(formula: str, columns: pd.Index) -> Formula:
    quoted = _quote_column_names(formula, columns)
    with _wrap_formula_errors(formula):
        parsed = Formula(quoted)
    _check_removed_terms(formula, quoted)
    return parsed


def _quote_column_names(formula: str, columns: pd.Index) -> str:
    """Quote the column names that are not identifiers, such as `body.site` and `age-group`."""
    names = [
        name
        for name in columns
        if not name.isidentifier() and "`" not in name and re.search(r"[^\W\d]", name)
    ]
    if not names:
        return formula
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"{_QUOTED}|(?<![\w.])({alternatives})(?![\w.(])"
    return re.sub(pattern, lambda match: f"`{match[1]}`" if match[1] else match[0], formula)


def _check_removed_terms(formula: str, quoted: str) -> None:
    """Reject `a-b` where `b` occurs nowhere else: it removes nothing, so it is a misspelt name."""
    tokens = re.findall(rf"{_QUOTED}|[\w.]+|\S", quoted)
    depth = 0
    for token, next_token in pairwise(tokens):
        depth += (token in "({[") - (token in ")}]")
        is_name = next_token not in ("0", "1", "(") and "." not in tokens
        if token == "-" and not depth and is_name and tokens.count(next_token) == 1:
            raise InputError(
                f"The covariates formula {formula!r} removes {next_token!r}, which it does not "
                "include. If the hyphen is part of a column's name, check the spelling. For a "
                "difference, write I(a - b)."
            )


def _get_factor_variables(factor: Factor, columns: pd.Index) -> list[str]:
    """Include what `Formula.required_variables` omits: `age` in `scale(age)`, a column `scale`."""
    if factor.eval_method != Factor.EvalMethod.PYTHON:
        return [factor.expr] if factor.eval_method == Factor.EvalMethod.LOOKUP else []
    variables = [*get_required_variables(factor.expr), *factor.required_variables]
    values = [name for name in variables if Variable.Role.CALLABLE not in name.roles]
    names = {str(name if name in columns else name.root) for name in values}
    return sorted(name for name in names if name in columns or name not in TRANSFORMS)


@contextmanager
def _wrap_formula_errors(formula: str) -> Iterator[None]:
    try:
        yield
    except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The covariates formula {formula!r} is invalid: {reason}") from error
