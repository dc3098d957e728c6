"""Unusable standard streams, unwritable caches and a full disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cramed_prob as cp

OUTPUT_NAMES = {"result.nc", "taxa.tsv", "supplement.tsv", "mediator_sets.tsv", "report.html"}
FAST_COMPILATION = {"JAX_DISABLE_MOST_OPTIMIZATIONS": 1, "NUMBA_OPT": 0}  # for an empty cache
JAX_SCRIPT = """
from cramed_prob.cli.process import configure_process
with configure_process("paper"):
    import jax
    print(jax.jit(lambda x: x + 1)(1))
"""


def format_file_size_limit(byte_count):
    """Return statements after which a write beyond `byte_count` fails, as on a full disk."""
    return (
        "import resource, sys; sys.dont_write_bytecode = True; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({byte_count}, {byte_count}))"
    )


def test_closed_pipe_loses_no_output_file(
    run_cli_process, stub_statements, tables, roles, tmp_path
):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        completed = run_cli_process(
            *["run", *tables, *roles, "--bootstrap=40", "--out", tmp_path / "out"],
            setup=stub_statements
            + "from cramed_prob.parallel import mapping; mapping._PROGRESS_DELAY_SECONDS = 0",
            environment={"PYTHONUNBUFFERED": None},
            stdout=pipe,
            stderr=pipe,
        )
    assert completed.returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*OUTPUT_NAMES, "intervals.tsv"}


def test_read_only_install_and_home(run_cli_process, tables, roles, tmp_path):
    """Regular files block every cache directory, because permissions do not restrict root."""
    package = shutil.copytree(
        Path(cp.__file__).parent,
        tmp_path / "cramed_prob",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for path in list(package.rglob("__init__.py")):
        (path.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    unset_names = ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "PYTHONPYCACHEPREFIX"]
    unset_names += ["NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"]
    completed = run_cli_process(
        *["run", *tables, *roles, "--quiet", "--out", tmp_path / "out"],
        setup=f"import cramed_prob as cp; assert cp.__path__ == [{str(package)!r}]",
        environment=dict.fromkeys(unset_names)
        | FAST_COMPILATION
        | {"HOME": home, "PYTHONPATH": tmp_path},
        cwd=tmp_path,
    )
    assert (completed.returncode, completed.stderr) == (0, "")
    assert {path.name for path in (tmp_path / "out").iterdir()} == OUTPUT_NAMES


def test_full_disk_gives_one_message(run_cli_process, tables, roles, small_result, tmp_path):
    (output_path := tmp_path / "out").mkdir()
    cp.save(result_path := output_path / "result.nc", small_result)
    previous_content = result_path.read_bytes()
    completed = run_cli_process(
        *["run", *tables, *roles, "--quiet", "--out", output_path],
        setup=format_file_size_limit(8192),
        environment=FAST_COMPILATION | {"JAX_COMPILATION_CACHE_DIR": tmp_path / "jax"},
    )
    assert completed.stderr == f"Error: File too large: {str(result_path)!r}. Nothing was saved.\n"
    assert completed.returncode == 2
    assert list(output_path.iterdir()) == [result_path]
    assert result_path.read_bytes() == previous_content


def test_full_disk_is_detected_before_the_analysis(run_cli_process, tables, roles, tmp_path):
    completed = run_cli_process(
        "run", *tables, *roles, "--out", tmp_path / "out", setup=format_file_size_limit(0)
    )
    assert (completed.returncode, completed.stdout) == (2, "")
    assert completed.stderr.splitlines()[-1].startswith("Error: --out must be a writable directory")


@pytest.fixture
def run_jax_script(tmp_path):
    """Compile one function with `tmp_path` as JAX's cache; return the cache entries' sizes."""

    def run_script(setup=""):
        completed = subprocess.run(
            [sys.executable, "-c", setup + JAX_SCRIPT],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert (completed.stdout, completed.stderr) == ("2\n", "")
        return [path.stat().st_size for path in tmp_path.iterdir()]

    return run_script


def test_failed_write_leaves_no_jax_cache_entry(run_jax_script):
    assert run_jax_script(format_file_size_limit(100)) == []


def test_truncated_jax_cache_entry_is_replaced(run_jax_script, tmp_path):
    run_jax_script()
    for path in tmp_path.iterdir():
        os.truncate(path, 100)
    assert min(run_jax_script()) > 100
