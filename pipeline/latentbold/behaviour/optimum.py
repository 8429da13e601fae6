"""Where a search ended, and when enough independent ones agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

# In log likelihood: the drop at one standard error.
AGREED_WITHIN = 0.5


@dataclass(frozen=True)
class Optimum:
    point: np.ndarray
    cost: float
    converged: bool = True
    ties: Sequence[np.ndarray] | np.ndarray = ()
    """Other points found that fit as well."""
    ends: Sequence["Optimum"] = ()
    """Of the searches of which this was the best."""


def best_of(ends: Iterable[Optimum]) -> Optimum:
    return min(ends, key=lambda end: end.cost)


def until_agreed(rounds: Iterable[list[Optimum]]) -> Optimum:
    """The best of independent searches. It has converged once a second one has done as well."""
    ends: list[Optimum] = []
    for more in rounds:
        ends += more
        best = best_of(ends)
        agreeing = [end for end in ends if end.cost < best.cost + AGREED_WITHIN]
        if len(agreeing) > 1 and any(end.converged for end in agreeing):
            return replace(best, converged=True, ends=ends)
    return replace(best, converged=False, ends=ends)
