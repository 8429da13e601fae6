"""Problems with hierarchical fits and held-out trials, found before the first job."""

from collections.abc import Mapping

import pandas as pd

from latentbold.behaviour.checks import scored_learners
from latentbold.behaviour.held_out import scoring, training
from latentbold.behaviour.inputs import trial_table
from latentbold.errors import InputError, located
from latentbold.expressions import columns_used
from latentbold.models.loader import load_model
from latentbold.plan.hierarchical_jobs import HierarchicalJobs


def check_hierarchical_jobs(jobs: HierarchicalJobs, events: Mapping[str, pd.DataFrame]) -> None:
    """Notes each problem with the cohort. The models and their trials must be sound."""
    study, cohort = jobs.study, jobs.behaviour.cohort
    assert study.behaviour
    for name in jobs.models:
        from latentbold.behaviour.hierarchical.checks import check_hierarchical

        choice = study.models[name]
        with cohort.collecting(), located(f"model {name}"):
            rules = study.behaviour.for_model(choice)
            check_hierarchical(events, rules, load_model(choice), jobs.signals)
            for source, _ in filter(None, map(jobs.signals.get, map(str.casefold, choice.joint))):
                task = jobs.imaging.tasks[study.amplitude_parts(source)[0]]
                if task != cohort.task_named(None):
                    raise InputError(
                        f"amplitudes.{source} are of task '{task}', whose trials the model does "
                        "not see. Take them from a GLM of the study's task."
                    )
    with cohort.collecting(), located("behaviour.held_out"):
        if jobs.held_out_models:
            _check_held_out(jobs, events)


def _check_held_out(jobs: HierarchicalJobs, events: Mapping[str, pd.DataFrame]) -> None:
    rules, settings = jobs.study.behaviour, jobs.held_out_settings
    assert rules and settings
    columns = sorted({name for rows in events.values() for name in rows})
    for name in jobs.held_out_models:
        model = load_model(jobs.study.models[name])
        for expression in filter(None, (settings.observed, settings.predicted, settings.where)):
            with located(name):
                columns_used(expression, [*columns, *model.exported])
    for fold in settings.trials:
        n_held_out = 0
        for participant, rows in events.items():
            columns_used(fold, rows.columns)
            with located(f"without '{fold}', {participant}"):
                kept = trial_table(rows, training(rules, fold), model)
                scored_learners(kept, rules, model)
                held_out = trial_table(rows, scoring(rules, fold), model).scored
                if (held_out & kept.scored).any():
                    raise InputError(
                        "only some rows of a trial are held out. Hold out all of them."
                    )
            n_held_out += held_out.sum()
        if not n_held_out:
            raise InputError(f"no scored trial meets '{fold}'. Change that condition.")
