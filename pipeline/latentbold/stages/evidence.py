"""One participant's evidence for competing GLMs in each region."""

from pathlib import Path

import numpy as np
import pandas as pd

from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.errors import located
from latentbold.glm.design import build_designs
from latentbold.glm.diagnostics import regressor_table
from latentbold.glm.evidence import Competitors, competing_correlations, evidence
from latentbold.glm.outputs import COMPARISON_COLUMNS, table_file
from latentbold.glm.subspace import FEWEST_DOF
from latentbold.stages.images import read_images, seed_series
from latentbold.stages.regressors import read_trials
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm
from latentbold.study.rois import Roi
from latentbold.tables import write_table

NO_EVIDENCE = {"n_runs": 0, "n_volumes": 0, "bic": np.nan, "held_out_log_likelihood": np.nan}


def run(
    *,
    participant: str,
    glms: dict[str, tuple[Glm, EventSource | Path, Roi | None]],
    rois: dict[str, Roi],
    settings: FirstLevel,
    runs: list[Run],
    folder: Path,
) -> None:
    """Each GLM comes with its events and any PPI seed. A region without coverage gets n/a."""
    with located(participant):
        images = read_images(runs, settings.smoothing_fwhm)
    designs, conditions = {}, {}
    for name, (glm, events, seed) in glms.items():
        with located(f"{participant}, glms.{name}"):
            trials, scans = read_trials(participant, glm, settings, runs, events)
            designs[name] = build_designs(trials, scans, glm, settings, seed_series(seed, images))
        regressors = regressor_table(designs[name], trials)
        conditions[name] = dict(regressors[["regressor", "condition"]].to_numpy())
    contests = {
        run.name: Competitors.of({name: each[position] for name, each in designs.items()})
        for position, run in enumerate(runs)
    }
    usable = {run: each for run, each in contests.items() if each.union().dof >= FEWEST_DOF}

    tables = []
    for name, roi in rois.items():
        if (region := images.region(roi)).any() and usable:
            series = [images.runs[run].within(region).mean(axis=1) for run in usable]
            table = evidence(list(usable.values()), series, settings.noise_model)
        else:
            table = pd.DataFrame({"glm": list(glms)} | NO_EVIDENCE)
        table.insert(0, "roi", name)
        tables.append(table.assign(n_voxels=region.sum(), n_runs_omitted=len(runs) - len(usable)))
    correlations = competing_correlations(list(contests.values()), conditions)
    for kind, table in {"evidence": pd.concat(tables), "correlations": correlations}.items():
        table.insert(0, "participant_id", participant)
        write_table(table_file(folder, participant, kind), table, COMPARISON_COLUMNS)
