"""Gather the participants' evidence for competing GLMs."""

from pathlib import Path

import pandas as pd

from latentbold.glm.evidence import summarise
from latentbold.glm.outputs import COMPARISON_COLUMNS, table_file
from latentbold.selection import SELECTION
from latentbold.tables import stack, write_table

NAMES = ("roi", "glm", "glm_a", "glm_b", "regressor_a", "regressor_b")


def run(*, participants: dict[str, Path], folder: Path) -> None:
    """`participants` gives the folder in which the evidence stage wrote each one's tables."""
    tables = {
        kind: stack(_read(table_file(theirs, who, kind)) for who, theirs in participants.items())
        for kind in ("evidence", "correlations")
    }
    for kind, table in (tables | {"summary": summarise(tables["evidence"])}).items():
        write_table(folder / f"{kind}.tsv", table, SELECTION | COMPARISON_COLUMNS)


def _read(path: Path) -> pd.DataFrame:
    """Not `read_table`, to which a nucleus accumbens called NA is a blank."""
    names = dict.fromkeys(NAMES, str)
    return pd.read_csv(path, sep="\t", dtype=names, na_values="n/a", keep_default_na=False)
