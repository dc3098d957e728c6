"""The docstrings of the public names: their sections, and their examples."""

import doctest
import inspect
import re
import runpy
from contextlib import chdir
from pathlib import Path

import pytest
from public_api import get_public_modules, get_public_objects

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
# Names, a type (optional for **options) and an indented description.
PARAMETER_ENTRY = re.compile(r"^(\w[\w, ]*(?= : \S)|\*+\w+).*\n +\S", re.MULTILINE)
PUBLIC_OBJECTS = {
    name: value
    for module_name in get_public_modules()
    for name, value in get_public_objects(module_name).items()
}
FUNCTIONS = {
    name: value
    for name, value in PUBLIC_OBJECTS.items()
    if callable(value) and not inspect.isclass(value)
}
CLASSES = {name: value for name, value in PUBLIC_OBJECTS.items() if inspect.isclass(value)}
DOCTESTS = {  # including those of methods and properties
    test.name: test
    for name, value in (FUNCTIONS | CLASSES).items()
    for test in doctest.DocTestFinder().find(value, name, globs={})
    if test.examples
}


@pytest.fixture(scope="session")
def example_globals(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("example_setup")):
        return runpy.run_path(DOCS_DIRECTORY / "site" / "example_setup.py")


def parse_sections(function):
    """Return the text of each numpydoc section, by heading."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.getdoc(function) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", DOCTESTS)
def test_example_passes(name, example_globals, tmp_path, monkeypatch, request):
    test = DOCTESTS[name]
    if "diabimmune(" in test.docstring:  # read the local copy: no test downloads
        local_copy = request.getfixturevalue("shared") / "studies" / "diabimmune" / "Infant.rda"
        monkeypatch.setenv("CRAMED_DIABIMMUNE", str(local_copy))
    # tests/plots renders every figure, which takes longer than building it.
    monkeypatch.setattr("cramed_prob.plots.canvas.Plot.savefig", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)
    test.globs, report = example_globals.copy(), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(test, out=report.append).failed == 0, "".join(report)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_documents_parameters_returns_and_examples(name):
    signature, sections = inspect.signature(FUNCTIONS[name]), parse_sections(FUNCTIONS[name])
    entries = PARAMETER_ENTRY.findall(sections.get("Parameters", ""))
    documented = [parameter.strip(" *") for entry in entries for parameter in entry.split(",")]
    assert sorted(documented) == sorted(signature.parameters)
    assert "Returns" in sections or signature.return_annotation is None
    assert ">>> " in sections.get("Examples", "")


def test_every_export_is_collected():
    expected = {"mediate", "Result", "plots.forest", "simulate.plasmode", "datasets.diabimmune"}
    assert {f"cramed_prob.{name}" for name in expected} <= PUBLIC_OBJECTS.keys()


def test_api_index_lists_every_top_level_name():
    index = (DOCS_DIRECTORY / "api.md").read_text(encoding="utf-8")
    names = {name.split(".")[1] for name in PUBLIC_OBJECTS}
    assert not {name for name in names if f"`{name}`" not in index}
