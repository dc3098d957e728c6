"""The software versions that saved files, reports and checkpoint keys record."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_DISTRIBUTIONS = "cramed-prob numpy scipy pandas jax jaxlib numpyro numba arviz matplotlib"


def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the distributions that results depend on, by name."""
    versions = dict.fromkeys(_DISTRIBUTIONS.split(), "unknown")
    for name in versions:
        with suppress(PackageNotFoundError):  # such as a source tree that is not installed
            versions[name] = version(name)
    return versions | {"python": platform.python_version()}
