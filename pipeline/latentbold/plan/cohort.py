"""Who and which runs a study analyses, and why the others are left out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from latentbold.dataset.confounds import framewise_displacement
from latentbold.dataset.discovery import BidsDataset
from latentbold.dataset.labels import Roster, unpadded
from latentbold.dataset.participants import rows_by_participant
from latentbold.dataset.runs import LeftOut, Run
from latentbold.dataset.sample import EventSource
from latentbold.errors import InputError, listing, located, suggestion
from latentbold.expressions import holds
from latentbold.study.events import EventRules
from latentbold.study.study import Study

MOST_PARTICIPANTS = 10_000


class Cohort:
    """A problem with one participant goes into `problems`, so that all can be listed at once."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.problems: list[str] = []
        self.left_out: list[LeftOut] = []
        self._all_runs: dict[str, dict[str, list[Run]]] = {}
        self.source = cache(self._source)
        self.imaged = cache(self._imaged)
        entities = {str(entity): values for entity, values in study.entities.items()}
        self.dataset = (
            BidsDataset(study.bids_dir, study.derivatives, study.space, entities)
            if study.bids_dir
            else None
        )
        self.task_named = cache(self._task_named)
        self.participants = self._choose_participants()
        for task in self.tasks:
            self.source(task)
        for glm in study.glms.values():
            self.imaged(self.task_named(glm.task))
        self._check_excluded_runs()

    @property
    def tasks(self) -> list[str]:
        """The tasks whose events the study reads."""
        study = self.study
        summaries = [s for s in study.analyses.summaries.values() if not (s.table or s.model)]
        named = [glm.task for glm in study.glms.values()] + [each.task for each in summaries]
        return list(dict.fromkeys(map(self.task_named, [None] * self._follows_learning + named)))

    @property
    def _follows_learning(self) -> bool:
        """Whether the order of the study task's runs matters."""
        return bool(self.study.behaviour or self.study.analyses.regressions)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def _task_named(self, task: str | None) -> str:
        """A task as the dataset spells it; the study's own for None."""
        with located("task"):
            return self.dataset.task_named(task or self.study.task) if self.dataset else ""

    def _choose_participants(self) -> list[str]:
        study = self.study
        if self.dataset:
            self.dataset.require_chosen_values()
            everyone = self.dataset.participants
        else:
            assert study.behaviour and study.table
            everyone = list(rows_by_participant(study.table, study.behaviour.participant))
        roster = Roster(everyone)
        with located("participants"):
            chosen = set(map(roster.require, study.participants or everyone))
        with located("exclude.participants"):
            excluded = {roster.require(n): why for n, why in study.exclude.participants.items()}
        with located("events.recode"):
            for rule in study.events.recode:
                list(map(roster.require, rule.participants or []))
        reasons = {name: "not listed under participants" for name in everyone if name not in chosen}
        reasons |= excluded
        self.left_out += [LeftOut(name, "everything", why) for name, why in reasons.items()]
        participants = [name for name in everyone if name not in reasons]
        if not participants:
            raise InputError(
                "no participant is left to analyse. Check `participants` and `exclude`."
            )
        if len(participants) > MOST_PARTICIPANTS:
            raise InputError(
                f"{len(participants):,} participants exceed the limit of {MOST_PARTICIPANTS:,}. "
                "Check the participant column, or choose some under `participants`."
            )
        return participants

    def _source(self, task: str) -> EventSource:
        """The events of everyone who did the task. It names no images, to depend on none."""
        if self.dataset is None:
            return self._table_source()
        runs = self._all_runs[task] = self._find_runs(self.dataset, task)
        own_task = self.study.task is None or task == self.task_named(None)
        events = {
            name: [Run(name, r.name, r.events) for r in theirs if r.events or not self._listed(r)]
            for name, theirs in runs.items()
        }
        events = {name: theirs for name, theirs in events.items() if theirs}
        rules = self.study.events if own_task else EventRules(missing=self.study.events.missing)
        source = EventSource(list(events), rules, events)
        if rules.join and (absent := source.not_joined()):
            raise InputError(
                f"events.join: {rules.join.table} has no rows for {listing(absent, 40)}. Add "
                "them, or list those participants under exclude.participants."
            )
        return source

    def _find_runs(self, dataset: BidsDataset, task: str) -> dict[str, list[Run]]:
        found = {}
        for participant in self.participants:
            for part in dataset.unchosen(participant, task):
                what = f"{part} of task-{task}"
                self.left_out.append(LeftOut(participant, what, "not listed under entities"))
            with self.collecting():
                if runs := dataset.runs(participant, task):
                    found[participant] = runs
                    if self._follows_learning and task == self.task_named(None):
                        dataset.require_known_order(runs)
                else:
                    self.left_out.append(LeftOut(participant, f"task-{task}", "has no such files"))
        if not (found or self.problems):
            raise InputError(f"none of the chosen participants has files of task '{task}'.")
        return found

    def _table_source(self) -> EventSource:
        behaviour = self.study.behaviour
        assert behaviour
        source = EventSource(
            self.participants, self.study.events, {}, behaviour.table, behaviour.participant
        )
        kept = []
        for participant in self.participants:
            rows = source.read(participant)
            with located("behaviour.trials"):
                if holds(behaviour.trials, rows).any():
                    kept.append(participant)
                else:
                    reason = "no row meets behaviour.trials"
                    self.left_out.append(LeftOut(participant, "everything", reason))
        if not kept:
            raise InputError(f"behaviour.trials: no row of the table meets '{behaviour.trials}'.")
        self.participants = kept
        return replace(source, participants=kept)

    def _imaged(self, task: str) -> dict[str, list[Run]]:
        """The runs whose images are analysed, for everyone who has any."""
        imaged: dict[str, list[Run]] = {}
        for participant, runs in self._all_runs[task].items():
            for run in runs:
                with self.collecting():
                    if reason := self._reason_to_exclude(run):
                        self.left_out.append(LeftOut(participant, f"images of {run.name}", reason))
                    else:
                        imaged.setdefault(participant, []).append(run)
        if not (imaged or self.problems):
            raise InputError(f"exclude: no run of task '{task}' is left. Exclude fewer.")
        return imaged

    def _listed(self, run: Run) -> str | None:
        """The reason that `exclude.runs` gives for this run."""
        reasons = self.study.exclude.runs.items()
        return next(
            (why or "no reason given" for name, why in reasons if _names_run(name, run)), None
        )

    def _reason_to_exclude(self, run: Run) -> str | None:
        exclude = self.study.exclude
        if reason := self._listed(run):
            return reason
        if run.confounds and (exclude.mean_fd_mm or exclude.max_fd_mm):
            displacement = framewise_displacement(run.confounds)
            for kind, value, limit in [
                ("mean", np.nanmean(displacement), exclude.mean_fd_mm),
                ("largest", np.nanmax(displacement), exclude.max_fd_mm),
            ]:
                if limit and value > limit:
                    return f"{kind} framewise displacement {value:.3g} mm is above {limit:g} mm"
        elif exclude.mean_fd_mm or exclude.max_fd_mm:
            raise InputError(f"{run.stem} has no confounds file, which exclusion by motion needs.")
        return None

    def _check_excluded_runs(self) -> None:
        if self.dataset is None or not self.study.exclude.runs:
            return
        runs = [run for task in self._all_runs.values() for each in task.values() for run in each]
        absent = Roster(set(self.dataset.participants) - set(self.participants))
        for name in self.study.exclude.runs:
            if not (any(_names_run(name, run) for run in runs) or absent.find(name.split("_")[0])):
                hint = suggestion(name, [run.stem for run in runs])
                self.problems.append(f"exclude.runs: there is no run '{name}'. {hint}")


def _names_run(name: str, run: Run) -> bool:
    return set(unpadded(name).split("_")) <= set(unpadded(run.stem).split("_"))
