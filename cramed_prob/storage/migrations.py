"""Values that format 1 does not store, computed from those that it does."""

import hashlib
import re
from typing import Any

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.outcome_design import OutcomeDesign, OutcomeFit
from cramed_prob.effects.regression import TotalEffect, estimate_total_effect
from cramed_prob.results.result import Result
from cramed_prob.study.record import Study


def add_missing_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with the values of a result that has no posterior and no intervals."""
    no_limits = dict.fromkeys(settings["effects"], np.nan)
    defaults = {
        "any_mediation_probability": np.nan,
        "effect_intervals": {"lower": no_limits, "upper": no_limits},
        "mediator_sets": {"taxa": []},
    }
    return defaults | settings | {"procedure": {"posterior": False} | settings["procedure"]}


def infer_preparation(columns: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """Return the preparation of a file without one. Only the covariates can be recovered."""
    mediator_terms, outcome_terms = (
        tuple(dict.fromkeys(re.split(r"[=\[]", name)[0] for name in columns[key]))
        for key in ("mediator_covariates", "outcome_covariates")
    )
    unknown = dict.fromkeys(["min_prevalence", "rank", "outcome_transform"])
    terms = {"mediator_terms": mediator_terms, "outcome_terms": outcome_terms}
    return unknown | terms | {"min_abundance": 0.0}


def compute_outcome_fits(
    study: Study, table: pd.DataFrame, settings: dict[str, Any]
) -> tuple[OutcomeFit, TotalEffect]:
    """Return the outcome model's fit and the regression without taxa. No stored value changes."""
    beta = table["beta"].reindex(study.taxa).to_numpy()
    taxa = np.flatnonzero(beta)
    design = OutcomeDesign(study, settings["scale"], taxa)
    procedure = settings["procedure"]
    if procedure["refit"] or study.event is not None or not procedure["penalise_exposure"]:
        fit = design.fit_unpenalised()
    else:
        start, end = study.contrast.coded
        fit = design.complete_linear_fit(beta[taxa], settings["effects"]["nde"] / (end - start))
    try:
        return fit, estimate_total_effect(study, AdjustedContrast(study))
    except InputError:  # format 1 allowed two sets of covariates that determine the exposure
        return fit, TotalEffect(np.nan, np.full(len(study.samples), np.nan), np.nan, np.nan)


def compute_format_1_fingerprint(result: Result) -> str:
    """Return the hash by which the draws in a file of format 1 identify their result."""
    arrays = result.study.outcome, result.study.exposure, result.fits.params, result.effects
    return hashlib.sha256(np.concatenate(arrays, axis=None).tobytes()).hexdigest()[:16]
