"""Which trials need a regressor for response time.

Much of the brain works for as long as a decision takes. Whatever makes decisions slow or quick, a
value or a condition, would then seem to have an effect of its own.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentbold.errors import InputError
from latentbold.expressions import columns_used, numbers
from latentbold.glm.rows import TrialSet
from latentbold.study.first_level import NO_RESPONSE_TIME
from latentbold.study.glms import Event

RESPONSE_TIME = "response_time"
USUAL_NAMES = ("responsetime", "rt", "reactiontime")


@dataclass(frozen=True)
class Adjustment:
    """The regressor that carries a condition's response times in one run."""

    regressor: str
    variable: str
    centre: float
    """The value of that variable at which the condition's main effect is estimated."""


def response_time_of(columns: Iterable[str], setting: str | None) -> str | None:
    """The column or expression that gives response times, if these columns hold any."""
    if setting is None:
        found = {re.sub(r"[\W_]", "", name.casefold()): name for name in columns}
        return next((found[name] for name in USUAL_NAMES if name in found), None)
    try:
        return setting if setting != NO_RESPONSE_TIME and columns_used(setting, columns) else None
    except InputError:
        return None  # another task may have it; `check` refuses a name that none has


def response_times(variable: str, events: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Those of these rows, with NaN for 0 or less, which logs write for no response."""
    try:
        times = numbers(variable, events.loc[rows]).to_numpy()
    except InputError as error:
        raise InputError(
            f"{error} If these are not response times, set first_level.response_time to the "
            f"right column, or to {NO_RESPONSE_TIME}."
        ) from None
    return np.where(times > 0, times, np.nan)


def listed_position(event: Event, sets: Sequence[TrialSet], times: pd.Series) -> int | None:
    """Which of the event's own modulators is response time, under any name or transformation."""
    for position, (name, _) in enumerate(event.named_modulators):
        if name.casefold() == RESPONSE_TIME:
            return position
        pairs = [(times[each.rows].to_numpy(), each.values[:, position]) for each in sets]
        if _rises_or_falls_with(pairs):
            return position
    return None


def _rises_or_falls_with(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether each pair's second array is a strictly monotonic function of its first."""
    directions: set[float] = set()
    for times, values in pairs:
        order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
        steps = np.diff(values[order])[np.diff(times[order]) > 0]
        directions.update(np.sign(steps[~np.isnan(steps)]))
    return directions in ({1}, {-1})


def is_redundant(sets: Sequence[TrialSet], deviations: np.ndarray) -> bool:
    """Whether one run's levels and modulators already fix its response times, as with few trials.

    A regressor would then adjust nothing, and make theirs inestimable.
    """
    left = []
    pieces = np.split(deviations, np.cumsum([len(each.rows) for each in sets])[:-1])
    for each, own in zip(sets, pieces, strict=True):
        columns = [np.ones(len(own)), np.nan_to_num(each.values), np.isnan(each.values)]
        design = np.column_stack(columns)
        left.append(own - design @ np.linalg.lstsq(design, own)[0])
    return bool(np.linalg.norm(np.concatenate(left)) <= 1e-6 * np.linalg.norm(deviations))
