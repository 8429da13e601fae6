"""Each trial's own response amplitude, by least squares, separate (Mumford et al. 2012)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from latentbold.expressions import holds, numbers
from latentbold.glm.convolution import Timeline
from latentbold.glm.design import Design
from latentbold.glm.noise import noise_of
from latentbold.glm.rows import RUN, levels
from latentbold.glm.subspace import FEWEST_DOF, RANK_TOLERANCE, Subspace
from latentbold.glm.trials import Regressor, regressor_name
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Event

# A trial that the scan barely covers would be an outlier of any size.
MOST_RELATIVE_ERROR = 4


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


def run_amplitudes(
    design: Design,
    regressors: Sequence[Regressor],
    series: Mapping[str, np.ndarray],
    settings: FirstLevel,
) -> Iterator[pd.DataFrame]:
    """For each region's series, the amplitudes of the trials in one run's `regressors`."""
    regressors = [each for each in regressors if each.name in design.task]
    if not regressors or design.space.dof < FEWEST_DOF:
        return
    timeline = Timeline(design.scan, settings.hrf)
    trials = pd.DataFrame(
        [(r.name, *times) for r in regressors for times in zip(r.onsets, r.durations, strict=True)],
        columns=["condition", "onset", "duration"],
    )
    stimuli = (
        timeline.stimulus(onset, duration, np.ones(1))
        for onset, duration in trials[["onset", "duration"]].to_numpy()[..., None]
    )
    single = np.column_stack(list(map(timeline.bold, stimuli)))
    columns = design.matrix.columns.get_indexer(trials["condition"])
    for name, values in series.items():
        noise = noise_of(values, design.space, design.scan.tr, settings.noise_model)
        x, each, y = map(noise.whiten, (design.matrix.to_numpy(), single, values))
        amplitudes, errors = separate_amplitudes(x, each, columns, y)
        amplitudes[errors > MOST_RELATIVE_ERROR * pd.Series(errors).median()] = np.nan
        yield trials.assign(roi=name, amplitude=amplitudes, **{RUN: design.scan.name})


def event_rows(name: str, event: Event, events: pd.DataFrame) -> pd.DataFrame:
    """The event's rows, with the run, condition and onset that identify their trials."""
    rows = events[holds(event.where, events)]
    conditions = [regressor_name(name, *level) for level in levels(event, rows)]
    return rows[[RUN]].assign(condition=conditions, onset=numbers(event.onset, rows))
