"""Problems with behavioural analyses and with tests across participants."""

from collections.abc import Iterable

import pandas as pd

from latentbold.behaviour.across_participants import check_test
from latentbold.behaviour.summaries import covariate_name, summarise
from latentbold.dataset.participants import participant_facts, rows_by_participant
from latentbold.errors import InputError, located
from latentbold.expressions import columns_used
from latentbold.glm.group.checks import check_group
from latentbold.plan.inspection import Inspection
from latentbold.plan.shrinkage_checks import check_shrinkage
from latentbold.tables import stack


def check_analyses(found: Inspection) -> None:
    analyses, models_of = found.study.analyses, found.plan.behaviour.models_of
    for name, summary in analyses.summaries.items():
        if summary.model:
            used = [summary.value, summary.where, summary.slope_on, *summary.by]
            _check_columns(found, f"summaries.{name}", used, [summary.model])
    for name, curve in analyses.curves.items():
        used = [curve.x, curve.observed, curve.predicted, curve.where, *curve.by]
        _check_columns(found, f"curves.{name}", used, models_of(curve.models))
    for name, mixed in analyses.mixed_models.items():
        used = [mixed.outcome, mixed.where, *mixed.predictors, *mixed.random]
        _check_columns(found, f"mixed_models.{name}", used, models_of(mixed.models))
    for name in analyses.regressions:
        regression = found.plan.trialwise.regression_settings(name)
        _check_columns(found, f"regressions.{name}", regression.expressions, [regression.model])


def check_missed_responses(found: Inspection) -> None:
    """The models and the analyses' columns must be sound."""
    rules = found.study.behaviour
    if rules and rules.missed and (everyone := found.everyone(None)) is not None:
        from latentbold.behaviour.missed_codes import check_missed_codes

        found.problems += check_missed_codes(everyone, rules, found.study.analyses)


def _check_columns(
    found: Inspection, key: str, expressions: Iterable[str | None], models: Iterable[str | None]
) -> None:
    added = list(map(found.latents, models))
    with found.collecting(), located(f"analyses.{key}"):
        if not added:
            raise InputError("this needs a fitted model. Add one under behaviour.models.")
        for latents in added:
            if latents is not None and (events := found.everyone(None)) is not None:
                for expression in filter(None, expressions):
                    columns_used(expression, sorted({*events.columns, *latents}))


def check_tests(found: Inspection, models_are_sound: bool) -> None:
    study, table = found.study, found.plan.behaviour.participants_table
    known_before = len(found.problems)
    later, facts = _summary_names(found), pd.DataFrame()
    if len(found.problems) > known_before or not models_are_sound:
        return  # the names that tests may use are unknown until those problems are mended
    if study.group.needs_covariates or study.analyses.tests:
        later += _fitted_value_names(found)
        facts = participant_facts(table, found.cohort.participants) if table else facts
    found.problems += check_group(study.group, study.rois, facts, later)
    for name, test in study.analyses.tests.items():
        with found.collecting(), located(f"analyses.tests.{name}"):
            check_test(test, facts, later)
    if len(found.problems) == known_before:
        check_shrinkage(found, facts, later)


def _fitted_value_names(found: Inspection) -> list[str]:
    rules = found.study.behaviour
    if rules is None or (everyone := found.everyone(None)) is None:
        return []
    from latentbold.behaviour.fitted_values import value_names
    from latentbold.models.loader import load_model

    return [
        value
        for choice in rules.models
        for value in value_names(choice.name, load_model(choice).free, everyone, rules)
    ]


def _summary_names(found: Inspection) -> list[str]:
    """Evaluates each summary, or for one of latent variables only its levels."""
    names = []
    for name, summary in found.study.analyses.summaries.items():
        with found.collecting(), located(f"analyses.summaries.{name}"):
            if summary.table:
                rows = rows_by_participant(summary.table, summary.participant).values()
                everyone = stack(rows).assign(participant_id="")
            else:
                everyone = found.everyone(summary.task)
            if summary.model:
                summary = summary.model_copy(update={"value": "1", "where": None, "slope_on": None})
            if everyone is not None:
                levels = summarise(summary, everyone)["level"].unique()
                names += [covariate_name(name, level) for level in levels]
    return names
