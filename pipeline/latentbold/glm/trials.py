"""From rows of events to regressors that await convolution: which trials, when, how strongly."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latentbold.dataset.scan import Scan
from latentbold.errors import InputError, located
from latentbold.expressions import evaluate, holds, numbers
from latentbold.study.glms import Event, Glm
from latentbold.tables import labels, row_place

RUN, MISSED_RESPONSE = "run_id", "missed_response"
MISSED, NO_LEVEL = "missed", "na"
SEED, PPI_PREFIX = "seed", "ppi_"
HRF_LENGTH_S = 32
MOST_REGRESSORS = 500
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
    text = re.sub(r"(?<=\d)\.(?=\d)", "p", text)
    text = re.sub(r"(?<!\w)-|-(?!\w)", " minus", text)
    text = re.sub(r"[+<>]", lambda sign: f" {SIGN_WORDS[sign[0]]}", text)
    return re.sub(r"\W+", "_", text).strip("_") or "_"


def collect_trials(glm: Glm, events: pd.DataFrame, scans: Sequence[Scan]) -> Trials:
    """A participant's regressors in every run, with modulators centred and scaled."""
    events = events[events[RUN].isin([scan.name for scan in scans])].reset_index(drop=True)
    missed = missed_rows(glm, events)
    regressors: list[Regressor] = []
    left_out: Counter[tuple[str, str]] = Counter()
    meanings: dict[str, str] = {}
    for name, event in glm.events.items():
        with located(f"events.{name}"):
            rows = events[holds(event.where, events)]
            table = _trial_table(event, rows, missed[rows.index])
            for scan in scans:
                trials = _usable(table[table["run"] == scan.name], scan, events, left_out)
                for level, group in trials.groupby("level", sort=True):
                    for regressor, meaning in _regressors(name, event, level, group, scan.name):
                        _claim(regressor.name, meaning, meanings)
                        regressors.append(regressor)
    return Trials(_scaled(regressors, glm), left_out)


def missed_rows(glm: Glm, events: pd.DataFrame) -> pd.Series:
    missed = pd.Series(False, index=events.index)
    if glm.model and MISSED_RESPONSE in events:
        missed |= events[MISSED_RESPONSE] == 1
    if glm.missed:
        with located("missed"):
            missed |= holds(glm.missed, events)
    return missed


def levels(event: Event, rows: pd.DataFrame) -> pd.Series:
    """Each row's values of the `by` columns, as a tuple."""
    values = [labels(evaluate(by, rows)).fillna(NO_LEVEL) for by in event.by]
    tuples = list(zip(*values, strict=True)) if values else [()] * len(rows)
    return pd.Series(tuples, index=rows.index, dtype=object)


def regressor_name(*parts: str) -> str:
    return "_".join(map(identifier, parts))


def _trial_table(event: Event, rows: pd.DataFrame, missed: pd.Series) -> pd.DataFrame:
    """Columns run, onset, duration, missed and level, and one numbered column per modulator."""
    answered = rows[~missed]
    table = pd.DataFrame({"run": rows[RUN], "missed": missed})
    table["onset"] = numbers(event.onset, rows)
    table["duration"] = numbers(event.duration, rows)
    level = levels(event, answered).to_dict()
    # The empty string keeps missed trials apart from a level that is itself called "missed".
    table["level"] = pd.Series([level.get(i, (MISSED, "")) for i in rows.index], rows.index, object)
    for position, (_, expression) in enumerate(event.named_modulators):
        table[position] = numbers(expression, answered)

    # A trial without a response has no response time: it lasted as long as the slowest one.
    unanswered = table["missed"] & table["duration"].isna()
    table.loc[unanswered, "duration"] = np.nan_to_num(table["duration"].max())
    if (bad := (table["onset"].notna() & ~(table["duration"] >= 0)).to_numpy()).any():
        position = int(bad.argmax())
        value = table["duration"].astype(object).fillna("n/a").iloc[position]
        raise InputError(
            f"the duration is {value} at {row_place(rows, position)}. "
            "Give `duration` as seconds, 0 or more. If the trial was missed, mark such trials "
            "with the GLM's `missed`, and list any code for no value under events.missing."
        )
    return table


def _usable(
    trials: pd.DataFrame, scan: Scan, events: pd.DataFrame, left_out: Counter[tuple[str, str]]
) -> pd.DataFrame:
    """One run's trials that can show in its volumes, each once."""
    timed = trials[trials["onset"].notna()]
    first, last = scan.times[[0, -1]]
    seen = (timed["onset"] < last) & (timed["onset"] + timed["duration"] > first - HRF_LENGTH_S)
    _check_units(timed, seen, scan, events)
    distinct = timed[seen].drop_duplicates()
    if (clash := distinct.duplicated(["level", "onset", "duration"])).any():
        raise InputError(
            f"{row_place(events, clash.idxmax())} has the onset and duration of an earlier row, "
            "but other modulator values. Choose one row per trial with `where`, or separate "
            "the rows with `by`."
        )
    left_out[scan.name, "without_onset"] += len(trials) - len(timed)
    left_out[scan.name, "outside"] += int((~seen).sum())
    left_out[scan.name, "duplicated"] += int(seen.sum()) - len(distinct)
    return distinct


def _check_units(timed: pd.DataFrame, seen: pd.Series, scan: Scan, events: pd.DataFrame) -> None:
    length = scan.n_volumes * scan.tr
    onsets, durations = timed["onset"], timed["duration"]
    # One late row, such as a closing screen, is no sign of a wrong clock.
    if seen.mean() < 0.5 and (len(timed) > 1 or onsets.abs().max() > 2 * length):
        if onsets.max() - onsets.min() > 10 * length:
            cause = "They look like milliseconds: set `onset: onset / 1000`."
        elif onsets.max() - onsets.min() < length:
            cause = "They look like a raw clock: subtract the time of the first volume."
        else:
            cause = "Check the TR, and that the run was not cut short; if it was, exclude it."
        raise InputError(
            f"{(~seen).sum()} of {len(timed)} onsets lie outside {scan.name}, which lasts "
            f"{length:g} s; {row_place(events, (~seen).idxmax())} has {onsets[~seen].iloc[0]:g}. "
            + cause
        )
    if durations.max() > 2 * length or durations.sum() > 10 * length:
        raise InputError(
            f"durations reach {durations.max():g} at {row_place(events, durations.idxmax())}, but "
            f"{scan.name} lasts {length:g} s. If they are milliseconds, divide `duration` by 1000."
        )


def _regressors(
    name: str, event: Event, level: tuple[str, ...], trials: pd.DataFrame, run: str
) -> Iterator[tuple[Regressor, str]]:
    """One level's regressors in one run, each with words for what it stands for."""
    condition = regressor_name(name, *filter(None, level))
    timing = trials["onset"].to_numpy(), trials["duration"].to_numpy()
    main = Regressor(condition, run, condition, *timing, np.ones(len(trials)))
    if trials["missed"].any():
        yield main, f"the missed trials of '{name}'"
        return
    meaning = f"event '{name}'" + "".join(f" at level '{value}'" for value in level)
    yield main, meaning
    patterns: set[bytes] = set()
    for position, (modulator, expression) in enumerate(event.named_modulators):
        values = trials[position].to_numpy()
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
        unit = 1 if glm.scaling == "native" else sd
        return replace(regressor, amplitudes=regressor.amplitudes / unit, sd=sd)

    return [scaled(regressor) for regressor in regressors]
