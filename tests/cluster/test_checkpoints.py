"""Resuming from finished parts, and never from stale ones."""

import errno
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.parallel import checkpoints, map_parallel, mapping
from cramed_prob.parallel.fingerprints import compute_fingerprint


class TaskCounter:
    """Counts the outermost parts that are computed, and stops the run after `limit` of them."""

    def __init__(self, compute):
        self.compute, self.count, self.limit = compute, 0, None
        self.is_running = False

    def __call__(self, *arguments):
        if self.is_running:
            return self.compute(*arguments)
        if self.count == self.limit:
            raise KeyboardInterrupt
        self.count, self.is_running = self.count + 1, True
        try:
            return self.compute(*arguments)
        finally:
            self.is_running = False


@pytest.fixture
def parts(monkeypatch, tmp_path):
    """One core and a checkpoint in `tmp_path` are active."""
    monkeypatch.setattr(mapping, "_run_task", parts := TaskCounter(mapping._run_task))
    with cp.computing(jobs=1, checkpoint=tmp_path):
        yield parts


def test_threads_change_no_result(run_analysis, assert_equal_to_serial):
    with cp.computing(jobs=3):
        assert_equal_to_serial(*run_analysis())


def test_an_interrupted_analysis_computes_no_part_twice(
    run_analysis, assert_equal_to_serial, parts, tmp_path
):
    parts.limit = 6
    with pytest.raises(KeyboardInterrupt):
        run_analysis()
    assert len(list(tmp_path.iterdir())) == 6
    parts.limit = None
    assert_equal_to_serial(*run_analysis())
    assert parts.count == len(list(tmp_path.iterdir())) > 6
    parts.limit = parts.count
    assert_equal_to_serial(*run_analysis())


def test_the_parts_of_the_command_serve_another_process(tables, roles, parts, tmp_path):
    paths = [tmp_path / "counts.csv", tmp_path / "metadata.csv"]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path)
    options = "--exposure exposure --outcome outcome --depth depth --method cramed --jobs 1"
    command = [sys.executable, "-m", "cramed_prob", "compare", *paths, *options.split()]
    subprocess.run(
        [*command, "--checkpoint", tmp_path, "--out", tmp_path / "out"],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        check=True,
    )
    assert cp.mediate(*paths, outcome="outcome", **roles).mediators
    assert parts.count == 0


@pytest.mark.parametrize("change", ["count", "outcome", "seed", "family"])
def test_changed_data_or_settings_get_no_stale_part(tables, roles, tmp_path, change):
    def compute_table(counts, metadata, **options):
        return cp.mediate(
            counts, metadata, outcome="outcome", procedure="paper", **roles, **options
        ).table

    counts, metadata = (frame.copy() for frame in tables)
    counts.iloc[0, 0] += change == "count"
    metadata.loc["sample1", "outcome"] += 5 * (change == "outcome")
    options = {"seed": {"seed": 1}, "family": {"family": "nb"}}.get(change, {})
    with cp.computing(checkpoint=tmp_path):
        earlier, later = compute_table(*tables), compute_table(counts, metadata, **options)
    assert not later.equals(earlier)
    pd.testing.assert_frame_equal(
        later, compute_table(counts, metadata, **options), check_exact=True
    )


def test_another_version_computes_again(parts, monkeypatch):
    map_parallel(abs, [-1], "")
    monkeypatch.setattr(checkpoints, "_get_software_versions", lambda: ["99.0"])
    map_parallel(abs, [-1], "")
    assert parts.count == 2


@pytest.mark.parametrize("byte_count", [0, 20])
def test_a_truncated_part_is_computed_again(parts, tmp_path, byte_count):
    map_parallel(np.arange, [100], "")
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:byte_count])
    assert map_parallel(np.arange, [100], "")[0].sum() == 4950
    assert parts.count == 2


def test_a_part_is_named_before_its_generator_is_used(parts):
    first, again = (
        map_parallel(np.random.Generator.random, list(map(np.random.default_rng, [1, 2])), "")
        for _ in range(2)
    )
    assert first == again and first[0] != first[1] and parts.count == 2


def test_only_the_outermost_map_keeps_parts(parts, tmp_path):
    assert map_parallel(lambda n: sum(map_parallel(abs, range(n), "")), [3, 4], "") == [3, 6]
    assert len(list(tmp_path.iterdir())) == 2


def test_edited_source_changes_the_software_versions(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PACKAGE_DIRECTORY", tmp_path)
    (path := tmp_path / "selection" / "constants.py").parent.mkdir()
    path.write_text("TOLERANCE = 1")
    previous_versions = checkpoints._get_software_versions.__wrapped__()
    path.write_text("TOLERANCE = 2")
    assert checkpoints._get_software_versions.__wrapped__() != previous_versions


def test_full_disk_gives_one_warning_and_the_map_completes(parts, tmp_path, monkeypatch):
    def write_partially(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.warns(UserWarning, match="checkpoint .* No space left") as records:
        assert map_parallel(abs, [-1, -2], "") + map_parallel(abs, [-3], "") == [1, 2, 3]
    assert len(records) == 1
    assert not list(tmp_path.iterdir())


def test_a_file_is_not_a_checkpoint_directory(tmp_path):
    (path := tmp_path / "taken").touch()
    with pytest.raises(cp.InputError, match="taken"), cp.computing(checkpoint=path):
        pass


def create_closure(captured):
    return lambda item: captured[item]


def test_fingerprints_distinguish_all_that_could_change_a_value():
    table = np.arange(6.0).reshape(2, 3)
    frame = pd.DataFrame(table, ["a", "b"])
    values = [table, table.T, table.reshape(3, 2), table.view(int), table + 1e-15, 1, 1.0, True]
    values += [frame, frame.set_axis(["b", "a"]), np.array(["a", None]), np.array(["b", None])]
    functions = [*map(create_closure, values), *(partial(np.add, value) for value in values)]
    functions += [
        lambda x: x + 1,
        lambda x: x + 2,
        lambda x: x - 1,
        lambda x: x.real,
        lambda x: x.imag,
    ]
    functions += [lambda x, step=step: x + step for step in range(2)]
    assert len(set(map(compute_fingerprint, functions))) == len(functions)


def test_fingerprints_do_not_depend_on_bytecode():
    """`python -O` compiles the same source without the assertion."""
    source = "def create():\n def check(x):\n  assert x\n  return [x, x, x]\n return check"
    fingerprints = set()
    for optimisation_level in (0, 1):
        namespace = {"__name__": "example"}
        exec(compile(source, "example.py", "exec", optimize=optimisation_level), namespace)
        fingerprints.add(compute_fingerprint(namespace["create"]()))
    assert len(fingerprints) == 1


def test_fingerprints_ignore_identity_and_layout():
    table = np.arange(6.0).reshape(2, 3)
    copies = [np.asfortranarray(table), np.repeat(table, 2, 1)[:, ::2]]
    assert compute_fingerprint(create_closure([table, table])) == compute_fingerprint(
        create_closure(copies)
    )
