"""Chains of NumPyro's No-U-Turn sampler, compiled once for any data of the same shape."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from latentbold.behaviour.hierarchical.density import DEVIATIONS, Density
from latentbold.behaviour.hierarchical.sample import Data
from latentbold.errors import InputError
from latentbold.progress import tracked
from latentbold.seeds import seed_from
from latentbold.study.hierarchical import Sampling

# Until the metric is tuned, longer trajectories cost much and teach little.
TREE_DEPTHS = (6, 10)
FIRST_STEP = 0.1
STARTS_TRIED = 20
ITERATIONS_AT_A_TIME = 25
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}


class Chains:
    """Each chain has its own stream of random numbers, so `threads` changes no draw."""

    def __init__(
        self, density: Density, sample: Sequence[Data], sampling: Sampling, threads: int
    ) -> None:
        self._density, self._threads = density, threads
        self._sample = jax.device_put(sample)
        self._gradient, self._begin, self._step = _compiled(
            density, sampling.warmup, sampling.target_accept
        )
        self._states = [self._start(chain) for chain in range(sampling.chains)]
        self._advance(sampling.warmup, "Tuning")
        self._kept: list[list[dict[str, Any]]] = [[] for _ in self._states]

    def extend(self, draws: int) -> dict[str, Any]:
        """Draw more, and return all so far: `position`, `diverging`, `n_steps` and `energy`."""
        for kept, new in zip(self._kept, self._advance(draws, "Sampling"), strict=True):
            kept += new
        return _stacked([_stacked(kept) for kept in self._kept])

    def _start(self, chain: int) -> Any:
        rng = np.random.default_rng(seed_from("chain", chain))
        for _ in range(STARTS_TRIED):
            position = self._density.start(rng)
            potential, gradient = self._gradient(position, self._sample)
            if all(np.isfinite(part).all() for part in (potential, *gradient.values())):
                key = jax.random.key(rng.integers(2**31))
                return self._begin(ParamInfo(position, potential, gradient), key)
        raise InputError(
            f"{self._density.model.name} has a NaN or infinite likelihood or gradient at every "
            "start. Check its `joint` terms; a fit with `method: ml` names the line of a model."
        )

    def _advance(self, iterations: int, doing: str) -> list[list[dict[str, Any]]]:
        draws: list[list[dict[str, Any]]] = [[] for _ in self._states]

        def run(count: int, chain: int) -> None:
            for _ in range(count):
                state = self._states[chain] = self._step(self._states[chain], self._sample)
                stats = {"diverging": state.diverging, "n_steps": state.num_steps}
                draws[chain].append({"position": state.z, "energy": state.energy} | stats)

        counts = np.diff([*range(0, iterations, ITERATIONS_AT_A_TIME), iterations])
        with ThreadPoolExecutor(self._threads) as pool:
            for count in tracked(counts, f"{doing} {self._density.model.name}", len(counts)):
                list(pool.map(partial(run, count), range(len(draws))))
        return draws


@cache
def _compiled(
    density: Density, warmup: int, target_accept: float
) -> tuple[Callable[..., Any], ...]:
    begin, step = hmc(potential_fn_gen=lambda sample: partial(density.potential, sample=sample))

    def first_state(start: ParamInfo, key: jax.Array) -> Any:
        group = tuple(sorted(set(start.z) - {DEVIATIONS}))
        size = sum(start.z[name].size for name in group)
        return begin(
            start,
            warmup,
            step_size=FIRST_STEP,
            inverse_mass_matrix={group: np.eye(size) / density.n_participants},
            dense_mass=[group],
            target_accept_prob=target_accept,
            max_tree_depth=TREE_DEPTHS,
            model_args=(None,),
            rng_key=key,
        )

    return (
        jax.jit(jax.value_and_grad(density.potential)),
        jax.jit(first_state),
        jax.jit(lambda state, sample: step(state, (sample,)), compiler_options=WIDE_VECTORS),
    )


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
