"""Error rate, power and coverage with exposure-by-taxon interaction and with subgroups.

    python benchmarks/interaction.py [SCENARIO ...] [--procedure bayesian] [--replicates 200]

Scenarios may be globs. One named `*-off` is analysed with `interaction=False`, and one named
`*-on` with `interaction=True`. Intervals are the result's own.
"""

import fnmatch
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from replicates import format_means, run_replicates
from scenarios import SCENARIOS

import cramed_prob as cp
from cramed_prob.simulate import ClusterDesign, Simulated

_STRONG = {"mediators": 2, "effect": (0.8, 1.2), "drivers_only": 0}
_SURVIVAL = {"outcome_family": "survival", "censoring": 0.5}
_CLUSTERS = {"clusters": ClusterDesign(size=4)}
_DESIGNS: dict[str, dict[str, Any]] = {
    "none": {},
    "exposed": {"active_in": "exposed", **_STRONG},
    "unexposed": {"active_in": "unexposed", **_STRONG},
    "exposed-weak": {"active_in": "exposed"},
    "exposed-survival": {"active_in": "exposed", **_STRONG, **_SURVIVAL},
    "exposed-clusters": {"active_in": "exposed", **_STRONG, **_CLUSTERS},
    "subgroups-equal": {"subgroup_ratio": 1.0},
    "subgroups": {"subgroup_ratio": 0.0, **_STRONG},
    "subgroups-survival": {"subgroup_ratio": 0.0, **_STRONG, **_SURVIVAL},
    "subgroups-clusters": {"subgroup_ratio": 0.0, **_STRONG, **_CLUSTERS},
}
_MODES = {"": "auto", "-off": False, "-on": True}
_NAMES = {name + suffix: (name, mode) for name in _DESIGNS for suffix, mode in _MODES.items()}


def list_intervals(study: Simulated, result: cp.Result) -> list[tuple[str, float, float, float]]:
    """Return the name, the true value and the limits of each interval that is scored."""
    truth, limits = study.truth, result.table[["nie_lower", "nie_upper"]]
    taxa = limits.index.intersection(study.mediators)
    intervals = [("nie", truth.at[taxon, "nie"], *limits.loc[taxon]) for taxon in taxa]
    overall = {"nde": study.nde, "nie": truth["nie"].sum()}
    for name, value in overall.items():
        intervals.append((f"overall_{name}", value, *result.effect_intervals.loc[name]))
    for row in [] if result.interactions is None else result.interactions.itertuples():
        if row.effect in truth:
            intervals.append((row.effect, truth.at[row.taxon, row.effect], row.lower, row.upper))
    for row in [] if result.subgroups is None else result.subgroups.itertuples():
        is_difference, (first, second) = row.subgroup == "b - a", (truth["nie_a"], truth["nie_b"])
        nie = second - first if is_difference else truth[f"nie_{row.subgroup}"]
        nde = 0.0 if is_difference else study.nde
        values = {"nde": nde, "nie_total": nie.sum(), "total": nde + nie.sum()}
        value = nie[row.taxon] if row.effect == "nie" else values[row.effect]
        name = f"{'difference' if is_difference else 'level'}_{row.effect}"
        intervals.append((name, value, row.lower, row.upper))
    return intervals


def run_replicate(name: str, procedure: str, seed: int) -> pd.DataFrame:
    (design, mode), scenario = _NAMES[name], SCENARIOS["plasmode-log"]
    study = scenario.simulate(seed=seed, **_DESIGNS[design])
    roles = {"effect_modifier": "subgroup", "event_observed": "event", "cluster": "cluster"}
    options = {**scenario.options, "procedure": procedure, "interaction": mode, "seed": seed}
    options |= {role: column for role, column in roles.items() if column in study.metadata}
    result = cp.mediate(study.counts, study.metadata, **options, progress=False)
    scores = study.score(result.mediators)
    rows = [(key, scores[key]) for key in ("recall", "fdr")]
    rows += [("any_false", scores["fdr"] > 0), ("any_term", result.interactions is not None)]
    for key, value, lower, upper in list_intervals(study, result):
        if np.isfinite(lower):
            rows.append((key, lower <= value <= upper))
    return pd.DataFrame(rows, columns=["name", "value"]).astype({"value": float})


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    procedure: str = "bayesian",
    replicates: int = 200,
    first_seed: int = 0,
    jobs: int = -1,
) -> None:
    """Print one column per scenario: recall, error rates, and each kind of interval's coverage."""
    globs = scenarios or [*_DESIGNS, "none-off", "exposed-off"]
    seeds, columns = range(first_seed, first_seed + replicates), {}
    for name in (name for glob in globs for name in fnmatch.filter(_NAMES, glob)):
        run = partial(run_replicate, name, procedure)
        rows = run_replicates(run, seeds, jobs, f"interaction/{procedure}/{name}")
        columns[name] = format_means(rows, ["name"], ["value"])["value"]
    print(pd.concat(columns, axis=1).fillna("").to_string())


if __name__ == "__main__":
    typer.run(main)
