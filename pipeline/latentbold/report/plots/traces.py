"""One participant's series over time: latent variables, head motion and designs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from latentbold.glm.subspace import Subspace
from latentbold.report.plots.sheet import Sheet
from latentbold.report.plots.style import FAINT, GREY, INK, PAGE_WIDTH, colour, short
from latentbold.report.wording import number
from latentbold.tables import column, labels, read_table

TRANSLATIONS = ("trans_x", "trans_y", "trans_z")
ROTATIONS = ("rot_x", "rot_y", "rot_z")
SPIKE, DRIFT = "spike_", ("drift_", "cosine", "constant")
MOST_CONFOUNDS_SHOWN = 12
MOST_RUNS_NAMED = 8
TRACE_HEIGHT, TRACE_GAP, ROW_HEIGHT = 0.42, 0.14, 0.14
RIGHT = PAGE_WIDTH - 0.1


def latents(events_file: Path, names: Sequence[str], by: Sequence[str]) -> Figure:
    """Each latent variable over the rows that have any, with a line for each learner."""
    events = read_table(events_file).dropna(subset=list(names), how="all")
    keys = [labels(column(events, name)) for name in by] or [pd.Series("", events.index)]
    learners = {", ".join(level): rows for level, rows in events.groupby(keys)}
    traces = {
        name: {level: rows[name].to_numpy(float) for level, rows in learners.items()}
        for name in names
    }
    sheet, left, bottom = _traces(traces)
    length = max(map(len, learners.values()), default=1)
    for tick in np.unique(np.linspace(1, length, 5).round()):
        x = left + (RIGHT - left) * (tick - 0.5) / length
        sheet.small(x, bottom + 0.1, f"{tick:.0f}", "right" if tick == length else "center")
    sheet.text((left + RIGHT) / 2, bottom + 0.27, "Row of the learner's events", "center")
    return sheet.figure


def motion(design_files: Mapping[str, Path]) -> Figure:
    """The realignment parameters among the confounds, and the censored volumes."""
    designs = _designs(design_files)
    whole = pd.concat(designs.values(), ignore_index=True)
    traces = {
        title: {name[-1]: whole[name].to_numpy() * factor for name in names if name in whole}
        for title, names, factor in (
            ("Translation (mm)", TRANSLATIONS, 1),
            ("Rotation (degrees)", ROTATIONS, 180 / np.pi),
        )
    }
    sheet, left, bottom = _traces({title: each for title, each in traces.items() if each})
    _mark_censored(sheet, whole, left, RIGHT, bottom)
    _run_axis(sheet, designs, left, RIGHT, 0.3, bottom)
    return sheet.figure


def design(design_files: Mapping[str, Path], regressors: Sequence[str]) -> Figure:
    """Task regressors and confounds through all runs, and the former's correlations."""
    designs = _designs(design_files)
    whole = pd.concat(designs.values(), ignore_index=True).fillna(0)
    task = [name for name in regressors if name in whole]
    confounds = [x for x in whole if x not in task and not x.startswith((SPIKE, *DRIFT))]
    shown = whole[task + confounds[:MOST_CONFOUNDS_SHOWN]].assign(censored=0)
    names = [f"{short(name)} ({i})" for i, name in enumerate(task, 1)]
    names += map(short, shown.columns[len(task) :])

    left, top = 0.15 + 0.053 * max(map(len, names)), 0.4
    side = min(ROW_HEIGHT * len(task), 2.2)
    right, bottom = RIGHT - max(side, 1.2) - 0.2, top + ROW_HEIGHT * len(names)
    sheet = Sheet(PAGE_WIDTH, max(bottom, top + ROW_HEIGHT * len(task) + 0.1) + 0.4)
    scaled = (shown / shown.abs().max().replace(0, 1)).to_numpy().T
    sheet.image(left, top, right - left, bottom - top, colormaps["RdBu_r"](0.5 + scaled / 2.2))
    for row, name in enumerate(names):
        shade = INK if row < len(task) else GREY
        sheet.text(left - 0.05, top + ROW_HEIGHT * (row + 0.5), name, "right", size=7, color=shade)
    sheet.text(left, 0.12, "Design", weight="bold")
    _mark_censored(sheet, whole, left, right, bottom - ROW_HEIGHT / 2)
    _run_axis(sheet, designs, left, right, top, bottom)
    if task:
        _correlation_matrix(sheet, correlations(designs, task), right + 0.2, top, side)
    return sheet.figure


def correlations(designs: Mapping[str, pd.DataFrame], task: list[str]) -> np.ndarray:
    """Between task regressors over all runs, after removing each run's other columns."""
    cleaned = np.concatenate(
        [
            Subspace(each.drop(columns=task, errors="ignore").to_numpy(float)).residuals(
                each.reindex(columns=task, fill_value=0).to_numpy(float)
            )
            for each in designs.values()
        ]
    )
    unit = cleaned / np.maximum(np.linalg.norm(cleaned, axis=0), np.finfo(float).tiny)
    return unit.T @ unit


def _correlation_matrix(sheet: Sheet, r: np.ndarray, left: float, top: float, side: float) -> None:
    scale, height = colormaps["RdBu_r"], ROW_HEIGHT * len(r)
    sheet.text(left, 0.12, "Correlation", weight="bold")
    sheet.image(left, top, side, height, scale(0.5 + r / 2))
    for place in range(0, len(r), int(np.ceil(len(r) * 0.13 / side))):
        sheet.small(left + side * (place + 0.5) / len(r), top - 0.08, str(place + 1), "center")
    y = top + height + 0.12
    sheet.image(left, y, 1.1, 0.07, scale(np.linspace(0, 1, 64)[None]))
    for x, text, side_of in ((0, "−1", "left"), (0.55, "r = 0", "center"), (1.1, "1", "right")):
        sheet.small(left + x, y + 0.17, text, side_of)


def _designs(files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    # All numbers, and too many of them for `read_table`'s care.
    return {run: pd.read_csv(path, sep="\t") for run, path in files.items()}


def _mark_censored(sheet: Sheet, runs: pd.DataFrame, left: float, right: float, y: float) -> None:
    censored = np.flatnonzero(runs.filter(regex=f"^{SPIKE}").sum(axis=1))
    x = left + (right - left) * (censored + 0.5) / len(runs)
    sheet.line(x, np.full(len(x), y), INK, marker="|", ms=6, mew=0.7, linestyle="none")


def _traces(traces: Mapping[str, Mapping[str, np.ndarray]]) -> tuple[Sheet, float, float]:
    """A band for each title, holding its labelled lines. Returns the bands' left and bottom."""
    left = 0.65 + 0.06 * max((len(short(title)) for title in traces), default=0)
    bottom = 0.3 + len(traces) * (TRACE_HEIGHT + TRACE_GAP) - TRACE_GAP / 2
    sheet = Sheet(PAGE_WIDTH, bottom + 0.42)
    keys = list(dict.fromkeys(key for each in traces.values() for key in each))
    x = left
    for place, key in enumerate(keys if len(keys) > 1 else []):
        sheet.line([x, x + 0.18], [0.12, 0.12], colour(place), 1.5)
        sheet.text(x + 0.23, 0.12, short(key))
        x += 0.42 + 0.06 * len(short(key))
    for row, (title, each) in enumerate(traces.items()):
        top = 0.3 + row * (TRACE_HEIGHT + TRACE_GAP)
        sheet.text(0.05, top + TRACE_HEIGHT / 2, short(title))
        values = np.concatenate([[], *each.values()])
        if not np.isfinite(values).any():
            continue
        low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
        sheet.line([left, left], [top, top + TRACE_HEIGHT], GREY)
        sheet.small(left - 0.05, top + 0.04, number(round(high, 4)), "right")
        sheet.small(left - 0.05, top + TRACE_HEIGHT - 0.04, number(round(low, 4)), "right")
        length = max(map(len, each.values()))
        for key, series in each.items():
            known = np.flatnonzero(np.isfinite(series))
            x_known = left + (RIGHT - left) * (known + 0.5) / length
            y = top + TRACE_HEIGHT * (high - series[known]) / (high - low or 1)
            sheet.line(x_known, y, colour(keys.index(key)), 0.7, alpha=0.9)
    return sheet, left, bottom


def _run_axis(
    sheet: Sheet,
    designs: Mapping[str, pd.DataFrame],
    left: float,
    right: float,
    top: float,
    bottom: float,
) -> None:
    edges = np.cumsum([0, *map(len, designs.values())])
    places = left + (right - left) * edges / edges[-1]
    for x in places[1:-1]:
        sheet.line([x, x], [top, bottom + 0.06], GREY)
    sheet.line([left, right], [bottom, bottom], FAINT)
    for place, run in enumerate(designs):
        named = len(designs) <= MOST_RUNS_NAMED
        entities = "_".join(part for part in run.split("_") if not part.startswith("task-")) or run
        middle = places[place : place + 2].mean()
        sheet.small(middle, bottom + 0.11, entities if named else str(place + 1), "center")
    sheet.text((left + right) / 2, bottom + 0.28, f"Time, by run ({edges[-1]:,} volumes)", "center")
