"""Every test sets `CRAMED_DIABIMMUNE`, to a local file or to a loopback server."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
import rdata

import cramed_prob as cp
from cramed_prob.datasets import download

SAMPLES = pd.Index(["sample1", "sample2", "sample3"], dtype=object)
COUNTS = pd.DataFrame({"a": [1, 0, 5], "b": [2, 7, 0]}, SAMPLES)


@pytest.fixture
def source_file(tmp_path, monkeypatch):
    """A small substitute for the authors' R file, with its checksum pinned."""
    path = tmp_path / "served" / "Infant.rda"
    path.parent.mkdir()
    rdata.write_rda(path, {"Infant": COUNTS.astype("int32")})
    monkeypatch.setattr(download, "_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    return path


@pytest.fixture
def requests(source_file, monkeypatch):
    """The request paths received by a loopback server of `source_file`."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=source_file.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CRAMED_DIABIMMUNE", f"http://127.0.0.1:{server.server_port}/Infant.rda")
        yield paths
        server.shutdown()


def test_download_is_repeated_only_if_cache_is_corrupt(requests, tmp_path):
    for _ in range(2):
        assert cp.read_counts(cp.datasets.diabimmune(tmp_path / "cache")).sum().sum() == 15
    assert requests == ["/Infant.rda"]
    (tmp_path / "cache" / "Infant.rda").write_bytes(b"truncated")
    assert cp.read_counts(cp.datasets.diabimmune(tmp_path / "cache")).sum().sum() == 15
    assert len(requests) == 2


def test_download_with_wrong_checksum_is_not_cached(requests, source_file, tmp_path):
    rdata.write_rda(source_file, {"Infant": COUNTS.astype("int32") + 1})
    with pytest.raises(cp.InputError, match=r"SHA256.*CRAMED_DIABIMMUNE"):
        cp.datasets.diabimmune(tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_download_error_names_environment_variable(requests, source_file, tmp_path):
    source_file.unlink()
    with pytest.raises(cp.InputError, match=r"404.*CRAMED_DIABIMMUNE"):
        cp.datasets.diabimmune(tmp_path / "cache")


def test_local_file_is_verified(source_file, monkeypatch):
    monkeypatch.setenv("CRAMED_DIABIMMUNE", str(source_file))
    assert cp.read_counts(cp.datasets.diabimmune()).sum().sum() == 15
    source_file.write_bytes(b"different content")
    with pytest.raises(cp.InputError, match=r"CRAMED_DIABIMMUNE.*must have SHA256 \w{64}; got"):
        cp.datasets.diabimmune()
    source_file.unlink()
    with pytest.raises(cp.InputError, match="existing file; got"):
        cp.datasets.diabimmune()


def test_authors_file_matches_published_counts(shared, monkeypatch):
    directory = shared / "studies" / "diabimmune"
    monkeypatch.setenv("CRAMED_DIABIMMUNE", str(directory / "Infant.rda"))
    study = cp.datasets.diabimmune()
    counts = cp.read_counts(study)
    expected = pd.read_csv(directory / "counts.tsv.gz", sep="\t", index_col=0).T
    assert counts.shape == (1098, 6287)
    actual = counts.loc[expected.index, expected.columns.astype(str)]
    assert (actual.values == expected.values).all()
    assert study.metadata.groupby("csection")["subjectid"].nunique().tolist() == [36, 4]
    assert study.taxonomy["phylum"]["533624"] == "Firmicutes"
