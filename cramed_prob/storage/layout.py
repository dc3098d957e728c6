"""A `Result` as groups of a netCDF file, and back. docs/results.md describes the format.

Every stored name is a string literal here, so renaming a Python attribute cannot change a file.
The exception is an outcome family's settings, which are stored under their field names.
"""

import json
from dataclasses import asdict, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cramed_prob.core.errors import InputError
from cramed_prob.core.field_mapping import FieldMapping
from cramed_prob.effects.outcome_design import OutcomeFit
from cramed_prob.effects.pseudo_response import PseudoResponse
from cramed_prob.effects.regression import TotalEffect
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.fitting.outcome import RegressionFit
from cramed_prob.models.outcome_families import OUTCOME_FAMILIES
from cramed_prob.posterior.priors import MEDIATOR_PRIOR_FIELDS, decode_mediator_priors
from cramed_prob.resampling import ClusteredSamples
from cramed_prob.results.mediator_sets import build_mediator_sets
from cramed_prob.results.result import Result
from cramed_prob.selection.procedure import Procedure
from cramed_prob.storage.migrations import (
    add_missing_settings,
    compute_outcome_fits,
    infer_preparation,
)
from cramed_prob.study.interactions import Interactions, Term
from cramed_prob.study.record import Contrast, Preparation, Study

RESULT_FIELDS = FieldMapping(
    "p_direct p_global any_mediation_probability scale penalty fdr seed notes"
)
PROCEDURE_FIELDS = FieldMapping(
    "name family priors scale depth_before_filter screen penalise_exposure studentise resamples "
    "sequential permute_exposure adjustment adjust_over_all refit posterior"
)
CONTRAST_FIELDS = FieldMapping("column reference exposed coded numeric")
CLUSTER_FIELDS = FieldMapping("names comparison compared_level unit_level variances centres_taxa")
PREPARATION_FIELDS = FieldMapping(
    "min_prevalence min_abundance rank outcome_transform mediator_terms outcome_terms"
)
CONDITIONAL_TABLES = FieldMapping("interactions subgroups")
INTERACTION_FIELDS = FieldMapping("mode modifier levels codes terms subgroup_taxa")
STUDY_FIELDS = FieldMapping("outcome_name event subject depth_source notes")
STUDY_ARRAYS = FieldMapping("depth exposure outcome")
STUDY_COVARIATES = FieldMapping("mediator_covariates outcome_covariates")
MEDIATOR_FIT_ARRAYS = FieldMapping("params covariance free loglik converged")
OUTCOME_FIT_ARRAYS = FieldMapping("fitted_mean", taxon_index="taxa", coefficient="coef")
STANDARDISED_FIT_ARRAYS = FieldMapping(
    "degrees_of_freedom", standardised_coefficient="coef", standardised_influence="influence"
)
PSEUDO_RESPONSE_ARRAYS = FieldMapping(pseudo_response="values", sample_weight="weights")
REGRESSION_ARRAYS = FieldMapping(
    regression_estimate="estimate",
    regression_influence="influence",
    regression_standard_error="standard_error",
    regression_degrees_of_freedom="degrees_of_freedom",
)
_DIMENSIONS = {  # the stored keys with these dimensions; any other key holds a scalar
    (
        "sample",
    ): "depth exposure outcome fitted_mean pseudo_response sample_weight regression_influence",
    ("taxon",): "loglik converged",
    ("taxon", "parameter"): "params free",
    ("taxon", "parameter", "other_parameter"): "covariance",
    ("model_taxon",): "taxon_index",
    ("column",): "coefficient standardised_coefficient degrees_of_freedom",
    ("column", "sample"): "standardised_influence",
}


def build_result_groups(result: Result) -> dict[str, xr.Dataset]:
    """Return the groups `result`, `study`, `fits` and `outcome_fit`."""
    table = xr.Dataset(
        {name: ("taxon", _convert_to_array(column)) for name, column in result.table.items()},
        {"taxon": _convert_to_array(result.table.index)},
        {"columns": json.dumps(list(result.table))},
    )
    procedure = PROCEDURE_FIELDS.encode_record(result.procedure)
    if procedure["priors"] is not None:
        procedure["priors"] = MEDIATOR_PRIOR_FIELDS.encode_record(procedure["priors"])
    survival = result.survival_effects
    table["settings"] = _build_json_variable(
        RESULT_FIELDS.encode_record(result),
        effects=result.effects.to_dict(),
        effect_intervals=result.effect_intervals.to_dict(),
        mediator_sets=result.mediator_sets.to_dict("list"),
        procedure=procedure,
        survival_effects=None if survival is None else survival.to_dict(),
        **{
            key: frame.to_dict("list")
            for key, frame in CONDITIONAL_TABLES.encode_record(result).items()
            if frame is not None
        },
    )
    outcome_arrays = OUTCOME_FIT_ARRAYS.encode_record(result.outcome_fit)
    outcome_arrays |= REGRESSION_ARRAYS.encode_record(result.regression)
    if result.outcome_fit.standardised is not None:
        outcome_arrays |= STANDARDISED_FIT_ARRAYS.encode_record(result.outcome_fit.standardised)
    if result.outcome_fit.pseudo_response is not None:
        outcome_arrays |= PSEUDO_RESPONSE_ARRAYS.encode_record(result.outcome_fit.pseudo_response)
    return {
        "result": table,
        "study": _build_study_group(result.study),
        "fits": _build_array_group(MEDIATOR_FIT_ARRAYS.encode_record(result.fits)),
        "outcome_fit": _build_array_group(outcome_arrays),
    }


def read_result(tree: xr.DataTree) -> Result:
    """Return the result in the groups of `tree`, of any format version."""
    arrays, study = _read_arrays(tree, "result"), _read_study(_read_arrays(tree, "study"))
    settings = json.loads(arrays["settings"], object_hook=_convert_lists_to_tuples)
    settings = add_missing_settings(settings)
    columns = {name: arrays[name] for name in json.loads(tree["result"].attrs["columns"])}
    table = pd.DataFrame(columns, pd.Index(arrays["taxon"], str, name="taxon"))
    if "outcome_fit" in tree.children:
        outcome_fit, regression = _read_outcome_fits(_read_arrays(tree, "outcome_fit"))
    else:
        outcome_fit, regression = compute_outcome_fits(study, table, settings)
    procedure = settings["procedure"]
    if (priors := procedure["priors"]) is not None:
        procedure["priors"] = decode_mediator_priors(priors)
    survival = settings.get("survival_effects")
    return Result(
        table=table,
        effects=pd.Series(settings["effects"]),
        effect_intervals=pd.DataFrame(settings["effect_intervals"], dtype=float),
        mediator_sets=build_mediator_sets(*settings["mediator_sets"].values()),
        survival_effects=None if survival is None else pd.DataFrame(survival),
        study=study,
        fits=MediatorFits(**MEDIATOR_FIT_ARRAYS.decode_values(_read_arrays(tree, "fits"))),
        outcome_fit=outcome_fit,
        regression=regression,
        procedure=Procedure(**PROCEDURE_FIELDS.decode_values(procedure)),
        **RESULT_FIELDS.decode_values(settings),
        **{
            key: pd.DataFrame(settings[key])
            for key in ("interactions", "subgroups")
            if key in settings
        },
    )


def _read_outcome_fits(arrays: dict[str, Any]) -> tuple[OutcomeFit, TotalEffect]:
    standardised = None
    if "standardised_coefficient" in arrays:
        standardised = RegressionFit(**STANDARDISED_FIT_ARRAYS.decode_values(arrays))
    fit = OutcomeFit(standardised=standardised, **OUTCOME_FIT_ARRAYS.decode_values(arrays))
    if "pseudo_response" in arrays:
        fit = fit._replace(
            pseudo_response=PseudoResponse(**PSEUDO_RESPONSE_ARRAYS.decode_values(arrays))
        )
    return fit, TotalEffect(**REGRESSION_ARRAYS.decode_values(arrays))


def _build_study_group(study: Study) -> xr.Dataset:
    group = _build_array_group(STUDY_ARRAYS.encode_record(study)).assign_coords(
        sample=_convert_to_array(study.samples), taxon=_convert_to_array(study.taxa)
    )
    value_type = float if study.has_abundances else np.int64
    group["counts"] = ("taxon", "sample"), study.counts.astype(value_type)
    group["counts"].encoding = {"zlib": True, "complevel": 1}
    if study.depth_covariate is not None:
        group["depth_covariate"] = "sample", study.depth_covariate
    if study.is_censored is not None:
        group["is_censored"] = "sample", study.is_censored
    covariates, family = STUDY_COVARIATES.encode_record(study), study.outcome_family
    for key, frame in covariates.items():
        group[key] = ("sample", f"{key}_column"), frame.to_numpy(float)
    if study.clusters is not None:
        group["cluster_code"] = ("cluster_level", "sample"), study.clusters.codes
    group["description"] = _build_json_variable(
        STUDY_FIELDS.encode_record(study),
        columns={key: list(frame) for key, frame in covariates.items()},
        outcome_family=family.name,
        outcome_family_settings=asdict(family) if is_dataclass(family) else {},
        detection_limit=study.detection_limit,
        preparation=PREPARATION_FIELDS.encode_record(study.preparation),
        contrast=CONTRAST_FIELDS.encode_record(study.contrast),
        taxonomy=None if study.taxonomy is None else _convert_to_lists(study.taxonomy),
        clusters=study.clusters and CLUSTER_FIELDS.encode_record(study.clusters),
        dropped=_convert_to_lists(study.dropped),
        interactions=INTERACTION_FIELDS.encode_record(study.interactions),
    )
    return group


def _read_study(arrays: dict[str, Any]) -> Study:
    description = json.loads(arrays["description"], object_hook=_convert_lists_to_tuples)
    samples, taxa = (pd.Index(arrays[key], str, name=key) for key in ("sample", "taxon"))
    columns, taxonomy = description["columns"], description["taxonomy"]
    covariates = {key: pd.DataFrame(arrays[key], samples, list(columns[key])) for key in columns}
    format_1_family = "normal" if description["event"] is None else "bernoulli"
    family_name = description.get("outcome_family", format_1_family)
    if family_name not in OUTCOME_FAMILIES:
        raise InputError(
            f"The file's outcome_family {family_name!r} is not registered. Before loading it, set "
            f"OUTCOME_FAMILIES[{family_name!r}] to an instance of that family."
        )
    if clusters := description.get("clusters"):
        clusters = ClusteredSamples(
            codes=arrays["cluster_code"], **CLUSTER_FIELDS.decode_values(clusters)
        )
    preparation = description.get("preparation") or infer_preparation(columns)
    family: Any = OUTCOME_FAMILIES[family_name]
    if settings := description.get("outcome_family_settings"):
        family = replace(family, **settings)
    interactions = Interactions()
    if stored := description.get("interactions"):
        stored["terms"] = tuple(Term(*values) for values in stored["terms"])
        interactions = Interactions(**INTERACTION_FIELDS.decode_values(stored))
    return Study(
        preparation=Preparation(**PREPARATION_FIELDS.decode_values(preparation)),
        interactions=interactions,
        clusters=clusters,
        samples=samples,
        taxa=taxa,
        counts=arrays["counts"].astype(float),
        detection_limit=description.get("detection_limit"),
        depth_covariate=arrays.get("depth_covariate"),
        contrast=Contrast(**CONTRAST_FIELDS.decode_values(description["contrast"])),
        outcome_family=family,
        is_censored=arrays.get("is_censored"),
        taxonomy=None if taxonomy is None else pd.DataFrame(taxonomy, taxa, dtype=str),
        dropped=pd.DataFrame(description["dropped"], dtype=str),
        **STUDY_FIELDS.decode_values(description),
        **STUDY_ARRAYS.decode_values(arrays),
        **STUDY_COVARIATES.decode_values(covariates),
    )


def _build_array_group(arrays: dict[str, Any]) -> xr.Dataset:
    dims_by_key = {key: dims for dims, keys in _DIMENSIONS.items() for key in keys.split()}
    return xr.Dataset({key: (dims_by_key.get(key, ()), array) for key, array in arrays.items()})


def _read_arrays(tree: xr.DataTree, group: str) -> dict[str, Any]:
    return {str(key): array.values[()] for key, array in tree.children[group].variables.items()}


def _convert_to_array(values: pd.Series | pd.Index) -> np.ndarray:
    return values.to_numpy(None if values.dtype.kind in "bif" else object)


def _convert_to_lists(frame: pd.DataFrame) -> dict[str, list[str | None]]:
    return {str(name): frame[name].to_numpy(object, na_value=None).tolist() for name in frame}


def _build_json_variable(fields: dict[str, Any], **extra_fields: object) -> np.ndarray:
    return np.array(json.dumps(fields | extra_fields, default=np.generic.item), object)


def _convert_lists_to_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}
