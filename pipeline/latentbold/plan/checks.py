"""Every problem with a study's inputs, found without reading image data."""

import re
from collections.abc import Iterable
from functools import cache

import pandas as pd

from latentbold.behaviour.across_participants import check_test
from latentbold.dataset.participants import participant_facts, rows_by_participant
from latentbold.dataset.runs import Run
from latentbold.dataset.scan import Scan, read_scan
from latentbold.errors import InputError, listing, located
from latentbold.expressions import columns_used, require_spelling
from latentbold.files import require
from latentbold.glm.checks import check_contrasts, check_glm, regressor_names
from latentbold.glm.group.checks import check_group
from latentbold.plan.output import check_output_dir
from latentbold.plan.plan import Plan
from latentbold.roi.checks import check_rois
from latentbold.study.glms import Glm
from latentbold.tables import stack

RUN_STEM = re.compile(r"sub-[A-Za-z0-9]+(_(ses|task|acq|ce|dir|run)-[A-Za-z0-9]+)+")


def require_sound(plan: Plan, images: bool = True) -> None:
    """Raise one InputError that lists every problem. Without `images`, BOLD may be absent."""
    problems = _merged(_Checks(plan, images).problems)
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"- {problem}" for problem in problems]
        raise InputError("\n".join([f"{len(problems)} problems.", *lines]))


def _merged(problems: Iterable[str]) -> list[str]:
    """Say once what is wrong in the same way with several runs, and name the others."""
    alike: dict[str, dict[str, str]] = {}
    for problem in problems:
        run = RUN_STEM.search(problem)
        kind = re.sub(r"(sub|ses)-[A-Za-z0-9]+/", "", RUN_STEM.sub("", problem))
        alike.setdefault(kind, {}).setdefault(run[0] if run else "", problem)
    merged = []
    for runs in alike.values():
        first, *others = runs
        merged.append(runs[first] + f" Likewise {listing(others, 40)}." * bool(others))
    return merged


class _Checks:
    def __init__(self, plan: Plan, images: bool) -> None:
        self.plan, self.study, self.cohort = plan, plan.study, plan.cohort
        self.problems, self.collecting = self.cohort.problems, self.cohort.collecting
        self.events = cache(self._events)
        self._everyone = cache(self._stacked)
        self.scan = cache(self._scan)
        self.latents: dict[str, list[str]] = {}
        self.fitted_values: list[str] = []
        with self.collecting():
            check_output_dir(self.study)
        if self.study.behaviour:
            self._check_models()
        if self.study.recovery and not self.problems:
            with self.collecting():
                plan.recovery.check(self.events(self.cohort.task_named(None)))
        self.has_images = self._check_images() if images and self.study.glms else True
        for name, glm in self.study.glms.items():
            with self.collecting(), located(f"glms.{name}"):
                self._check_glm(name, glm)
        self._check_spelling()
        self._check_analyses()
        contrasts = {name: list(glm.contrasts) for name, glm in self.study.glms.items()}
        self.problems += check_rois(
            self.study.rois, contrasts, self.study.space, len(self.cohort.participants)
        )
        with self.collecting():
            self._check_tests(contrasts)

    def _events(self, task: str) -> dict[str, pd.DataFrame]:
        source, read = self.cohort.source(task), {}
        for participant in source.participants:
            with self.collecting():
                read[participant] = source.read(participant)
        return read

    def _stacked(self, task: str | None) -> pd.DataFrame | None:
        events = self.events(self.cohort.task_named(task))
        return stack(events.values()) if events else None

    def _check_models(self) -> None:
        from latentbold.behaviour.checks import check_behaviour
        from latentbold.behaviour.fitted_values import value_names
        from latentbold.models.loader import load_model

        assert self.study.behaviour
        if (everyone := self._everyone(None)) is None:
            return
        problems = check_behaviour(everyone, self.study.behaviour)
        self.problems += problems
        if not problems:
            from latentbold.plan.hierarchical_checks import check_hierarchical_jobs

            check_hierarchical_jobs(
                self.plan.hierarchical, self.events(self.cohort.task_named(None))
            )
        for name, choice in self.study.models.items():
            with self.collecting():
                model = load_model(choice)
                self.latents[name] = list(model.exported)
                if not problems:
                    self.fitted_values += value_names(
                        name, model.free, everyone, self.study.behaviour
                    )

    def _check_images(self) -> bool:
        assert self.cohort.dataset
        try:
            self.cohort.dataset.require_images()
        except InputError as error:
            self.problems.append(str(error))
            return False
        for run in self.plan.imaging.runs.values():
            with self.collecting():
                if run.bold is None:
                    raise InputError(
                        f"{run.stem} has no preprocessed BOLD in space {self.study.space}. "
                        "Preprocess it, or list it under exclude.runs."
                    )
                require(run.mask or run.bold)
        return True

    def _scan(self, run: Run) -> Scan | None:
        with self.collecting():
            return read_scan(run, self.study.first_level)
        return None

    def _check_glm(self, name: str, glm: Glm) -> None:
        task = self.plan.imaging.tasks[name]
        model = glm.model and self.study.model_named(glm.model).name
        if model and task != self.cohort.task_named(None):
            raise InputError(
                f"its model is fitted to task '{self.cohort.task_named(None)}', so has no latent "
                f"variables in task '{task}'. Remove `model` or `task`."
            )
        if model and model not in self.latents:
            return
        latents = self.latents[model] if model else []
        events, regressors = self.events(task), set()
        affected: dict[str, list[str]] = {}
        for participant, runs in self.cohort.imaged(task).items():
            scans = [scan for run in runs if self.has_images and (scan := self.scan(run))]
            if participant in events:
                regressors |= regressor_names(glm, events[participant], latents)
                for problem in check_glm(glm, events[participant], scans, latents):
                    affected.setdefault(problem, []).append(participant)
        for problem, participants in affected.items():
            named = participants[0] in problem or len(participants) == len(events)
            self.problems.append(
                f"glms.{name}.{problem}" + f" ({listing(participants, 5)})" * (not named)
            )
        # A misspelt modulator would only show again in every contrast that names it.
        if events and not any("no column" in problem for problem in affected):
            self.problems += [
                f"glms.{name}.{problem}" for problem in check_contrasts(glm, regressors)
            ]

    def _check_spelling(self) -> None:
        study = self.study
        conditions: dict[str, tuple[str | None, str | None]] = (
            {"behaviour.trials": (None, study.behaviour.trials)} if study.behaviour else {}
        )
        conditions |= {
            f"glms.{name}.events.{key}": (glm.task, event.where)
            for name, glm in study.glms.items()
            for key, event in glm.events.items()
        }
        for key, (task, condition) in conditions.items():
            if not condition or (rows := self._everyone(task)) is None:
                continue
            try:
                columns_used(condition, rows.columns)
            except InputError:
                continue  # it reads a latent variable, or its mistake is listed already
            with self.collecting(), located(key):
                require_spelling(condition, rows)

    def _check_analyses(self) -> None:
        analyses, models_of = self.study.analyses, self.plan.behaviour.models_of
        for name, summary in analyses.summaries.items():
            if summary.model:
                used = [summary.value, summary.where, summary.slope_on, *summary.by]
                self._check_columns(f"summaries.{name}", used, models_of([summary.model]))
        for name, curve in analyses.curves.items():
            used = [curve.x, curve.observed, curve.predicted, curve.where, *curve.by]
            self._check_columns(f"curves.{name}", used, models_of(curve.models))
        for name, mixed in analyses.mixed_models.items():
            used = [mixed.outcome, mixed.where, *mixed.predictors, *mixed.random]
            self._check_columns(f"mixed_models.{name}", used, models_of(mixed.models))
        for name in analyses.regressions:
            with self.collecting(), located(f"analyses.regressions.{name}"):
                self.plan.trialwise.check_regression(name, self._everyone(None), self.latents)

    def _check_columns(
        self, key: str, expressions: Iterable[str | None], models: list[str]
    ) -> None:
        with self.collecting(), located(f"analyses.{key}"):
            if not models:
                raise InputError("this needs a fitted model. Add one under behaviour.models.")
            columns = {
                name for rows in self.events(self.cohort.task_named(None)).values() for name in rows
            }
            for model in filter(self.latents.__contains__, models):
                for expression in filter(None, expressions):
                    columns_used(expression, sorted({*columns, *self.latents[model]}))

    def _summary_names(self) -> list[str]:
        """Evaluates each summary, or for one of latent variables only its levels."""
        from latentbold.behaviour.summaries import covariate_name, summarise

        names = []
        for name, summary in self.study.analyses.summaries.items():
            with self.collecting(), located(f"analyses.summaries.{name}"):
                if summary.table:
                    rows = rows_by_participant(summary.table, summary.participant).values()
                    everyone = stack(rows).assign(participant_id="")
                else:
                    everyone = self._everyone(summary.task)
                if summary.model:
                    summary = summary.model_copy(
                        update={"value": "1", "where": None, "slope_on": None}
                    )
                if everyone is not None:
                    found = summarise(summary, everyone)["level"].unique()
                    names += [covariate_name(name, level) for level in found]
        return names

    def _check_tests(self, contrasts: dict[str, list[str]]) -> None:
        study, table = self.study, self.plan.behaviour.participants_table
        known_before = len(self.problems)
        later = self.fitted_values + (self._summary_names() if study.analyses.summaries else [])
        if len(self.problems) > known_before or (study.models and not self.fitted_values):
            return  # the names that tests may use are unknown until those problems are mended
        needed = table and (study.group.needs_covariates or study.analyses.tests)
        facts = (
            participant_facts(table, self.cohort.participants)
            if table and needed
            else pd.DataFrame()
        )
        self.problems += check_group(study.group, study.rois, contrasts, facts, later)
        for name, test in study.analyses.tests.items():
            with self.collecting(), located(f"analyses.tests.{name}"):
                check_test(test, facts, later)
