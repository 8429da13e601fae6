"""The Beta distribution function, for likelihoods that evaluate it by the million."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

STEPS_AT_ONCE = 4
MOST_STEPS = 400
NEGLIGIBLE = 1e-14


def beta_cdf(x: jax.Array | np.ndarray, a: jax.Array, b: jax.Array) -> jax.Array:
    """I_x(a, b) for 0 < x < 1, to an absolute error of about 1e-11 while a + b < 10,000.

    JAX's betainc seeks full relative precision even far out in the tails. Here the usual continued
    fraction is summed backwards from a depth that grows as the cube root of a + b, and not at all
    where its prefactor vanishes.
    """
    log_beta = gammaln(a) + gammaln(b) - gammaln(a + b)
    prefactor = jnp.exp(a * jnp.log(x) + b * jnp.log1p(-x) - log_beta)
    mirrored = x * (a + b + 2) > a + 1
    depth = jnp.where(prefactor > NEGLIGIBLE, 5 + 3 * jnp.cbrt(a + b), 0).max()
    rounds = jnp.ceil(jnp.minimum(depth, MOST_STEPS) / STEPS_AT_ONCE)
    x, a, b = (jnp.where(mirrored, *pair).ravel() for pair in [(1 - x, x), (b, a), (a, b)])

    def shallower(carried: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        left, fraction = carried
        for step in range(STEPS_AT_ONCE):
            m = left * STEPS_AT_ONCE - step - 1
            even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 2) * fraction)
            fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1 + even))
        return left - 1, fraction

    _, fraction = jax.lax.while_loop(lambda c: c[0] > 0, shallower, (rounds, jnp.ones(x.shape)))
    tail = jnp.clip(prefactor / (a * fraction).reshape(prefactor.shape), 0, 1)
    return jnp.where(mirrored, 1 - tail, tail)
