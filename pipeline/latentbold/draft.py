"""A first study file, drafted from what a dataset holds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from latentbold.dataset.discovery import BidsDataset
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.dataset.scan import read_scan
from latentbold.errors import InputError, listing
from latentbold.glm.trials import regressor_name
from latentbold.roi.spaces import is_mni
from latentbold.study.first_level import FirstLevel
from latentbold.tables import SOURCE_FILE, SOURCE_LINE, column, has_column, labels

PREFERRED_SPACE = "MNI152NLin2009cAsym"
PARTICIPANTS_SAMPLED = 5
MOST_CONTRASTS = 8
ADDED_COLUMNS = {"participant_id", "run_id", SOURCE_FILE, SOURCE_LINE}

BEHAVIOUR = """
# To fit a model, remove the # signs and name your columns. `latentbold models` lists the models.
# behaviour:
#   trials: trial_type == "choice"    # the rows that the model sees; default all
#   columns: {chosen: response, reward: outcome}
#   options: [1, 2]                   # any other response is then an error
#   missed: [0]                       # codes for no response, besides n/a
#   models: [rescorla_wagner, chance]
"""
ROIS = """
rois:                                 # examples; choose yours before you look at the results
  vmpfc: {sphere: [0, 46, -12], radius: 8}
  accumbens: {atlas: harvard_oxford, label: [Left Accumbens, Right Accumbens]}
"""


def draft_study(bids_dir: Path, fmriprep_dir: Path | None = None, task: str | None = None) -> str:
    """Commented YAML with one GLM of the trial types, to be edited."""
    bids_dir = bids_dir.resolve()
    derivatives = fmriprep_dir.resolve() if fmriprep_dir else _find_derivatives(bids_dir)
    dataset = BidsDataset(bids_dir, derivatives)
    tasks = dataset.values("task", "events")
    task = dataset.task_named(task or next(iter(tasks), None))
    spaces = dataset.values("space", "preprocessed")
    space = min(
        spaces, key=lambda s: (s != PREFERRED_SPACE, not is_mni(s)), default=PREFERRED_SPACE
    )
    versions = _versions(dataset, space)
    dataset = BidsDataset(bids_dir, derivatives, space, {k: v[-1:] for k, v in versions.items()})
    runs = _sampled_runs(dataset, task)
    events = EventSource(list(runs), runs=runs).read_all()

    lines = [
        f"# Drafted from {len(dataset.participants)} participants. Edit it, then run "
        "`latentbold check` on it.",
        "",
        f"bids_dir: {_quoted(bids_dir)}",
        f"fmriprep_dir: {_quoted(derivatives)}"
        if derivatives
        else "# fmriprep_dir: none was found",
        "output_dir: results                   # relative paths start at this file",
        f"space: {_quoted(space)}    # found: {listing(spaces) or 'no preprocessed BOLD'}",
        f"task: {_quoted(task)}    # found: {listing(tasks)}",
        *["entities:"] * bool(versions),
        *(
            f"  {key}: {_quoted(found[-1])}    # found: {listing(found)}"
            for key, found in versions.items()
        ),
        "",
        "# The columns of the events:",
        *(_described(events[name]) for name in events if name not in ADDED_COLUMNS),
        BEHAVIOUR,
        *_first_level(next(iter(runs.values()))[0]),
        "",
        *_glm(events),
    ]
    return "\n".join(lines) + "\n" + ROIS * is_mni(space)


def _find_derivatives(bids_dir: Path) -> Path | None:
    """The first folder with preprocessed images or confounds; those named after fMRIPrep first."""
    folders = [*bids_dir.glob("derivatives"), *bids_dir.glob("derivatives/*/")]
    folders += bids_dir.glob("derivatives/*/fmriprep")
    for folder in sorted(folders, key=lambda path: ("fmriprep" not in path.name.lower(), path)):
        if BidsDataset(bids_dir, folder).values("task", "preprocessed", "confounds"):
            return folder
    return None


def _versions(dataset: BidsDataset, space: str) -> dict[str, list[str]]:
    """The entities by which a run has several images in this space."""
    files = [file for each in dataset.derived.values() for file in each]
    images = [f for f in files if f.role == "preprocessed" and f.entities.get("space") == space]
    found = {
        key: sorted({image.entities.get(key, "none") for image in images})
        for key in ("res", "cohort", "rec", "part")
    }
    # The last one is drafted, and phase images are never the ones to analyse.
    found["part"].sort(key=lambda part: part == "mag")
    return {key: values for key, values in found.items() if len(values) > 1}


def _sampled_runs(dataset: BidsDataset, task: str) -> dict[str, list[Run]]:
    sample = {}
    for participant in dataset.participants:
        if runs := [run for run in dataset.runs(participant, task) if run.events]:
            sample[participant] = runs
        if len(sample) == PARTICIPANTS_SAMPLED:
            break
    if not sample:
        raise InputError(f"task '{task}' has no events files. Choose another with --task.")
    return sample


def _quoted(value: object) -> str:
    text = str(value)
    plain = re.fullmatch(r"[\w/][\w/.-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def _described(values: pd.Series) -> str:
    distinct = values.dropna().drop_duplicates()
    if pd.api.types.is_numeric_dtype(values) and len(distinct) > MOST_CONTRASTS:
        content = f"{distinct.min():g} to {distinct.max():g}"
    else:
        content = listing(sorted(labels(distinct)), MOST_CONTRASTS)
    line = f"{values.name}: {content}" + " (some n/a)" * bool(values.isna().any())
    return "#   " + " ".join(line.split())


def _first_level(run: Run) -> Iterator[str]:
    yield "first_level:"
    yield "  smoothing_fwhm: 6                   # mm; 0 for none"
    yield "  high_pass_s: 128"
    confounds = '["trans_?", "rot_?"]     # names or patterns'
    if run.bold or run.confounds:
        if _fails(run, confounds=[]) and not _fails(run, confounds=[], start_time="tr/2"):
            yield "  # The sidecars do not say when volumes were sampled. Choose one:"
            yield "  # start_time: TR/2                  # slices were corrected (the default)"
            yield "  # start_time: 0                     # they were not"
        if _fails(run, start_time=0) and not _fails(run, start_time=0, confounds=[]):
            confounds = "[]                       # no motion estimates were found"
    yield f"  confounds: {confounds}"


def _fails(run: Run, **settings: object) -> bool:
    with suppress(InputError):
        read_scan(run, FirstLevel.model_validate(settings))
        return False
    return True


def _glm(events: pd.DataFrame) -> Iterator[str]:
    typed = has_column(events, "trial_type")
    kinds = sorted(labels(column(events, "trial_type")).dropna().unique()) if typed else []
    yield "glms:"
    yield "  main:"
    yield "    # model: rescorla_wagner          # its latent variables become columns"
    yield "    events:"
    yield "      trial:"
    if kinds:
        yield "        by: trial_type                # one regressor for each"
    yield "        # modulators: [prediction_error]"
    yield "    contrasts:                        # regressors are <event>_<level>_<modulator>"
    contrasts = {"trial": "trial"} if not kinds else {}
    for kind in kinds[:MOST_CONTRASTS]:
        name = re.sub(r"[^A-Za-z0-9]", "", kind.title()) or "Trial"
        taken = name.casefold() in map(str.casefold, contrasts)
        name = name[0].lower() + name[1:] + str(len(contrasts)) * taken
        contrasts[name] = regressor_name("trial", kind)
    for name, regressor in contrasts.items():
        yield f"      {_quoted(name)}: {regressor}"
