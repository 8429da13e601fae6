"""Players of a reversal bandit, and regions' series as they play. None of it is latentbold's."""

import numpy as np
import pandas as pd
from scipy import signal, special, stats

TR, STEP_S, EVENT_S, GAPS_S = 2.0, 0.1, 1.0, (2, 4)
# Means and SDs over players, of the learning rate's logit and the inverse temperature's logarithm.
MEANS, SDS = np.array([-0.8, 1.4]), np.array([0.6, 0.3])
REVERSAL_EVERY, BETTER = 20, 0.75
SLOW_NOISE_S = 8
TIMES = np.arange(0, 32, STEP_S)
HRF = stats.gamma.pdf(TIMES, 6) - stats.gamma.pdf(TIMES, 16) / 6


def play(rng, logit, log_sensitivity, n_trials):
    """A delta-rule learner's choices and rewards."""
    values, rows = np.zeros(2), []
    for trial, (deciding, paying) in enumerate(rng.random((n_trials, 2))):
        chosen = int(deciding < special.expit(np.exp(log_sensitivity) * (values[1] - values[0])))
        is_better = chosen == trial // REVERSAL_EVERY % 2
        reward = int(paying < (BETTER if is_better else 1 - BETTER))
        values[chosen] += special.expit(logit) * (reward - values[chosen])
        rows.append((chosen, reward))
    return pd.DataFrame(rows, columns=["chosen", "reward"])


def chosen_values(trials, logit):
    values, found = np.zeros(2), []
    for chosen, reward in zip(trials["chosen"], trials["reward"], strict=True):
        found.append(values[chosen])
        values[chosen] += special.expit(logit) * (reward - values[chosen])
    return np.array(found)


def timed(rng, trials, n_runs):
    """The trials in runs, with a gap of 2 to 4 s after each choice and each outcome."""
    steps = (EVENT_S + rng.uniform(*GAPS_S, (n_runs, 2 * len(trials) // n_runs))).round(1)
    onsets = (4 + steps.cumsum(axis=1)).ravel()
    runs = np.repeat([f"run-{number}" for number in range(n_runs)], len(trials) // n_runs)
    return trials.assign(
        run_id=runs, onset=onsets[::2], outcome_onset=onsets[1::2], duration=EVENT_S
    )


def series(rng, trials, at_choice, at_outcome, n_volumes):
    """One run, for responses per trial. Its noise has SD 1, and is half white and half slow."""
    neural = np.zeros(round(n_volumes * TR / STEP_S))
    for column, sizes in {"onset": at_choice, "outcome_onset": at_outcome}.items():
        steps = np.rint(trials[column].to_numpy() / STEP_S).astype(int)
        neural[steps[:, None] + np.arange(round(EVENT_S / STEP_S))] = sizes[:, None]
    bold = signal.fftconvolve(neural, HRF / HRF.sum())[: len(neural) : round(TR / STEP_S)]
    keep, (white, shocks) = np.exp(-TR / SLOW_NOISE_S), rng.normal(size=(2, n_volumes + 50))
    slow = signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks)
    return 100 + bold + (white + slow)[50:] / np.sqrt(2)
