"""Effect-size time courses: a region's signal around an event, regressed across trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from latentbold.errors import InputError, listing, located
from latentbold.expressions import numbers
from latentbold.glm.group.design import build_design
from latentbold.glm.group.permutation import Correction, permutation_test
from latentbold.glm.subspace import Subspace
from latentbold.seeds import seed_from
from latentbold.study.group import ALPHA, WHOLE_BRAIN, Group, Hypothesis
from latentbold.study.time_courses import MEAN, Window
from latentbold.tables import column, labels

FEWEST_SPARE_TRIALS = 2


def time_points(window: Window) -> np.ndarray:
    first, last = window.window
    steps = np.arange(int((last - first) / window.step + 1e-9) + 1)
    return (first + window.step * steps).round(9)


def epochs(
    series: np.ndarray, times: np.ndarray, onsets: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """One run's z-scored series at each onset plus each lag, shape (trials, lags), by cubic spline.

    A trial whose window reaches beyond the run is NaN throughout.
    """
    standard = (series - series.mean()) / (series.std() or np.nan)
    if not np.isfinite(standard).all():
        return np.full((len(onsets), len(lags)), np.nan)
    cut = CubicSpline(times, standard, extrapolate=False)(onsets[:, None] + lags)
    return np.where(np.isnan(cut).any(axis=1, keepdims=True), np.nan, cut)


def effect_sizes(cut: np.ndarray, predictors: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Regress the epochs on all predictors at once, at each lag.

    Returns a row for the mean response, in SDs of the run's series, and one of standardised
    coefficients for each predictor; then the number of complete trials. A predictor that these
    trials cannot tell from the others has no row.
    """
    complete = ~np.isnan(cut).any(axis=1) & predictors.notna().all(axis=1).to_numpy()
    values = predictors[complete]
    values = values.loc[:, values.nunique() > 1]
    design = ((values - values.mean()) / values.std()).assign(**{MEAN: 1.0})
    if len(design) < design.shape[1] + FEWEST_SPARE_TRIALS:
        return pd.DataFrame(columns=range(cut.shape[1]), dtype=float), len(design)
    space = Subspace(design.to_numpy(float))
    projected, spread = space.basis.T @ cut[complete], cut[complete].std(axis=0, ddof=1)
    rows = {
        name: space.on_basis(unit) @ projected / (1 if name == MEAN else spread)
        for name, unit in zip(design, np.eye(design.shape[1]), strict=True)
        if space.estimable(unit)
    }
    return pd.DataFrame(rows).T, len(design)


def across_participants(
    effects: np.ndarray, permutations: int, seed: int, inflation: float = 1.0
) -> pd.DataFrame:
    """The mean of (participants, lags), with p-values and a 95% band that hold over all lags.

    Both come from the largest |t| at any lag under sign flips, so the band excludes zero exactly
    where p ≤ 0.05. `inflation` multiplies the standard error.
    """
    n, mean = len(effects), effects.mean(axis=0)
    table = pd.DataFrame({"n": n, "estimate": mean})
    table[["se", "t", "ci_low", "ci_high", "p_corrected"]] = np.nan
    if n < 2 or not np.ptp(effects, axis=0).all():
        return table
    table["se"] = error = inflation * effects.std(axis=0, ddof=1) / np.sqrt(n)
    table["t"] = mean / error
    if permutations:
        design = build_design(Hypothesis(), pd.DataFrame(index=list(map(str, range(n)))))
        line, settings = np.ones((effects.shape[1], 1, 1), bool), Group(permutations=permutations)
        inference = permutation_test(effects.astype(np.float32), line, design, settings, seed=seed)
        peak = inference.searches[WHOLE_BRAIN].corrections["peak"]
        below, above = inference.skew.needed(peak.threshold(ALPHA)) * error
        table["ci_low"], table["ci_high"] = mean - below, mean + above
        height = np.abs(inference.skew.discounted(mean / error))
        table["p_corrected"] = Correction(height, peak.maxima).p
    return table


def time_courses(
    signal: pd.DataFrame,
    events: pd.DataFrame,
    roi: str,
    predictors: Sequence[str],
    *,
    time: str = "time",
    onset: str = "onset",
    participant: str = "participant_id",
    window: tuple[float, float] = (-2, 16),
    step: float = 0.25,
    permutations: int = 5000,
) -> pd.DataFrame:
    """Effect-size time courses from ROI series that were extracted elsewhere.

    Parameters
    ----------
    signal : DataFrame
        One row per participant and volume, for one run each, already free of drift and confounds.
    events : DataFrame
        One row per participant and trial.
    roi, time : str
        Columns or expressions of `signal`: the series, and each volume's time in seconds.
    predictors : sequence of str
        Columns or expressions of `events`. They are z-scored, and not orthogonalised.
    onset : str
        A column or expression of `events`, on the same clock as `time`.
    participant : str
        The column that names the participant in both tables.
    window, step
        The first and last second after the onset, and the seconds between time points.
    permutations : int
        Sign flips for the correction over time points.

    Returns
    -------
    DataFrame
        predictor (`mean` for the mean response), time, n, estimate, se, t, ci_low, ci_high,
        p_corrected, and `left_out`: participants without a series or enough complete trials.
    """
    lags = time_points(Window(window=window, step=step))
    names = [predictors] if isinstance(predictors, str) else list(predictors)
    if MEAN in names:
        raise InputError(f"'{MEAN}' stands for the mean response. Rename that predictor.")
    runs = dict(list(signal.groupby(labels(column(signal, participant)))))
    effects = {}
    for name, trials in events.groupby(labels(column(events, participant))):
        rows = runs.get(name, signal[:0])
        with located(f"participant {name}"):
            series, times = numbers(roi, rows).to_numpy(), numbers(time, rows).to_numpy()
            if not (np.diff(times) > 0).all():
                raise InputError(
                    f"'{time}' must rise from row to row. Give one run each, in order."
                )
            values = pd.DataFrame({x: numbers(x, trials) for x in names}, index=trials.index)
            onsets = numbers(onset, trials).to_numpy()
        cut = (
            epochs(series, times, onsets, lags)
            if len(rows) > 1
            else np.full((len(trials), len(lags)), np.nan)
        )
        effects[str(name)] = effect_sizes(cut, values)[0]
    courses = group_courses(effects, [MEAN, *names], lags, permutations, seed_from(roi))
    require_participants(courses)
    return courses


def group_courses(
    effects: dict[str, pd.DataFrame],
    predictors: Sequence[str],
    lags: np.ndarray,
    permutations: int,
    seed: int,
    inflation: float = 1.0,
) -> pd.DataFrame:
    """`across_participants` for each predictor, from each participant's `effect_sizes`."""
    tables = []
    for predictor in predictors:
        rows = {who: own.loc[predictor] for who, own in effects.items() if predictor in own.index}
        absent = listing((who for who in effects if who not in rows), len(effects))
        table = (
            across_participants(np.array(list(rows.values())), permutations, seed, inflation)
            if rows
            else pd.DataFrame({"n": np.zeros(len(lags), int)})
        )
        table.insert(0, "time", lags)
        table.insert(0, "predictor", predictor)
        tables.append(table.assign(left_out=absent or None))
    return pd.concat(tables, ignore_index=True)


def require_participants(courses: pd.DataFrame) -> None:
    if not courses["n"].any():
        raise InputError(
            "no participant has a series and enough trials whose window lies inside their run. "
            "Check the ROI, and that the times and the window are in seconds."
        )
