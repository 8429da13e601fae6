"""Reading a study's results from Python."""

from pathlib import Path

import pandas as pd

from latentbold import layout
from latentbold.dataset.labels import Roster, natural_order
from latentbold.errors import match_name
from latentbold.files import require
from latentbold.glm.outputs import design_file, table_file
from latentbold.tables import read_table

LABELS = ("participant_id", "glm", "contrast", "roi", "test", "run_id")


def load_designs(results: str | Path, glm: str, participant: str) -> dict[str, pd.DataFrame]:
    """A participant's design matrices, by run.

    Parameters
    ----------
    results : str or Path
        The study's `output_dir`.
    glm, participant : str
        As in the study file and the dataset; `sub-` may be left out.

    Returns
    -------
    dict
        For each run, a table with one row per volume. These are the designs that were fitted or,
        where only the `regressors` target has run, those that it built.
    """
    results = require(Path(results))
    folders = [*results.glob("regressors/glm-*/sub-*"), *results.glob("glm-*/sub-*")]
    glms: dict[str, dict[str, Path]] = {}
    for folder in sorted(folders, key=lambda path: natural_order(path.name)):
        glms.setdefault(folder.parent.name.removeprefix("glm-"), {})[folder.name] = folder
    theirs = glms[match_name(glm, glms, "GLM with designs called")]
    participant = Roster(theirs).require(participant)
    runs = read_table(table_file(theirs[participant], participant, "runs"))["run_id"]
    files = {run: design_file(theirs[participant], f"{participant}_{run}") for run in runs}
    return {run: _read(file).astype(float) for run, file in files.items()}


def load_roi_estimates(results: str | Path) -> pd.DataFrame:
    """Each participant's estimate of each contrast in each ROI, from the study's `output_dir`."""
    return _read(results / layout.ROI / "estimates.tsv")


def load_roi_tests(results: str | Path) -> pd.DataFrame:
    """The group tests of each contrast in each ROI, from the study's `output_dir`."""
    return _read(results / layout.ROI / "tests.tsv")


def _read(path: Path) -> pd.DataFrame:
    return read_table(path, text=LABELS).reset_index(drop=True)
