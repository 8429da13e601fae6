import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from latentbold.errors import InputError
from latentbold.expressions import columns_used, evaluate, holds, numbers, reads_missing

TABLE = pd.DataFrame(
    {
        "run_id": ["a", "a", "b", "b"],
        "gain": [10, 20, np.nan, 40],
        "trial type": ["Go", "stop", "Go", None],
        "key": ["1", "2", "NoResp", "1"],
    }
)
NAN = np.nan


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("3", [3, 3, 3, 3]),
        ("GAIN / 10 - 1", [0, 1, NAN, 3]),
        ("max(gain, 15) ** 2", [225, 400, NAN, 1600]),
        ("10 < gain <= 20", [0, 1, 0, 0]),
        ('`trial type` == "go" and not gain > 10', [1, 0, 1, 0]),
        ('`trial type` != "go"', [0, 1, 0, 1]),
        ("key in [1, 2.0]", [1, 1, 0, 1]),
        ("gain if key == 1 else None", [10, NAN, NAN, 40]),
        ("missing(gain) or key == 2", [0, 1, 1, 0]),
        ('startswith(`trial type`, "st")', [0, 1, 0, 0]),
        ("gain - first(gain)", [0, 10, NAN, 0]),
        ("previous(gain)", [NAN, 10, NAN, NAN]),
        ("times_before(1, key)", [0, 1, 1, 1]),
    ],
)
def test_expressions_give_what_they_say(expression, expected):
    np.testing.assert_array_equal(numbers(expression, TABLE), expected)


def test_a_bare_name_may_hold_spaces():
    assert evaluate("trial type", TABLE).iloc[1] == "stop"


def test_arithmetic_agrees_with_pandas(rng):
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc"))
    for _ in range(50):
        one, two = rng.choice(["+", "-", "*", "/"], 2)
        expression = f"-a {one} (b {two} 2.5) {two} c"
        np.testing.assert_allclose(numbers(expression, table), table.eval(expression))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("gian > 1", "no column 'gian'. Did you mean 'gain'"),
        ("key + 1", "is 'NoResp' at row 2"),
        ("gain = 1", "Compare with =="),
        ("gain.sum()", "not allowed"),
        ("open(gain)", "no function 'open'"),
        ("1 / (gain - 10)", "infinite at row 0"),
        ("key in 1", "x in"),
        ("gain + 1j", "not allowed"),
        pytest.param("+".join(["gain"] * 400), "more than 150 operations", id="400 terms"),
        pytest.param("+".join(["gain"] * 40_000), "more than 150 operations", id="40,000 terms"),
        pytest.param("-" * 10_000 + "gain", "more than 150 operations", id="10,000 signs"),
    ],
)
def test_mistakes_are_named(expression, message):
    with pytest.raises(InputError, match=message):
        numbers(expression, TABLE)


def test_letter_case_and_truth_values_do_not_spoil_a_comparison():
    table = pd.DataFrame({"key": ["Left", "right"], "answer": ["left", "left"], "ok": [1, 0]})
    assert list(holds("key == answer", table)) == list(holds('ok == "True"', table)) == [1, 0]


def test_a_value_spelt_two_ways_is_not_guessed_at():
    with pytest.raises(InputError, match="several ways"):
        holds('kind == "go"', pd.DataFrame({"kind": ["go", "Go"]}))


def test_columns_used_leaves_out_functions_and_text():
    used = columns_used('abs(Gain) > 1 and `trial type` == "key"', TABLE.columns)
    assert used == ["gain", "trial type"]


def test_a_duplicated_event_is_no_earlier_row():
    table = pd.DataFrame({"onset": [1, 2, 2, 3], "key": list("abbb")}, index=[7, 7, 8, 9])
    assert evaluate("times_before(key, key)", table).tolist() == [0, 0, 0, 1]
    assert evaluate("previous(key)", table).tolist()[1:] == ["a", "a", "b"]


def test_logit_and_zscore_are_scipys():
    table = pd.DataFrame({"x": [0.1, 0.4, np.nan, 0.95]})
    np.testing.assert_allclose(evaluate("logit(x)", table), special.logit(table.x))
    expected = stats.zscore(table.x, ddof=1, nan_policy="omit")
    np.testing.assert_allclose(evaluate("zscore(x)", table), expected)


def test_the_longest_sum_allowed_is_right():
    expression = "+".join(["gain"] * 151)
    np.testing.assert_array_equal(numbers(expression, TABLE), 151 * TABLE.gain)
    assert reads_missing(expression, TABLE).equals(TABLE.gain.isna())


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ('gain > 1 and `trial type` == "go"', [2, 3]),
        ('gain if run_id == "a" else `trial type`', [3]),
        ('missing(gain) or `trial type` == "go"', []),
        ("key != previous(key)", [0, 2]),
    ],
)
def test_an_expression_has_no_answer_only_where_it_rests_on_a_gap(expression, rows):
    assert np.flatnonzero(reads_missing(expression, TABLE)).tolist() == rows


@pytest.mark.parametrize("who", ["3", '"03"', '"sub-3"', '"SUB-03"'])
def test_a_participant_is_found_however_their_label_is_written(who):
    table = pd.DataFrame({"participant_id": ["sub-03", "sub-30", "sub-A3"]})
    assert holds(f"participant_id != {who}", table).tolist() == [False, True, True]
