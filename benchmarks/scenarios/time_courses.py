"""Time courses of value in a reversal bandit, whose trials follow closely and are alike."""

import numpy as np
import pandas as pd
from scipy import signal, special, stats

from latentbold.dataset.scan import Scan
from latentbold.glm.design import build_designs
from latentbold.glm.rows import RUN
from latentbold.glm.trials import collect_trials
from latentbold.roi.event_curves import deconvolved
from latentbold.roi.time_courses import across_participants, time_points
from latentbold.seeds import seed_from
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm
from latentbold.study.time_courses import Window
from scenarios.figures import ALPHA, false_positives, power

N, TRIALS, TR, DRAWS, STEP = 24, 120, 2.0, 200, 0.05
LAGS = time_points(Window(window=(-6, 16), step=0.5))
SETTINGS = FirstLevel(confounds=[])
GLM = Glm(
    events={
        "choice": {"where": "kind == 'choice'", "modulators": ["value"]},
        "outcome": {"where": "kind == 'outcome'", "modulators": ["reward"]},
    },
    orthogonalise=False,
)


def played(rng):
    """A delta learner's trials. It is slower when the chosen value is low."""
    values, rate, rows = np.full(2, 0.5), rng.uniform(0.2, 0.5), []
    for trial in range(TRIALS):
        choice = int(rng.random() < special.expit(5 * (values[1] - values[0])))
        reward = float(rng.random() < (0.8 if choice == trial // 20 % 2 else 0.2))
        rows.append((values[choice], reward))
        values[choice] += rate * (reward - values[choice])
    trials = pd.DataFrame(rows, columns=["value", "reward"])
    waits, rests = rng.uniform(2, 6, (2, TRIALS))
    outcome = 10 + np.cumsum(waits + rests)
    seconds = np.exp(rng.normal(-0.1 * stats.zscore(trials["value"]), 0.25))
    return trials.assign(choice=outcome - waits, outcome=outcome, response_time=seconds)


def bold(times, onsets, durations, heights, delay):
    """The sum of boxcars, convolved with a double gamma. A height of 1 for 1 s peaks near 1."""
    lags = np.arange(0, 40, STEP)
    rise = 5.7 * (stats.gamma.cdf(lags, 6 + delay) - stats.gamma.cdf(lags, 16 + delay) / 6)
    since = times[:, None] - np.asarray(onsets)
    ended = since - np.asarray(durations)
    return (np.interp(since, lags, rise) - np.interp(ended, lags, rise)) @ np.asarray(heights)


def participant(rng):
    """The regressors, designs, and each region's series. All regions respond to both events."""
    trials = played(rng)
    scan = Scan("run", TR, int(trials["outcome"].max() / TR) + 10)
    delay, gains = rng.normal(0, 0.5), rng.normal(0.2, 0.1, 3)
    value, reward = (stats.zscore(trials[name]) for name in ("value", "reward"))
    choice, outcome, ones = trials["choice"], trials["outcome"], np.ones(TRIALS)
    shared = bold(scan.times, choice, trials["response_time"], 3 * gains[0] * ones, delay)
    shared += bold(scan.times, outcome, 1, 0.4 + gains[1] * reward, delay)
    regions = {
        "null": shared,
        "value": shared + bold(scan.times, choice, 1, gains[2] * value, delay),
    }
    for name, clean in regions.items():
        slow, white = rng.normal(0, 0.3, (2, scan.n_volumes))
        regions[name] = {"run": clean + white + signal.lfilter([0.6], [1, -0.8], slow)}
    rows = [
        trials.assign(kind="choice", onset=choice),
        trials.assign(kind="outcome", onset=outcome, response_time=np.nan),
    ]
    events = pd.concat(rows, ignore_index=True).assign(**{RUN: "run", "duration": 0.0})
    collected = collect_trials(GLM, events, [scan], SETTINGS)
    return regions, collected.regressors, build_designs(collected, [scan], GLM, SETTINGS)


def by_default(regions, regressors, designs):
    return deconvolved(regions, regressors, "choice", designs, LAGS, SETTINGS.noise_model)


def time_courses(effort, method=by_default):
    rng, pool = np.random.default_rng(seed_from("time courses")), {"null": [], "value": []}
    for _ in range(max(3 * N, round(800 * effort))):
        for curves in method(*participant(rng)):
            pool[curves.roi].append(curves.effects.loc["value"].to_numpy())
    null, coding = np.array(pool["null"]), np.array(pool["value"])
    before, anywhere, found = [], [], []
    for study in range(round(1000 * effort)):
        group = rng.choice(len(null), N, replace=False)
        table = across_participants(coding[group], DRAWS, study)
        before.append(table["p_corrected"][LAGS < 0].min() <= ALPHA)
        peak = table["estimate"].idxmax()
        found.append(4 <= LAGS[peak] <= 7 and table["p_corrected"][peak] <= ALPHA)
        table = across_participants(null[group], DRAWS, study)
        anywhere.append(table["p_corrected"].min() <= ALPHA)
    yield false_positives("A region codes value: an effect before the event", before)
    yield false_positives("A region codes reward and time on task: any effect of value", anywhere)
    yield power("A region codes value: its peak, 4 to 7 s after the event", found, 0.95)
