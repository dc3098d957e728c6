"""The HTML of results in a notebook."""

from typing import TYPE_CHECKING

from cramed_prob.results import findings
from cramed_prob.results.contents import MAX_LISTED_TAXA, build_contents
from cramed_prob.results.overview import build_overview, rank_members
from cramed_prob.results.rendering import render_template

if TYPE_CHECKING:
    from cramed_prob.results.result import Result, Results

_MAX_MEMBERS = 10


def render_result(result: Result) -> str:
    return render_template("result.html", contents=build_contents(result))


def render_results(results: Results) -> str:
    members = [
        (name, findings.describe_selection(results[name]), render_result(results[name]))
        for name in rank_members(results)[:_MAX_MEMBERS]
    ]
    overview = build_overview(results, MAX_LISTED_TAXA, _MAX_MEMBERS, _MAX_MEMBERS)
    return render_template("results.html", overview=overview, members=members)
