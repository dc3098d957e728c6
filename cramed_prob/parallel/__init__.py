"""Run independent tasks on all cores or on a cluster, with progress bars and checkpoints."""

from cramed_prob.parallel.mapping import map_parallel, split_range
from cramed_prob.parallel.settings import computing, count_workers, show_progress

__all__ = ["computing", "count_workers", "map_parallel", "show_progress", "split_range"]
