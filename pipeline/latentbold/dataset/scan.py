"""What a design needs to know of a run: its timing and its confounds. No image data is read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from latentbold.dataset.confounds import DISPLACEMENT, NON_STEADY, OUTLIERS, Confounds
from latentbold.dataset.images import open_image
from latentbold.dataset.runs import Run
from latentbold.errors import InputError
from latentbold.files import read_json
from latentbold.study.first_level import FirstLevel

LONGEST_TR_S = 30
FEWEST_VOLUMES, MOST_VOLUMES = 10, 20_000


@dataclass(frozen=True)
class Scan:
    """Volume k stands for the time `start_time + k * tr`, in seconds on the events' clock."""

    name: str
    tr: float
    n_volumes: int
    start_time: float = 0.0
    confounds: dict[str, np.ndarray] = field(default_factory=dict)
    cosines: dict[str, np.ndarray] = field(default_factory=dict)
    """fMRIPrep's drift basis, where it replaces ours."""
    censored: tuple[int, ...] = ()
    """Volumes that get a spike regressor, the non-steady ones included."""
    n_non_steady: int = 0
    mean_fd: float = np.nan

    @property
    def times(self) -> np.ndarray:
        return self.start_time + self.tr * np.arange(self.n_volumes)


def read_scan(run: Run, settings: FirstLevel) -> Scan:
    """The run's timing and chosen confounds, or an InputError for the first thing amiss."""
    tr, start_time = _timing(run, settings)
    if 0 < settings.high_pass_s <= 2 * tr:
        raise InputError(
            f"first_level.high_pass_s of {settings.high_pass_s:g} s would remove the whole signal "
            f"of {run.stem}, whose TR is {tr:g} s. The usual value is 128."
        )
    table = Confounds(run.confounds) if run.confounds else None
    n_volumes = _count_volumes(run, table)
    if table is None:
        if settings.confounds or settings.censor_fd:
            raise InputError(
                f"{run.stem} has no confounds file. Add it, or set first_level.confounds to [] "
                "and leave censor_fd unset."
            )
        return Scan(run.name, tr, n_volumes, start_time)

    chosen = table.matching(settings.confounds)
    non_steady = table.flagged(table.matching([NON_STEADY + "*"]))
    censored = non_steady | table.flagged([name for name in chosen if name.startswith(OUTLIERS)])
    if settings.censor_fd:
        censored |= table[DISPLACEMENT] > settings.censor_fd
    # CompCor was computed after filtering with fMRIPrep's cosines, and needs those very ones.
    filtered = any("comp_cor" in name or name.startswith("cosine") for name in chosen)
    cosines = [name for name in table.names if filtered and name.startswith("cosine")]
    others = [name for name in chosen if name not in cosines and not name.startswith(OUTLIERS)]
    displacement = table[DISPLACEMENT] if DISPLACEMENT in table.names else np.empty(0)
    measured = displacement[np.isfinite(displacement)]
    return Scan(
        run.name,
        tr,
        n_volumes,
        start_time,
        confounds={name: table.filled(name, censored) for name in others},
        cosines={name: table.filled(name, censored) for name in cosines},
        censored=tuple(np.flatnonzero(censored).tolist()),
        n_non_steady=int(non_steady.sum()),
        mean_fd=measured.mean() if measured.size else np.nan,
    )


def _merged(sidecars: tuple[Path, ...]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in sidecars:
        if not isinstance(content := read_json(path), dict):
            raise InputError(f"{path} must hold keys and values between braces.")
        merged |= content
    return merged


def _timing(run: Run, settings: FirstLevel) -> tuple[float, float]:
    raw, preprocessed = _merged(run.raw_sidecars), _merged(run.sidecars)
    tr = (raw | preprocessed).get("RepetitionTime")
    if tr is None:
        raise InputError(f"no sidecar of {run.stem} gives RepetitionTime. Add it, in seconds.")
    if not isinstance(tr, int | float) or not 0 < tr <= LONGEST_TR_S:
        raise InputError(
            f"the sidecar of {run.stem} gives RepetitionTime {tr!r}. It must be a number of "
            "seconds, not milliseconds."
        )
    corrected = preprocessed.get("SliceTimingCorrected", "SliceTiming" in raw | preprocessed)
    if settings.start_time is not None:
        start_time = tr / 2 if settings.start_time == "tr/2" else settings.start_time
    elif "StartTime" in preprocessed or not corrected:
        start_time = preprocessed.get("StartTime", 0)
    else:
        raise InputError(
            f"{run.stem} has slice timing, but its preprocessed sidecar gives no StartTime. Set "
            f"first_level.start_time: TR/2 ({tr / 2:g} s) if slices were corrected, as older "
            "fMRIPrep did by default, or 0 if they were not."
        )
    if not isinstance(start_time, int | float) or not abs(start_time) <= 2 * LONGEST_TR_S:
        raise InputError(
            f"the start time of {run.stem} is {start_time!r}. StartTime and "
            "first_level.start_time must be a number of seconds, usually 0 or TR/2."
        )
    return float(tr), float(start_time)


def _count_volumes(run: Run, table: Confounds | None) -> int:
    if run.bold:
        n_volumes = int(np.prod(open_image(run.bold).shape[3:]))
    elif table:
        n_volumes = len(table)
    else:
        raise InputError(
            f"{run.stem} has neither a preprocessed image nor a confounds file, so its length is "
            "unknown. Check fmriprep_dir and space, or exclude the run."
        )
    if table and len(table) != n_volumes:
        raise InputError(
            f"{table.path} has {len(table)} rows, but {run.bold} has {n_volumes} volumes. If "
            "volumes were trimmed from one, restore them or trim the other and the onsets alike."
        )
    if not FEWEST_VOLUMES <= n_volumes <= MOST_VOLUMES:
        raise InputError(
            f"{run.bold or run.confounds} has {n_volumes} volumes; a run needs between "
            f"{FEWEST_VOLUMES} and {MOST_VOLUMES:,}. Exclude this run."
        )
    return n_volumes
