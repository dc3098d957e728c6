"""Convergence diagnostics of the chains."""

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from cramed_prob.effects.decomposition import OVERALL_EFFECTS, TAXON_EFFECTS
from cramed_prob.results.draws import get_posterior_group
from cramed_prob.results.interval_table import ALL_TAXA

MAX_R_HAT = 1.01
MIN_ESS = 400
_DEFAULT_DRAW_COUNT = 2000  # draws, over all chains


def compute_r_hat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both for `draws` (chain, draw, quantities). A constant or NaN quantity passes."""
    varying = np.ptp(draws, axis=(0, 1)) > 0
    r_hat, ess = np.ones(len(varying)), np.full(len(varying), float(draws[..., 0].size))
    if varying.any():
        r_hat[varying], ess[varying] = az.rhat(draws[..., varying]), az.ess(draws[..., varying])
    return r_hat, ess


def check_convergence(draws: np.ndarray, margin: float = 1.0) -> np.ndarray:
    """Return whether each quantity meets the limits, relaxed in proportion for fewer draws."""
    r_hat, ess = compute_r_hat_and_ess(draws.reshape(*draws.shape[:2], -1))
    strictness = margin * min(1.0, draws.shape[0] * draws.shape[1] / _DEFAULT_DRAW_COUNT)
    converged = ((r_hat - 1) * strictness <= MAX_R_HAT - 1) & (ess >= MIN_ESS * strictness)
    return converged.reshape(draws.shape[2:])


def diagnostics(posterior: xr.DataTree) -> pd.DataFrame:
    """Tabulate the convergence of each reported effect.

    Parameters
    ----------
    posterior : xarray.DataTree
        From ``sample_posterior``.

    Returns
    -------
    DataFrame
        One row per taxon and effect, with R-hat, bulk effective sample size, divergences, and
        whether all three are within their limits.

    Examples
    --------
    >>> list(cp.diagnostics(idata))
    ['taxon', 'effect', 'r_hat', 'ess_bulk', 'divergences', 'converged']
    """
    group, statistics = get_posterior_group(posterior), posterior["sample_stats"].to_dataset()
    taxa = group["taxon"].values.tolist()
    keys = [(taxon, effect) for taxon in taxa for effect in TAXON_EFFECTS]
    keys += [(ALL_TAXA, effect) for effect in OVERALL_EFFECTS]
    table = pd.DataFrame(keys, columns=["taxon", "effect"])
    per_taxon = np.stack([group[name].values for name in TAXON_EFFECTS], -1)
    overall = np.stack([group[name].values for name in OVERALL_EFFECTS], -1)
    draws = np.concatenate([per_taxon.reshape(*group["nde"].shape, -1), overall], -1)
    table["r_hat"], table["ess_bulk"] = compute_r_hat_and_ess(draws)
    taxon_counts = statistics["taxon_diverging"].sel(taxon=taxa).sum(["chain", "draw"]).values
    total_count = int(statistics["diverging"].sum())
    overall_counts = [total_count] * len(OVERALL_EFFECTS)
    table["divergences"] = np.append(np.repeat(taxon_counts, len(TAXON_EFFECTS)), overall_counts)
    is_mixed = (table["r_hat"] <= MAX_R_HAT) & (table["ess_bulk"] >= MIN_ESS)
    return table.assign(converged=is_mixed & (table["divergences"] == 0))
