"""Gather the current participants' fits into tables, and index each model for `load_fit`."""

import pandas as pd

from latentbold import layout
from latentbold.behaviour.comparison import comparison, subset_fits
from latentbold.behaviour.stored import read_fits
from latentbold.study.behaviour import ALL_TRIALS, Criterion
from latentbold.tables import read_table, write_table

FITS = {
    "n_trials": "Trials in the likelihood: answered and scored.",
    "n_parameters": "Fitted parameters; one shared between levels counts as a fraction in each.",
    "log_likelihood": "At the estimates, without priors. For a random learner, the mean over "
    "streams of noise that the search did not use.",
    "mc_error": "Monte Carlo standard error of log_likelihood; 0 for a deterministic model.",
    "aic": "2 n_parameters - 2 log_likelihood.",
    "bic": "n_parameters ln(n_trials) - 2 log_likelihood.",
    "draper": "-log_likelihood + (n_parameters / 2) ln(n_trials / 2 pi).",
    "flags": "Reasons to distrust the estimates: on_bound, flat, one_answer, separation, "
    "not_converged.",
}
PARAMETERS = {
    "parameter": "A fitted parameter. Fixed ones are in the model's model.json.",
    "estimate": "Its maximum likelihood or maximum a posteriori value.",
}
COMPARISON = {
    "subset": "The trials scored, at the parameters fitted to all trials.",
    "n_participants": "Participants with trials in this level and subset.",
    "n_trials": "Mean number of trials scored.",
    "n_parameters": "Mean number of fitted parameters.",
    "neg_log_likelihood": "Mean negative log likelihood.",
    "aic": "Mean AIC.",
    "bic": "Mean BIC.",
    "draper": "Mean of Draper's criterion, which is on the scale of neg_log_likelihood.",
    "n_best": "Participants for whom this model is best by behaviour.criterion; ties are shared.",
    "n_flagged": "Participants whose fit has a flag in fits.tsv.",
}


def run(
    *,
    models: list[str],
    participants: list[str],
    subsets: dict[str, str],
    criterion: Criterion = "bic",
) -> None:
    fitted = [read_fits(layout.BEHAVIOUR / name, participants) for name in models]
    parts = []
    for one in fitted:
        one.write_index(layout.BEHAVIOUR / one.model.name)
        for participant, fit in one.participants.items() if subsets else ():
            events = read_table(layout.latent_events(one.model.name, participant))
            parts += subset_fits(fit, events, subsets)
    fits = pd.concat([one.fits for one in fitted], ignore_index=True)
    parameters = pd.concat([one.parameters for one in fitted], ignore_index=True)
    scores = pd.concat([fits.assign(subset=ALL_TRIALS), pd.DataFrame(parts)], ignore_index=True)
    write_table(layout.BEHAVIOUR / "fits.tsv", fits, FITS)
    write_table(layout.BEHAVIOUR / "parameters.tsv", parameters, PARAMETERS)
    table = comparison(scores, fitted[0].rules.by, criterion)
    write_table(layout.BEHAVIOUR / "comparison.tsv", table, COMPARISON)
