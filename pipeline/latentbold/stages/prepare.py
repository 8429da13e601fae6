"""Smooth, mask and scale one run, once for all GLMs.

The job's declared output is a stamp, not the images in work/. Snakemake would follow their remaking
with every GLM that ever read them; so after work/ is deleted, the job that needs them remakes them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from latentbold import layout
from latentbold.dataset.confounds import Confounds
from latentbold.dataset.prepared import MASK, SERIES, SUMMARY, is_whole
from latentbold.dataset.preparing import prepare
from latentbold.dataset.runs import Run
from latentbold.errors import InputError


def run(*, run: Run, smoothing_fwhm: float) -> None:
    for name in (SERIES, MASK, SUMMARY):
        (layout.prepared_dir(run.stem) / name).unlink(missing_ok=True)
    prepared_folder(run, smoothing_fwhm)


def prepared_folder(run: Run, smoothing_fwhm: float) -> Path:
    """The run's folder. Each file appears whole, so two jobs may remake it at once."""
    if is_whole(folder := layout.prepared_dir(run.stem)):
        return folder
    if run.bold is None:
        raise InputError(f"{run.stem} has no preprocessed BOLD. Check fmriprep_dir and space.")
    non_steady = Confounds(run.confounds).non_steady.nonzero()[0].tolist() if run.confounds else []
    layout.UNFINISHED.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=layout.UNFINISHED) as unfinished:
        prepare(run.bold, run.mask, smoothing_fwhm, made := Path(unfinished), non_steady)
        folder.mkdir(exist_ok=True)
        for file in made.iterdir():
            file.replace(folder / file.name)
    return folder
