"""Eight GLMs on three whole-brain runs: the whole `latentbold run` against two nilearn scripts.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/whole_study.py

The runs are simulated: 300 volumes each on the 2 mm MNI grid. Every side is a new process that may
use all cores, and is timed from start to exit. The plain script fits a `FirstLevelModel` for each
GLM. The careful one smooths and scales each run once, and calls `run_glm`.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from first_level import CONFOUNDS, FWHM, TR, simulate

RUNS = (1, 2, 3)
# The GLMs differ in how long they take the events to last.
DURATIONS = {f"lasting{seconds}": seconds for seconds in range(1, 9)}
CONTRASTS = {"first": "trial_c0 - trial_c1", "second": "trial_c2 + trial_c3"}
STATS = ("effect_size", "effect_variance", "z_score")
IN_SPACE = "space-MNI152NLin2009cAsym_desc"


def file(run, ending):
    root = "." if ending == "events.tsv" else "derivatives/fmriprep"
    return Path(root) / "sub-01" / "func" / f"sub-01_task-a_run-{run}_{ending}"


def write_dataset():
    simulate()
    for run in RUNS:
        for source, ending in {
            "events.tsv": "events.tsv",
            "confounds.tsv": "desc-confounds_timeseries.tsv",
            "bold.json": f"{IN_SPACE}-preproc_bold.json",
            "bold.nii.gz": f"{IN_SPACE}-preproc_bold.nii.gz",
            "mask.nii.gz": f"{IN_SPACE}-brain_mask.nii.gz",
        }.items():
            file(run, ending).parent.mkdir(parents=True, exist_ok=True)
            os.link(source, file(run, ending))
    glms = {
        name: {
            "events": {"trial": {"by": "trial_type", "duration": seconds}},
            "contrasts": CONTRASTS,
        }
        for name, seconds in DURATIONS.items()
    }
    settings = {"smoothing_fwhm": FWHM, "confounds": CONFOUNDS}
    study = {"bids_dir": ".", "first_level": settings, "glms": glms}
    Path("study.yaml").write_text(json.dumps(study))


def design(run, seconds):
    import numpy as np
    import pandas as pd
    from nilearn.glm.first_level import make_first_level_design_matrix

    events = pd.read_table(file(run, "events.tsv")).drop(columns="run_id")
    events = events.assign(duration=seconds, trial_type="trial_" + events["trial_type"])
    confounds = pd.read_table(file(run, "desc-confounds_timeseries.tsv"))
    times = TR * np.arange(len(confounds))
    return make_first_level_design_matrix(
        times, events, "spm", high_pass=1 / 128, add_regs=confounds
    )


def plain_glm(name):
    from nilearn.glm.first_level import FirstLevelModel

    model = FirstLevelModel(smoothing_fwhm=FWHM, mask_img="mask.nii.gz", reports=False)
    images = [file(run, f"{IN_SPACE}-preproc_bold.nii.gz") for run in RUNS]
    model.fit(images, design_matrices=[design(run, DURATIONS[name]) for run in RUNS])
    for contrast, expression in CONTRASTS.items():
        maps = model.compute_contrast([expression] * len(RUNS), output_type="all")
        for stat in STATS:
            maps[stat].to_filename(f"{name}_{contrast}_{stat}.nii.gz")


def plain_script():
    from joblib import Parallel, delayed

    Parallel(os.cpu_count())(map(delayed(plain_glm), DURATIONS))


def prepared(run):
    from nilearn.glm.first_level import mean_scaling
    from nilearn.masking import apply_mask

    bold = file(run, f"{IN_SPACE}-preproc_bold.nii.gz")
    return mean_scaling(apply_mask(bold, "mask.nii.gz", smoothing_fwhm=FWHM))[0]


def careful_glm(name, data):
    from nilearn.glm import compute_contrast, expression_to_contrast_vector
    from nilearn.glm.first_level import run_glm
    from nilearn.masking import unmask

    by_run = {contrast: [] for contrast in CONTRASTS}
    for run, values in zip(RUNS, data, strict=True):
        matrix = design(run, DURATIONS[name])
        fit = run_glm(values, matrix.to_numpy())
        for contrast, expression in CONTRASTS.items():
            weights = expression_to_contrast_vector(expression, matrix.columns)
            by_run[contrast].append(compute_contrast(*fit, weights))
    for contrast, (first, *others) in by_run.items():
        combined = sum(others, first) * (1 / len(RUNS))
        for stat in STATS:
            image = unmask(getattr(combined, stat)(), "mask.nii.gz")
            image.to_filename(f"{name}_{contrast}_{stat}.nii.gz")


def careful_script():
    from joblib import Parallel, delayed

    with Parallel(os.cpu_count()) as parallel:
        data = parallel(map(delayed(prepared), RUNS))
        parallel(delayed(careful_glm)(name, data) for name in DURATIONS)


def main():
    script = [sys.executable, str(Path(__file__).resolve())]
    commands = {
        "latentbold run": [shutil.which("latentbold"), "run", "study.yaml", "first_level"],
        "A careful script": [*script, "careful_script"],
        "A `FirstLevelModel` script": [*script, "plain_script"],
    }
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_dataset()
        print(f"| On {os.cpu_count()} cores | Seconds | Times as long |\n|---|---|---|")
        for label, command in commands.items():
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds[label] = time.perf_counter() - started
            ratio = seconds[label] / seconds["latentbold run"]
            print(f"| {label} | {seconds[label]:.1f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    scripts = {script.__name__: script for script in (plain_script, careful_script)}
    scripts[sys.argv[1]]() if sys.argv[1:] else main()
