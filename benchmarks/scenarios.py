"""The simulated studies on which the methods are compared.

    scenario = SCENARIOS["plasmode-log"]
    study = scenario.simulate(seed=0)
    cp.mediate(study.counts, study.metadata, **scenario.options)

Only the `confounded-*` scenarios violate a causal assumption; `CONFOUNDINGS` says which. In all
others a method should control its error rate, although several violate its statistical model.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from studies import get_paths

import cramed_prob as cp
from cramed_prob.simulate import Simulated, paper_design, plasmode
from cramed_prob.simulate.record import build_numbered_index, build_truth_table

FIRST_TUNING_SEED = 9000  # results from this seed up are never reported
STRENGTHS = (0.5, 1, 2)
CONFOUNDINGS = {
    "A1": "unmeasured confounding of exposure and outcome",
    "A2": "unmeasured confounding of taxa and outcome",
    "A3": "unmeasured confounding of exposure and taxa",
    "A4": "unmeasured confounding of taxa and outcome, induced by the exposure",
}
_COLUMNS = {"exposure": "exposure", "outcome": "outcome"}


@dataclass(frozen=True)
class Scenario:
    """A simulator, called as `simulate(seed=...)`, and the options with which to analyse it."""

    simulate: Callable[..., Simulated]
    options: Mapping[str, Any]
    table: Path | None = None  # the real counts that a plasmode requires

    @property
    def is_available(self) -> bool:
        return self.table is None or self.table.is_file()


def _build_paper(samples: int, taxa: int, **design: Any) -> Scenario:
    """Build a scenario analysed as in the paper, with each sample's total count as its depth."""
    return Scenario(partial(paper_design, samples, taxa, **design), _COLUMNS)


def _build_plasmode(study: str = "kim_adenoma", samples: int = 200, **design: Any) -> Scenario:
    table = get_paths(study)[0]
    options: dict[str, Any] = _COLUMNS | {"depth": "depth"}
    if design.get("confounding"):
        options["covariates"] = ["confounder"]

    def simulate_study(seed: int, **changes: Any) -> Simulated:
        return plasmode(_read_counts(table), samples, seed=seed, **design | changes)

    return Scenario(simulate_study, options, table=table)


def _transform_outcome(scenario: Scenario, transform: Callable[[pd.Series], pd.Series]) -> Scenario:
    """Apply a monotone `transform`. The mediators stay the same; their true effects become NaN."""

    def simulate_study(seed: int) -> Simulated:
        study = scenario.simulate(seed=seed)
        outcome = transform(study.metadata["outcome"])
        truth = study.truth.assign(nie=np.nan, niea=np.nan, niep=np.nan)
        return Simulated(study.counts, study.metadata.assign(outcome=outcome), truth, np.nan)

    return Scenario(simulate_study, scenario.options, scenario.table)


def _build_null(moved_only: int, drivers_only: int, **design: Any) -> Scenario:
    return _build_plasmode(mediators=0, moved_only=moved_only, drivers_only=drivers_only, **design)


def simulate_plain_null(seed: int, sample_count: int = 100, taxon_count: int = 40) -> Simulated:
    """Draw ZINB taxa, 6 changed threefold by the exposure, and outcome = exposure + N(0, 1)."""
    rng = np.random.default_rng(seed)
    exposure = rng.permutation(np.arange(sample_count) % 2)
    depth = rng.integers(10_000, 30_000, sample_count)
    log_fold_change = np.zeros(taxon_count)
    log_fold_change[:6] = np.log(3) * rng.choice([-1, 1], 6)
    log_proportion = rng.uniform(-7.5, -5, taxon_count) + exposure[:, None] * log_fold_change
    mean, phi = depth[:, None] * np.exp(log_proportion), rng.uniform(0.5, 3, taxon_count)
    is_present = rng.random(mean.shape) >= rng.uniform(0.1, 0.5, taxon_count)
    counts = rng.negative_binomial(phi, phi / (phi + mean)) * is_present
    outcome = exposure + rng.normal(size=sample_count)

    samples = build_numbered_index("sample", sample_count)
    taxa = build_numbered_index("taxon", taxon_count)
    metadata = pd.DataFrame({"exposure": exposure, "outcome": outcome, "depth": depth}, samples)
    beta, shifts = np.zeros(taxon_count), np.zeros((taxon_count, 2))
    truth = build_truth_table(taxa, log_fold_change != 0, beta, shifts)
    return Simulated(pd.DataFrame(counts, samples, taxa), metadata, truth, 1.0)


@cache
def _read_counts(table: Path) -> pd.DataFrame:
    return cp.read_counts(table)


SCENARIOS: dict[str, Scenario] = {
    **{f"paper-n{n}-m{m}": _build_paper(n, m) for m in (100, 1000) for n in (100, 200)},
    "paper-n50-m100": _build_paper(50, 100),
    "paper-percell-n100-m100": _build_paper(100, 100, per_cell=True),
    **{
        f"{family}-n{n}-m100": _build_paper(n, 100, family=family)
        for family in ("hurdle-nb", "hurdle-poisson")
        for n in (100, 200)
    },
    **{
        f"confounded-{kind}-h{h}": _build_paper(100, 100, confounding=kind, strength=h)
        for kind in CONFOUNDINGS
        for h in STRENGTHS
    },
    "plasmode-log": _build_plasmode(),
    "plasmode-counts": _build_plasmode(scale="counts"),
    "plasmode-confounder": _build_plasmode(confounding=1),
    "plasmode-depth": _build_plasmode(depth_ratio=3),
    "plasmode-bloom": _build_plasmode(bloom=5),
    "plasmode-correlated": _build_plasmode(correlated=True),
    "plasmode-skewed": _build_plasmode(noise="skewed"),
    "plasmode-heteroscedastic": _build_plasmode(noise="heteroscedastic"),
    "plasmode-n50": _build_plasmode(samples=50),
    "plasmode-diabimmune-log": _build_plasmode("diabimmune", taxa=200),
    "plasmode-sparse-infants": _build_plasmode("he_infants", confounding=1, loss=0.3),
    "plasmode-sparse-families": _build_plasmode("jacobs_families", 90, confounding=1, loss=0.3),
    "plasmode-heavy-tailed": _build_plasmode(
        scale="counts", confounding=1, loss=0.3, noise="skewed"
    ),
    "plasmode-gradient-30": _build_plasmode(gradient=True, moved_only=46, fold=3),
    "plasmode-gradient-60": _build_plasmode(gradient=True, moved_only=97, fold=3),
    "plasmode-small-effects": _build_plasmode(
        mediators=15, moved_only=15, drivers_only=25, effect=(0.1, 0.25)
    ),
    "plasmode-t2": _build_plasmode(noise="t"),
    "plasmode-tied": _transform_outcome(_build_plasmode(), lambda y: y.clip(lower=y.median())),
    "plasmode-mixed-scales": _build_plasmode(scale="mixed"),
    "plasmode-strong-confounder": _build_plasmode(confounding=3),
    "plasmode-binary": _transform_outcome(_build_plasmode(), lambda y: 1 * (y > y.median())),
    "plasmode-lone": _build_plasmode(mediators=1),
    "null-plain": Scenario(simulate_plain_null, _COLUMNS | {"depth": "depth"}),
    "null-nothing-moves": _build_null(moved_only=0, drivers_only=10),
    "null-outcome-follows-nothing": _build_null(moved_only=10, drivers_only=0),
    "null-disjoint": _build_null(moved_only=10, drivers_only=10),
    "null-bloom": _build_null(moved_only=0, drivers_only=10, bloom=5),
}
