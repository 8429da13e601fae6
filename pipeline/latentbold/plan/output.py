"""The output folder, which must hold nothing of the user's: jobs replace whole folders in it."""

from importlib.metadata import version
from pathlib import Path

from latentbold import layout
from latentbold.errors import InputError
from latentbold.files import read_json, write_json
from latentbold.plan.job import paths_in
from latentbold.study.study import Study

DESCRIPTION = "dataset_description.json"
RESULTS_NAME = "latentbold results"


def check_output_dir(study: Study) -> None:
    folder = study.output_dir
    inputs = [value for key, value in study if key != "output_dir"]
    for path in paths_in([*inputs, study.derivatives]):
        if path.is_relative_to(folder):
            raise InputError(
                f"output_dir: {folder} holds the input {path}, which a run could overwrite. "
                "Choose a folder for the results alone."
            )
    if (folder / DESCRIPTION).exists():
        ours = read_json(folder / DESCRIPTION).get("Name") == RESULTS_NAME
    else:
        ours = not folder.is_file() and not any(folder.glob("[!.]*"))
    if not ours:
        raise InputError(
            f"output_dir: {folder} holds files that latentbold did not write. "
            "Choose a new or empty folder."
        )


def claim_output_dir(folder: Path) -> None:
    """Mark the folder as a BIDS derivative of ours."""
    try:
        if not (folder / DESCRIPTION).exists():
            description = {
                "Name": RESULTS_NAME,
                "BIDSVersion": "1.10.0",
                "DatasetType": "derivative",
                "GeneratedBy": [{"Name": "latentbold", "Version": version("latentbold")}],
            }
            # Renamed into place, so that a full disk cannot leave half of it.
            write_json(folder / f".{DESCRIPTION}", description)
            (folder / f".{DESCRIPTION}").replace(folder / DESCRIPTION)
        if not (stamp := folder / layout.RECORDS_STAMP).exists():
            stamp.parent.mkdir(exist_ok=True)
            stamp.touch()
    except OSError as error:
        raise InputError(f"output_dir: cannot write in {folder}: {error.strerror}.") from None
