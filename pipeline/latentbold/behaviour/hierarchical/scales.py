"""The unbounded scale on which a parameter is normal across participants."""

from dataclasses import dataclass
from math import log

import jax
import jax.numpy as jnp

from latentbold.models.interface import Beta, LogNormal, Normal, Parameter

# The bend at a bound spans this share of the range, or of five prior SDs if that is less.
BEND = 0.01


@dataclass(frozen=True)
class Scale:
    """A Normal prior makes it linear, a LogNormal one logarithmic, and any other a logit.

    Linear and logarithmic scales level off smoothly at the parameter's bounds.
    """

    low: float
    high: float
    logarithmic: bool
    prior: Normal | Beta
    spread: float
    """The scale of the priors on SDs between participants, and on condition effects."""

    @property
    def name(self) -> str:
        if isinstance(self.prior, Beta):
            return "logit"
        return "logarithmic" if self.logarithmic else "linear"

    @property
    def centre(self) -> float:
        if isinstance(self.prior, Beta):
            return log(self.prior.a / self.prior.b)
        margin = (self.high - self.low) / 10
        return min(max(self.prior.mean, self.low + margin), self.high - margin)

    def value(self, unbounded: jax.Array) -> jax.Array:
        if isinstance(self.prior, Beta):
            inside = self.low + (self.high - self.low) * jax.nn.sigmoid(unbounded)
        else:
            bend = BEND * min(self.high - self.low, 5 * self.prior.sd)
            above, beyond = (jax.nn.softplus((unbounded - x) / bend) for x in (self.low, self.high))
            inside = self.low + bend * (above - beyond)
        return jnp.exp(inside) if self.logarithmic else inside

    def log_prior(self, mean: jax.Array) -> jax.Array:
        """Of the group's mean on this scale, such that its value has the declared prior."""
        if isinstance(self.prior, Beta):
            return -self.prior.a * jax.nn.softplus(-mean) - self.prior.b * jax.nn.softplus(mean)
        return -0.5 * ((mean - self.prior.mean) / self.prior.sd) ** 2


def scale_of(parameter: Parameter) -> Scale:
    low, high, given = parameter.low, parameter.high, parameter.prior
    prior: Normal | Beta
    if isinstance(given, LogNormal):
        logarithmic, prior = True, Normal(log(given.median), given.sd)
        low = low if low > 0 else min(given.median, high) * 1e-9
    elif given is None and parameter.log and low > 0:
        logarithmic, prior = True, Normal(log(low * high) / 2, log(high / low) / 4)
    else:
        logarithmic, prior = False, given or Beta(1, 1)
    spread = parameter.spread or (given.sd if isinstance(given, Normal) else 1.0)
    low, high = (log(low), log(high)) if logarithmic else (low, high)
    return Scale(low, high, logarithmic, prior, spread)
