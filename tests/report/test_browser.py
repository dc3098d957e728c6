"""The page in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

import cramed_prob as cp

from ..plots import cases


def build_many_outcomes_case():
    return cases.Case(cp.Results({"weight": cases.build_many_mediators_case().result}))


PAGES = {
    "special names": (cases.build_special_names_case, 10),
    "many outcomes": (build_many_outcomes_case, 2),
}  # with the number of figures


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    """Return a function that runs `probe.js` on a page, in a narrow window with no network."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CRAMED_REQUIRE_SHARED") else pytest.skip)("needs chromium")
    probe, states = Path(__file__).with_name("probe.js").read_text(), {}

    def run_probe(name):
        if name not in states:
            path = tmp_path_factory.mktemp("page") / "report.html"
            result, bootstrap, posterior = PAGES[name][0]()
            with pytest.MonkeyPatch.context() as monkeypatch:
                if name == "many outcomes":  # the other page has every figure of a section
                    monkeypatch.setattr("cramed_prob.report.page._MAX_ILLUSTRATED", 0)
                cp.write_report(path, result, bootstrap=bootstrap, posterior=posterior)
            page = path.read_text("utf-8").replace("<title>", f"<script>{probe}</script><title>", 1)
            path.write_text(page, "utf-8")
            command = [
                chromium, "--headless", "--no-sandbox", "--disable-gpu", "--window-size=500,900",
                "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                f"--user-data-dir={path.parent / 'profile'}", "--dump-dom", path.as_uri(),
            ]  # fmt: skip
            dump = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout
            states[name] = json.loads(unquote(re.search(rb"<title>(.*?)</title>", dump)[1]))
        return states[name]

    return run_probe


@pytest.mark.parametrize("name", PAGES)
def test_page_loads_without_external_resources(open_page, name):
    state = open_page(name)
    assert state["errors"] == []
    assert len(state["images"]) == PAGES[name][1] and all(state["images"])
    assert state["urls"] == (state["sections"] if name == "many outcomes" else [])
    assert state["overflow"] == 0


def test_names_are_escaped(open_page):
    state = open_page("special names")
    assert not state["injected"] and state["scripts"] == 2  # the page's and the probe
    assert set(cases.SPECIAL_TAXA) <= set(state["names"])
    assert cases.SPECIAL_OUTCOME in state["title"]


@pytest.mark.parametrize(("heading", "column"), [("NIE", "nie"), ("p zidCRT", "p_outcome")])
def test_numbers_sort_by_value_with_missing_ones_last(open_page, heading, column):
    values = cases.build_many_mediators_case().result.table[column][:50]
    for click, ascending in zip(
        open_page("many outcomes")["sorted"][heading], [True, False], strict=True
    ):
        taxa = [name.split("(")[1][:-1] for name in click["names"][:50]]
        assert taxa == values.sort_values(ascending=ascending).index.tolist()
        assert click["cells"][50:] == ["-"] * 9


def test_names_sort_naturally(open_page):
    ascending, descending = (
        click["names"] for click in open_page("special names")["sorted"]["Taxon"]
    )
    assert [name for name in ascending if name.startswith("otu")] == [
        f"otu{n}" for n in range(10, 60)
    ]
    assert descending == ascending[::-1]


def test_search_matches_elided_part_of_sequence(open_page):
    matches, cleared = open_page("special names")["matches"]
    assert matches == [cases.SEQUENCES[1]] and len(cleared) == 59
