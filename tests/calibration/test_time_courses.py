from scenarios import time_courses


def test_neighbouring_trials_and_events_stay_out_of_a_curve():
    assert [x for x in time_courses.time_courses(0.06) if not x.plausible] == []
