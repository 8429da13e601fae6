"""One participant's designs for one GLM, and their diagnostics, without reading image data."""

from pathlib import Path

import pandas as pd

from latentbold import layout
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.dataset.scan import Scan, read_scan
from latentbold.errors import located
from latentbold.glm import diagnostics
from latentbold.glm.contrasts import parse_contrast
from latentbold.glm.design import Design, build_designs
from latentbold.glm.estimability import Plan, plan_contrasts
from latentbold.glm.outputs import COLUMNS, design_file, table_file
from latentbold.glm.trials import PPI_PREFIX, SEED, Trials, collect_trials
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm
from latentbold.tables import read_result, write_matrix, write_table


def run(
    *,
    participant: str,
    name: str,
    glm: Glm,
    settings: FirstLevel,
    runs: list[Run],
    events: EventSource | Path,
) -> None:
    """A PPI's own terms need the seed's signal, so they and their contrasts are left for later."""
    with located(f"{participant}, glms.{name}"):
        trials, scans = read_trials(participant, glm, settings, runs, events)
        designs = build_designs(trials, scans, glm, settings)
        contrasts = {
            contrast: expression
            for contrast, expression in glm.contrasts.items()
            if not (glm.ppi and any(map(_needs_seed, parse_contrast(expression))))
        }
        plans = plan_contrasts(contrasts, designs)
    write_designs(layout.designs_dir(name, participant), participant, glm, trials, designs, plans)


def _needs_seed(regressor: str) -> bool:
    return regressor.casefold() == SEED or regressor.casefold().startswith(PPI_PREFIX)


def read_trials(
    participant: str, glm: Glm, settings: FirstLevel, runs: list[Run], events: EventSource | Path
) -> tuple[Trials, list[Scan]]:
    scans = [read_scan(run, settings) for run in runs]
    return collect_trials(glm, read_events(participant, events), scans, settings), scans


def read_events(participant: str, events: EventSource | Path) -> pd.DataFrame:
    return read_result(events) if isinstance(events, Path) else events.read(participant)


def write_designs(
    folder: Path,
    participant: str,
    glm: Glm,
    trials: Trials,
    designs: list[Design],
    plans: dict[str, Plan],
    image_facts: pd.DataFrame | None = None,
) -> None:
    """Each run's design, and the three diagnostic tables; `image_facts` has a row per run."""
    for design in designs:
        descriptions = (
            dict.fromkeys(design.task, "Task regressor.")
            | dict.fromkeys(design.confounds, "Confound, centred, or spike of a censored volume.")
            | dict.fromkeys(design.drift, "Drift or constant.")
        )
        path = design_file(folder, f"{participant}_{design.scan.name}")
        write_matrix(path, design.matrix, descriptions)
    tables = {
        "contrasts": diagnostics.contrast_table(glm.contrasts, plans),
        "runs": pd.concat([diagnostics.run_table(designs, trials), image_facts], axis=1),
        "regressors": diagnostics.regressor_table(designs, trials),
    }
    for kind, table in tables.items():
        table.insert(0, "participant_id", participant)
        write_table(table_file(folder, participant, kind), table, COLUMNS)
