"""What a scenario measures, and the range in which it must lie."""

from dataclasses import dataclass
from math import inf

import numpy as np
from scipy import stats

ALPHA = 0.05
MOST_FALSE_POSITIVES = 0.075


@dataclass(frozen=True)
class Figure:
    case: str
    kind: str
    value: float
    n_studies: int
    low: float = -inf
    high: float = inf
    is_rate: bool = False

    @property
    def on_target(self):
        return self.low <= self.value <= self.high

    @property
    def plausible(self):
        """For a run with few studies: whether chance could explain a rate's miss."""
        if not self.is_rate:
            return self.on_target
        nearest = np.clip(self.value, self.low, self.high)
        count = round(self.value * self.n_studies)
        return stats.binomtest(count, self.n_studies, nearest).pvalue > 0.01


def false_positives(case, rejected, most=MOST_FALSE_POSITIVES):
    """`rejected` says for each null study whether it found an effect."""
    return Figure(case, "false positives", np.mean(rejected), len(rejected), 0, most, True)


def power(case, rejected, least):
    """`rejected` says for each study whether it found the planted effect."""
    return Figure(case, "power", np.mean(rejected), len(rejected), least, 1, True)


def unremedied(case, rejected):
    """The same rate under the method that the default replaces, to show that the case can fool."""
    kind = "false positives without the remedy"
    return Figure(case, kind, np.mean(rejected), len(rejected), 0, 1, True)
