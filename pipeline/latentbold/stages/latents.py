"""Write each participant's events with latent variables from the group's parameters."""

from pathlib import Path

from latentbold import layout
from latentbold.behaviour.jobs import for_each, prepare_jax
from latentbold.behaviour.stored import Statistic, read_fits
from latentbold.dataset.sample import EventSource
from latentbold.tables import write_table


def run(
    *,
    source: EventSource,
    model: str,
    group: list[str],
    statistic: Statistic,
    folder: Path,
    threads: int = 1,
) -> None:
    prepare_jax(layout.WORK / "compiled")
    fitted = read_fits(layout.BEHAVIOUR / model, group)

    def write_one(participant: str) -> None:
        events = fitted.latents(source.read(participant), group=statistic)
        path = folder / layout.latent_events(model, participant).name
        write_table(path, events, fitted.model.latents)

    for_each(write_one, source.participants, f"Latent variables of {model}", threads)
