"""Tidying a participant's events: recoding, joining a second table, deriving columns."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from latentbold.errors import InputError, listing, located
from latentbold.expressions import evaluate, holds
from latentbold.study.events import Join, Recoding
from latentbold.tables import (
    SOURCE_FILE,
    SOURCE_LINE,
    as_numbers,
    column,
    folded,
    folded_labels,
    has_column,
    row_place,
    with_columns,
)


def with_source(
    rows: pd.DataFrame, path: Path, participant: str, run_id: str | pd.Series
) -> pd.DataFrame:
    """Add the columns that say whose each row is and where it came from."""
    added = {"run_id": run_id, SOURCE_FILE: path.name, SOURCE_LINE: rows.index}
    clashes = {name: f"{name}_original" for name in rows.columns if name.casefold() in added}
    kept = [name for name in rows.columns if name.casefold() != "participant_id"]
    return rows[kept].rename(columns=clashes).assign(participant_id=participant, **added)


def recode(rows: pd.DataFrame, rule: Recoding) -> pd.DataFrame:
    old = column(rows, rule.column)
    new_values = {folded(value): new for value, new in rule.values.items()}
    codes = folded_labels(old)
    new = old.astype(object).mask(codes.isin(new_values), codes.map(new_values))
    return with_columns(rows, {str(old.name): _numeric_if_possible(new)})


def derive(rows: pd.DataFrame, expressions: Mapping[str, str]) -> pd.DataFrame:
    for name, expression in expressions.items():
        with located(f"events.derive.{name}"):
            values = _numeric_if_possible(evaluate(expression, rows))
        existing = [old for old in rows.columns if old.casefold() == name.casefold()]
        rows = with_columns(rows, {existing[0] if len(existing) == 1 else name: values})
    return rows


def _numeric_if_possible(values: pd.Series) -> pd.Series:
    converted = pd.to_numeric(values, errors="coerce")
    if (converted.isna() != values.isna()).any():
        return values
    return converted.astype(int) if converted.dtype == bool else converted


def join(rows: pd.DataFrame, trials: pd.DataFrame, rule: Join) -> pd.DataFrame:
    """Add the columns of `trials` to the rows with the same keys. Every trial must find a row."""
    with located("the events"):
        row_keys = _keys(rows, rule.on)
    with located(rule.table.name):
        trials = trials[holds(rule.where, trials)]
        trial_keys = _keys(trials, rule.on)
    for wrong, problem in [
        (trial_keys.duplicated(), "repeats an earlier trial. Add a column to `on`"),
        (
            ~trial_keys.isin(row_keys),
            "matches no row of the events. Check the numbering, or set `where`",
        ),
    ]:
        if wrong.any():
            first = int(wrong.argmax())
            keys = listing(map(" = ".join, zip(rule.on, trial_keys[first], strict=True)))
            raise InputError(f"{rule.table.name}, line {trials.index[first]} ({keys}) {problem}.")

    matched = trials.set_axis(trial_keys).reindex(row_keys).set_axis(rows.index)
    skipped = {name.casefold() for name in [*rule.on, rule.participant, "participant_id"]}
    added = {name: matched[name] for name in matched.columns if name.casefold() not in skipped}
    for name in [name for name in added if has_column(rows, name)]:
        theirs = folded_labels(added.pop(name))
        if (differs := theirs.notna() & (theirs != folded_labels(column(rows, name)))).any():
            raise InputError(
                f"'{name}' in {rule.table.name} disagrees with "
                f"{row_place(rows, int(differs.argmax()))}. Rename one of the two columns."
            )
    return with_columns(rows, added)


def _keys(table: pd.DataFrame, names: list[str]) -> pd.MultiIndex:
    parts = [folded_labels(column(table, name)).fillna("n/a") for name in names]
    return pd.MultiIndex.from_arrays(parts)


def in_time_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort each run by onset: a file sorted by trial type must not teach in that order.

    A row without an onset stays behind the row above it.
    """
    if not has_column(rows, "onset"):
        return rows
    run = pd.factorize(rows["run_id"])[0]
    onset = as_numbers(column(rows, "onset"), rows).groupby(run).ffill()
    return rows.iloc[np.lexsort((onset.fillna(-np.inf), run))].reset_index(drop=True)
