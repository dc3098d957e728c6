import numpy as np
import pandas as pd

import cramed_prob as cp

study = cp.simulate.paper_design(100, 25, seed=1)
result = cp.mediate(
    study.counts, study.metadata, exposure="exposure", outcome="outcome", depth="depth"
)
boot = cp.bootstrap(result, 100, taxa=result.mediators)
idata = cp.sample_posterior(result, taxa=result.mediators)
results = cp.mediate_many(
    study.counts,
    study.metadata.assign(high=study.metadata["outcome"] > 50),
    exposure="exposure",
    outcomes=["outcome", "high"],
    depth="depth",
)
