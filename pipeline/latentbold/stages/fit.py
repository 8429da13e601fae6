"""Fit one model to everyone in a source, and write each participant's fit and latent variables."""

from latentbold import layout
from latentbold.behaviour.fitting import fit_participant
from latentbold.behaviour.jobs import for_each, prepare_jax
from latentbold.behaviour.stored import write_fit
from latentbold.dataset.sample import EventSource
from latentbold.models.loader import load_model
from latentbold.study.behaviour import ModelChoice, TrialRules
from latentbold.tables import write_table


def run(*, source: EventSource, rules: TrialRules, model: ModelChoice, threads: int = 1) -> None:
    prepare_jax(layout.WORK / "compiled")
    loaded = load_model(model)

    def fit_one(participant: str) -> None:
        fit, events = fit_participant(source.read(participant), rules, loaded, participant)
        write_fit(layout.BEHAVIOUR / model.name, fit, model)
        write_table(layout.latent_events(model.name, participant), events, loaded.exported)

    for_each(fit_one, source.participants, f"Fitting {model.name}", threads)
