"""Tables as people save them, and tidy TSV as latentbold writes it."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from latentbold.errors import InputError, match_name
from latentbold.files import read_text

# Columns that say where a row of events came from.
SOURCE_FILE, SOURCE_LINE = "source_file", "source_line"

BLANKS = frozenset({"", "n/a", "na", "nan", "#n/a"})
TRUTH_VALUES = {"true": "1", "false": "0"}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,?\d+([eE][-+]?\d+)?")
COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
FORMULA_STARTS = ("=", "+", "-", "@")
ROWS_SAMPLED = 40
NEWLINE = "\n"


def read_table(
    path: str | Path, *, text: Collection[str] = (), missing: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table separated by tabs, semicolons or commas, indexed by line number.

    Blank rows, stray spaces and titles above the header are passed over. A column is numeric when
    all its cells are. Columns named in `text` stay as typed, a region called NA included; elsewhere
    the codes in `missing` become n/a.
    """
    path = Path(path)
    content = read_text(path)
    separator = max("\t;,", key=lambda candidate: _consistency(content, candidate))
    rows = list(_rows(content, separator))
    if not rows:
        raise InputError(f"{path} is empty. It needs at least a row of column names.")
    filled = [sum(map(bool, cells)) for _, cells in rows[:ROWS_SAMPLED]]
    start = next(i for i, n in enumerate(filled) if n == max(filled) or n > max(1, max(filled) / 2))
    (_, header), body = rows[start], rows[start + 1 :]
    _check_shape(path, separator, header, body)

    codes = {label(code).casefold() for code in missing}
    as_typed = {name.casefold() for name in text}
    columns: dict[str, Any] = {}
    for position, name in enumerate(header):
        if not name:
            continue
        cells = [row[position] for _, row in body]
        if name.casefold() in as_typed:
            columns[name] = [None if cell in ("", "n/a") else _unescaped(cell) for cell in cells]
        else:
            columns[_unescaped(name)] = _typed(cells, codes, f"{path}, column '{name}'")
    return pd.DataFrame(columns, index=[line for line, _ in body])


def _rows(content: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    # In a TSV the tab itself is white space, but `skipinitialspace` passes over spaces only.
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _consistency(content: str, separator: str) -> int:
    """How many of the first rows this separator splits into the same several cells."""
    widths = Counter(len(cells) for _, cells in islice(_rows(content, separator), ROWS_SAMPLED))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _check_shape(
    path: Path, separator: str, header: list[str], body: list[tuple[int, list[str]]]
) -> None:
    names = [name for name in header if name]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has two columns named '{repeated[0]}'. Rename one.")
    width = header.index(names[-1]) + 1
    for line, cells in body:
        if swallowing := [cell for cell in cells if NEWLINE in cell and separator in cell]:
            raise InputError(
                f"{path}, line {line - swallowing[0].count(NEWLINE)} opens a quotation that runs "
                "on over the next rows. Close it, or remove the quotation mark."
            )
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells under {width} column names. "
                "Give every row one cell per column, with n/a where there is no value."
            )
        if cells == header:
            raise InputError(f"{path}, line {line} repeats the column names. Delete that line.")


def _typed(cells: list[str], codes: Collection[str], place: str) -> Any:
    distinct = {
        cell: cell.replace("−", "-")
        for cell in set(cells)
        if cell.casefold() not in BLANKS and not (codes and label(cell).casefold() in codes)
    }
    values = distinct.values()
    if all(value.casefold() in TRUTH_VALUES for value in values):
        distinct = {cell: TRUTH_VALUES[cell.casefold()] for cell in distinct}
    elif (commas := [v for v in values if "," in v]) and all(map(DECIMAL_COMMA.fullmatch, values)):
        if all(map(COULD_BE_THOUSANDS.fullmatch, commas)):
            raise InputError(
                f"{place}: the comma in '{commas[0]}' could mark decimals or thousands. "
                "Save numbers with a decimal point and no thousands separator."
            )
        distinct = {cell: value.replace(",", ".") for cell, value in distinct.items()}
    if not all(map(NUMBER.fullmatch, distinct.values())):
        return [_unescaped(cell) if cell in distinct else None for cell in cells]
    numbers = np.array([float(distinct.get(cell, "nan")) for cell in cells])
    numbers[np.isin(numbers, [float(code) for code in codes if NUMBER.fullmatch(code)])] = np.nan
    return numbers.astype(np.int64) if are_whole(numbers) else numbers


def are_whole(numbers: np.ndarray) -> bool:
    return bool(np.all((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)))


def label(value: object) -> str:
    """One spelling for a code, so that 1, 1.0, "1.0" and True are all "1"."""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value).strip())
    return f"{float(text) + 0.0:.15g}" if NUMBER.fullmatch(text) else text


def labels(values: pd.Series) -> pd.Series:
    """`label` of each value; n/a stays n/a."""
    return _respelt(values, label)


def folded(value: object) -> str:
    """What a value that the user typed is matched by: `True` finds the 1 that was read for it."""
    text = label(value).casefold()
    return TRUTH_VALUES.get(text, text)


def folded_labels(values: pd.Series) -> pd.Series:
    return _respelt(values, folded)


def _respelt(values: pd.Series, spelling: Callable[[object], str]) -> pd.Series:
    codes, distinct = pd.factorize(values.to_numpy())
    spellings = np.array([*map(spelling, distinct), np.nan], object)  # n/a has the code -1
    return pd.Series(spellings[codes], values.index, object, values.name)


def with_columns(table: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Like `assign`, which cannot take a column called `self`."""
    table = table.copy(deep=False)
    for name, values in columns.items():
        table[name] = values
    return table


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column of that name, in whatever letter case."""
    return table[match_name(name, table.columns, "column")]


def has_column(table: pd.DataFrame, name: str) -> bool:
    return name.casefold() in map(str.casefold, table.columns)


def row_place(table: pd.DataFrame, position: int) -> str:
    """Words that lead a user to the row at this position."""
    if SOURCE_FILE in table:
        return f"{table[SOURCE_FILE].iloc[position]}, line {table[SOURCE_LINE].iloc[position]}"
    return f"row {table.index[position]}"


def originals(table: pd.DataFrame) -> np.ndarray:
    """For each row, the position of the first row that it repeats exactly, or else its own.

    Only a shared onset shows that equal rows are one event, so rows without one repeat nothing.
    """
    positions = np.arange(len(table))
    onsets = [name for name in table.columns if str(name).casefold() == "onset"]
    if not onsets:
        return positions
    times = table[[onsets[0], *table.columns.intersection(["participant_id", "run_id"])]]
    shared = (times.duplicated(keep=False) & table[onsets[0]].notna()).to_numpy()
    rows = table[shared].drop(columns=SOURCE_LINE, errors="ignore")
    alike = pd.Series(positions[shared]).groupby([pd.factorize(rows[name])[0] for name in rows])
    positions[shared] = alike.transform("first")
    return positions


def stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table under another, treating names that differ only in letter case as one column."""
    spelling: dict[str, str] = {}
    renamed = []
    for table in tables:
        counts = Counter(name.casefold() for name in table.columns)
        unique = [name for name in table.columns if counts[name.casefold()] == 1]
        names = {name: spelling.setdefault(name.casefold(), name) for name in unique}
        renamed.append(table.rename(columns=names))
    return pd.concat([table for table in renamed if len(table)] or renamed, ignore_index=True)


def write_table(path: Path, table: pd.DataFrame, descriptions: Mapping[str, str]) -> None:
    """Write a TSV, and a JSON sidecar with the descriptions of its columns.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    safe = table.astype(dict.fromkeys(table.select_dtypes(bool).columns, int))
    for name in safe.select_dtypes(exclude="number").columns:
        safe[name] = safe[name].map(_escaped)
    path.parent.mkdir(parents=True, exist_ok=True)
    safe.rename(columns=_escaped).to_csv(path, sep="\t", index=False, na_rep="n/a")
    sidecar = {name: {"Description": text} for name, text in descriptions.items() if name in table}
    path.with_suffix(".json").write_text(json.dumps(sidecar, indent=2) + "\n", encoding="utf-8")


def write_matrix(path: Path, matrix: pd.DataFrame, descriptions: Mapping[str, str]) -> None:
    """`write_table` for finite numbers, which pydantic spells as exactly and ten times faster."""
    write_table(path, matrix.iloc[:0], descriptions)
    with path.open("ab") as file:
        for row in matrix.to_numpy():
            file.write(to_json(row.tolist())[1:-1].replace(b",", b"\t") + b"\n")


def _escaped(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
