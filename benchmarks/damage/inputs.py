"""A small dataset and its study, held in memory so that they are cheap to copy and damage."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import yaml

PARTICIPANTS = [f"sub-0{number}" for number in range(1, 6)]
RUNS, TRIALS, VOLUMES = 2, 14, 50
SHAPE = (7, 7, 6)
AFFINE = np.array([[4.0, 0, 0, -12], [0, 4, 0, -12], [0, 0, 4, -12], [0, 0, 0, 1]])
DERIVATIVES, SPACE = "bids/derivatives/fmriprep", "space-MNI152NLin2009cAsym"
STUDY = """
bids_dir: bids
task: bandit
behaviour:
  columns: {chosen: key, reward: points}
  options: [1, 2]
  models: [rescorla_wagner]
analyses:
  summaries:
    speed: {value: rt, by: kind}
first_level: {confounds: [trans_x], smoothing_fwhm: 0}
glms:
  main:
    model: rescorla_wagner
    events:
      cue: {modulators: [prediction_error]}
    contrasts: {cue: cue, error: cue_prediction_error}
rois:
  middle: {sphere: [0, 0, 0], radius: 6}
  parcel: {mask: parcels.nii.gz, label: front}
group:
  permutations: 0
  tests:
    age: {design: age, effects: main.cue}
"""


@dataclass
class Image:
    values: np.ndarray
    affine: np.ndarray


@dataclass
class Link:
    target: str


@dataclass
class Inputs:
    files: dict
    """By path: a table, an Image, a dict for JSON, bytes or a Link."""
    study: dict
    trials: dict
    """The `trial` numbers in each events file, which outlast damage that leaves it as bytes."""

    def write(self, folder):
        """Returns the study file."""
        for name, content in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content.target)
            else:
                path.write_bytes(as_bytes(content))
        (folder / "study.yaml").write_text(yaml.safe_dump(self.study, sort_keys=False))
        return folder / "study.yaml"

    def copy(self):
        """Damage replaces a file's content and never alters it, so contents can be shared."""
        return Inputs(dict(self.files), json.loads(json.dumps(self.study)), dict(self.trials))

    def matching(self, pattern, kind=object):
        found = (name for name in self.files if Path(name).match(pattern))
        return [name for name in found if isinstance(self.files[name], kind)]


def as_bytes(content):
    if isinstance(content, pd.DataFrame):
        return content.to_csv(sep="\t", index=False, na_rep="n/a").encode()
    if isinstance(content, Image):
        return gzip.compress(nib.Nifti1Image(content.values, content.affine).to_bytes(), 0)
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def sound_inputs():
    rng, files, trials = np.random.default_rng(0), {}, {}
    for participant in PARTICIPANTS:
        for run in range(1, RUNS + 1):
            stem = f"{participant}/func/{participant}_task-bandit_run-{run}"
            events = files[f"bids/{stem}_events.tsv"] = _events(rng, first=100 * run)
            trials[f"bids/{stem}_events.tsv"] = list(events["trial"])
            motion = {
                "trans_x": rng.normal(0, 0.02, VOLUMES).round(4),
                "framewise_displacement": [np.nan, *rng.uniform(0, 0.3, VOLUMES - 1).round(3)],
            }
            bold = rng.normal(1000, 8, (*SHAPE, VOLUMES)).astype("f4")
            stem = f"{DERIVATIVES}/{stem}"
            files[f"{stem}_desc-confounds_timeseries.tsv"] = pd.DataFrame(motion)
            files[f"{stem}_{SPACE}_desc-preproc_bold.nii.gz"] = Image(bold, AFFINE)
            files[f"{stem}_{SPACE}_desc-brain_mask.nii.gz"] = Image(np.ones(SHAPE, "u1"), AFFINE)
            timing = {"RepetitionTime": 2.0, "SliceTimingCorrected": False}
            files[f"{stem}_{SPACE}_desc-preproc_bold.json"] = timing
    files["bids/participants.tsv"] = pd.DataFrame(
        {
            "participant_id": PARTICIPANTS,
            "age": [21, 34, 27, 45, 30],
            "group": ["patient", "control", "patient", "control", "control"],
            "site": ["a", "b", "c", "a", "b"],
        }
    )
    for root in ("bids", DERIVATIVES):
        files[f"{root}/dataset_description.json"] = {"Name": "Small", "BIDSVersion": "1.10.0"}
    parcels = np.ones(SHAPE, "u1")
    parcels[:, 4:] = 2
    files["parcels.nii.gz"] = Image(parcels, AFFINE)
    files["parcels.tsv"] = pd.DataFrame({"index": [1, 2], "name": ["back", "front"]})
    return Inputs(files, yaml.safe_load(STUDY), trials)


def _events(rng, first):
    return pd.DataFrame(
        {
            "onset": (4 + 6 * np.arange(TRIALS) + rng.uniform(0, 2, TRIALS)).round(2),
            "duration": 1.5,
            "trial": first + np.arange(TRIALS),
            "kind": rng.permutation(["self", "other"] * (TRIALS // 2)),
            "key": rng.integers(1, 3, TRIALS),
            "points": rng.integers(0, 2, TRIALS),
            "rt": rng.uniform(0.3, 1.2, TRIALS).round(2),
        }
    )
