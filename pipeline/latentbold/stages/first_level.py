"""One participant's contrast maps for one GLM, from prepared BOLD."""

from pathlib import Path

import pandas as pd

from latentbold import layout
from latentbold.dataset.images import save_map, unmask
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.errors import located
from latentbold.glm.design import build_designs
from latentbold.glm.estimability import plan_contrasts
from latentbold.glm.first_level import ParticipantFit
from latentbold.stages.images import read_images, seed_series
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
        images = read_images(runs, settings.smoothing_fwhm)
        seeds = seed_series(seed, images)
        designs = build_designs(trials, scans, glm, settings, seeds)
        plans = plan_contrasts(glm.contrasts, designs)

    mask, affine = images.mask, images.affine
    fit = ParticipantFit(designs, images.runs, mask, plans, settings)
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
        for run_name, run in images.runs.items()
    )
    if seeds:
        image_facts["n_seed_voxels"] = [series.shape[1] for series in seeds.values()]
    folder = layout.first_level_dir(name, participant)
    write_designs(folder, participant, glm, trials, designs, plans, image_facts)
