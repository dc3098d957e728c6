"""The plain null scenario, and the number of replicates that null scenarios get."""

import compare_methods
import pytest
from scenarios import SCENARIOS


def test_plain_null_has_exposure_associated_taxa_and_no_mediator():
    scenario = SCENARIOS["null-plain"]
    study = scenario.simulate(seed=9000)
    assert scenario.table is None
    assert study.counts.shape == (100, 40)
    assert study.truth["moved"].sum() == 6
    assert study.mediators == []


@pytest.mark.parametrize(("replicates", "expected"), [(None, [1000, 100, 100, 100]), (7, [7] * 4)])
def test_default_method_gets_1000_null_replicates(replicates, expected, monkeypatch, tmp_path):
    pending = {}
    monkeypatch.setattr(compare_methods, "_run_pending", lambda tasks, *_: pending.update(tasks))
    scenarios, methods = ["null-plain", "paper-n50-m100"], ["cramed", "hima"]
    compare_methods.main(scenarios, methods, replicates=replicates, out=tmp_path)
    replicate_counts = [
        sum(name == scenario and method in queued for (_, name), queued in pending.items())
        for scenario in scenarios
        for method in methods
    ]
    assert replicate_counts == expected
