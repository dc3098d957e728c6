"""The size and the text layout of every figure, for every kind of result."""

import io
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import cramed_prob as cp

from . import cases

CASES_BY_PLOT = {  # besides "special names": the cases that change the plot's layout
    "evidence": ["many mediators"],
    "probabilities": ["many mediators", "no mediator"],
    "taxon": ["small units", "binary", "numeric exposure", "unidentified"],
    "differences": ["many mediators", "no close taxon", "unidentified"],
    "checks": ["small units", "binary", "nothing tested"],
    "rootogram": ["closest taxon"],
    "quantile_residuals": ["no mediator"],
    "chord": ["many mediators", "no mediator"],
    "heatmap": ["many mediators", "format 1"],
    "forest": [
        "many mediators",
        "small units",
        "nothing tested",
        "unidentified",
        "sets",
        "format 1",
    ],
    "shares": ["many mediators", "small units", "no mediator", "format 1"],
}
PLOTS = {
    name: lambda case, name=name: getattr(cp.plots, name)(case.result) for name in CASES_BY_PLOT
} | {
    "forest": lambda case: cp.plots.forest(*case),
    "shares": lambda case: cp.plots.shares(*case),
}
POSTERIOR_PLOTS = {
    "densities": lambda case: cp.plots.densities(case.result, case.posterior),
    "joint": lambda case: cp.plots.joint(case.result, case.posterior),
    "sampler": lambda case: cp.plots.sampler(case.posterior, case.result),
}


@pytest.fixture
def check_layout(monkeypatch):
    """Render a figure, and check the text that the renderer draws."""
    texts, draw = [], Text.draw
    monkeypatch.setattr(
        Text, "draw", lambda text, renderer: (texts.append(text), draw(text, renderer))
    )

    def check_figure(figure):
        assert isinstance(figure, Figure)
        assert figure.get_figwidth() <= 7.2 and figure.get_figheight() <= 9.7
        FigureCanvasAgg(figure).draw()
        drawn_texts = [
            text for text in dict.fromkeys(texts) if text.get_visible() and text.get_text()
        ]
        assert drawn_texts
        # An annotation's own extent would include its line.
        boxes = {text: Text.get_window_extent(text) for text in drawn_texts}
        page = figure.bbox.padded(1)
        assert not [t for t, box in boxes.items() if not page.contains(*box.min)]
        assert not [t for t, box in boxes.items() if not page.contains(*box.max)]
        assert not [t for t in drawn_texts if t.get_fontsize() < 6 or t.get_parse_math()]
        axis_aligned = [text for text in drawn_texts if text.get_rotation() % 90 == 0]
        pairs = combinations(axis_aligned, 2)
        assert not [(a, b) for a, b in pairs if boxes[a].padded(-0.5).overlaps(boxes[b])]

    return check_figure


@pytest.mark.parametrize(
    ("plot", "case"),
    [(plot, case) for plot, names in CASES_BY_PLOT.items() for case in ["special names", *names]],
)
def test_text_is_within_figure_and_does_not_overlap(check_layout, plot, case):
    check_layout(PLOTS[plot](cases.CASES[case]()))


@pytest.mark.parametrize("case", ["special names", "unidentified"])
@pytest.mark.parametrize("plot", POSTERIOR_PLOTS)
def test_posterior_plot_layout(check_layout, plot, case):
    check_layout(POSTERIOR_PLOTS[plot](cases.CASES[case]()))


@pytest.mark.parametrize("plot", ["zeros", "outcome_residuals"])
def test_model_check_layout(check_layout, plot):
    check_layout(getattr(cp.plots, plot)(cases.build_special_names_case().result))


@pytest.mark.parametrize("plot", ["chord", "heatmap"])
def test_layout_with_many_outcomes(check_layout, plot):
    check_layout(getattr(cp.plots, plot)(cases.build_scan(30 if plot == "heatmap" else 4)))


@pytest.mark.parametrize("proportion", [0, 0.3])
def test_upset_layout_with_many_methods(check_layout, proportion):
    rng = np.random.default_rng(0)
    methods = [*cp.METHODS, cases.MATHTEXT]
    selections = {name: np.flatnonzero(rng.random(300) < proportion) for name in methods}
    check_layout(cp.plots.upset(cases.build_comparison(selections, 300)))


@pytest.mark.parametrize("recall", [[0.2, 0.6, 1], [np.nan] * 3])
def test_power_layout(check_layout, recall):
    check_layout(cp.plots.power(cases.build_power_table(recall)))


def test_caller_rc_params_are_neither_used_nor_changed(check_layout):
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "axes.labelsize": 25}):
        before = dict(matplotlib.rcParams)
        figure = cp.plots.forest(*cases.build_special_names_case())
        assert dict(matplotlib.rcParams) == before
    check_layout(figure)


def test_pdf_has_no_type_3_font():
    file = io.BytesIO()
    cp.plots.forest(*cases.build_special_names_case()).savefig(file, format="pdf")
    assert b"/CIDFontType2" in file.getvalue() and b"/Type3" not in file.getvalue()


def test_notebook_png_does_not_need_pyplot():
    figure = cp.plots.zeros(cases.build_typical_case().result)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert figure.canvas.manager is None
