"""From rows of events to regressors that await convolution: which trials, when, how strongly."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latentbold.dataset.scan import Scan
from latentbold.errors import InputError, located
from latentbold.expressions import holds
from latentbold.glm.response_time import (
    RESPONSE_TIME,
    Adjustment,
    is_redundant,
    listed_position,
    response_time_of,
    response_times,
)
from latentbold.glm.rows import RUN, EventRows, TrialSet
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Event, Glm

MISSED, MISSED_RESPONSE = "missed", "missed_response"
SEED, PPI_PREFIX = "seed", "ppi_"
MOST_REGRESSORS = 500
LEAST_SHARE_OF_SD = 0.02
SIGN_WORDS = {"+": "plus", "<": "lt", ">": "gt"}


@dataclass(frozen=True)
class Regressor:
    """One run's trials for one column of the design. Times are in seconds."""

    name: str
    run: str
    condition: str
    """The name of the main effect that these trials belong to."""
    onsets: np.ndarray
    durations: np.ndarray
    amplitudes: np.ndarray
    event: str
    rows: np.ndarray
    """Each trial's position among the participant's events."""
    kind: str = "main"
    """main, modulator, response_time, or gap: the trials for which a modulator has no value."""
    modulator: str | None = None
    n_gaps: int = 0
    sd: float = np.nan
    """The pooled standard deviation of the modulator, in its native units."""
    unit: float = 1.0
    """The amount of the modulator that an amplitude of 1 stands for."""
    adjustment: Adjustment | None = None
    """For a main effect: how its trials' response times are modelled."""


@dataclass(frozen=True)
class Trials:
    regressors: list[Regressor]
    left_out: Counter[tuple[str, str]]
    """The number of rows by run and reason: outside, duplicated or without_onset."""
    response_time: str | None = None
    """The column or expression that gave response times."""


def identifier(text: str) -> str:
    """A name fit for contrasts: `high gain` becomes high_gain, and -0.5 becomes minus0p5."""
    text = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)
    text = re.sub(r"(?<=\d)\.(?=\d)", "p", text)
    text = re.sub(r"(?<!\w)-|-(?!\w)", " minus", text)
    text = re.sub(r"[+<>]", lambda sign: f" {SIGN_WORDS[sign[0]]}", text)
    return re.sub(r"\W+", "_", text).strip("_") or "_"


def regressor_name(*parts: str) -> str:
    return "_".join(map(identifier, parts))


def collect_trials(
    glm: Glm,
    events: pd.DataFrame,
    scans: Sequence[Scan],
    settings: FirstLevel = FirstLevel(),  # noqa: B008
) -> Trials:
    """A participant's regressors in every run, with modulators centred and scaled."""
    events = events.reset_index(drop=True)
    events = events[events[RUN].isin([scan.name for scan in scans])]
    left_out: Counter[tuple[str, str]] = Counter()
    if events.empty:
        return Trials([], left_out)
    missed = _missed_rows(glm, events)
    answered: dict[str, list[TrialSet]] = {}
    regressors: list[Regressor] = []
    meanings: dict[str, str] = {}
    for name, event in glm.events.items():
        with located(f"events.{name}"):
            rows = EventRows(event, events, missed)
            sets = [trials for scan in scans for trials in rows.in_run(scan, left_out)]
            answered[name] = [trials for trials in sets if trials.level is not None]
            for regressor, meaning in (x for each in sets for x in _regressors(name, event, each)):
                _claim(regressor.name, meaning, meanings)
                regressors.append(regressor)
    regressors = _scaled(regressors, glm)
    if variable := response_time_of(events.columns, settings.response_time):
        regressors = _with_response_times(regressors, glm, answered, variable, events)
        for regressor in (each for each in regressors if each.kind == RESPONSE_TIME):
            _claim(regressor.name, f"the response time of '{regressor.event}'", meanings)
    return Trials(regressors, left_out, variable)


def _missed_rows(glm: Glm, events: pd.DataFrame) -> np.ndarray:
    missed = np.zeros(len(events), bool)
    if glm.model and MISSED_RESPONSE in events:
        missed |= (events[MISSED_RESPONSE] == 1).to_numpy()
    if glm.missed:
        with located("missed"):
            missed |= holds(glm.missed, events).to_numpy()
    return missed


def _regressors(name: str, event: Event, trials: TrialSet) -> Iterator[tuple[Regressor, str]]:
    """One level's regressors in one run, each with words for what it stands for."""
    level = (MISSED,) if trials.level is None else trials.level
    condition, ones = regressor_name(name, *level), np.ones(len(trials.onsets))
    timing = trials.onsets, trials.durations
    main = Regressor(condition, trials.run, condition, *timing, ones, name, trials.rows)
    if trials.level is None:
        yield main, f"the missed trials of '{name}'"
        return
    meaning = f"event '{name}'" + "".join(f" at level '{value}'" for value in level)
    yield main, meaning
    patterns: set[bytes] = set()
    for position, (modulator, expression) in enumerate(event.named_modulators):
        values = trials.values[:, position]
        gaps = np.isnan(values)
        modulated = replace(
            main,
            name=f"{condition}_{identifier(modulator)}",
            amplitudes=centred(values),
            kind="modulator",
            modulator=modulator,
            n_gaps=int(gaps.sum()),
        )
        yield modulated, f"modulator {position + 1}, '{expression}', of {meaning}"
        if gaps.any() and not gaps.all() and gaps.tobytes() not in patterns:
            patterns.add(gaps.tobytes())
            indicator = replace(
                main, name=f"{modulated.name}_gap", amplitudes=gaps - gaps.mean(), kind="gap"
            )
            yield indicator, f"the gaps in '{modulator}' of {meaning}"


def centred(values: np.ndarray) -> np.ndarray:
    """Deviations from the mean, with zero for gaps and for what is only rounding error."""
    known = values[~np.isnan(values)]
    if known.size == 0 or np.ptp(known) <= 1e-12 * np.abs(known).max():
        return np.zeros_like(values)
    return np.nan_to_num(values - known.mean())


def _with_response_times(
    regressors: list[Regressor],
    glm: Glm,
    answered: dict[str, list[TrialSet]],
    variable: str,
    events: pd.DataFrame,
) -> list[Regressor]:
    """Add a regressor for each event and run, unless another already modulates those onsets."""
    everyone = [each.rows for sets in answered.values() for each in sets]
    rows = np.unique(np.concatenate([np.zeros(0, int), *everyone]))
    times = pd.Series(response_times(variable, events, rows), rows)
    adjustments: dict[tuple[str, str], Adjustment] = {}
    covered: set[tuple[str, float]] = set()
    for name, sets in answered.items():
        if (position := listed_position(glm.events[name], sets, times)) is not None:
            modulator, expression = glm.events[name].named_modulators[position]
            for each in (x for x in sets if np.isfinite(x.values[:, position]).any()):
                condition = regressor_name(name, *each.level or ())
                centre = np.nanmean(each.values[:, position])
                own = f"{condition}_{identifier(modulator)}"
                adjustments[each.run, condition] = Adjustment(own, expression, centre)
            covered.update((each.run, onset) for each in sets for onset in each.onsets)

    added = []
    for name, sets in answered.items():
        for run in dict.fromkeys(each.run for each in sets):
            own_sets = [each for each in sets if each.run == run]
            onsets, durations, rows = (
                np.concatenate([getattr(each, key) for each in own_sets])
                for key in ("onsets", "durations", "rows")
            )
            values = times[rows].mask([(run, onset) in covered for onset in onsets])
            if not (deviations := centred(values.to_numpy())).any():
                continue
            if is_redundant(own_sets, deviations):
                deviations = np.zeros_like(deviations)
            else:
                covered.update((run, onset) for onset in onsets[values.notna()])
            own = regressor_name(name, RESPONSE_TIME)
            regressor = Regressor(own, run, own, onsets, durations, deviations, name, rows)
            added.append(replace(regressor, kind=RESPONSE_TIME, n_gaps=int(values.isna().sum())))
            for each in (x for x in own_sets if values[x.rows].notna().any()):
                condition = regressor_name(name, *each.level or ())
                adjustments[run, condition] = Adjustment(own, variable, values.mean())
    return [replace(r, adjustment=adjustments.get((r.run, r.name))) for r in regressors] + added


def _claim(name: str, meaning: str, meanings: dict[str, str]) -> None:
    if meanings.setdefault(name.casefold(), meaning) != meaning:
        raise InputError(
            f"{meanings[name.casefold()]} and {meaning} would both be the regressor '{name}'. "
            "Rename one, or merge the levels under events.recode."
        )
    if len(meanings) > MOST_REGRESSORS:
        raise InputError(
            f"there are over {MOST_REGRESSORS} regressors. List a continuous variable under "
            "`modulators`, not `by`."
        )


def _scaled(regressors: list[Regressor], glm: Glm) -> list[Regressor]:
    """Give modulators that share a name or an expression one SD, so they can be contrasted."""
    named = [pair for event in glm.events.values() for pair in event.named_modulators]
    pools = {name: {name} for name, _ in named}
    for name, expression in named:
        for other, other_expression in named:
            if name.casefold() == other.casefold() or expression == other_expression:
                joined = pools[name] | pools[other]
                pools |= dict.fromkeys(joined, joined)

    sds = {
        name: pooled_sd([regressor for regressor in regressors if regressor.modulator in pool])
        for name, pool in pools.items()
    }
    return [per_sd(r, sds[r.modulator], glm) if r.modulator else r for r in regressors]


def pooled_sd(modulated: Sequence[Regressor]) -> float:
    """The SD of centred modulators within their runs and levels; 0 if none varies."""
    varying = [regressor for regressor in modulated if regressor.amplitudes.any()]
    dof = sum(len(r.amplitudes) - r.n_gaps - 1 for r in varying)
    return float(np.sqrt(sum(r.amplitudes @ r.amplitudes for r in varying) / dof)) if dof else 0


def per_sd(regressor: Regressor, sd: float, glm: Glm) -> Regressor:
    """A modulator's regressor on the GLM's scale."""
    if not sd:
        return regressor
    # Its effect per pooled SD would be noise, magnified until it swamped a group test.
    if np.abs(regressor.amplitudes).max() < LEAST_SHARE_OF_SD * sd:
        return replace(regressor, amplitudes=np.zeros_like(regressor.amplitudes), sd=sd)
    unit = 1 if glm.scaling == "native" else sd
    return replace(regressor, amplitudes=regressor.amplitudes / unit, sd=sd, unit=unit)
