"""Guessing: every response on offer is equally likely.

In a study it guesses the responses of the first other model listed, so it suits any task.
"""
# mypy: allow-untyped-defs

import jax.numpy as jnp

from latentbold.models.interface import Choice, Item

PARAMETERS: dict = {}
COLUMNS = {
    "item_1": Item("One item on offer.", optional=True),
    "item_2": Item("The other item on offer.", optional=True),
    "chosen": Choice("The option or item chosen.", among=("item_1", "item_2")),
}


def start(p, task):
    return ()


def trial(p, state, t):
    for response in t.responses:
        t.choose(response, jnp.zeros(t.logits_shape(response)))
    return state, {}
