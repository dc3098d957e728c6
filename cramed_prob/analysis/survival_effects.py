"""The effects on a time to event, as time ratios and as differences in restricted mean time."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cramed_prob.analysis.default_intervals import DefaultIntervals
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.decomposition import OVERALL_EFFECTS
from cramed_prob.effects.restricted_means import Conversion, RestrictedMeanModel
from cramed_prob.effects.taxon_sets import compute_limits
from cramed_prob.results.interval_table import DEFAULT_LEVEL
from cramed_prob.results.result import Result

if TYPE_CHECKING:
    import xarray as xr


def _convert_draws(
    result: Result, nde: np.ndarray, nie: np.ndarray
) -> tuple[Conversion, Conversion]:
    """Return the conversions of the result's estimates, and of these draws of its effects."""
    model, rng = (
        RestrictedMeanModel(result.study),
        RandomStream.RESTRICTED_MEANS.create_generator(result.seed),
    )
    estimates = result.effects[["nde", "nie"]].to_numpy()[:, None]
    return model.compute_conversion(*estimates), model.compute_conversion(
        nde.ravel(), nie.ravel(), rng
    )


def compute_rmst_intervals(
    result: Result, draws: xr.Dataset, effects: list[tuple[str, np.ndarray, float]], level: float
) -> list[tuple[float, float, float]]:
    """Return the estimate and limits in RMST of each (effect's name, its draws, its estimate)."""
    assert result.survival_effects is not None
    nde, nie = draws["nde"].values.ravel(), draws["nie_total"].values.ravel()
    point, conversion = _convert_draws(result, nde, nie)
    overall, rows = conversion.convert_overall(nde, nie), []
    for name, values, estimate in effects:
        values, estimate = values.ravel() * conversion.indirect, estimate * point.indirect[0]
        if name in OVERALL_EFFECTS:
            index = OVERALL_EFFECTS.index(name)
            values, estimate = overall[:, index], result.survival_effects["rmst"].iloc[index]
        rows.append((estimate, *compute_limits(values, level)))
    return rows


def add_survival_effects(result: Result, intervals: DefaultIntervals) -> Result:
    """Fill in `survival_effects`, and add each taxon's to the table."""
    assert intervals.draws is not None
    nde, nie = intervals.draws.nde.ravel(), intervals.draws.nie_total.ravel()
    point, conversion = _convert_draws(result, nde, nie)
    ratios = np.exp([result.effects, *result.effect_intervals.to_numpy().T])
    differences = [
        point.convert_overall(result.effects["nde"], result.effects["nie"])[0],
        *compute_limits(conversion.convert_overall(nde, nie), DEFAULT_LEVEL),
    ]
    names = [
        name + suffix for name in ("time_ratio", "rmst") for suffix in ("", "_lower", "_upper")
    ]
    overall = pd.DataFrame(
        dict(zip(names, [*ratios, *differences], strict=True)), result.effects.index
    )

    table, taxa = result.table.copy(), result.study.taxa[intervals.taxa]
    draws = intervals.draws.taxon_nie.reshape(len(nde), len(taxa)) * conversion.indirect[:, None]
    limits = pd.DataFrame(compute_limits(draws, DEFAULT_LEVEL).T, taxa).reindex(table.index)
    estimate = table["nie"] * point.indirect[0]
    # An interval of `nie` that was extended to include 0 is extended here too.
    null_or_estimate = estimate.mask((table["nie_lower"] <= 0) & (table["nie_upper"] >= 0), 0.0)
    bounds = np.array([limits[0], limits[1], estimate, null_or_estimate])
    columns = {
        "time_ratio": np.exp(table["nie"]),
        "nie_rmst": estimate,
        "nie_rmst_lower": bounds.min(0),
        "nie_rmst_upper": bounds.max(0),
    }
    for index, (name, values) in enumerate(columns.items(), list(table).index("niep") + 1):
        table.insert(index, name, values)
    return replace(result, table=table, survival_effects=overall)
