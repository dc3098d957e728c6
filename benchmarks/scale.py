"""Time and memory against samples and taxa. Each size runs in its own process.

python benchmarks/scale.py [SAMPLESxTAXA ...]
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Annotated

import typer

import cramed_prob as cp

SIZES = ["200x500", "2000x500", "200x5000", "10000x5000", "500x50000"]


def measure_size(samples: int, taxa: int) -> str:
    """Run the default procedure on the paper's design. Memory includes the simulated tables."""
    roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth", "progress": False}
    for seed, size in enumerate([25, taxa]):  # the first compiles
        study = cp.simulate.paper_design(samples, size, seed=seed)
        start = time.perf_counter()
        selected = cp.mediate(study.counts, study.metadata, **roles).mediators
        seconds = time.perf_counter() - start
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{samples} x {taxa}: {seconds:.1f} s, {memory:.2f} GB, {study.score(selected)}"


def main(sizes: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Print a line per size."""
    for size in sizes or SIZES:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(measure_size, *map(int, size.split("x"))).result(), flush=True)


if __name__ == "__main__":
    typer.run(main)
