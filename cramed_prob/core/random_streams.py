"""Independent random streams, so that results do not depend on the order of the work."""

from enum import IntEnum

import numpy as np


class RandomStream(IntEnum):
    """The uses of randomness. Changing a value changes every seeded result that uses it."""

    FOLDS = 1
    NULL_COUNTS = 2
    PERMUTATIONS = 3
    DIRECT_EFFECT = 4
    RISK = 5
    BOOTSTRAP = 6
    OUTCOME = 7
    RESIDUALS = 8
    NUTS = 9
    SAMPLE_WEIGHTS = 10
    PREDICTIVE = 11
    SENSITIVITY = 12
    STABILITY = 13
    PRIOR_MEANS = 14
    SCORE_PERMUTATIONS = 15
    DEFAULT_INTERVALS = 16
    OUTCOME_NUTS = 17
    RESTRICTED_MEANS = 30

    def create_generator(self, seed: int, *item: int) -> np.random.Generator:
        """Return the generator of this stream for one item, such as a taxon or a chain."""
        return np.random.default_rng([seed, self, *item])
