"""The fit table: models side by side, over all trials and over subsets of them."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from latentbold.behaviour.inputs import gaps_filled
from latentbold.behaviour.records import ParticipantFit, draper
from latentbold.behaviour.stored import PARTICIPANT
from latentbold.errors import located
from latentbold.expressions import holds
from latentbold.models.model import TRIAL_LOG_LIKELIHOOD
from latentbold.selection import SELECTION, select
from latentbold.tables import column, labels

TIED_WITHIN = 1e-6
LOG_EVIDENCE = {"bic": -0.5, "aic": -0.5, "draper": -1}


def subset_fits(
    fit: ParticipantFit, events: pd.DataFrame, subsets: Mapping[str, str]
) -> list[dict[str, object]]:
    """Each learner's score on each subset that holds any of its trials, without refitting."""
    scores = events[fit.model.column(TRIAL_LOG_LIKELIHOOD)]
    events, rows = gaps_filled(events, fit.rules), []
    for subset, condition in subsets.items():
        with located(f"behaviour.subsets.{subset}"):
            inside = holds(condition, events).to_numpy()
        for learner in fit.learners:
            own = [labels(column(events, name)) == level for name, level in learner.level.items()]
            scored = np.all([scores.notna(), *own], axis=0)
            chosen = np.array(learner.trial_log_likelihoods or scores[scored])[inside[scored]]
            if len(chosen):
                n = len(chosen) * learner.responses_per_trial
                bic = learner.n_parameters * np.log(n) - 2 * chosen.sum()
                rows.append(
                    {PARTICIPANT: fit.participant, "model": fit.model.name, "subset": subset}
                    | learner.level
                    | {
                        "n_trials": len(chosen),
                        "n_parameters": learner.n_parameters,
                        "log_likelihood": chosen.sum(),
                        "flags": ", ".join(learner.flags) or None,
                        "aic": 2 * learner.n_parameters - 2 * chosen.sum(),
                        "bic": np.nan if learner.bic is None else bic,
                    }
                )
    return rows


def with_evidence(fits: pd.DataFrame, criterion: str, joint: Collection[str] = ()) -> pd.DataFrame:
    """Add the log evidence. `joint` models have seen more than the choices, and do not compete."""
    fits = fits.assign(draper=draper(fits["bic"], fits["n_parameters"]))
    evidence = LOG_EVIDENCE[criterion] * fits[criterion]
    return fits.assign(evidence=evidence.mask(fits["model"].isin(joint)))


def selection(fits: pd.DataFrame) -> pd.DataFrame:
    """Random-effects selection per subset, on each participant's evidence summed over levels."""
    tables = {
        subset: select(rows.pivot_table("evidence", PARTICIPANT, "model", "sum", sort=False))
        for subset, rows in fits.dropna(subset="evidence").groupby("subset", sort=False)
        if rows["model"].nunique() > 1
    }
    if not tables:
        return pd.DataFrame(columns=["subset", "model", *SELECTION])
    return pd.concat(tables, names=["subset", "model"]).reset_index()


def share_of_win(evidence: pd.Series, contest: list[pd.Series]) -> pd.Series:
    """1 for the highest evidence in each contest and 0 for the others; those that tie share it."""
    best = evidence >= evidence.groupby(contest).transform("max") - TIED_WITHIN
    return (best / best.groupby(contest).transform("sum")).where(evidence.notna())


def comparison(fits: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Means per model, level and subset."""
    won = share_of_win(fits["evidence"], [fits[key] for key in (PARTICIPANT, *by, "subset")])
    scores = fits.assign(cost=-fits["log_likelihood"], won=won)
    table = scores.groupby(["model", *by, "subset"], sort=False).agg(
        n_participants=(PARTICIPANT, "size"),
        n_trials=("n_trials", "mean"),
        n_parameters=("n_parameters", "mean"),
        neg_log_likelihood=("cost", "mean"),
        aic=("aic", "mean"),
        bic=("bic", "mean"),
        draper=("draper", "mean"),
        n_best=("won", lambda wins: wins.sum(min_count=1)),
        n_flagged=("flags", "count"),
    )
    return table.reset_index()
