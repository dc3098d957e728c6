import numpy as np
import pytest
from pytest import approx

import cramed_prob as cp

pytestmark = pytest.mark.filterwarnings("ignore:The posterior has not converged")


@pytest.fixture(scope="module")
def posterior(result):
    return cp.sample_posterior(result, taxa="mediator", draws=500, chains=2)


def test_default_alternatives_give_small_shifts_in_large_sample(result, posterior):
    table = cp.prior_sensitivity(result, posterior).query("effect == 'nie'").set_index("prior")
    assert table.index.tolist() == ["baseline", "narrower", "wider", "sparser"]
    assert table["estimate"]["baseline"] == approx(np.median(posterior["posterior"]["nie"]))
    assert table["estimate"][:3].is_unique
    assert table["shift"].abs().max() < 0.3
    assert (table["mediation_probability"] > 0.95).all()


def test_extreme_priors_change_the_interval_and_the_probability(result, posterior):
    # Without the exposure and age, the noise is larger.
    priors = {"no terms": cp.Priors(outcome=cp.OutcomePriors(fixed=1e-4))}
    priors["sceptical"] = cp.Priors(outcome=cp.OutcomePriors(slab=1e25))
    table = cp.prior_sensitivity(result, posterior, priors=priors)
    baseline, no_terms, sceptical = table.query("effect == 'nie'").itertuples()
    baseline_width = baseline.upper - baseline.lower
    assert no_terms.shift == approx((no_terms.estimate - baseline.estimate) / baseline_width)
    assert no_terms.width == approx((no_terms.upper - no_terms.lower) / baseline_width)
    assert no_terms.width > 1
    assert sceptical.mediation_probability < 0.1 < 0.9 < baseline.mediation_probability


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": cp.Priors()}, "priors must map names to Priors; got a Priors"),
        ({"priors": {}}, "priors must map names .* got {}"),
        ({"priors": {"baseline": cp.Priors()}}, "got {'baseline': 'Priors'}"),
        ({"priors": {"wide": 2.0}}, "got {'wide': 'float'}"),
        ({"taxa": "null_taxon"}, "taxa 'null_taxon' are not in posterior.taxon"),
        ({"level": 2.0}, "level"),
    ],
)
def test_invalid_parameters_raise(result, posterior, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.prior_sensitivity(result, posterior, **options)


def test_posterior_of_another_result_raises(null_result, level_results, posterior):
    with pytest.raises(cp.InputError, match="another result"):
        cp.prior_sensitivity(null_result, posterior)
    with pytest.raises(cp.InputError, match="posterior must be a mapping"):
        cp.prior_sensitivity(level_results, posterior)
