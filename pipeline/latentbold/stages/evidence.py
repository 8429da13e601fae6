"""One participant's evidence for competing GLMs in each region."""

from pathlib import Path

import numpy as np
import pandas as pd

from latentbold import layout
from latentbold.dataset.prepared import load_prepared, shared_mask
from latentbold.dataset.runs import Run
from latentbold.errors import InputError
from latentbold.glm.evidence import Competitors, competing_correlations, evidence
from latentbold.glm.outputs import COMPARISON_COLUMNS, design_file, table_file
from latentbold.glm.subspace import FEWEST_DOF
from latentbold.roi.regions import region_mask
from latentbold.study.rois import Roi
from latentbold.tables import read_table, write_table

NAMES = ("regressor", "condition")


def run(
    *,
    participant: str,
    glms: list[str],
    rois: dict[str, Roi],
    runs: list[Run],
    noise_model: str,
    folder: Path,
) -> None:
    """Reads the designs that the first level saved. A region without coverage gets n/a."""
    conditions = {glm: _conditions(glm, participant) for glm in glms}
    designs = {run.name: _competitors(run, conditions) for run in runs}
    usable = [name for name, design in designs.items() if design.union().dof >= FEWEST_DOF]
    competitors = [designs[name] for name in usable]
    prepared = {run.name: load_prepared(layout.prepared_dir(run.stem)) for run in runs}
    mask, affine = shared_mask(prepared), prepared[runs[0].name].affine

    tables = []
    for name, roi in rois.items():
        region = region_mask(roi, mask.shape, affine) & mask
        if region.any() and usable:
            series = [prepared[run].within(region).mean(axis=1) for run in usable]
            table = evidence(competitors, series, noise_model)
        else:
            nothing = {
                "n_runs": 0,
                "n_volumes": 0,
                "bic": np.nan,
                "held_out_log_likelihood": np.nan,
            }
            table = pd.DataFrame({"glm": glms} | nothing)
        table.insert(0, "roi", name)
        tables.append(table.assign(n_voxels=region.sum(), n_runs_omitted=len(runs) - len(usable)))
    correlations = competing_correlations(list(designs.values()), conditions)
    for kind, table in {"evidence": pd.concat(tables), "correlations": correlations}.items():
        table.insert(0, "participant_id", participant)
        write_table(table_file(folder, participant, kind), table, COMPARISON_COLUMNS)


def _conditions(glm: str, participant: str) -> dict[str, str]:
    path = table_file(layout.first_level_dir(glm, participant), participant, "regressors")
    table = read_table(path, text=NAMES)
    return dict(zip(table["regressor"], table["condition"], strict=True))


def _competitors(run: Run, conditions: dict[str, dict[str, str]]) -> Competitors:
    tasks, nuisances = {}, []
    for glm, regressors in conditions.items():
        path = design_file(layout.first_level_dir(glm, run.participant), run.stem)
        if not path.exists():
            raise InputError(f"glms.{glm} does not analyse {run.stem}. Compare GLMs of one task.")
        design = read_table(path).astype(float)
        tasks[glm] = design[[name for name in design if name in regressors]]
        nuisances.append(design.drop(columns=tasks[glm].columns).to_numpy())
    # All GLMs share the first-level settings, and so their nuisance columns.
    return Competitors(nuisances[0], tasks)
