"""The fit table: models side by side, over all trials and over subsets of them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from latentbold.behaviour.records import ParticipantFit, draper
from latentbold.behaviour.stored import PARTICIPANT
from latentbold.errors import located
from latentbold.expressions import holds
from latentbold.models.model import TRIAL_LOG_LIKELIHOOD
from latentbold.tables import column, labels

TIED_WITHIN = 1e-6


def subset_fits(
    fit: ParticipantFit, events: pd.DataFrame, subsets: Mapping[str, str]
) -> list[dict[str, object]]:
    """Each learner's score on each subset that holds any of its trials, without refitting."""
    renamed = fit.model.entry.get("rename", {})
    scores = events[renamed.get(TRIAL_LOG_LIKELIHOOD, TRIAL_LOG_LIKELIHOOD)]
    rows = []
    for subset, condition in subsets.items():
        with located(f"behaviour.subsets.{subset}"):
            inside = holds(condition, events) & scores.notna()
        for learner in fit.learners:
            own = [labels(column(events, name)) == level for name, level in learner.level.items()]
            chosen = scores[np.all([inside, *own], axis=0)]
            if len(chosen):
                rows.append(
                    {PARTICIPANT: fit.participant, "model": fit.model.name, "subset": subset}
                    | learner.level
                    | {
                        "n_trials": len(chosen),
                        "n_parameters": learner.n_parameters,
                        "log_likelihood": chosen.sum(),
                        "flags": ", ".join(learner.flags) or None,
                        "aic": 2 * learner.n_parameters - 2 * chosen.sum(),
                        "bic": learner.n_parameters * np.log(len(chosen)) - 2 * chosen.sum(),
                    }
                )
    return rows


def comparison(fits: pd.DataFrame, by: list[str], criterion: str = "bic") -> pd.DataFrame:
    """Means per model, level and subset. Models that tie for a participant share the win."""
    fits = fits.assign(draper=draper(fits["bic"], fits["n_parameters"]))
    contest = [fits[key] for key in (PARTICIPANT, *by, "subset")]
    best = fits[criterion] <= fits[criterion].groupby(contest).transform("min") + TIED_WITHIN
    scores = fits.assign(
        cost=-fits["log_likelihood"], won=best / best.groupby(contest).transform("sum")
    )
    table = scores.groupby(["model", *by, "subset"], sort=False).agg(
        n_participants=(PARTICIPANT, "size"),
        n_trials=("n_trials", "mean"),
        n_parameters=("n_parameters", "mean"),
        neg_log_likelihood=("cost", "mean"),
        aic=("aic", "mean"),
        bic=("bic", "mean"),
        draper=("draper", "mean"),
        n_best=("won", "sum"),
        n_flagged=("flags", "count"),
    )
    return table.reset_index()
