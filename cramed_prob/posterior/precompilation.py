"""Compile the Gibbs sampler in a second process, while the first compiles what runs before it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cramed_prob.core.compilation import needs_compilation
from cramed_prob.models.outcome_families import StudentTFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.parallel import count_workers
from cramed_prob.posterior.gibbs import sample_by_gibbs
from cramed_prob.posterior.outcome_draws import OutcomeProblem
from cramed_prob.posterior.step_kernels import finish_step

_SAMPLE_COUNT, _TAXON_COUNT = 20, 3


@contextmanager
def compile_sampler_in_background() -> Iterator[None]:
    """Fill Numba's cache if it is empty and a core is free. The block never waits for that."""
    if count_workers() == 1 or not needs_compilation(finish_step):
        yield
        return
    # -P keeps the working directory out of the module search path.
    command, discard = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=discard, stdout=discard, stderr=discard) as process:
        try:
            yield
        finally:
            process.kill()


def compile_sampler() -> None:
    """Sample a small problem whose arrays have the types of a real one."""
    rng, zeros = np.random.default_rng(0), np.zeros(_TAXON_COUNT)
    x, y = rng.normal(size=(_SAMPLE_COUNT, _TAXON_COUNT + 1)), rng.normal(size=_SAMPLE_COUNT)
    problem = OutcomeProblem(x, _TAXON_COUNT, StudentTFamily(), OutcomePriors(), zeros, y)
    sample_by_gibbs(problem, zeros, (2, 2), 1, rng)


if __name__ == "__main__":
    compile_sampler()
