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
from latentbold.glm.rows import RUN, EventRows, TrialSet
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
    kind: str = "main"
    """main, modulator, or gap: the indicator of trials for which a modulator has no value."""
    modulator: str | None = None
    n_gaps: int = 0
    sd: float = np.nan
    """The pooled standard deviation of the modulator, in its native units."""


@dataclass(frozen=True)
class Trials:
    regressors: list[Regressor]
    left_out: Counter[tuple[str, str]]
    """The number of rows by run and reason: outside, duplicated or without_onset."""


def identifier(text: str) -> str:
    """A name fit for contrasts: `high gain` becomes high_gain, and -0.5 becomes minus0p5."""
    text = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)
    text = re.sub(r"(?<=\d)\.(?=\d)", "p", text)
    text = re.sub(r"(?<!\w)-|-(?!\w)", " minus", text)
    text = re.sub(r"[+<>]", lambda sign: f" {SIGN_WORDS[sign[0]]}", text)
    return re.sub(r"\W+", "_", text).strip("_") or "_"


def regressor_name(*parts: str) -> str:
    return "_".join(map(identifier, parts))


def collect_trials(glm: Glm, events: pd.DataFrame, scans: Sequence[Scan]) -> Trials:
    """A participant's regressors in every run, with modulators centred and scaled."""
    events = events[events[RUN].isin([scan.name for scan in scans])].reset_index(drop=True)
    regressors: list[Regressor] = []
    left_out: Counter[tuple[str, str]] = Counter()
    if events.empty:
        return Trials(regressors, left_out)
    missed = _missed_rows(glm, events)
    meanings: dict[str, str] = {}
    for name, event in glm.events.items():
        with located(f"events.{name}"):
            rows = EventRows(event, events, missed)
            for scan in scans:
                for trials in rows.in_run(scan, left_out):
                    for regressor, meaning in _regressors(name, event, trials, scan.name):
                        _claim(regressor.name, meaning, meanings)
                        regressors.append(regressor)
    return Trials(_scaled(regressors, glm), left_out)


def _missed_rows(glm: Glm, events: pd.DataFrame) -> np.ndarray:
    missed = np.zeros(len(events), bool)
    if glm.model and MISSED_RESPONSE in events:
        missed |= (events[MISSED_RESPONSE] == 1).to_numpy()
    if glm.missed:
        with located("missed"):
            missed |= holds(glm.missed, events).to_numpy()
    return missed


def _regressors(
    name: str, event: Event, trials: TrialSet, run: str
) -> Iterator[tuple[Regressor, str]]:
    """One level's regressors in one run, each with words for what it stands for."""
    level = (MISSED,) if trials.level is None else trials.level
    condition, ones = regressor_name(name, *level), np.ones(len(trials.onsets))
    main = Regressor(condition, run, condition, trials.onsets, trials.durations, ones)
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
            amplitudes=_centred(values),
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


def _centred(values: np.ndarray) -> np.ndarray:
    """Deviations from the mean, with zero for gaps and for what is only rounding error."""
    known = values[~np.isnan(values)]
    if known.size == 0 or np.ptp(known) <= 1e-12 * np.abs(known).max():
        return np.zeros_like(values)
    return np.nan_to_num(values - known.mean())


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

    sds = {}
    for name, pool in pools.items():
        members = [r for r in regressors if r.modulator in pool and r.amplitudes.any()]
        dof = sum(len(r.amplitudes) - r.n_gaps - 1 for r in members)
        sds[name] = np.sqrt(sum(r.amplitudes @ r.amplitudes for r in members) / dof) if dof else 0

    def scaled(regressor: Regressor) -> Regressor:
        if regressor.modulator is None or not (sd := sds[regressor.modulator]):
            return regressor
        # Its effect per pooled SD would be noise, magnified until it swamped a group test.
        if np.abs(regressor.amplitudes).max() < LEAST_SHARE_OF_SD * sd:
            return replace(regressor, amplitudes=np.zeros_like(regressor.amplitudes), sd=sd)
        unit = 1 if glm.scaling == "native" else sd
        return replace(regressor, amplitudes=regressor.amplitudes / unit, sd=sd)

    return [scaled(regressor) for regressor in regressors]
