"""Public studies, downloaded on first use and verified against a pinned checksum."""

import os
from pathlib import Path

import pooch
from platformdirs import user_cache_path

from cramed_prob.core.errors import InputError
from cramed_prob.io import CountTable, load_counts

_SOURCE_VARIABLE = "CRAMED_DIABIMMUNE"
_URL = (
    "https://raw.githubusercontent.com/liudoubletian/CRAmed/"
    "7e6483e183a2ea5ae1636a680482b1beb35368fd/data/Infant.rda"
)
_SHA256 = "3b11633f3f01363cf8d04b55f5fbdef7d2b0e00d03ae4ba278313ab215c8337d"


def diabimmune(cache: str | os.PathLike[str] | None = None) -> CountTable:
    """Load the CRAmed paper's infant study: 6,287 OTUs in 1,098 stool samples from 40 infants.

    The authors' ``Infant.rda`` (0.7 MB) is downloaded once. Set the environment variable
    ``CRAMED_DIABIMMUNE`` to a local path or another URL to use that instead. Reading the file
    requires the ``formats`` extra. The data are from Yassour et al. 2016, Science Translational
    Medicine 8:343ra81.

    Parameters
    ----------
    cache : str or os.PathLike, optional
        Directory for the download. By default, a subdirectory of the user's cache directory.

    Returns
    -------
    CountTable
        The counts with embedded metadata and taxonomy, so ``mediate`` needs no other table. The
        paper's exposure is ``csection`` and its outcome is ``weight_growth_pace_during_year_one``;
        ``subjectid`` identifies the infant.

    Raises
    ------
    InputError
        If the file is missing, cannot be downloaded, or has the wrong checksum.

    Examples
    --------
    >>> study = cp.datasets.diabimmune()  # doctest: +SKIP
    >>> study.values.shape  # doctest: +SKIP
    (1098, 6287)
    """
    source = os.environ.get(_SOURCE_VARIABLE) or _URL
    is_url = source.startswith(("https://", "http://"))
    return load_counts(_download_file(source, cache) if is_url else _verify_local_file(source))


def _download_file(url: str, cache: str | os.PathLike[str] | None) -> Path:
    cache = user_cache_path("cramed") / "datasets" if cache is None else Path(cache).expanduser()
    try:
        return Path(pooch.retrieve(url, f"sha256:{_SHA256}", "Infant.rda", cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {url} to the cache directory {cache}: {error} To use a local copy "
            f"of Infant.rda, set {_SOURCE_VARIABLE} to its path."
        ) from error


def _verify_local_file(source: str) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{_SOURCE_VARIABLE} must be a URL or an existing file; got {source!r}.")
    if (checksum := pooch.file_hash(str(path))) != _SHA256:
        raise InputError(f"{_SOURCE_VARIABLE}={source} must have SHA256 {_SHA256}; got {checksum}.")
    return path
