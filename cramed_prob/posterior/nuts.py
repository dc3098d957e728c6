"""NUTS for either model, with vectorised chains, preconditioned at the MAP."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import log_density

from cramed_prob.core.compilation import MODEL_TRACE_LOCK
from cramed_prob.core.devices import configure_jax
from cramed_prob.models.mediator import Design, mediator_model
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.models.outcome import OutcomeDensity
from cramed_prob.models.padding import pad_design, pad_samples

MIN_GPU_SAMPLE_COUNT = 5000  # benchmarks/gpu.py: an H100 gains from about 2,000
_WARMUP_STEPS = 150  # only the step size is tuned
_MAX_TREE_DEPTH = 9
_BUFFER_STEP = 500  # buffers hold a multiple of this many draws, so that fewer compile nothing


class Tuning(NamedTuple):
    """The sampler's settings. Its variable is z, and the parameters are `centre + factor @ z`."""

    centre: np.ndarray
    factor: np.ndarray
    acceptance: float = 0.9
    thinning: int = 1


class NutsDraws(NamedTuple):
    """Draws and sampler statistics, each with leading axes (chain, draw)."""

    sampled: np.ndarray  # an entry that is not free follows its prior
    params: np.ndarray  # an entry that is not free has its fixed value
    diverging: np.ndarray  # at any step since the previous draw
    n_steps: np.ndarray
    acceptance_rate: np.ndarray
    step_size: np.ndarray
    energy: np.ndarray
    potential_energy: np.ndarray  # minus the model's log density at `sampled`


def build_tuning_at_mode(
    params: np.ndarray, covariance: np.ndarray, free: np.ndarray, prior_scales: np.ndarray
) -> Tuning:
    """Whiten by `covariance` at the MAP, and by `prior_scales` where an entry is fixed."""
    covariance = covariance + np.diag(np.where(np.diag(covariance) > 0, 0.0, prior_scales**2))
    return Tuning(np.where(free, params, 0.0), compute_matrix_root(covariance))


def update_tuning(tuning: Tuning, draws: NutsDraws, double_thinning: bool) -> Tuning:
    """Whiten by the covariance of `draws`, and raise the target acceptance after a divergence."""
    pooled = draws.sampled.reshape(-1, len(tuning.centre))
    factor = compute_matrix_root(np.cov(pooled.T) + 1e-3 * tuning.factor @ tuning.factor.T)
    rejection_rate = (1 - tuning.acceptance) / (5 if draws.diverging.any() else 1)
    thinning = 2 * tuning.thinning if double_thinning else tuning.thinning
    return Tuning(pooled.mean(0), factor, 1 - rejection_rate, thinning)


def compute_matrix_root(covariance: np.ndarray) -> np.ndarray:
    """Return the symmetric square root, which exists even if `covariance` is singular."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.0))) @ eigenvectors.T


def sample_mediator(
    family: MediatorFamily,
    counts: np.ndarray,
    design: Design,
    prior_scales: np.ndarray,
    free: np.ndarray,
    tuning: Tuning,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    prior_means: np.ndarray | float = 0.0,
    exposure_centre: float = 0.0,
) -> NutsDraws:
    """Return `draws` draws from each of `chains` chains of one taxon's posterior.

    The priors apply to the intercepts at `exposure_centre`; those of the draws are at 0.
    """
    padded = pad_design(design)._replace(exposure=pad_samples(design.exposure - exposure_centre))
    weights, means = pad_samples(np.ones(len(counts))), prior_means + np.zeros(len(free))
    data = padded, prior_scales, free, pad_samples(counts), weights, means
    layout = family.build_layout(design)
    shift = layout.build_intercept_shift(exposure_centre)
    tuning = tuning._replace(centre=shift @ tuning.centre, factor=shift @ tuning.factor)
    use_gpu = len(counts) >= MIN_GPU_SAMPLE_COUNT
    result = run_nuts(_MediatorDensity(family), data, tuning, (chains, draws), rng, use_gpu)
    sampled = result.sampled @ layout.build_intercept_shift(-exposure_centre).T
    return result._replace(sampled=sampled, params=np.where(free, sampled, layout.fixed_values))


class _MediatorDensity(NamedTuple):
    family: MediatorFamily

    def compute_potential(self, data: tuple, vector: Array) -> Array:
        design, *_ = data
        sites = design.layout.split_sites(vector)
        with MODEL_TRACE_LOCK:
            return -log_density(mediator_model, (self.family, *data), {}, sites)[0]


def run_nuts(
    density: _MediatorDensity | OutcomeDensity,
    data: tuple,
    tuning: Tuning,
    shape: tuple[int, int],
    rng: np.random.Generator,
    use_gpu: bool = False,
) -> NutsDraws:
    """Return `shape` = (chains, draws) draws. Each `density` and shape of `data` compiles once."""
    chains, draws = shape
    starts = rng.uniform(-1, 1, (chains, len(tuning.centre)))
    seeds = rng.integers(2**31, size=chains)
    buffer_size = draws + -draws % _BUFFER_STEP
    with configure_jax(use_gpu):
        buffers = _run_chains(density, buffer_size, draws, data, tuning, seeds, starts)
    z, *statistics = (np.asarray(buffer)[:, :draws] for buffer in buffers)
    sampled = tuning.centre + z @ tuning.factor.T
    return NutsDraws(sampled, sampled, *statistics)


@partial(jax.jit, static_argnums=(0, 1))
@partial(jax.vmap, in_axes=(None, None, None, None, None, 0, 0))
def _run_chains(
    density: Any,
    buffer_size: int,
    draws: int,
    data: tuple,
    tuning: Tuning,
    seed: Array,
    start: Array,
) -> list[Array]:
    """Return z, then the statistics in the order of `NutsDraws`."""

    def compute_potential(z: Array) -> Array:
        return density.compute_potential(data, tuning.centre + tuning.factor @ z)

    def extract_draw(state: HMCState, diverged_earlier: Array | bool = False) -> list[Array]:
        diverging, step_size = state.diverging | diverged_earlier, state.adapt_state.step_size
        energies = state.energy, state.potential_energy
        return [state.z, diverging, state.num_steps, state.accept_prob, step_size, *energies]

    def run_step(index: Array, carry: tuple[HMCState, list[Array]]) -> tuple[HMCState, list[Array]]:
        state, buffers = carry
        state, (_, diverging, *_) = sample_kernel(state), buffers
        row, substep = jnp.divmod(jnp.maximum(index - _WARMUP_STEPS, 0), tuning.thinning)
        values = extract_draw(state, (substep > 0) & diverging[row])
        return state, [buffer.at[row].set(v) for buffer, v in zip(buffers, values, strict=True)]

    init_kernel, sample_kernel = hmc(compute_potential, algo="NUTS")
    state = init_kernel(
        start,
        _WARMUP_STEPS,
        step_size=0.3,
        adapt_mass_matrix=False,
        target_accept_prob=tuning.acceptance,
        max_tree_depth=_MAX_TREE_DEPTH,
        rng_key=jax.random.PRNGKey(seed),
    )
    buffers = [
        jnp.zeros((buffer_size, *jnp.shape(v)), jnp.result_type(v)) for v in extract_draw(state)
    ]
    step_count = _WARMUP_STEPS + draws * tuning.thinning
    return jax.lax.fori_loop(0, step_count, run_step, (state, buffers))[1]
