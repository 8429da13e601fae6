"""Where results go. Paths are relative to `output_dir`, which is every job's working folder."""

from pathlib import Path

BEHAVIOUR = Path("behaviour")
ROI = Path("roi")
REPORT = Path("report")
WORK = Path("work")
SAMPLE = Path("sample")


def fit_dir(model: str, participant: str) -> Path:
    return BEHAVIOUR / model / participant


def latent_events(model: str, participant: str) -> Path:
    """All of a participant's events, with the model's latent variables added."""
    return fit_dir(model, participant) / f"{participant}_events.tsv"


def prepared_dir(run_stem: str) -> Path:
    return WORK / run_stem


def designs_dir(glm: str, participant: str) -> Path:
    """Designs built without reading any image."""
    return Path("regressors") / f"glm-{glm}" / participant


def first_level_dir(glm: str, participant: str) -> Path:
    return Path(f"glm-{glm}") / participant


def first_level_mask(glm: str, participant: str) -> Path:
    return first_level_dir(glm, participant) / f"{participant}_desc-analysed_mask.nii.gz"


def first_level_map(glm: str, participant: str, contrast: str, stat: str) -> Path:
    """Absent when none of the participant's runs can estimate the contrast."""
    name = f"{participant}_contrast-{contrast}_stat-{stat}_statmap.nii.gz"
    return first_level_dir(glm, participant) / name


def group_dir(glm: str) -> Path:
    return Path(f"glm-{glm}") / "group"


def group_map(glm: str, contrast: str, test: str, stat: str) -> Path:
    return group_dir(glm) / f"group_contrast-{contrast}_test-{test}_stat-{stat}_statmap.nii.gz"
