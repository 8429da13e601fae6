"""Finding a problem's best point, by the method that its likelihood allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from latentbold.behaviour.evolution import evolve
from latentbold.behaviour.latents import learner_seed
from latentbold.behaviour.problem import Problem

SCREENED_PER_PARAMETER = 16
FEWEST_STARTS = 3
EDGES = (0.01, 0.99)
# L-BFGS-B's first step has length 1, which should cross a tenth of the range and not all of it.
STRETCH = 10.0
LARGEST_GRADIENT = 0.05
TIED_WITHIN = 1e-4
NOISY_SCREENED_PER_PARAMETER = 4
NOISY_STEPS_PER_PARAMETER = 100
NOISY_FIRST_STEP, NOISY_LAST_STEP = 0.15, 0.025
JUDGING_STREAMS = 6
IMPOSSIBLE = 1e10


@dataclass(frozen=True)
class Optimum:
    point: np.ndarray
    cost: float
    converged: bool = True
    ties: Sequence[np.ndarray] | np.ndarray = ()
    """Other points found that fit as well."""


def search(problem: Problem) -> Optimum:
    rng = np.random.default_rng(learner_seed(problem.participant, problem.learners[0], "starts"))
    if not problem.names:
        return Optimum(_screened(problem, np.empty((1, 0)))[0], problem.cost(np.empty(0)))
    if problem.model.random:
        return _noisy_search(problem, rng)
    if not problem.smooth:
        return _evolution(problem, rng)
    candidates = _screened(problem, _spread(problem, SCREENED_PER_PARAMETER, rng))
    n_starts = FEWEST_STARTS + len(problem.names)
    # The best candidates often share one basin, so as many starts again come from further down.
    further = np.linspace(n_starts, len(candidates) * 3 // 4, n_starts).astype(int)
    ends = [_descent(problem, candidates[rank]) for rank in (*range(n_starts), *further)]
    ends += [_descent(problem, start) for start in _at_edges(min(ends, key=_cost).point)]
    best = min(ends, key=_cost)
    ties = [end.point for end in ends if end.cost < best.cost + TIED_WITHIN]
    return Optimum(best.point, best.cost, best.converged, ties)


def _cost(end: Optimum) -> float:
    return end.cost


def _at_edges(point: np.ndarray) -> list[np.ndarray]:
    """The point with each parameter near each bound, where a guesser's narrow optima lie."""
    return [np.where(one, x, point) for one in np.eye(len(point), dtype=bool) for x in EDGES]


def _spread(problem: Problem, per_parameter: int, rng: np.random.Generator) -> np.ndarray:
    """A Latin hypercube."""
    size = len(problem.names)
    n = per_parameter * size
    return (rng.permuted(np.tile(np.arange(n), (size, 1)), axis=1).T + rng.random((n, size))) / n


def _screened(problem: Problem, points: np.ndarray) -> np.ndarray:
    """The points from best to worst. NaN inside the bounds is a mistake in the model."""
    costs = []
    for point in points:
        with_gradient = problem.smooth and problem.names
        cost, slopes = (
            problem.cost_and_gradient(point) if with_gradient else (problem.cost(point), 0)
        )
        if np.isnan(cost) or (np.isfinite(cost) and np.isnan(slopes).any()):
            problem.refuse_nan(point)
        costs.append(cost)
    return points[np.argsort(costs, kind="stable")]


def _finite_cost(problem: Problem) -> Callable[[np.ndarray], float]:
    return lambda point: float(np.fmin(problem.cost(point), IMPOSSIBLE))


def _descent(problem: Problem, start: np.ndarray) -> Optimum:
    def stretched(x: np.ndarray) -> tuple[float, np.ndarray]:
        cost, gradient = problem.cost_and_gradient(x / STRETCH)
        if not np.isfinite([cost, *gradient]).all():
            return IMPOSSIBLE, np.zeros(len(x))
        return cost, gradient / STRETCH

    result = optimize.minimize(
        stretched,
        start * STRETCH,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, STRETCH),
        options={"ftol": 1e-11, "gtol": 1e-5, "maxfun": 2000},
    )
    # A line search that fails for want of precision has still arrived if the slope is level.
    step = np.clip(result.x - result.jac, 0, STRETCH) - result.x
    converged = result.success or np.abs(step).max() < LARGEST_GRADIENT
    return Optimum(result.x / STRETCH, result.fun, bool(converged))


def _evolution(problem: Problem, rng: np.random.Generator) -> Optimum:
    def costs(points: np.ndarray) -> np.ndarray:
        found = problem.costs(points)
        if np.isnan(found).any():
            problem.refuse_nan(points[np.isnan(found).argmax()])
        return np.minimum(found, IMPOSSIBLE)

    return Optimum(**vars(evolve(costs, len(problem.names), problem.model.populations, rng)))


def _noisy_search(problem: Problem, rng: np.random.Generator) -> Optimum:
    """Short searches on fixed noise, whose ends are then judged on further noise.

    The likelihood of one stream is jagged, so a longer search would only fit that stream.
    """
    size, simpler = len(problem.names), problem.model.warm_start
    points = _screened(problem, _spread(problem, NOISY_SCREENED_PER_PARAMETER, rng))
    starts = [np.full(size, 0.5), points[0]]
    if simpler:
        guide = Problem(simpler, problem.learners, problem.participant, problem.use_priors)
        guess = _descent(guide, np.full(len(guide.names), 0.5)).point if guide.names else ()
        guesses = dict(zip(guide.keys, guess, strict=True))
        starts.append(np.array([guesses.get(key, 0.5) for key in problem.keys]))
    else:
        starts.append(points[1])
    ends = [_simplex(problem, start) for start in starts]
    judges = [problem.with_noise(f"judge {number}") for number in range(JUDGING_STREAMS)]
    return min(ends, key=lambda end: sum(_finite_cost(judge)(end.point) for judge in judges))


def _simplex(problem: Problem, start: np.ndarray) -> Optimum:
    steps = np.diag(np.where(start > 0.5, -NOISY_FIRST_STEP, NOISY_FIRST_STEP))
    result = optimize.minimize(
        _finite_cost(problem),
        start,
        method="Nelder-Mead",
        bounds=optimize.Bounds(0, 1),
        options={
            "initial_simplex": np.vstack([start, start + steps]),
            "maxfev": NOISY_STEPS_PER_PARAMETER * len(start),
            "xatol": NOISY_LAST_STEP,
            "fatol": np.inf,
        },
    )
    return Optimum(result.x, result.fun, result.success)
