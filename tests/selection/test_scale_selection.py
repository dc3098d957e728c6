"""Under `scale="auto"`, the choice of scale must not inflate the test of the outcome path."""

from dataclasses import replace

import numpy as np

import cramed_prob as cp
from cramed_prob.models.effects import transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection.data import Mediators, WorkingResponse
from cramed_prob.selection.pipeline import run_mediation_tests
from cramed_prob.selection.screening import screen_outcomes

SAMPLE_COUNT = 100


def simulate_mediators(taxon_count, rng):
    """Sparse, skewed counts, whose two scales are only moderately correlated."""
    shape = taxon_count, SAMPLE_COUNT
    counts = rng.negative_binomial(0.3, 0.001, shape) * (rng.random(shape) < 0.8)
    no_covariates = np.empty((SAMPLE_COUNT, 0))
    design = Design(np.arange(SAMPLE_COUNT) % 2.0, no_covariates, np.full(SAMPLE_COUNT, 10.0))
    return Mediators(
        counts.astype(float), design, no_covariates, IndependentSamples(counts.shape[1])
    )


def test_outcome_p_values_are_uniform_when_no_taxon_affects_the_outcome():
    rng = np.random.default_rng(0)
    data, outcomes = simulate_mediators(4, rng), list(rng.normal(size=(500, SAMPLE_COUNT)))
    procedure = replace(cp.CALIBRATED, screen=False, resamples=199, permute_exposure=False)
    with cp.computing(jobs=1):
        _, results = run_mediation_tests(
            data,
            list(map(WorkingResponse, outcomes)),
            IndependentSamples(SAMPLE_COUNT).create_folds(0),
            procedure,
            0.05,
            0,
        )
    p_values = np.concatenate([result.p_outcome for result in results])
    assert 0.035 < np.mean(p_values <= 0.05) < 0.063


def test_only_the_other_taxa_determine_the_scale_of_a_test():
    rng = np.random.default_rng(1)
    data = simulate_mediators(6, rng)
    log_abundance = transform_abundance(data.counts[0], data.design.log_depth, "log")
    outcome = 0.5 * log_abundance / log_abundance.std() + rng.normal(size=SAMPLE_COUNT)
    [screening] = screen_outcomes(
        data,
        [WorkingResponse(outcome)],
        IndependentSamples(SAMPLE_COUNT).create_folds(0),
        cp.CALIBRATED,
        np.ones(6, bool),
    )
    scales = [[each.scale for each in screening.distilled_outcomes[taxon]] for taxon in range(6)]
    assert screening.scale == "log"
    assert scales == [["counts", "log"]] + [["log"]] * 5
