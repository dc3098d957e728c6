"""Sphinx configuration. The source directory is the repository's root, so relative links hold."""

import inspect
import logging
import re
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path

from sphinx.application import Sphinx

SITE_DIRECTORY = Path(__file__).parent
sys.path.insert(0, str(SITE_DIRECTORY))

from public_api import get_public_modules, get_public_objects  # noqa: E402

_metadata = tomllib.loads((SITE_DIRECTORY.parents[1] / "pyproject.toml").read_text())["project"]
project, release = _metadata["name"], _metadata["version"]

logging.getLogger("arviz").setLevel(logging.WARNING)  # it logs its backends on import

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/**.md",
    "models/*.md",
    "notebooks/*.ipynb",
    "tests/data/**/README.md",
]
exclude_patterns = [".*", "build"]

nb_execution_mode = "off"
myst_heading_anchors = 4
highlight_language = "none"
default_role = "literal"

autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
add_module_names = False
python_maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False

# The glob adds every page that is not listed before it.
_NAVIGATION = """
```{toctree}
:caption: Manual
:glob:
:hidden:

docs/site/notebooks
docs/files
docs/designs
docs/clusters
docs/outcomes
docs/abundances
docs/interaction
docs/procedures
docs/results
docs/uncertainty
docs/plots
docs/sensitivity
docs/*
docs/site/models
```

```{toctree}
:caption: Reference
:hidden:

docs/site/reference
CHANGELOG
```

```{toctree}
:caption: Test data
:glob:
:hidden:

tests/data/**/README
```
"""
_DIRECTORY_LINK = re.compile(r"\]\((?:\.\./)*(models|notebooks)/?\)")


def build_directive(name: str, value: object) -> str:
    """Return the reStructuredText that documents one public object."""
    if inspect.isclass(value):
        return f".. autoclass:: {name}"
    if callable(value):
        return f".. autofunction:: {name}"
    description = f"``{value!r}``"
    if isinstance(value, Mapping):
        description = "A mapping with the keys " + ", ".join(f'``"{key}"``' for key in value) + "."
    return f".. py:data:: {name.rpartition('.')[2]}\n\n   {description}"


def build_reference_section(module_name: str) -> str:
    directives = [build_directive(*item) for item in get_public_objects(module_name).items()]
    body = "\n\n".join([f".. py:module:: {module_name}", *directives])
    return f"\n## `{module_name}`\n\n```{{eval-rst}}\n{body}\n```\n"


def transform_source(app: Sphinx, document_name: str, source: list[str]) -> None:
    """Add what a repository viewer could not render, and link directories to their index pages."""
    source[0] = _DIRECTORY_LINK.sub(r"](/docs/site/\1.md)", source[0])
    if document_name == root_doc:
        source[0] += _NAVIGATION
    elif document_name == "docs/site/reference":
        source[0] += "".join(map(build_reference_section, get_public_modules()))


def write_index_page(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", transform_source)
    app.connect("build-finished", write_index_page)
