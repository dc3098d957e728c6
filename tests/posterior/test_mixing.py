"""The chains' dispersed starts, and the Monte Carlo error of P(any mediator)."""

import numpy as np
import pytest

import cramed_prob as cp
from cramed_prob.analysis import notes
from cramed_prob.models.outcome_families import NormalFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.posterior import classes
from cramed_prob.posterior.outcome_draws import ClassDraws, OutcomeProblem


@pytest.mark.parametrize("run_length", [1, 20])
def test_error_matches_the_spread_of_repeated_runs(run_length):
    rng = np.random.default_rng(0)
    runs = (rng.random((400, 4, 200 // run_length, 3)) < 0.2).repeat(run_length, 2)
    errors = np.array([classes.compute_any_error(run) for run in runs])
    expected = runs.any(-1).mean((1, 2)).std()
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(expected, rel=0.1)


def test_probability_of_any_mediator_is_stable_with_many_changed_taxa():
    """With 80 exposure-associated taxa, a chain seldom moves between no mediator and many."""
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(30), rng.normal(size=(30, 80))])
    y, evidence = rng.normal(size=30), np.full(80, 20.0)
    problem = OutcomeProblem(x, 80, NormalFamily(), OutcomePriors(), evidence, y)
    model = classes.JointModel(None, problem, np.full(80, 0.1))

    def compute_spread(*thinnings):
        runs = (classes.sample_joint_model(model, (4, 200), s, *thinnings) for s in range(4))
        return np.ptp([run.classes.is_mediator.any(-1).mean() for run in runs])

    assert compute_spread() < 0.15 < compute_spread([1])


@pytest.mark.parametrize(
    ("visit_count", "is_inverted", "expected"),
    [(2, False, True), (20, False, False), (2, True, False)],
)
def test_chains_that_seldom_allow_mediators_are_extended(visit_count, is_inverted, expected):
    has_mediators = np.tile((np.arange(200) % (200 // visit_count) == 5) != is_inverted, (4, 1))
    indicators, hyperparameters = has_mediators[..., None], {"has_mediators": has_mediators}
    draws = ClassDraws(indicators, indicators, None, None, None, hyperparameters)
    assert classes.compute_any_error(draws.is_mediator) < 1e-9
    assert (classes.estimate_length_factor(draws) > 1) == expected


@pytest.mark.parametrize(("error", "expected"), [(0.03, 0), (0.12, 1)])
def test_note_states_an_error_that_remains_large(monkeypatch, error, expected):
    monkeypatch.setattr(notes, "compute_any_error", lambda is_mediator: error)
    study = cp.simulate.paper_design(60, 25)
    roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"}
    result = cp.mediate(study.counts, study.metadata, **roles, progress=False)
    assert sum("Monte Carlo standard error" in note for note in result.notes) == expected
