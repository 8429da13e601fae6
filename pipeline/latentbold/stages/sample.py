"""The record of who and what the study leaves out."""

import pandas as pd

from latentbold import layout
from latentbold.dataset.runs import LeftOut
from latentbold.tables import write_table

COLUMNS = {
    "participant_id": "The participant.",
    "what": "everything, a task, or the images of one run, whose trials still teach the models.",
    "reason": "Why.",
}


def run(*, left_out: list[LeftOut]) -> None:
    write_table(layout.LEFT_OUT, pd.DataFrame(left_out, columns=[*COLUMNS]), COLUMNS)
