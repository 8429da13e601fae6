import pytest

from latentbold.errors import InputError

DRUG, PLACEBO = "ses-drug_task-a", "ses-placebo_task-a"
STAGES = [f"task-a_acq-{acq}_run-{run}" for acq in ("train", "test") for run in (1, 2)]
ALTERNATING = [f"task-a_dir-{way}_run-{run}" for run in (1, 2) for way in ("PA", "AP")]
COUNTING = ["task-a_dir-PA_run-1", "task-a_dir-AP_run-2", "task-a_dir-PA_run-3"]


def learnt(bids, participant="sub-1", **keys):
    return list(bids.rows(participant, **keys)["run_id"].unique())


def sessions(bids, participant, **times):
    bids.events(*(f"{participant}_ses-{name}_task-a" for name in times))
    rows = [(f"ses-{name}", time) for name, time in times.items()]
    bids.table(f"{participant}/{participant}_sessions.tsv", ("session_id", "acq_time"), *rows)


def scans(bids, times, participant="sub-1"):
    rows = [(f"func/{participant}_{name}_bold.nii.gz", time) for name, time in times.items()]
    bids.table(f"{participant}/{participant}_scans.tsv", ("filename", "acq_time"), *rows)


def test_counterbalanced_sessions_follow_each_participants_own_order(bids):
    sessions(bids, "sub-1", drug="2020-01-01T10:00:00", placebo="2020-01-08T09:00:00")
    sessions(bids, "sub-2", drug="2020-01-08T10:00:00Z", placebo="2020-01-08T10:30:00+02:00")
    assert [learnt(bids), learnt(bids, "sub-2")] == [[DRUG, PLACEBO], [PLACEBO, DRUG]]
    assert [(r.run_id, r.ordered_by) for r in bids.cohort().order[2:]] == [
        (PLACEBO, None),
        (DRUG, "acq_time"),
    ]
    with pytest.raises(InputError, match=r"sub-2: by acq_time.*Remove entities\.ses"):
        bids.cohort(entities={"ses": ["drug", "placebo"]})


def test_any_order_that_scans_record_is_the_order_of_learning(bids, rng):
    names = [f"ses-{ses}_{name}" for ses in ("b", "a") for name in STAGES]
    for number in range(8):
        acquired = [*rng.permutation(names[:4]), *rng.permutation(names[4:])][:: (-1) ** number]
        bids.events(*(f"sub-{number}_{name}" for name in names))
        times = {name: f"2021-05-04T1{hour}:00:00" for hour, name in enumerate(acquired)}
        scans(bids, dict(sorted(times.items())), f"sub-{number}")
        assert learnt(bids, f"sub-{number}") == acquired


def test_the_hours_of_one_made_up_date_do_not_reorder_sessions(bids):
    sessions(bids, "sub-1", **{"1": "1900-01-01T16:00:00", "2": "1900-01-01T09:00:00"})
    assert learnt(bids) == ["ses-1_task-a", "ses-2_task-a"]


@pytest.mark.parametrize(
    ("names", "entities"),
    [
        (["ses-2_task-a_run-1", "ses-2_task-a_run-02", "ses-10_task-a_run-1"], {}),
        (["ses-pre_task-a", "ses-post_task-a"], {"ses": ["pre", "post"]}),
        (["task-a", "task-a_run-2"], {"run": ["none", "2"]}),
        (STAGES, {"acq": ["train", "test"]}),
        (ALTERNATING, {"run": ["1", "2"], "dir": ["PA", "AP"]}),
        (COUNTING, {}),
    ],
)
def test_without_times_numbers_and_lists_give_the_order(bids, names, entities):
    bids.events(*(f"sub-1_{name}" for name in names))
    assert learnt(bids, entities=entities) == names


@pytest.mark.parametrize(
    ("names", "entities", "message"),
    [
        (["ses-pre_task-a", "ses-post_task-a"], {}, r"entities: \{ses: \[post, pre\]\}"),
        (["task-a_acq-mb3", "task-a_acq-mb6"], {}, "nothing says whether"),
        (["task-a", "task-a_run-2"], {}, "nothing says whether"),
        (STAGES, {}, r"entities: \{acq:"),
        (ALTERNATING, {"dir": ["PA", "AP"]}, "against their run numbers"),
        (COUNTING, {"dir": ["PA", "AP"]}, "against their run numbers"),
    ],
)
def test_an_unclear_order_is_refused(bids, names, entities, message):
    bids.events(*(f"sub-1_{name}" for name in names))
    with pytest.raises(InputError, match=message):
        bids.cohort(entities=entities)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["11:00:00", "n/a", "10:00:00"], "no order of .* agrees"),
        (["01/02/2020 10:00", "n/a", "n/a"], "line 2: acq_time is '01/02/2020 10:00'"),
    ],
)
def test_unclear_times_are_refused_until_their_file_is_excluded(bids, times, message):
    names = [f"task-a_run-{run}" for run in (1, 2, 3)]
    bids.events(*(f"sub-1_{name}" for name in names))
    scans(bids, dict(zip(names, times, strict=True)))
    with pytest.raises(InputError, match=message):
        bids.cohort()
    assert learnt(bids, exclude={"files": "*_scans.tsv"}) == names


def test_a_misspelt_column_of_times_is_not_passed_over(bids):
    bids.events("sub-1_task-a")
    bids.table("sub-1/sub-1_scans.tsv", ("filename", "Acq Time"), ("anat/T1w.nii", "10:00"))
    with pytest.raises(InputError, match="Name it acq_time"):
        bids.cohort()


def test_one_learner_spans_tasks_in_the_listed_order_unless_times_differ(bids):
    names = [f"task-{task}_run-{run}" for task in ("learn", "back") for run in (1, 2)]
    bids.events(*(f"sub-{who}_{name}" for who in (1, 2) for name in names))
    scans(bids, {name: f"1{hour}:00" for hour, name in enumerate(names[2:] + names[:2])}, "sub-2")
    keys = {"task": ["learn", "back"], "events": {"derive": {"n": "times_before(chosen, chosen)"}}}
    assert [learnt(bids, **keys), learnt(bids, "sub-2", **keys)] == [names, names[2:] + names[:2]]
    second = bids.rows(of="back", **keys)
    assert second[["task", "n"]].to_numpy().tolist() == [["back", n] for n in (2, 2, 3, 3)]
