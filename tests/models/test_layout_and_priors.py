"""The order and the fixed values of the parameter vector, and the priors of its entries."""

import doctest

import numpy as np
import pytest

import cramed_prob as cp
from cramed_prob.models import mediator
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES


def test_entries_have_the_order_of_saved_files():
    layout = ParameterLayout(covariate_count=2)
    names = np.array(["a0", "a1", "ax", "ay", "g0", "g1", "gx", "gy", "log_phi"])
    assert layout.size == len(names) and names[layout.dispersion] == "log_phi"
    assert names[layout.exposure_slopes].tolist() == ["a1", "g1"]
    for prefix, terms in {"a": layout.abundance, "g": layout.absence}.items():
        named = [names[terms.intercept], names[terms.exposure], *names[terms.covariates]]
        assert named == names[terms.all].tolist() == [prefix + term for term in "01xy"]


@pytest.mark.parametrize(
    ("name", "has_zeros", "expected_name", "expected_values"),
    [
        ("zinb", True, "zinb", []),
        ("zinb", False, "nb", [-1e12, 0, 0]),
        ("nb", True, "nb", [-1e12, 0, 0]),
        ("zip", True, "zip", [np.log(1e18)]),
        ("zip", False, "poisson", [-1e12, 0, 0, np.log(1e18)]),
    ],
)
def test_fixed_entries_have_the_values_of_saved_files(
    design, name, has_zeros, expected_name, expected_values
):
    family = MEDIATOR_FAMILIES[name]
    layout = family.build_layout(design)
    free = layout.find_free_entries(np.array([has_zeros]))
    assert layout.fixed_values[~free[0]].tolist() == expected_values
    assert family.get_model_names(free, layout).tolist() == [expected_name]


@pytest.mark.parametrize("value", [0, -1.0, np.inf, np.nan, "wide"])
def test_invalid_prior_scale_raises_an_error_that_names_field_and_value(value):
    with pytest.raises(cp.InputError, match=f"gamma must .* got {value!r}"):
        cp.MediatorPriors(gamma=value)


def test_invalid_centre_intercepts_raises():
    with pytest.raises(cp.InputError, match="centre_intercepts is 'yes'"):
        cp.MediatorPriors(centre_intercepts="yes")


def test_priors_docstring_documents_every_field_and_its_example_runs():
    for name in vars(cp.MediatorPriors()):
        assert f"\n{name} : " in cp.MediatorPriors.__doc__
    results = doctest.testmod(mediator, extraglobs={"cp": cp})
    assert results.attempted > 0 and results.failed == 0
