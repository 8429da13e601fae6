"""Analyses read the table as it is, where a code under `behaviour.missed` looks like an answer."""

import re
from collections.abc import Iterator

import pandas as pd

from latentbold.behaviour.inputs import input_expressions
from latentbold.behaviour.responses import missed_codes_in
from latentbold.expressions import columns_used, holds
from latentbold.models.loader import load_model
from latentbold.models.model import MISSED, Model
from latentbold.study.analyses import Analyses
from latentbold.study.behaviour import Behaviour
from latentbold.tables import labels


def check_missed_codes(
    table: pd.DataFrame, behaviour: Behaviour, analyses: Analyses
) -> Iterator[str]:
    """A problem for each measure that would count such a code. The models must be sound."""
    if not behaviour.missed:
        return
    models = list(map(load_model, behaviour.models))
    coded = _coded(models, behaviour, table)
    latents = [name for model in models for name in model.exported]
    for key, expression, where in _measures(behaviour, analyses):
        if _mentions(f"{expression} {where or ''}", MISSED):
            continue
        on_latents = where and any(_mentions(where, name) for name in latents)
        rows = holds(None if on_latents else where, table)
        for name in filter(coded.__contains__, columns_used(expression, [*table, *latents])):
            for code in labels(table.loc[rows & coded[name], name]).unique():
                if not _mentions(expression, code):
                    yield (
                        f"{key}: '{expression}' would count {code} in {name} as a response, but it "
                        "marks a missed one. Make it n/a under events.recode, as in "
                        f"[{{column: {name}, values: {{{code}: null}}}}]."
                    )


def _coded(models: list[Model], behaviour: Behaviour, table: pd.DataFrame) -> dict[str, pd.Series]:
    """Where each column that responses come from holds a code for a missed one."""
    coded: dict[str, pd.Series] = {}
    for model in models:
        expressions = input_expressions(model, behaviour, table.columns)
        for response in model.responses:
            for name, where in missed_codes_in(
                expressions[response], table, behaviour.missed
            ).items():
                coded[name] = where | coded.get(name, False)
    return coded


def _measures(behaviour: Behaviour, analyses: Analyses) -> Iterator[tuple[str, str, str | None]]:
    """Each one's key, expression and condition."""
    for name, summary in analyses.summaries.items():
        if not (summary.table or summary.task):
            yield f"analyses.summaries.{name}", summary.value, summary.where
    for name, curve in analyses.curves.items():
        yield f"analyses.curves.{name}", curve.observed, curve.where
    for name, mixed in analyses.mixed_models.items():
        yield f"analyses.mixed_models.{name}", mixed.outcome, mixed.where
    for name, regression in analyses.regressions.items():
        conditions = filter(None, [regression.trials or behaviour.trials, regression.where])
        where = " and ".join(f"({condition})" for condition in conditions)
        yield f"analyses.regressions.{name}", regression.response, where or None
    if (held_out := behaviour.held_out) and held_out.observed:
        yield "behaviour.held_out", held_out.observed, held_out.where or behaviour.trials


def _mentions(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w.])", text, re.IGNORECASE))
