"""Each trial's latent variables and predictive scores, averaged over posterior draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from latentbold.behaviour.hierarchical import regression
from latentbold.behaviour.hierarchical.density import Density, Point
from latentbold.behaviour.hierarchical.sample import Data
from latentbold.behaviour.latents import posterior_mean
from latentbold.behaviour.posterior import thinned
from latentbold.behaviour.predictive import CHOICES
from latentbold.models.model import TRIAL_LOG_LIKELIHOOD
from latentbold.seeds import seed_from


@dataclass(frozen=True)
class Predicted:
    """For one learner. Trials run along the first axis, without padding."""

    variables: dict[str, np.ndarray]
    log_likelihoods: dict[str, np.ndarray]
    """(trials, draws), of the choices and of each signal."""
    residuals: dict[str, np.ndarray]
    used: dict[str, np.ndarray]


def predictions(density: Density, points: Point, sample: Sequence[Data]) -> Iterator[Predicted]:
    """One learner at a time, in the order of the batches, so that memory stays small."""
    points = jax.tree.map(thinned, points)
    keys = jax.random.split(jax.random.key(seed_from("coefficients")), len(points.own))
    coefficients = jax.device_get(_coefficients(density, points, keys, sample))
    noise = {name: group.noise for name, group in points.coefficients.items()}
    for data in sample:
        for number, participant in enumerate(data.batch.participants):
            alone = jax.tree.map(lambda values, at=number: values[at : at + 1], data)
            alone = replace(alone, batch=replace(alone.batch, participants=np.zeros(1, int)))
            own = {name: values[:, participant] for name, values in coefficients.items()}
            draws = points.own[:, participant, None], points.offsets, own, noise
            used = {name: signal.used for name, signal in alone.signals.items()}
            found = *_predict(density, draws, alone), {CHOICES: alone.batch.blocks.scored} | used
            real = alone.batch.blocks.real
            yield Predicted(*jax.tree.map(lambda values, at=real: np.asarray(values)[at], found))


@jax.jit(static_argnums=0)
def _coefficients(density: Density, points: Point, keys: jax.Array, sample: Any) -> Any:
    def one(drawn: tuple[Point, jax.Array]) -> dict[str, jax.Array]:
        point, key = drawn
        return {
            name: regression.draw(sums, point.coefficients[name], jax.random.fold_in(key, number))
            for number, (name, sums) in enumerate(density.statistics(point, sample)[1].items())
        }

    return jax.lax.map(one, (points, keys))


@jax.jit(static_argnums=0)
def _predict(density: Density, draws: Any, data: Data) -> tuple[Any, ...]:
    def one(own: Any, offsets: Any, coefficients: Any, noise: Any) -> tuple[Any, ...]:
        variables, columns = density.replay(own, offsets, data)
        scores, residuals = {CHOICES: variables[TRIAL_LOG_LIKELIHOOD]}, {}
        for name, (*terms, values) in columns.items():
            residuals[name] = values - sum(map(jnp.multiply, coefficients[name], terms))
            scores[name] = jax.scipy.stats.norm.logpdf(residuals[name], scale=noise[name])
        return variables, scores, residuals

    variables, scores, residuals = jax.vmap(one, out_axes=(0, -1, 0))(*draws)
    return posterior_mean(variables), scores, posterior_mean(residuals)
