"""`Procedure`: its defaults, its validation, and what its settings switch."""

import pickle
from dataclasses import asdict, fields, replace

import numpy as np
import pytest

import cramed_prob as cp
from cramed_prob.models.mediator import Design
from cramed_prob.report.methods import describe_methods
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection import zidcrt
from cramed_prob.selection.data import Mediators, WorkingResponse
from cramed_prob.selection.pipeline import run_mediation_tests


def test_omitted_fields_come_from_the_named_preset():
    procedure = cp.Procedure("calibrated", adjustment="by")
    assert (procedure.scale, procedure.studentise, procedure.resamples) == ("auto", True, None)
    assert procedure == replace(cp.CALIBRATED, adjustment="by")
    assert cp.Procedure("paper").resamples == 100
    assert cp.Procedure("custom") == replace(cp.PAPER, name="custom")


def test_given_fields_override_the_preset_even_if_none_or_false():
    settings = asdict(cp.PAPER) | {"name": "calibrated"}
    procedure = cp.Procedure(**settings)
    assert asdict(procedure) == settings
    assert pickle.loads(pickle.dumps(procedure)) == procedure
    assert cp.Procedure("paper", resamples=None).resamples is None


@pytest.mark.parametrize("name", [field.name for field in fields(cp.Procedure)][1:])
def test_invalid_value_raises_an_error_that_names_field_and_value(name):
    with pytest.raises(cp.InputError, match=f"{name} .*'no'"):
        cp.Procedure("calibrated", **{name: "no"})


def test_procedure_of_the_wrong_type_raises_input_error(analyse_small):
    with pytest.raises(cp.InputError, match=r"procedure is \['paper'\]"):
        analyse_small(procedure=["paper"])


@pytest.mark.parametrize("scale", ["log", "auto"])
def test_paper_procedure_keeps_its_test_on_another_scale(analyse_small, monkeypatch, scale):
    monkeypatch.delattr(zidcrt, "build_pooled_test")
    result = analyse_small(procedure="paper", scale=scale, resamples=500)
    assert "by_abundance" in result.mediators
    assert any(f"scale='{scale}' extends the published test" in note for note in result.notes)
    assert "the published slope" in describe_methods(result, None, None, 0.95)


def test_published_test_holds_its_size_on_the_log_scale():
    """The depth varies 30-fold, so null draws that ignored it would have the wrong variance."""
    rng, sample_count = np.random.default_rng(0), 100
    no_covariates = np.empty((sample_count, 0))
    design = Design(
        np.arange(sample_count) % 2.0, no_covariates, rng.uniform(7, 10.5, sample_count)
    )
    predictors = design.compute_predictors(np.tile([-4.0, 0.5, -9.0, 0.0, 1.5], (50, 1)))
    counts = cp.PAPER.mediator_family.draw_values(predictors, rng)
    _, results = run_mediation_tests(
        Mediators(counts, design, no_covariates, IndependentSamples(counts.shape[1])),
        list(map(WorkingResponse, rng.normal(size=(8, sample_count)))),
        IndependentSamples(sample_count).create_folds(0),
        cp.Procedure("paper", scale="log", screen=False, resamples=99),
        0.05,
        0,
    )
    assert 0.015 < np.mean([result.p_outcome <= 0.05 for result in results]) < 0.09
