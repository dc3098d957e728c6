"""`save` and `load` in the current format, and their errors."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cramed_prob as cp

SAVED_DIRECTORY = Path(__file__).parents[1] / "data" / "saved"


@pytest.fixture(scope="module")
def saved():
    return cp.load(SAVED_DIRECTORY / "format2_pooled.nc")


@pytest.fixture(scope="module")
def other_saved():
    return cp.load(SAVED_DIRECTORY / "format1_binary.nc")


def test_result_round_trips(small_study, tmp_path):
    counts, metadata, _ = small_study
    counts = counts.set_axis(["007", "1.10", "a/b é", "NA", "=1+1"], axis=1).assign(rare=0)
    options = {"exposure": "treated", "outcome": "weight", "covariates": ["age"], "seed": 2**62}
    result = cp.mediate(counts, metadata, **options, progress=False)
    cp.save(tmp_path / "result.nc", result)
    loaded, boot, idata = cp.load(tmp_path / "result.nc")
    assert (boot, idata) == (None, None)
    pd.testing.assert_frame_equal(loaded.table, result.table)
    pd.testing.assert_frame_equal(loaded.dropped, result.dropped)
    np.testing.assert_array_equal(loaded.study.counts, result.study.counts)
    assert (loaded.procedure, loaded.seed) == (result.procedure, 2**62)
    assert loaded.summary() == result.summary()


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_bayesian_result_with_sets_and_draws_round_trips(tmp_path):
    module = runpy.run_path(SAVED_DIRECTORY / "write_files.py")
    counts, metadata = module["simulate_tables"]()
    counts["near_copy"] = counts["by_abundance"] + np.random.default_rng(0).integers(12, size=60)
    options = {"exposure": "diet", "reference": "chow", "covariates": ["age"], "depth": "reads"}
    result = cp.mediate(counts, metadata, outcome="weight", **options)
    assert [*map(set, result.mediator_sets["taxa"])] == [{"by_abundance", "near_copy"}]
    bootstrap = cp.bootstrap(result, 40, taxa="by_presence")
    posterior = cp.sample_posterior(result, taxa="by_presence", chains=2, draws=20)
    cp.save(tmp_path / "result.nc", result, bootstrap, posterior)
    loaded, describe_value = cp.load(tmp_path / "result.nc"), module["describe_value"]
    np.testing.assert_equal(describe_value(loaded.result), describe_value(result))
    assert loaded.result.summary() == result.summary()
    xr.testing.assert_identical(loaded.bootstrap, bootstrap)
    xr.testing.assert_identical(loaded.posterior, posterior)
    sets = {"pair": result.mediator_sets["taxa"][0]}
    pd.testing.assert_frame_equal(
        cp.intervals(*loaded, taxon_sets=sets),
        cp.intervals(result, bootstrap, posterior, taxon_sets=sets),
    )


def test_results_round_trip_in_order(small_study, tmp_path):
    counts, metadata, _ = small_study
    metadata = metadata.rename(columns={"age": "a/ge"})
    results = cp.mediate_many(counts, metadata, exposure="treated", outcomes=["weight", "a/ge"])
    draws = cp.bootstrap(results, 40)
    cp.save(tmp_path / "many.nc", results, bootstrap=draws)
    loaded, boot, _ = cp.load(tmp_path / "many.nc")
    pd.testing.assert_frame_equal(loaded.table, results.table)
    xr.testing.assert_identical(boot["a/ge"], draws["a/ge"])


def test_interrupted_save_preserves_previous_file(small_result, tmp_path, monkeypatch):
    path = tmp_path / "result.nc"
    cp.save(path, small_result)
    previous_content = path.read_bytes()

    def write_partially(target, content):
        target.write_text("partial")
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(KeyboardInterrupt):
        cp.save(path, small_result)
    assert path.read_bytes() == previous_content
    assert list(tmp_path.iterdir()) == [path]


def test_save_does_not_modify_its_arguments(saved, tmp_path):
    original = saved.posterior.copy(deep=True)
    cp.save(tmp_path / "result.nc", *saved)
    xr.testing.assert_identical(saved.posterior, original)
    assert saved.posterior["posterior"].parent is saved.posterior


def test_member_posterior_round_trips(saved, other_saved, tmp_path):
    results = cp.Results({"a": other_saved.result, "b": saved.result})
    cp.save(tmp_path / "many.nc", results, posterior={"b": saved.posterior})
    _, bootstraps, posteriors = cp.load(tmp_path / "many.nc")
    assert (bootstraps, list(posteriors)) == (None, ["b"])
    xr.testing.assert_identical(posteriors["b"], saved.posterior)


@pytest.mark.parametrize("method", ["bootstrap", "posterior"])
def test_save_rejects_draws_of_another_result(saved, other_saved, method, tmp_path):
    path, draws = tmp_path / "result.nc", getattr(saved, method)
    renamed = replace(saved.result, study=replace(saved.result.study, outcome_name="height"))
    for result in (other_saved.result, renamed):
        with pytest.raises(cp.InputError, match=f"{method} holds draws of another result"):
            cp.save(path, result, **{method: draws})
    results = cp.Results({"a": other_saved.result, "b": saved.result})
    with pytest.raises(cp.InputError, match=f"{method} holds draws of another result"):
        cp.save(path, results, **{method: {"a": draws}})
    assert not path.exists()


@pytest.mark.parametrize("method", ["bootstrap", "posterior"])
@pytest.mark.parametrize("version", [1, 2])
def test_draws_copied_from_another_file_are_rejected(version, method, tmp_path):
    tree = xr.load_datatree(SAVED_DIRECTORY / f"format{version}_pooled.nc", engine="h5netcdf")
    source = SAVED_DIRECTORY / "format1_binary.nc"
    tree[method] = xr.load_dataset(source, group=method, engine="h5netcdf")
    tree.to_netcdf(tmp_path / "edited.nc", engine="h5netcdf")
    loaded = cp.load(tmp_path / "edited.nc")
    with pytest.raises(cp.InputError, match=f"{method} holds draws of another result"):
        cp.intervals(*loaded)


def test_bootstrap_group_inside_posterior_is_not_saved(saved, other_saved, tmp_path):
    posterior = saved.posterior.assign(bootstrap=xr.DataTree(other_saved.bootstrap))
    cp.save(tmp_path / "result.nc", saved.result, posterior=posterior)
    assert cp.load(tmp_path / "result.nc").bootstrap is None


def test_save_rejects_swapped_arguments(saved):
    with pytest.raises(cp.InputError, match="result must be a Result from mediate; got a str"):
        cp.save(saved.result, "result.nc")


def test_load_rejects_missing_truncated_and_foreign_files(tmp_path):
    path, content = tmp_path / "result.nc", (SAVED_DIRECTORY / "format1.nc").read_bytes()
    with pytest.raises(cp.InputError, match="path must be an existing file"):
        cp.load(path)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(cp.InputError, match="is corrupt"):
        cp.load(path)
    xr.Dataset().to_netcdf(path, engine="h5netcdf")
    with pytest.raises(cp.InputError, match="was not written by save"):
        cp.load(path)
    xr.Dataset(attrs={"cramed_format": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(cp.InputError, match="the key 'result' is missing"):
        cp.load(path)


def test_load_rejects_later_format_version(tmp_path):
    path = shutil.copy(SAVED_DIRECTORY / "format1.nc", tmp_path)
    with h5netcdf.File(path, "a") as file:
        file.attrs["cramed_format"] = 99
    with pytest.raises(cp.InputError, match=r"version 99\. Upgrade"):
        cp.load(path)
