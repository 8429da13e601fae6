"""Everyone's trials and signals, arranged for one hierarchical fit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np
import pandas as pd

from latentbold.behaviour.checks import scored_learners
from latentbold.behaviour.hierarchical.batches import Batch, batch
from latentbold.behaviour.hierarchical.terms import Term, term
from latentbold.behaviour.inputs import TrialTable, trial_table
from latentbold.behaviour.learners import Learner
from latentbold.errors import InputError, located, match_name
from latentbold.expressions import numbers
from latentbold.models.model import Model
from latentbold.study.behaviour import TrialRules
from latentbold.tables import row_place

FEWEST_PARTICIPANTS = 3
MOST_CONDITIONS = 32
INTERCEPT = "intercept"


@dataclass(frozen=True, eq=False)
class Signal:
    name: str
    terms: dict[str, Term]
    offsets: dict[str, float]
    """The prior SD of each parameter's offset."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Measured:
    """One signal over one batch's blocks, with 0 where `used` is false."""

    values: Any
    """Standardised within each participant."""
    used: Any
    fixed: dict[str, Any]
    """The parts of its terms that no parameter changes."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Data:
    batch: Batch
    signals: dict[str, Measured]


@dataclass(frozen=True)
class Sample:
    tables: dict[str, TrialTable]
    learners: dict[str, list[Learner]]
    conditions: list[tuple[str, ...]]
    """The combinations of `by` and `parameters_by` that anyone has."""
    signals: dict[str, dict[str, pd.DataFrame]]
    """By participant and signal: a row per trial, with the signal and then its fixed parts."""

    def conditions_of(self, learner: Learner) -> list[int]:
        return [self.conditions.index(key) for key in learner.keys]

    @cached_property
    def _alike(self) -> list[list[tuple[str, int]]]:
        kinds: dict[object, list[tuple[str, int]]] = {}
        for name, learners in self.learners.items():
            for number, learner in enumerate(learners):
                kinds.setdefault(jax.tree.structure(learner.trials), []).append((name, number))
        return list(kinds.values())

    @property
    def order(self) -> list[tuple[str, int]]:
        """Each learner's participant and number, as they follow one another in `data`."""
        return [member for members in self._alike for member in members]

    @cached_property
    def data(self) -> list[Data]:
        return list(map(self._batched, self._alike))

    def _batched(self, members: list[tuple[str, int]]) -> Data:
        names = [name for name, _ in members]
        learners = [self.learners[name][number] for name, number in members]
        together = batch(
            [learner.trials for learner in learners],
            list(map(list(self.learners).index, names)),
            list(map(self.conditions_of, learners)),
        )
        signals = {}
        for signal, example in self.signals[names[0]].items():
            own = [
                self.signals[name][signal].to_numpy()[learner.positions]
                for name, learner in zip(names, learners, strict=True)
            ]
            values, *fixed = (
                together.arranged([rows[:, at] for rows in own]) for at in range(example.shape[1])
            )
            # 1 is harmless inside a logarithm or under a fraction bar.
            parts = dict(zip(example.columns[1:], np.nan_to_num(fixed, nan=1), strict=True))
            signals[signal] = Measured(np.nan_to_num(values), ~np.isnan(values), parts)
        return Data(together, signals)


def arrange(
    events: Mapping[str, pd.DataFrame], rules: TrialRules, model: Model, later: Collection[str] = ()
) -> Sample:
    """Of the signals in `later`, which are still to be measured, only the terms are checked."""
    check_model(model, len(events))
    tables, learners, signals = {}, {}, {}
    for name, rows in events.items():
        with located(name):
            table = tables[name] = trial_table(rows, rules, model)
            learners[name] = scored_learners(table, rules, model)
            signals[name] = {
                signal.name: _per_trial(signal, table, learners[name], model, signal.name in later)
                for signal in signals_of(model)
            }
    for signal in signals_of(model):
        absent = all(own[signal.name].iloc[:, 0].isna().all() for own in signals.values())
        if absent and signal.name not in later:
            raise InputError(
                f"joint.{signal.name}: no scored trial has both this signal and all its terms. "
                "Check the ROI's coverage, and that the signal's rows belong to trials."
            )
    conditions = sorted({key for own in learners.values() for each in own for key in each.keys})
    if len(conditions) > MOST_CONDITIONS:
        raise InputError(
            f"`by` and `parameters_by` make {len(conditions)} conditions, and a hierarchical fit "
            f"takes {MOST_CONDITIONS}. To restart the learner with each block, use `reset`."
        )
    return Sample(tables, learners, conditions, signals)


def check_model(model: Model, n_participants: int) -> None:
    if model.random or not model.differentiable:
        why = "draws random numbers" if model.random else "has a likelihood with jumps"
        other = f", or use {model.warm_start.file.stem}" if model.warm_start else ""
        raise InputError(
            f"{model.name} {why}, so gradients cannot serve a hierarchical fit. Give its entry "
            f"`method: ml` or `method: map`{other}."
        )
    if not model.free:
        raise InputError(f"{model.name} has no free parameter. Give its entry `method: ml`.")
    if n_participants < FEWEST_PARTICIPANTS:
        raise InputError(
            f"a hierarchical fit needs {FEWEST_PARTICIPANTS} participants or more, and there are "
            f"{n_participants}. Use `method: map`."
        )


@cache
def signals_of(model: Model) -> tuple[Signal, ...]:
    signals = []
    for name, declared in model.choice.joint.items():
        with located(f"joint.{name}"):
            terms = {key: term(text, model.exported) for key, text in declared.terms.items()}
            offsets = {
                match_name(key, model.free, "fitted parameter"): sd
                for key, sd in declared.offsets.items()
            }
        signals.append(Signal(name, {INTERCEPT: term("1", ())} | terms, offsets))
    return tuple(signals)


def _per_trial(
    signal: Signal, table: TrialTable, learners: list[Learner], model: Model, later: bool
) -> pd.DataFrame:
    """Terms are read on the row that holds the signal. It is n/a on trials that cannot be used."""
    parts = dict.fromkeys(part for each in signal.terms.values() for part in each.fixed)
    with located(f"joint.{signal.name}"):
        columns = {"": numbers("None" if later else signal.name, table.events)}
        columns |= {part: numbers(part, table.events) for part in parts}
    rows = pd.DataFrame(columns).set_axis(table.trial_of_row)
    held = (table.trial_of_row >= 0) & rows[""].notna().to_numpy()
    rows = rows[held]
    if (twice := (rows[""] != rows[""].groupby(level=0).transform("first")).to_numpy()).any():
        raise InputError(
            f"{row_place(table.events[held], int(twice.argmax()))}: this trial has a second value "
            f"of {signal.name}. Keep the signal to one row of each trial."
        )
    trials = rows[~rows.index.duplicated()].reindex(table.inputs.index)
    variables = dict(zip(model.exported, model.variables.values(), strict=True))
    read = {name for each in signal.terms.values() for name in each.latents}
    needs = [need for name in read for need in variables[name].needs]
    usable = trials.notna().all(axis=1).to_numpy(copy=True)
    for learner in learners:
        own = learner.trials
        known = np.all([own.scored, *(own.known[need] for need in needs)], axis=0)
        usable[learner.positions] &= known[own.real]
    values = trials[""].where(usable)
    trials[""] = (values - values.mean()) / values.std()
    return trials
