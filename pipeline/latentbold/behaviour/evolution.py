"""Differential evolution over the unit cube, for costs with jumps, plateaus and many minima.

Independent populations advance in step, so that one call scores every member of all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MEMBERS_PER_PARAMETER, FEWEST_MEMBERS = 4, 12
GENERATIONS_PER_PARAMETER, FEWEST_GENERATIONS = 20, 200
ELITE_SHARE = 0.25
SMALLEST_STEP = 0.3
RETUNED_SHARE = 0.2
AGREED_WITHIN = 1e-6
# A search that runs out of generations has still arrived if its last fifth gained less than this.
LARGEST_LATE_GAIN = 0.5
TIED_WITHIN = 0.01


@dataclass(frozen=True)
class Evolved:
    point: np.ndarray
    cost: float
    converged: bool
    ties: np.ndarray
    """Points tried that cost at most TIED_WITHIN more, including the outermost on each axis."""


def evolve(
    costs: Callable[[np.ndarray], np.ndarray], size: int, populations: int, rng: np.random.Generator
) -> Evolved:
    """Minimise `costs`, which maps points of shape (n, size) to n finite numbers.

    Ties go to the point nearest the cube's centre: the search adds to the cost TIED_WITHIN times
    the mean squared distance from it, in half ranges, and so gives up at most that much.
    """
    tried: list[tuple[np.ndarray, np.ndarray]] = []

    def scored(points: np.ndarray) -> np.ndarray:
        flat = points.reshape(-1, size)
        found = costs(flat)
        near = found <= found.min() + 2 * TIED_WITHIN
        tried.append(_outermost(flat[near], found[near]))
        return found.reshape(points.shape[:2]) + _off_centre(points)

    shape = populations, max(MEMBERS_PER_PARAMETER * size, FEWEST_MEMBERS)
    generations = max(GENERATIONS_PER_PARAMETER * size, FEWEST_GENERATIONS)
    points = rng.random((*shape, size))
    scores, tuning = scored(points), rng.random((*shape, 2))
    history = [scores.min()]
    while len(history) < generations and not (agreed := np.ptp(scores, 1).max() < AGREED_WITHIN):
        # Each member's step size and crossover rate mostly pass on, so those that work spread.
        retuned = rng.random(tuning.shape) < RETUNED_SHARE
        new_tuning = np.where(retuned, rng.random(tuning.shape), tuning)
        children = _children(points, scores, new_tuning, rng)
        new_scores = scored(children)
        kept = (new_scores <= scores)[..., None]
        points, tuning = np.where(kept, children, points), np.where(kept, new_tuning, tuning)
        scores = np.minimum(scores, new_scores)
        history.append(scores.min())

    best = points.reshape(-1, size)[scores.argmin()]
    cost = float(scores.min() - _off_centre(best))
    converged = agreed or history[-generations // 5] - history[-1] < LARGEST_LATE_GAIN
    ties = np.concatenate([near[found <= cost + TIED_WITHIN] for near, found in tried])
    return Evolved(best, cost, bool(converged), ties)


def _outermost(points: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that lie further out on some axis than all cheaper ones, and their costs."""
    order = costs.argsort()
    points, costs = points[order], costs[order]
    outer = (points == np.maximum.accumulate(points)) | (points == np.minimum.accumulate(points))
    return points[outer.any(axis=1)], costs[outer.any(axis=1)]


def _off_centre(points: np.ndarray) -> np.ndarray:
    offsets = 2 * points - 1
    return TIED_WITHIN * np.einsum("...i,...i", offsets, offsets) / points.shape[-1]


def _children(
    points: np.ndarray, scores: np.ndarray, tuning: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each member steps towards one of its population's best, and along two others' difference."""
    populations, members, size = points.shape
    ranks = rng.integers(int(members * ELITE_SHARE), size=scores.shape)
    leaders = np.take_along_axis(scores.argsort(axis=1), ranks, axis=1)
    one = rng.integers(members, size=scores.shape)
    other = (one + rng.integers(1, members, size=scores.shape)) % members
    rows = np.stack([leaders, one, other]) + members * np.arange(populations)[:, None]
    leader, ahead, behind = points.reshape(-1, size).take(rows, axis=0)
    step = SMALLEST_STEP + (1 - SMALLEST_STEP) * tuning[..., :1]
    moved = points + step * (leader - points + ahead - behind)
    crossed = rng.random(points.shape) < np.sqrt(tuning[..., 1:])
    crossed |= np.arange(size) == rng.integers(size, size=(*scores.shape, 1))
    # A step past a bound goes halfway to it, so that a population cannot collapse onto one.
    moved = np.where(moved < 0, points / 2, np.where(moved > 1, (points + 1) / 2, moved))
    return np.where(crossed, moved, points)
