"""When an analysis needs JAX, and its effect on JAX's global settings."""

import subprocess
import sys

import jax.numpy as jnp
import numpy as np

import cramed_prob as cp

SCRIPT = """
import sys, cramed_prob as cp
study = cp.simulate.paper_design(60, 25)
for procedure in ("bayesian", "paper"):
    result = cp.mediate(study.counts, study.metadata, exposure="exposure", outcome="outcome",
                        procedure=procedure)
cp.bootstrap(result, 40, taxa="taxon1")
print("numba" in sys.modules, "jax" in sys.modules)
"""


def test_selection_and_bootstrap_do_not_import_jax():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "True False\n"


def test_posterior_is_in_64_bits_but_leaves_jax_in_32(small_result):
    posterior = cp.sample_posterior(small_result, taxa="by_presence", progress=False)
    assert posterior["posterior"]["alpha1"].dtype == np.float64
    assert jnp.asarray(1.0).dtype == jnp.float32
