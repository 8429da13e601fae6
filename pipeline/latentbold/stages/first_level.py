"""One participant's contrast maps for one GLM, from prepared BOLD."""

from pathlib import Path

import numpy as np
import pandas as pd

from latentbold import layout
from latentbold.dataset.images import save_map, unmask
from latentbold.dataset.prepared import load_prepared, shared_mask
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.errors import InputError, located
from latentbold.glm.design import build_designs
from latentbold.glm.estimability import plan_contrasts
from latentbold.glm.first_level import ParticipantFit
from latentbold.roi.regions import region_mask
from latentbold.stages.regressors import read_trials, write_designs
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm
from latentbold.study.rois import Roi


def run(
    *,
    participant: str,
    name: str,
    glm: Glm,
    settings: FirstLevel,
    runs: list[Run],
    events: EventSource | Path,
    seed: Roi | None = None,
) -> None:
    """`seed` is the region that `glm.ppi` names."""
    with located(f"{participant}, glms.{name}"):
        trials, scans = read_trials(participant, glm, settings, runs, events)
        prepared = {run.name: load_prepared(layout.prepared_dir(run.stem)) for run in runs}
        mask, affine = shared_mask(prepared), prepared[runs[0].name].affine
        region = _seed_region(seed, mask, affine) if seed else None
        seeds = None if region is None else {k: run.within(region) for k, run in prepared.items()}
        designs = build_designs(trials, scans, glm, settings, seeds)
        plans = plan_contrasts(glm.contrasts, designs)

    fit = ParticipantFit(designs, prepared, mask, plans, settings)
    save_map(layout.first_level_mask(name, participant), mask, affine)
    for contrast in (contrast for contrast, plan in plans.items() if plan.parts):
        for stat, values in fit.maps(contrast).items():
            path = layout.first_level_map(name, participant, contrast, stat)
            save_map(path, unmask(values, mask), affine)

    image_facts = pd.DataFrame(
        {
            "units": run.units,
            "tsnr": run.tsnr,
            "n_voxels": run.mask.sum(),
            "n_voxels_dropped": run.n_voxels_dropped,
            "mask_overlap": mask.sum() / run.mask.sum(),
            "median_ar": fit.median_ar(run_name),
        }
        for run_name, run in prepared.items()
    )
    if region is not None:
        image_facts["n_seed_voxels"] = region.sum()
    folder = layout.first_level_dir(name, participant)
    write_designs(folder, participant, glm, trials, designs, plans, image_facts)


def _seed_region(seed: Roi, mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    region = region_mask(seed, mask.shape, affine) & mask
    if not region.any():
        raise InputError(
            "ppi.seed has no voxel that all the participant's runs cover. Check the region and "
            "its space, or exclude the participant."
        )
    return region
