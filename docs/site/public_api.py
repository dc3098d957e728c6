"""The public names, which the reference documents and tests/docs checks."""

import importlib
import inspect


def get_public_objects(module_name: str) -> dict[str, object]:
    """Return the exports of a module by full name, without its submodules."""
    module = importlib.import_module(module_name)
    names = sorted(module.__all__, key=str.lower)
    exports = {f"{module_name}.{name}": getattr(module, name) for name in names}
    return {name: value for name, value in exports.items() if not inspect.ismodule(value)}


def get_public_modules() -> list[str]:
    """Return the names of the package and of the submodules that it exports."""
    package = importlib.import_module("cramed_prob")
    exports = (getattr(package, name) for name in package.__all__)
    return [package.__name__, *(value.__name__ for value in exports if inspect.ismodule(value))]
