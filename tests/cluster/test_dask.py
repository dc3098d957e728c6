"""Work on a Dask cluster of two processes, started here on loopback."""

import os
import socket

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, WorkerPlugin, get_task_stream
from joblib import parallel_config

import cramed_prob as cp
from cramed_prob.parallel import map_parallel


@pytest.fixture(scope="module")
def client():
    # Dask serves a health check even with no dashboard: keep that on loopback too.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=http,
            memory_limit=None,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def run_on_cluster(client):
    """Call a function with the cluster active, and check that the cluster ran tasks."""

    def run_on_cluster(function, **settings):
        address = client.scheduler.address
        with get_task_stream(client) as stream, cp.computing(scheduler=address, **settings):
            value = function()
        assert stream.data
        return value

    return run_on_cluster


def test_arrays_arrive_aligned(run_on_cluster):
    arrays = [np.ones(size) for size in range(10, 4000, 100)]
    assert all(run_on_cluster(lambda: map_parallel(lambda array: array.flags.aligned, arrays, "")))


def test_mediate_and_bootstrap(run_on_cluster, run_analysis, assert_equal_to_serial):
    assert_equal_to_serial(*run_on_cluster(run_analysis))


@pytest.mark.parametrize(
    ("outcome_family", "has_abundances", "options"),
    [
        ("survival", False, {"event_observed": "event", "effect_modifier": "sex"}),
        ("ordinal", False, {"outcome_family": "ordinal"}),
        ("negative_binomial", True, {"outcome_family": "negative_binomial"}),
        ("left_censored", True, {"cluster": "cluster", "interaction": True}),
    ],
    ids=["survival-modifier", "ordinal", "count-abundances", "censored-clusters-interaction"],
)
def test_outcome_families_and_designs(
    run_on_cluster, assert_results_equal, tables, roles, outcome_family, has_abundances, options
):
    study = cp.simulate.plasmode(
        tables[0],
        taxa=8,
        mediators=1,
        moved_only=1,
        drivers_only=0,
        effect=(1, 1),
        outcome_family=outcome_family,
        clusters=cp.simulate.ClusterDesign() if "cluster" in options else None,
    )
    study = cp.simulate.convert_to_abundances(study) if has_abundances else study
    metadata = study.metadata.assign(sex=["F", "M"] * 50)

    def run_analysis():
        result = cp.mediate(study.counts, metadata, outcome="outcome", **roles, **options)
        return result, cp.bootstrap(result, 4, level=0.5, taxa=result.default_taxa, progress=False)

    with cp.computing(jobs=1):
        expected, expected_draws = run_analysis()
    assert expected.procedure.name == "bayesian"
    assert expected.study.outcome_family.name == outcome_family
    assert expected.study.has_abundances == has_abundances
    assert expected.interactions is not None or "interaction" not in options
    result, draws = run_on_cluster(run_analysis)
    assert_results_equal(result, expected)
    xr.testing.assert_identical(draws, expected_draws)


@pytest.mark.parametrize("name", ["mediate_many", "compare"])
def test_many_outcomes_and_methods(run_on_cluster, tables, roles, name):
    methods = ["cramed-paper", "naive-cramed"]
    compute_table = {
        "mediate_many": lambda: (
            cp.mediate_many(*tables, outcomes=["outcome", "other"], **roles).table
        ),
        "compare": lambda: cp.compare(*tables, outcome="outcome", methods=methods, **roles),
    }[name]
    with cp.computing(jobs=1):
        expected = compute_table()
    pd.testing.assert_frame_equal(run_on_cluster(compute_table), expected, check_exact=True)


def test_the_dask_backend_of_joblib_is_enough(client):
    with parallel_config(backend="dask", client=client):
        processes = map_parallel(lambda _: os.getpid(), range(4), "")
    assert set(processes) <= set(client.run(os.getpid).values())


def test_jobs_with_a_scheduler_is_rejected(client):
    with (
        pytest.raises(cp.InputError, match="jobs=2 cannot be combined with scheduler="),
        cp.computing(jobs=2, scheduler=client.scheduler.address),
    ):
        pass


def test_jobs_in_an_inner_block_overrides_the_scheduler(client):
    with cp.computing(scheduler=client.scheduler.address), cp.computing(jobs=2):
        assert set(map_parallel(lambda _: os.getpid(), range(4), "")) == {os.getpid()}


def test_captured_values_are_sent_once(run_on_cluster):
    serialisations = []

    class Table:
        def __reduce__(self):
            serialisations.append(1)
            return np.arange, (50,)

    table = Table()
    assert run_on_cluster(lambda: map_parallel(lambda i: table[i], range(50), "")) == list(
        range(50)
    )
    assert len(serialisations) < 5  # Dask serialises a task more than once to prepare it


def test_an_error_on_a_worker_reaches_the_caller_and_leaves_the_cluster_free(client):
    def raise_error(item):
        raise cp.InputError("as it was raised")

    with parallel_config(backend="dask", client=client):
        with pytest.raises(cp.InputError, match="as it was raised"):
            map_parallel(raise_error, range(4), "")
        assert map_parallel(abs, [-1, -2], "") == [1, 2]


def test_a_run_on_the_cluster_resumes_off_it(run_on_cluster, tmp_path):
    def get_process_ids():
        return map_parallel(lambda _: os.getpid(), range(4), "")

    first = run_on_cluster(get_process_ids, checkpoint=tmp_path)
    with cp.computing(checkpoint=tmp_path):
        assert get_process_ids() == first


def test_killed_workers_lose_nothing(
    client, run_on_cluster, run_analysis, assert_equal_to_serial, tmp_path
):
    class ExitOnce(WorkerPlugin):
        """Ends its worker in the middle of a map, with all the data that the worker holds."""

        def setup(self, worker):
            self.task_count, self.marker_path = 0, tmp_path / str(worker.name)

        def transition(self, key, start, finish, **details):
            self.task_count += finish == "executing"
            if self.task_count == 4 and not self.marker_path.exists():
                self.marker_path.touch()
                os._exit(1)

    client.register_plugin(ExitOnce(), name="exit-once")
    assert_equal_to_serial(*run_on_cluster(run_analysis))
    assert len(list(tmp_path.iterdir())) == 2


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr("cramed_prob.parallel.cluster._CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unconnected_socket.getsockname()[1]}"
        with (
            pytest.raises(cp.InputError, match="No Dask scheduler"),
            cp.computing(scheduler=address),
        ):
            pass
