"""One participant's contrast maps for one GLM, from prepared BOLD."""

from functools import partial
from pathlib import Path

import pandas as pd

from latentbold import layout
from latentbold.dataset.images import save_map, unmask
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.dataset.scan import read_scan
from latentbold.errors import located
from latentbold.files import read_json
from latentbold.glm.participant import Latents, ParticipantGlm
from latentbold.stages.images import read_images, seed_series
from latentbold.stages.regressors import read_events, write_designs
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
    fit_record: Path | None = None,
) -> None:
    """`seed` is the region that `glm.ppi` names, and `fit_record` the fit of `glm.model`."""
    with located(f"{participant}, glms.{name}"):
        table, scans = read_events(participant, events), [read_scan(x, settings) for x in runs]
        images = read_images(runs, settings.smoothing_fwhm)
        seeds, latents = seed_series(seed, images), _latents(fit_record) if fit_record else None
        mask, affine = images.mask, images.affine
        fitted = ParticipantGlm(glm, table, scans, images.runs, mask, settings, latents, seeds)

    save_map(layout.first_level_mask(name, participant), mask, affine)
    for contrast, found in fitted.contrasts():
        path = partial(layout.first_level_map, name, participant, contrast)
        for stat, values in found.maps.items():
            save_map(path(stat), unmask(values, mask), affine)
        for companion, values in found.companions.items():
            save_map(path("effect", companion.desc), unmask(values, mask), affine)
        found.sidecar.write(path("effect"))

    image_facts = pd.DataFrame(
        {
            "units": run.units,
            "tsnr": run.tsnr,
            "n_voxels": run.mask.sum(),
            "n_voxels_dropped": run.n_voxels_dropped,
            "mask_overlap": mask.sum() / run.mask.sum(),
            "median_ar": fitted.fit.median_ar(run_name),
        }
        for run_name, run in images.runs.items()
    )
    if seeds:
        image_facts["n_seed_voxels"] = [series.shape[1] for series in seeds.values()]
    folder = layout.first_level_dir(name, participant)
    write_designs(
        folder, participant, glm, fitted.trials, fitted.designs, fitted.plans, image_facts
    )


def _latents(fit_record: Path) -> Latents:
    model = read_json(fit_record)["model"]
    return Latents(model["latents"], model["parts"])
