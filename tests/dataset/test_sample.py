import numpy as np
import pytest

from latentbold.dataset.participants import participant_facts, rows_by_participant
from latentbold.dataset.runs import Run
from latentbold.dataset.sample import EventSource
from latentbold.errors import InputError
from latentbold.study.events import EventRules

EVENTS = "onset,trial,key\n1000,1,2\n2000,1,-99\n3000,2,3\n"


def source(tmp_path, events=EVENTS, **rules):
    runs = {}
    for participant in ("sub-01", "sub-02"):
        for run in (1, 2):
            path = tmp_path / f"{participant}_task-a_run-{run}_events.tsv"
            path.write_text(events)
            runs.setdefault(participant, []).append(Run(participant, f"task-a_run-{run}", path))
    rules = EventRules.model_validate(rules, context={"folder": tmp_path})
    return EventSource(list(runs), rules, runs)


def test_recoding_swaps_at_once_and_only_for_the_named_participant(tmp_path):
    recode = [{"column": "KEY", "values": {"2": "1", "3": "2"}, "participants": "2"}]
    events = source(tmp_path, missing="-99", recode=recode)
    np.testing.assert_array_equal(events.read("sub-01")["key"], [2, np.nan, 3] * 2)
    np.testing.assert_array_equal(events.read("sub-02")["key"], [1, np.nan, 2] * 2)
    assert events.only("sub-01").rules.recode == []
    assert events.only("sub-02").read("sub-02").equals(events.read("sub-02"))


def test_a_raw_clock_in_milliseconds_can_be_converted(tmp_path):
    events = source(tmp_path, derive={"onset": "(onset - first(onset)) / 1000"}).read("sub-01")
    assert list(events["onset"]) == [0, 1, 2] * 2


def test_rows_follow_time_within_each_run(tmp_path):
    events = source(tmp_path, "onset,trial\n9,3\nn/a,4\n1,1\n1,2\n").read("sub-01")
    assert list(events["trial"]) == [1, 2, 3, 4] * 2
    assert list(events["source_line"][:4]) == [4, 5, 2, 3]


def test_derived_columns_see_rows_in_time_order_and_may_have_any_name(tmp_path):
    events = source(tmp_path, "onset,x\n0,1\n20,3\n10,2\n", derive={"self": "previous(x)"})
    np.testing.assert_array_equal(events.read("sub-01")["self"], [np.nan, 1, 2] * 2)


def joined(tmp_path, rows, on=("run", "trial")):
    (tmp_path / "trials.csv").write_text("subject;run;trial;reward\n" + rows)
    join = {"table": "trials.csv", "on": list(on), "participant": "subject"}
    return source(tmp_path, join=join).read("sub-01")


def test_a_joined_table_reaches_every_row_of_its_trial(tmp_path):
    events = joined(tmp_path, "2;1;1;9\n1;2;2;8\n1;1;2;6\n1;1;1;5\n")
    np.testing.assert_array_equal(events["reward"], [5, 5, 6, np.nan, np.nan, 8])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1;1;1;5\n1;1;1;6\n", "line 3 .* repeats"),
        ("1;1;0;5\n1;1;1;6\n", r"line 2 \(run = 1, trial = 0\) matches no row"),
        ("1;0;1;5\n1;1;1;6\n", r"line 2 \(run = 0, trial = 1\) matches no row"),
        ("3;1;1;5\n", "no participant 'sub-01'"),
    ],
)
def test_a_join_loses_no_trial_silently(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        joined(tmp_path, rows)


def test_trials_are_never_joined_on_onset_alone(tmp_path):
    with pytest.raises(ValueError, match="onsets do not identify trials"):
        joined(tmp_path, "", on=["onset"])


def test_covariates_follow_labels_not_row_order(tmp_path):
    path = tmp_path / "participants.tsv"
    path.write_text("Participant_ID\tage\nSUB-10\t30\n2\t22\n")
    facts = participant_facts(path, ["sub-02", "sub-03", "sub-10"])
    np.testing.assert_array_equal(facts["age"], [22, np.nan, 30])


def test_one_participant_under_two_labels_is_refused(tmp_path):
    path = tmp_path / "trials.tsv"
    path.write_text("participant_id\tx\n01\t1\n1\t2\n")
    with pytest.raises(InputError, match="look like one person"):
        rows_by_participant(path)


def test_a_plain_table_keeps_its_order_runs_and_accented_labels(tmp_path):
    path = tmp_path / "trials.csv"
    path.write_text("Subject,RUN,onset\nZoë,2,9\nZo,1,5\nZoë,1,3\n", encoding="utf-8")
    rows = EventSource(["sub-Zoë"], table=path, participant_column="subject").read("sub-Zoë")
    assert rows[["run_id", "onset"]].to_numpy().tolist() == [["2", 9], ["1", 3]]
