"""The function that a fit maximises, over the unit cube of its parameters' bounds."""

from collections.abc import Sequence
from typing import NoReturn

import jax
import numpy as np

from latentbold.behaviour.latents import learner_noise, learner_seed
from latentbold.behaviour.learners import Learner
from latentbold.errors import InputError
from latentbold.models import engine
from latentbold.models.mistakes import explained
from latentbold.models.model import Model
from latentbold.models.trial import Trials

PRIOR_STEP = 1e-7
# A whole population is worth compiling for more lengths, to spare it some padding.
POPULATION_PAD_TO = 16

_value = jax.jit(engine.log_likelihood, static_argnums=0)
_value_and_gradient = jax.jit(jax.value_and_grad(engine.log_likelihood, 1), static_argnums=0)


@jax.jit(static_argnums=(0, 1), compiler_options={"xla_cpu_prefer_vector_width": 512})
def _values(model: Model, length: int, parameters: np.ndarray, trials: Trials) -> jax.Array:
    shortened = jax.tree.map(lambda column: column[:length], trials)
    return jax.vmap(lambda one: engine.log_likelihood(model, one, shortened))(parameters)


class Problem:
    """The learners of one participant that are fitted together: several if they share parameters.

    Each fitted number has a slot: one per shared parameter, and one per cell for the others.
    """

    def __init__(
        self,
        model: Model,
        learners: Sequence[Learner],
        participant: str,
        use_priors: bool,
        noise: str = "search",
    ) -> None:
        self.model, self.learners = model, learners
        self.participant, self.use_priors = participant, use_priors
        self.smooth = model.differentiable and not model.random
        slots: dict[tuple[str, object], int] = {}
        self.slots_of = []
        for number, learner in enumerate(learners):
            keys = [
                (name, None if name in model.shared else (number, cell))
                for cell in range(len(learner.cells))
                for name in model.free
            ]
            own = [slots.setdefault(key, len(slots)) for key in keys]
            self.slots_of.append(np.array(own, int).reshape(len(learner.cells), len(model.free)))
        self.keys = list(slots)
        self.names = [name for name, _ in slots]
        self._parameters = [model.parameters[name] for name in self.names]
        bounds = np.array([(p.low, p.high) for p in self._parameters], float).reshape(-1, 2)
        self._bounds = bounds.T
        self._log = np.array([p.log and p.low > 0 for p in self._parameters], bool)
        self._low, high = np.log(bounds.T, where=self._log, out=bounds.T.copy())
        self._span = high - self._low
        seeds = [learner_seed(participant, learner, noise) for learner in learners]
        self._data = jax.device_put(
            [
                (learner.trials, learner_noise(model, learner, seed))
                for learner, seed in zip(learners, seeds, strict=True)
            ]
        )

    def with_noise(self, name: str) -> "Problem":
        """The same problem on another stream of noise."""
        return Problem(self.model, self.learners, self.participant, self.use_priors, name)

    def values(self, point: np.ndarray) -> np.ndarray:
        """The parameters at a point of the unit cube."""
        scaled = self._low + point * self._span
        return np.exp(scaled, where=self._log, out=scaled).clip(*self._bounds)

    def cost(self, point: np.ndarray) -> float:
        """Minus the log likelihood, and for MAP minus the log prior."""
        return -self.log_likelihood(point) - self._log_priors(point).sum()

    def costs(self, points: np.ndarray) -> np.ndarray:
        """`cost` at each row of `points`, for a model that draws no noise."""
        values, total = self.values(points), -self._log_priors(points).sum(axis=0)
        for learner, slots, (trials, _) in zip(
            self.learners, self.slots_of, self._data, strict=True
        ):
            length = len(learner.positions) + -len(learner.positions) % POPULATION_PAD_TO
            total -= np.asarray(_values(self.model, length, values[:, slots], trials))
        return total

    def log_likelihood(self, point: np.ndarray) -> float:
        if self.smooth and self.names:
            # Compiling a second function would cost more than the unused gradient does.
            return self._with_gradient(point)[0]
        values = self.values(point)
        parts = zip(self.slots_of, self._data, strict=True)
        return sum(float(_value(self.model, values[slots], *data)) for slots, data in parts)

    def cost_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._with_gradient(point)
        if self.use_priors:
            value += self._log_priors(point).sum()
            above, below = (np.clip(point + step, 0, 1) for step in (PRIOR_STEP, -PRIOR_STEP))
            gradient += (self._log_priors(above) - self._log_priors(below)) / (above - below)
        return -value, -gradient

    def refuse_nan(self, point: np.ndarray) -> NoReturn:
        """Run the model step by step, to name the line at which NaN first appears."""
        model, values = self.model, self.values(point)
        at = ", ".join(f"{n} = {value:.3g}" for n, value in zip(self.names, values, strict=True))
        function = jax.grad(engine.log_likelihood, 1) if self.smooth else engine.log_likelihood
        try:
            with (
                explained(model.file, model.trial.__code__.co_firstlineno),
                jax.disable_jit(),
                jax.debug_nans(True),
            ):
                for slots, data in zip(self.slots_of, self._data, strict=True):
                    function(model, values[slots], *data)
                raise FloatingPointError
        except InputError as error:
            raise InputError(f"{error} It happened at {at or 'the fixed parameters'}.") from None

    def _with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        values = self.values(point)
        total, gradient = 0.0, np.zeros(len(point))
        for slots, data in zip(self.slots_of, self._data, strict=True):
            value, slopes = _value_and_gradient(self.model, values[slots], *data)
            total += float(value)
            np.add.at(gradient, slots, np.asarray(slopes))
        return total, gradient * self._span * np.where(self._log, values, 1)

    def _log_priors(self, point: np.ndarray) -> np.ndarray:
        """One row per slot, and for several points one column for each."""
        densities = np.zeros(point.T.shape)
        if self.use_priors:
            for slot, (p, x) in enumerate(zip(self._parameters, self.values(point).T, strict=True)):
                densities[slot] = p.prior.log_density(x, p.low, p.high) if p.prior else 0
        return densities
