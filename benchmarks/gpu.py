"""Time the posterior with the count models' NUTS on the GPU and on the CPU, and compare the draws.

    python benchmarks/gpu.py [SAMPLES ...] [--taxa 100] [--reported 20]

It needs the extra `cuda`. "First" includes compilation. The difference is the largest between the
posterior means of a count model's parameter, in posterior standard deviations.
"""

import time
from functools import partial
from typing import Annotated

import jax
import typer
from timing import time_call

import cramed_prob as cp
from cramed_prob.posterior import nuts

_PARAMETERS = ["alpha0", "alpha1", "gamma0", "gamma1", "phi"]


def main(
    samples: Annotated[list[int] | None, typer.Argument()] = None,
    taxa: int = 100,
    reported: int = 20,
) -> None:
    """Print one line per number of samples."""
    print(jax.devices()[0].device_kind, flush=True)
    for sample_count in samples or [200, 2000, 10_000]:
        study = cp.simulate.paper_design(sample_count, taxa, seed=5)
        roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth", "progress": False}
        analyse = partial(cp.mediate, study.counts, study.metadata, **roles)
        result = analyse()
        line, draws = f"{sample_count} x {taxa}: mediate {time_call(analyse):.1f} s", {}
        options = {"taxa": [*result.table.index[:reported]], "progress": False}
        for device, threshold in {"gpu": 0, "cpu": sample_count + 1}.items():
            nuts.MIN_GPU_SAMPLE_COUNT = threshold
            sample, start = partial(cp.sample_posterior, result, **options), time.perf_counter()
            draws[device] = sample()["posterior"].to_dataset()
            line += (
                f"; {device} first {time.perf_counter() - start:.1f}, again {time_call(sample):.1f}"
            )
        gpu, cpu = (draws[device][_PARAMETERS].to_dataarray() for device in ("gpu", "cpu"))
        difference = abs((gpu - cpu).mean(["chain", "draw"])) / cpu.std(["chain", "draw"])
        print(f"{line}; difference {float(difference.max()):.3f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
