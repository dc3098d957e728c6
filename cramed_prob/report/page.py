"""`write_report`: one self-contained HTML page."""

import os
from typing import Any, cast

from cramed_prob.core.atomic import write_atomically
from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_level
from cramed_prob.report import figures, methods
from cramed_prob.report.section import build_section
from cramed_prob.results.descriptions import describe_question
from cramed_prob.results.draws import collect_members, get_draws_by_method
from cramed_prob.results.overview import build_overview, rank_members
from cramed_prob.results.rendering import render_template
from cramed_prob.results.result import Result, Results
from cramed_prob.robustness.sensitivity import Sensitivity, sensitivity

MAX_ROWS = 1000  # of the tables of taxa, over the whole page
MIN_ROWS = 50  # of each table of taxa
_MAX_ILLUSTRATED = 6  # members with figures and a sensitivity analysis
_MAX_SECTIONS = 20
_MAX_FINDINGS = 200
_MAX_SENSITIVITY_TAXA = 12


def write_report(
    path: str | os.PathLike[str],
    result: Result | Results,
    *,
    bootstrap: Any = None,
    posterior: Any = None,
    level: float = 0.95,
) -> None:
    """Write the findings, figures, diagnostics and methods as one HTML file that needs no network.

    It runs ``sensitivity`` for the top 12 mediators. All else is read from the arguments.

    Parameters
    ----------
    path : str or path-like
        The file to write. An existing file is replaced only when the new one is complete.
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    bootstrap : xarray.Dataset or dict, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree or dict, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level of the intervals, in (0, 1).

    Returns
    -------
    None

    Examples
    --------
    >>> cp.write_report("report.html", result, bootstrap=boot)
    """
    check_level(level)
    members = collect_members(result, bootstrap, posterior)
    for member in members.values():
        for draws in get_draws_by_method(*member[1:]).values():
            check_level(level, draws["nde"].size)
    if isinstance(result, Results):
        members = {name: members[name] for name in _select_members(result)}
    illustrated = list(members)[:_MAX_ILLUSTRATED]
    max_rows = max(MIN_ROWS, MAX_ROWS // len(members))
    with write_atomically(path) as temporary:
        # The report's only estimation. Everything after it formats and renders.
        analyses = {name: _analyse_sensitivity(*members[name], level) for name in illustrated}
        sections = {
            name: build_section(*member, level, max_rows, analyses.get(name), name in illustrated)
            for name, member in members.items()
        }
        paragraph = methods.describe_methods(result, bootstrap, posterior, level)
        page = _render_page(result, sections, paragraph)
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _select_members(results: Results) -> list[str]:
    """Return the members that get a section, best first: of many, mainly those with mediators."""
    names = rank_members(results)
    if len(names) <= _MAX_SECTIONS:
        return names
    count = sum(bool(result.mediators) for result in results.values())
    return names[: min(max(count, _MAX_ILLUSTRATED), _MAX_SECTIONS)]


def _analyse_sensitivity(
    result: Result, bootstrap: Any, posterior: Any, level: float
) -> Sensitivity | InputError | None:
    """Return the top mediators' sensitivity, or the error that prevents it; None without any."""
    if not (taxa := result.mediators[:_MAX_SENSITIVITY_TAXA]):
        return None
    draws = max(1000, round(10 / (1 - level)))
    if bootstrap is None and posterior is None:  # no interval is shown, so few resamples suffice
        draws, level = 20, 0.5
    try:
        analysis = sensitivity(result, taxa=taxa, draws=draws, level=level, progress=False)
    except InputError as error:
        return error
    return cast(Sensitivity, analysis)


def _render_page(
    result: Result | Results, sections: dict[str, dict[str, Any]], methods_paragraph: str
) -> str:
    overview, images = None, []
    if isinstance(result, Results):
        overview = build_overview(result, _MAX_FINDINGS, len(result))
        images = figures.render_overview(result)
    members = list(result.values()) if isinstance(result, Results) else [result]
    return render_template(
        "page.html",
        title=describe_question(*members),
        overview=overview,
        overview_images=images,
        max_illustrated=_MAX_ILLUSTRATED,
        sections=sections,
        methods=methods_paragraph,
        settings=[f"{name}={value}" for name, value in vars(members[0].procedure).items()],
        versions=methods.describe_versions(),
    )
