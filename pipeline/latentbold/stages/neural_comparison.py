"""Gather the participants' evidence for competing GLMs."""

from pathlib import Path

from latentbold.glm.evidence import summarise
from latentbold.glm.outputs import COMPARISON_COLUMNS, table_file
from latentbold.selection import SELECTION
from latentbold.tables import read_result, stack, write_table

NAMES = ("roi", "glm", "glm_a", "glm_b", "regressor_a", "regressor_b")


def run(*, participants: dict[str, Path], folder: Path) -> None:
    """`participants` gives the folder in which the evidence stage wrote each one's tables."""
    tables = {
        kind: stack(
            read_result(table_file(theirs, who, kind), text=NAMES)
            for who, theirs in participants.items()
        )
        for kind in ("evidence", "correlations")
    }
    for kind, table in (tables | {"summary": summarise(tables["evidence"])}).items():
        write_table(folder / f"{kind}.tsv", table, SELECTION | COMPARISON_COLUMNS)
