import numpy as np
import pandas as pd
import pytest

import latentbold
from latentbold.errors import InputError
from latentbold.expressions import holds, numbers
from latentbold.tables import (
    label,
    labels,
    read_result,
    read_table,
    stack,
    write_matrix,
    write_table,
)

CLEAN = "onset\ttrial type\tchosen\n1.5\tgo on\t2\n12.25\tstop\tn/a\n20\tgo on\t-1\n"
SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "stray spaces": CLEAN.replace("\t", " \t ").replace("\n", " \n"),
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "title": "Pilot data, day 2\n" + CLEAN,
    "padded title": "Pilot data,,\n,,\n" + CLEAN.replace("\t", ","),
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "quotes": CLEAN.replace("go on", '"go on"'),
    "other blanks": CLEAN.replace("n/a", "NaN"),
    "typographic minus": CLEAN.replace("-1", "−1"),
}


def saved(tmp_path, content, encoding="utf-8"):
    path = tmp_path / "table.tsv"
    path.write_bytes(content.encode(encoding))
    return path


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    table = latentbold.read_table(saved(tmp_path, SAVED_AS[way])).reset_index(drop=True)
    expected = {
        "onset": [1.5, 12.25, 20],
        "trial type": ["go on", "stop", "go on"],
        "chosen": [2, np.nan, -1],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a\tb\n1\t2\n3\n4\t5\n", "line 3 has 1 cells"),
        ("a\tb\n1\t2\t3\n1\t2\n", "line 2 has 3 cells"),
        ("a\ta\n1\t2\n", "two columns named 'a'"),
        ("a\tb\n1\t2\na\tb\n", "line 3 repeats"),
        ('a\tb\n1\t"Come\n2\tnow"\n3\tgo\n', "line 2 opens a quotation"),
        pytest.param('a,b,c\n1,"left,1\n' + "2,right,0\n" * 20_000, "line 2 opens", id="long"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content))


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read_table(saved(tmp_path, CLEAN, "utf-16"))


def test_missing_files_name_their_nearest_neighbour(tmp_path):
    saved(tmp_path, CLEAN)
    with pytest.raises(InputError, match=r"Did you mean 'table\.tsv'"):
        read_table(tmp_path / "tabel.tsv")


def test_rows_are_indexed_by_their_line(tmp_path):
    assert list(read_table(saved(tmp_path, "title\n\na\tb\n1\t2\n\n3\t4\n")).index) == [4, 6]


def test_codes_for_no_value_leave_a_numeric_column(tmp_path):
    table = read_table(saved(tmp_path, "a\tb\n-99.0\tnoresp\n3\t1\n"), missing=["-99", "NoResp"])
    np.testing.assert_array_equal(table, [[np.nan, np.nan], [3, 1]])


def test_a_code_for_no_value_is_found_among_decimal_commas(tmp_path):
    table = read_table(saved(tmp_path, "a;b\n-99,00;1\n0,5;2\n"), missing=["-99"])
    np.testing.assert_array_equal(numbers("a", table), [np.nan, 0.5])


def test_numbers_survive_writing_exactly(tmp_path, rng):
    table = pd.DataFrame({"x": rng.normal(size=200) * 10.0 ** rng.integers(-30, 30, 200), "y": 1})
    write_table(tmp_path / "t.tsv", table, {"x": "Random."})
    np.testing.assert_array_equal(read_result(tmp_path / "t.tsv"), table)


def test_formulas_stay_text_in_spreadsheets_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "@sum", "-left", "plain"]
    write_table(tmp_path / "t.tsv", pd.DataFrame({"roi": names, "=x": -1.5}), {})
    lines = (tmp_path / "t.tsv").read_text().splitlines()
    assert lines[:2] == ["roi\t'=x", "'=1+1\t-1.5"]
    assert read_table(tmp_path / "t.tsv").to_dict("list") == {"roi": names, "=x": [-1.5] * 4}


def test_codes_have_one_spelling():
    assert {label(value) for value in (1, 1.0, "1.0", " 01", True, np.int8(1))} == {"1"}


def test_runs_whose_headers_differ_in_case_share_columns():
    stacked = stack([pd.DataFrame({"RT": [1]}), pd.DataFrame({"rt": [2]})])
    assert stacked.to_dict("list") == {"RT": [1, 2]}


def test_a_name_that_looks_like_a_blank_stays_a_name(tmp_path):
    write_table(tmp_path / "t.tsv", pd.DataFrame({"roi": ["NA", None], "n": [1, 2]}), {})
    assert read_table(tmp_path / "t.tsv", text=["roi"])["roi"].fillna("").tolist() == ["NA", ""]


def test_a_matrix_is_read_back_to_the_last_bit(tmp_path, rng):
    values = rng.standard_normal((50, 3)) * 10.0 ** rng.integers(-300, 300, (50, 3))
    write_matrix(tmp_path / "design.tsv", pd.DataFrame(values, columns=["a", "=b", "c"]), {})
    read = read_result(tmp_path / "design.tsv")
    assert list(read) == ["a", "=b", "c"]
    np.testing.assert_array_equal(read, values)


def test_a_workbook_is_named_as_such(tmp_path):
    (tmp_path / "trials.xlsx").write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(InputError, match=r"workbook \(\.xlsx\).*CSV"):
        read_table(tmp_path / "trials.xlsx")


def test_a_comma_is_read_by_how_its_column_is_used(tmp_path):
    content = "pair\tclick\tonset\n2,1\t512,384\t0,5\n2,10\t100,200\t4,125\n"
    table = read_table(saved(tmp_path, content))
    assert labels(table["pair"]).tolist() == ["2,1", "2,10"]
    assert holds('pair == "2,10"', table).tolist() == [False, True]
    assert numbers("pair", table).tolist() == [2.1, 2.1]
    assert holds("pair == 2.1", table).all()
    assert numbers("onset", table.tail(1)).tolist() == [4.125]
    assert holds('click == "512,384"', table).tolist() == [True, False]
    for use in ("click + 1", "click == 512384"):
        with pytest.raises(InputError, match=r"row 2: .*'512,384' under 'click'.* thousands"):
            numbers(use, table)


def test_a_level_is_one_level_however_each_run_spells_it():
    assert labels(pd.Series([0.5, "0,5", 1, "True", "late"])).tolist() == [
        *["0.5"] * 2,
        *["1"] * 2,
        "late",
    ]


def test_any_text_that_is_written_is_read_back_as_it_was(tmp_path, rng):
    pieces = ["\t", "\n", '"', ";", ",", "=", "NA", "2,1", "nan", "moved", "é", " "]
    cells = ["".join(rng.choice(pieces, rng.integers(1, 5))) + "x" for _ in range(300)]
    table = pd.DataFrame({"reason": cells, "t": np.inf, "id": "007", "empty": np.nan})
    table.loc[:2, "reason"] = ["NA", "2,10", None]
    write_table(tmp_path / "t.tsv", table, {})
    pd.testing.assert_frame_equal(read_result(tmp_path / "t.tsv", text=["id"]), table)


def test_a_quoted_cell_may_hold_a_tab_and_a_line_break(tmp_path):
    table = read_table(saved(tmp_path, 'a\tb\tc\n1\t2\t"moved\n\tthen slept"\n3\t4\tx\n'))
    assert table["c"].to_dict() == {2: "moved\n\tthen slept", 4: "x"}


def test_a_point_beside_decimal_commas_is_not_taken_for_decimals(tmp_path):
    table = read_table(saved(tmp_path, "gain;trial\n2,5;1\n1.500;2\n1,125;3\n"))
    with pytest.raises(InputError, match=r"row 3: .*'1\.500' under 'gain'.* thousands"):
        numbers("gain", table)
