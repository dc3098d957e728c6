"""Imports point one way, and the command starts without the heavy libraries."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "cramed_prob"

# A module may import from its own entry, and from the lines above it.
LAYERS = [
    ["core"],
    ["parallel", "resampling"],
    ["models"],
    ["fitting"],
    ["selection", "io"],
    ["study", "datasets"],
    ["effects"],
    ["results"],
    ["posterior"],
    ["analysis"],
    ["robustness", "comparators", "simulate", "storage"],
    ["plots"],
    ["report"],
    ["cli"],
    ["__main__"],
]
RANK = {entry: rank for rank, layer in enumerate(LAYERS) for entry in layer}
ARRAYS_ONLY = ("models", "fitting", "selection")


def find_layer(module):
    """Its most specific entry in LAYERS."""
    matches = [entry for entry in RANK if f"{module}.".startswith(f"{entry}.")]
    assert matches, f"{module} is not in LAYERS"
    return max(matches, key=len)


def iterate_imports(node):
    """The names imported at run time, at any depth."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "write imports in full"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from iterate_imports(child)


@pytest.fixture(scope="module")
def imports():
    """(module, the name that it imports), for all modules but the package's own front."""
    return [
        (".".join(path.relative_to(PACKAGE).with_suffix("").parts), name)
        for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})
        for name in iterate_imports(ast.parse(path.read_text(encoding="utf-8")))
    ]


def test_imports_point_one_way(imports):
    wrong = []
    for module, name in imports:
        if name.partition(".")[0] == "cramed_prob":
            # The package's front exports all that lies below the command.
            source, target = find_layer(module), find_layer(name.partition(".")[2] or "report")
            if source != target and RANK[target] >= RANK[source]:
                wrong.append(f"{module} imports {name}")
    assert not wrong, "\n".join(wrong)


def test_modules_have_no_import_cycle(imports):
    graph = {module: set() for module, _ in imports}
    for module, name in imports:
        path = name.removeprefix("cramed_prob.")
        graph[module] |= {path, path.rpartition(".")[0]} & graph.keys()
    assert "results.summary" in graph["results.result"]
    graphlib.TopologicalSorter(graph).prepare()


def test_package_has_no_top_level_modules():
    assert {path.stem for path in PACKAGE.glob("*.py")} == {"__init__", "__main__"}


def test_the_numerical_core_knows_no_labelled_data(imports):
    labelled = [(m, name) for m, name in imports if name.startswith(("pandas", "xarray", "arviz"))]
    assert labelled
    assert not [(module, name) for module, name in labelled if find_layer(module) in ARRAYS_ONLY]


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]], ids=" ".join)
def test_help_imports_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cramed_prob", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Usage" in done.stdout and "typer" in loaded
    assert not loaded & {"jax", "numpyro", "numba", "pandas", "matplotlib"}


def test_default_command_imports_no_library_that_it_does_not_use(tmp_path):
    arguments = ["-X", "importtime", "-m", "cramed_prob", "demo", "--quiet", "--out", tmp_path]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "matplotlib" in loaded
    assert not loaded & {"jax", "arviz", "scipy.stats._stats_py"}
