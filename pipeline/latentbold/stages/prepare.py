"""Smooth, mask and scale one run, once for all GLMs."""

from latentbold import layout
from latentbold.dataset.prepared import prepare
from latentbold.dataset.runs import Run
from latentbold.errors import InputError


def run(*, run: Run, smoothing_fwhm: float) -> None:
    if run.bold is None:
        raise InputError(f"{run.stem} has no preprocessed BOLD. Check fmriprep_dir and space.")
    prepare(run.bold, run.mask, smoothing_fwhm, layout.prepared_dir(run.stem))
