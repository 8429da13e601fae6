"""What the models of learning from rewards share. Values are in the units of the reward."""

from dataclasses import replace

from latentbold.models.interface import (
    Choice,
    Item,
    Latent,
    LogNormal,
    Normal,
    Outcome,
    Parameter,
    like,
    per,
)

PARAMETERS = {
    "inverse_temperature": Parameter(
        1e-4,
        1e3,
        "Choice sensitivity per unit of reward.",
        prior=LogNormal(2, 2),
        log=True,
        unit=replace(per("reward"), optional=True),
    ),
    "initial_value": Parameter(
        -10,
        10,
        "Value of each option at the start.",
        prior=Normal(0, 1),
        fixed=0,
        unit=replace(like("reward"), optional=True),
    ),
}
COLUMNS = {
    "option_1": Item("One option on offer, where each trial offers two of several.", optional=True),
    "option_2": Item("The other option on offer.", optional=True),
    "chosen": Choice("The option chosen.", among=("option_1", "option_2")),
    "reward": Outcome("What the choice paid, in any unit."),
}
LATENTS = {
    "chosen_value": "Value of the chosen option, before the outcome.",
    "prediction_error": Latent(
        "Reward minus the value of the chosen option.",
        needs=None,
        parts={"reward": 1, "chosen_value": -1},
    ),
}
