"""Everyone's observations of one signal, as the arrays that the sampler multiplies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from latentbold.behaviour.hierarchical.observations import SPANNED_WITHIN, Observations, padded
from latentbold.behaviour.hierarchical.signals import Signal, TermRows
from latentbold.errors import InputError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Measured:
    """Each array's first axes are participants and segments, as in `Observations`."""

    places: Any
    """Of each trial among all batches' blocks, laid end to end."""
    events: Any
    parts: dict[str, Any]
    """The parts of terms that no parameter changes."""
    mixing: Any
    """For responses in units of their event's SD."""
    known: Any
    """(participants, segments, fixed terms + 1, observations): those terms, mixed, and values."""
    n: Any

    def columns(self, signal: Signal, variables: Mapping[str, jax.Array]) -> jax.Array:
        """[X y] for latent variables laid end to end, with the terms along the third axis."""
        moving = {name: pair for name, pair in signal.terms.items() if pair[1].latents}
        if not moving:
            return self.known
        responses = []
        for event, term in moving.values():
            # 1 is harmless inside a logarithm or under a fraction bar.
            own = self.events == event
            values = {name: variables[name][self.places] for name in term.latents}
            values |= {text: self.parts[text] for text in term.fixed}
            value = term.value({key: jnp.where(own, each, 1) for key, each in values.items()})
            responses.append(jnp.where(own, value, 0))
        mixed = jnp.stack(responses, axis=2) @ self.mixing
        found = {name: mixed[:, :, at] for at, name in enumerate(moving)}
        found |= {name: self.known[:, :, at] for at, name in enumerate(signal.fixed_terms)}
        return jnp.stack([*map(found.__getitem__, signal.terms), self.known[:, :, -1]], axis=2)


def units_of(signal: Signal, everyone: Sequence[Observations]) -> np.ndarray:
    """For each event, the SD of one trial's response as the median participant's data show it."""
    units = []
    for number, event in enumerate(signal.events):
        precisions = [own.mean() for each in everyone if (own := each.precision(number)).any()]
        if not precisions:
            raise InputError(_why_absent(event, everyone))
        units.append(np.median(precisions) ** -0.5)
    return np.array(units)


def measured(
    signal: Signal,
    everyone: Sequence[Observations],
    terms: Sequence[TermRows],
    places: Sequence[np.ndarray],
) -> Measured:
    """`places` gives the place of each row of each participant's events."""
    rows, events = padded([o.rows for o in everyone]), padded([o.events for o in everyone], -1)
    mixing = padded([o.mixing for o in everyone]) * units_of(signal, everyone)[events, None]
    each = list(zip(terms, rows, events, strict=True))
    fixed = np.stack([own.fixed_values(signal, *at) for own, *at in each]).swapaxes(1, 2)
    mixed = fixed @ mixing
    for at, name in enumerate(signal.fixed_terms):
        raw = np.linalg.norm(fixed[:, :, at])
        if np.linalg.norm(mixed[:, :, at]) < SPANNED_WITHIN**2 * raw:
            raise InputError(
                f"the term '{name}' never varies within a run, so it cannot be told from the "
                "run's mean response. Remove it, and test it as a contrast of a GLM."
            )
    values = padded([o.values for o in everyone])
    return Measured(
        np.stack([own[at] for own, at in zip(places, rows, strict=True)]),
        events,
        {text: np.stack([own.parts[text][at] for own, at, _ in each]) for text in _read(signal)},
        mixing,
        np.concatenate([mixed, values[:, :, None]], axis=2),
        np.array([o.n for o in everyone]),
    )


def _read(signal: Signal) -> set[str]:
    return {text for _, term in signal.terms.values() if term.latents for text in term.fixed}


def _why_absent(event: str, everyone: Sequence[Observations]) -> str:
    if any(each.precision_kept == 0 for each in everyone):
        return (
            "its trials cannot be told from those of another event at the same times. List that "
            "event under the signal's `events`, with its terms or with []."
        )
    what = f"the event '{event}'" if event else "this signal"
    return (
        f"no scored trial has both {what} and all its terms. Check the ROI's coverage, and that "
        "its rows belong to trials."
    )
