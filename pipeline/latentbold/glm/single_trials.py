"""Regions' responses to single trials: as amplitudes, and as series for joint models.

Amplitudes are estimated by least squares separate (LSS; Mumford et al. 2012).
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from latentbold.expressions import holds, numbers
from latentbold.glm.convolution import Timeline
from latentbold.glm.design import Design
from latentbold.glm.noise import noise_of
from latentbold.glm.rows import RUN, levels
from latentbold.glm.series import OWN_EVENT, Series, TrialSeries
from latentbold.glm.subspace import FEWEST_DOF, RANK_TOLERANCE, Subspace
from latentbold.glm.trials import MISSED, Regressor, Trials, regressor_name
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Event, Glm

# A trial that the scan barely covers would be an outlier of any size.
MOST_RELATIVE_ERROR = 4
TRIAL_KEY = [RUN, "condition", "onset"]


def separate_amplitudes(
    design: np.ndarray, trials: np.ndarray, columns: np.ndarray, series: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's coefficient when it alone is split off from its column of the design.

    `trials` is (volumes, trials), and `columns` says which column each is part of. Also returns
    the standard errors for noise of SD 1. One decomposition serves all trials: the amplitude is
    the column's coefficient plus that of the trial, when the trial is added to the whole design.
    """
    space = Subspace(design)
    unit = np.eye(design.shape[1])[columns]
    of_column = space.basis @ np.transpose([space.on_basis(row) for row in unit])
    new = space.residuals(trials)
    size = np.sum(new**2, axis=0)
    # A trial that is all of its column adds nothing to the design.
    size[size <= RANK_TOLERANCE**2 * np.sum(trials**2, axis=0)] = np.inf
    weights = of_column + new * (1 - np.sum(of_column * trials, axis=0)) / size
    known = np.isclose(np.sum(weights * trials, axis=0), 1) & [*map(space.estimable, unit)]
    weights[:, ~known] = np.nan
    return series @ weights, np.linalg.norm(weights, axis=0)


def single_trials(
    glm: Glm,
    event: str,
    events: pd.DataFrame,
    trials: Trials,
    designs: Sequence[Design],
    regions: Mapping[str, Mapping[str, np.ndarray]],
    settings: FirstLevel,
) -> tuple[dict[tuple, float], dict[str, list[TrialSeries]]]:
    """One participant's amplitudes of `event`, by `TRIAL_KEY` and region, and each region's runs.

    `regions` holds each region's mean series by run.
    """
    rows = pd.concat(
        event_rows(name, each, events).assign(event=OWN_EVENT if name == event else name)
        for name, each in glm.events.items()
    ).drop_duplicates(TRIAL_KEY)
    amplitudes: dict[tuple, float] = {}
    series: dict[str, list[TrialSeries]] = {roi: [] for roi in regions}
    for design in designs:
        scan = design.scan
        main = [
            each
            for each in trials.regressors
            if each.run == scan.name and each.kind == "main" and each.name in design.task
        ]
        if not main or design.space.dof < FEWEST_DOF:
            continue
        listed, single = _columns_of_trials(main, Timeline(scan, settings.hrf))
        listed = listed.merge(rows, how="left", on=TRIAL_KEY).fillna({"row": -1, "event": MISSED})
        own = (listed["event"] == OWN_EVENT).to_numpy()
        keys = list(listed.loc[own, TRIAL_KEY].itertuples(index=False))
        for roi, runs in regions.items():
            noise = noise_of(runs[scan.name], design.space, scan.tr, settings.noise_model)
            x, each, y = map(noise.whiten, (design.matrix.to_numpy(), single, runs[scan.name]))
            conditions = design.matrix.columns.get_indexer(listed["condition"])
            if keys:
                found, errors = separate_amplitudes(x, each[:, own], conditions[own], y)
                found[errors > MOST_RELATIVE_ERROR * pd.Series(errors).median()] = np.nan
                amplitudes |= {(*key, roi): size for key, size in zip(keys, found, strict=True)}
            n_task = len(design.task)
            modulators = np.delete(x[:, :n_task], conditions, axis=1)
            # Runs differ in noise, and dividing by it leaves responses in the series' units.
            sd = np.linalg.norm(Subspace(x).residuals(y)) / np.sqrt(design.space.dof)
            whole = Series(y / sd, np.column_stack([each, modulators]) / sd, len(y))
            labels = listed["event"].to_numpy(str), listed["row"].to_numpy(int)
            series[roi].append(TrialSeries(whole.without(x[:, n_task:]).compressed(), *labels))
    return amplitudes, series


def _columns_of_trials(
    regressors: Sequence[Regressor], timeline: Timeline
) -> tuple[pd.DataFrame, np.ndarray]:
    """The regressors' trials, and the (volumes, trials) response to each of them alone."""
    trials = pd.DataFrame(
        [(r.run, r.name, *t) for r in regressors for t in zip(r.onsets, r.durations, strict=True)],
        columns=[*TRIAL_KEY, "duration"],
    )
    stimuli = (
        timeline.stimulus(onset, duration, np.ones(1))
        for onset, duration in trials[["onset", "duration"]].to_numpy()[..., None]
    )
    return trials, np.column_stack(list(map(timeline.bold, stimuli)))


def event_rows(name: str, event: Event, events: pd.DataFrame) -> pd.DataFrame:
    """The event's rows by number, with the `TRIAL_KEY` that identifies their trials."""
    rows = events.reset_index(drop=True)
    rows = rows[holds(event.where, rows)]
    conditions = [regressor_name(name, *level) for level in levels(event, rows)]
    keys = rows[[RUN]].assign(condition=conditions, onset=numbers(event.onset, rows))
    return keys.reset_index(names="row")
