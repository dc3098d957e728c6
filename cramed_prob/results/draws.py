"""The taxa, names and fingerprint that bootstrap and posterior draws share."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_seed
from cramed_prob.effects.decomposition import OVERALL_EFFECTS, TAXON_EFFECTS, Effects
from cramed_prob.results.effect_labels import list_effect_labels
from cramed_prob.results.result import Result, Results

type Taxa = Sequence[str] | str | None

_DEFAULT_TAXON_COUNT = 20


def check_result(result: object) -> None:
    if not isinstance(result, Result):
        raise InputError(f"result must be a Result from mediate; got a {type(result).__name__}.")


def resolve_seed(result: Result, seed: int | None) -> int:
    """Validate `result` and `seed`, and return `seed` or else the result's."""
    check_result(result)
    seed = result.seed if seed is None else seed
    check_seed(seed)
    return seed


def select_reported_taxa(result: Result, taxa: Taxa) -> np.ndarray:
    """Return the indices of `taxa`; by default the selected, then the next by rank up to 20."""
    if taxa is None:
        taxa = result.table.index[: max(_DEFAULT_TAXON_COUNT, len(result.mediators))].tolist()
    if not len(taxa):
        raise InputError("taxa is empty. Name some, or omit it for the 20 top-ranked.")
    return result.get_taxon_indices(taxa)


def build_effect_dataset(
    result: Result, taxa: np.ndarray, dims: tuple[str, ...], effects: Effects
) -> xr.Dataset:
    """Return `effects` on named coordinates."""
    values = effects._asdict() | {"total": effects.nde + effects.nie_total}
    variables = {name: ((*dims, "taxon"), values[name] + 0.0) for name in TAXON_EFFECTS}
    variables |= {name: (dims, values[name] + 0.0) for name in OVERALL_EFFECTS}
    coords = {dim: np.arange(size) for dim, size in zip(dims, effects.nde.shape, strict=True)}
    coords["taxon"] = result.study.taxa[taxa].to_numpy(object)
    if effects.conditional.size:
        labels = list_effect_labels(result.study)
        variables["conditional"] = (*dims, "conditional_effect"), effects.conditional
        keys = [f"{label.name} {label.taxon}" for label in labels]
        coords["conditional_effect"] = np.array(keys, object)
    return xr.Dataset(variables, coords, {"result": compute_result_fingerprint(result)})


def build_name_dataset(result: Result, taxa: np.ndarray) -> xr.Dataset:
    """Return the coordinate `taxon_name`. In a posterior group it would break `az.summary`."""
    names = result.display_names.iloc[taxa]
    taxon, taxon_name = names.index.to_numpy(object), ("taxon", names.to_numpy(object))
    return xr.Dataset(coords={"taxon": taxon, "taxon_name": taxon_name})


def compute_result_fingerprint(result: Result) -> str:
    """Return a hash that ties draws to their result: its data, its names and its estimates."""
    study = result.study
    arrays = study.outcome, study.exposure, result.fits.params, result.effects.to_numpy()
    names = [study.taxa.tolist(), study.samples.tolist(), study.outcome_name, str(study.contrast)]
    content = b"".join([*(array.tobytes() for array in arrays), json.dumps(names).encode()])
    return hashlib.sha256(content).hexdigest()[:16]


def get_posterior_group(posterior: xr.DataTree) -> xr.Dataset:
    if not isinstance(posterior, xr.DataTree) or "posterior" not in posterior.children:
        kind = type(posterior).__name__
        raise InputError(f"posterior must be the DataTree from sample_posterior; got a {kind}.")
    return posterior["posterior"].to_dataset()


def get_draws_by_method(bootstrap: object, posterior: xr.DataTree | None) -> dict[str, xr.Dataset]:
    """Return the effects' draws of each argument that is not None."""
    if not isinstance(bootstrap, xr.Dataset | None):
        kind = type(bootstrap).__name__
        raise InputError(f"bootstrap must be a Dataset from bootstrap; got a {kind}.")
    draws = {} if bootstrap is None else {"bootstrap": bootstrap}
    return draws if posterior is None else draws | {"posterior": get_posterior_group(posterior)}


def check_origin(
    result: Result, bootstrap: xr.Dataset | None, posterior: xr.DataTree | None
) -> None:
    """Raise `InputError` unless the draws have the fingerprint of `result`."""
    check_result(result)
    for method, draws in get_draws_by_method(bootstrap, posterior).items():
        if draws.attrs.get("result") != compute_result_fingerprint(result):
            raise InputError(f"{method} holds draws of another result. Draw them from this one.")


def split_by_member(
    results: Results, bootstrap: Any, posterior: Any
) -> dict[str, tuple[Result, Any, Any]]:
    """Return each member of `results` with its draws, from mappings with the same keys."""
    for method, draws in {"bootstrap": bootstrap, "posterior": posterior}.items():
        if draws is not None and not (isinstance(draws, Mapping) and set(draws) <= set(results)):
            raise InputError(
                f"{method} must be a mapping with keys from {list(results)}; got "
                f"a {type(draws).__name__}."
            )
    return {
        name: (result, (bootstrap or {}).get(name), (posterior or {}).get(name))
        for name, result in results.items()
    }


def collect_members(
    result: Result | Results, bootstrap: Any, posterior: Any
) -> dict[str, tuple[Result, Any, Any]]:
    """Return each member with its draws, after `check_origin`. A `Result` has the key ""."""
    members: dict[str, tuple[Result, Any, Any]]
    if isinstance(result, Results):
        members = split_by_member(result, bootstrap, posterior)
    else:
        members = {"": (result, bootstrap, posterior)}
    for member in members.values():
        check_origin(*member)
    return members
