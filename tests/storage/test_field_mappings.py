import inspect
from types import SimpleNamespace

import pytest

import cramed_prob as cp
from cramed_prob.core.field_mapping import FieldMapping
from cramed_prob.effects.regression import TotalEffect
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.fitting.outcome import RegressionFit
from cramed_prob.posterior import priors
from cramed_prob.storage import layout
from cramed_prob.study.record import Contrast, Preparation

MAPPINGS = {
    cp.Procedure: layout.PROCEDURE_FIELDS,
    cp.MediatorPriors: priors.MEDIATOR_PRIOR_FIELDS,
    cp.OutcomePriors: priors.OUTCOME_PRIOR_FIELDS,
    Contrast: layout.CONTRAST_FIELDS,
    Preparation: layout.PREPARATION_FIELDS,
    MediatorFits: layout.MEDIATOR_FIT_ARRAYS,
    RegressionFit: layout.STANDARDISED_FIT_ARRAYS,
    TotalEffect: layout.REGRESSION_ARRAYS,
}


@pytest.mark.parametrize("record_type", MAPPINGS)
def test_mapping_covers_every_field(record_type):
    """A field with a default and no stored key would be reset silently on loading."""
    attributes = MAPPINGS[record_type].attribute_by_key.values()
    assert sorted(attributes) == sorted(inspect.signature(record_type).parameters)


def test_renamed_attribute_keeps_its_stored_key():
    mapping = FieldMapping("name refit", refit="should_refit")
    record = SimpleNamespace(name="paper", should_refit=True, unmapped=1)
    stored = mapping.encode_record(record)
    assert stored == {"name": "paper", "refit": True}
    assert mapping.decode_values(stored) == {"name": "paper", "should_refit": True}
