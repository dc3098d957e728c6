"""`save` and `load`: a result and its draws in one netCDF file."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from cramed_prob.core.atomic import resolve_path, write_atomically
from cramed_prob.core.errors import InputError
from cramed_prob.core.versions import get_versions
from cramed_prob.results.draws import check_origin, compute_result_fingerprint, split_by_member
from cramed_prob.results.result import Result, Results
from cramed_prob.storage.layout import build_result_groups, read_result
from cramed_prob.storage.migrations import compute_format_1_fingerprint

FORMAT_VERSION = 2
_RESERVED_GROUPS = {"result", "study", "fits", "outcome_fit", "bootstrap"}
_RESERVED_ATTRIBUTES = {"cramed_format", "versions", "member", "fingerprint"}


class SavedAnalysis(NamedTuple):
    """The contents of a file. With `Results`, the draws are dicts by member."""

    result: Result | Results
    bootstrap: xr.Dataset | dict[str, xr.Dataset] | None
    posterior: xr.DataTree | dict[str, xr.DataTree] | None


def save(
    path: str | os.PathLike[str],
    result: Result | Results,
    bootstrap: xr.Dataset | Mapping[str, xr.Dataset] | None = None,
    posterior: xr.DataTree | Mapping[str, xr.DataTree] | None = None,
) -> None:
    """Write a result, the data that it was fitted to and any draws to one netCDF file.

    The write is atomic. The file holds no pickle, and ``arviz.from_netcdf`` opens it. It includes
    the analysed counts, outcome, covariates and sample ids.

    Parameters
    ----------
    path : str or os.PathLike
        File to create or replace, in a directory that exists.
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    bootstrap : xarray.Dataset or dict, optional
        From ``bootstrap``, for the same result. For ``Results``, a dict by member.
    posterior : xarray.DataTree or dict, optional
        From ``sample_posterior``, for the same result. For ``Results``, a dict by member.

    Raises
    ------
    InputError
        If the draws belong to another result, or the directory of ``path`` does not exist.

    Examples
    --------
    >>> cp.save("result.nc", result, bootstrap=boot, posterior=idata)
    >>> cp.load("result.nc").result.mediators == result.mediators
    True
    """
    if isinstance(result, Results):
        members, tree = split_by_member(result, bootstrap, posterior), xr.DataTree()
        for number, (name, member) in enumerate(members.items(), 1):
            tree[f"member{number}"] = _build_tree(*member)
            tree[f"member{number}"].attrs["member"] = json.dumps(name)
        tree.attrs["skipped"] = json.dumps(result.skipped)
    else:
        tree = _build_tree(result, bootstrap, posterior)
    tree.attrs |= {"cramed_format": FORMAT_VERSION, "versions": json.dumps(get_versions())}
    # Serialise in memory: HDF5 crashes the process when its own write to a file fails.
    content = tree.to_netcdf(engine="h5netcdf")
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)


def load(path: str | os.PathLike[str]) -> SavedAnalysis:
    """Read a file written by ``save`` or ``cramed run``, in this or any earlier release.

    Parameters
    ----------
    path : str or os.PathLike
        File to read.

    Returns
    -------
    result : Result or Results
        The first field of a named tuple.
    bootstrap : xarray.Dataset or dict or None
        The bootstrap draws, if the file has any. For ``Results``, a dict by member.
    posterior : xarray.DataTree or dict or None
        The posterior draws, likewise.

    Raises
    ------
    InputError
        If the file is missing, corrupt or of a later format version, or if its outcome family is
        not in ``OUTCOME_FAMILIES``.

    Examples
    --------
    >>> cp.save("result.nc", result, bootstrap=boot)
    >>> saved = cp.load("result.nc")
    >>> saved.bootstrap.sizes["draw"], saved.posterior
    (100, None)
    """
    if not (file := resolve_path(path)).is_file():
        raise InputError(f"path must be an existing file; got {str(path)!r}.")
    try:
        tree = xr.load_datatree(file, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"path {str(path)!r} is corrupt, or is not a netCDF file.") from error
    if (version := tree.attrs.get("cramed_format")) is None:
        raise InputError(f"path {str(path)!r} was not written by save: it has no cramed_format.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"path {str(path)!r} has format version {version}. Upgrade cramed-prob.")
    try:
        return _read_members(tree) if "member1" in tree.children else _read_tree(tree)
    except KeyError as error:
        raise InputError(f"path {str(path)!r} is corrupt: the key {error} is missing.") from error


def _build_tree(result: Result, bootstrap: Any, posterior: Any) -> xr.DataTree:
    check_origin(result, bootstrap, posterior)
    groups = build_result_groups(result) | ({} if bootstrap is None else {"bootstrap": bootstrap})
    tree = xr.DataTree() if posterior is None else _extract_posterior(posterior)
    tree.attrs["fingerprint"] = compute_result_fingerprint(result)
    return tree.assign({name: xr.DataTree(group) for name, group in groups.items()})


def _read_members(tree: xr.DataTree) -> SavedAnalysis:
    nodes = [tree.children[f"member{index + 1}"] for index in range(len(tree.children))]
    members = {json.loads(node.attrs["member"]): _read_tree(node) for node in nodes}
    results, bootstraps, posteriors = (
        {name: value for name, value in zip(members, field, strict=True) if value is not None}
        for field in zip(*members.values(), strict=True)
    )
    skipped = json.loads(tree.attrs.get("skipped", "{}"))
    return SavedAnalysis(Results(results, skipped), bootstraps or None, posteriors or None)


def _read_tree(tree: xr.DataTree) -> SavedAnalysis:
    result, groups = read_result(tree), tree.children
    # The hash function can differ between releases, so draws get the current fingerprint. Those of
    # another result keep their own, which `check_origin` rejects.
    stored_fingerprint = tree.attrs.get("fingerprint") or compute_format_1_fingerprint(result)
    for group in groups.values():
        if group.attrs.get("result") == stored_fingerprint:
            group.attrs["result"] = compute_result_fingerprint(result)
    bootstrap = groups["bootstrap"].to_dataset() if "bootstrap" in groups else None
    posterior = _extract_posterior(tree) if "posterior" in groups else None
    return SavedAnalysis(result, bootstrap, posterior)


def _extract_posterior(tree: xr.DataTree) -> xr.DataTree:
    """Return a copy of `tree` without the groups and attributes that `save` adds."""
    posterior = tree.drop_nodes(_RESERVED_GROUPS, errors="ignore")
    posterior.name = None
    posterior.attrs = {k: v for k, v in tree.attrs.items() if k not in _RESERVED_ATTRIBUTES}
    return posterior
