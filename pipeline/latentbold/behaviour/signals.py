"""Single-trial amplitudes as columns of the events."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from latentbold.dataset.sample import EventSource
from latentbold.tables import read_result

# By column: its ROI, and the file of each participant who was scanned.
AmplitudeFiles = Mapping[str, tuple[str, Mapping[str, Path]]]


def events_with(amplitudes: AmplitudeFiles, source: EventSource) -> dict[str, pd.DataFrame]:
    """Everyone's events, with n/a amplitudes for those who have no images."""
    everyone = {}
    for participant in source.participants:
        events = everyone[participant] = source.read(participant).reset_index(drop=True)
        for name, (roi, files) in amplitudes.items():
            events[name] = np.nan
            if participant in files:
                table = read_result(files[participant], text=["roi"]).set_index("row")
                events[name] = table.loc[table["roi"] == roi, "amplitude"].astype(float)
    return everyone
