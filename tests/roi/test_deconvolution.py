import numpy as np
import pandas as pd
import pytest
from scipy import stats

from latentbold import InputError, read_table, time_courses
from latentbold.dataset.scan import Scan
from latentbold.glm.design import build_designs
from latentbold.glm.rows import RUN
from latentbold.glm.trials import collect_trials
from latentbold.roi.event_curves import deconvolved, on_epochs
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm

LAGS = np.arange(-4, 16.1, 0.5)
SCANS = [Scan("a", 2.0, 330, 1.0), Scan("b", 2.0, 340, 1.0)]
CUE = {"where": "kind == 'cue'", "modulators": ["x"]}
FEEDBACK = {"where": "kind == 'feedback'", "modulators": ["y"]}


def response(seconds):
    return 5.7 * (stats.gamma.pdf(seconds, 6) - stats.gamma.pdf(seconds, 16) / 6)


def summed(times, onsets, heights):
    return response(times[:, None] - np.asarray(onsets)) @ np.asarray(heights)


def trials(rng, wait=None):
    """x drifts from trial to trial, and y and the response time follow it."""
    x = stats.zscore(np.convolve(rng.normal(size=63), np.ones(4), "valid"), ddof=1)
    cue = 10 + rng.uniform(8, 12, 60).cumsum()
    feedback = cue + (wait or rng.uniform(2, 6, 60))
    y, slow = x + rng.normal(size=(2, 60))
    return pd.DataFrame({"cue": cue, "feedback": feedback, "x": x, "y": y, "slow": 2 + slow / 5})


def curves(tables, heights, method=deconvolved, cue=CUE, scaling=None, **columns):
    """Noiseless series, in which each event has the heights of its expression."""
    series, rows, settings = {}, [], FirstLevel()
    for scan, table in zip(SCANS, tables, strict=True):
        parts = [summed(scan.times, table[kind], table.eval(x)) for kind, x in heights.items()]
        series[scan.name] = sum(parts) + 100 * len(rows)
        own = table.assign(duration=0.0, **{RUN: scan.name})
        rows += [
            own.assign(
                kind="cue", onset=own["cue"], **{k: own.eval(x) for k, x in columns.items()}
            ),
            own.assign(kind="feedback", onset=own["feedback"]),
        ]
    glm = Glm(events={"cue": cue, "feedback": FEEDBACK}, scaling=scaling)
    found = collect_trials(glm, pd.concat(rows, ignore_index=True), SCANS, settings)
    given = {"roi": series}, found.regressors, "cue", build_designs(found, SCANS, glm, settings)
    extra = [settings.noise_model] if method is deconvolved else []
    return {each.condition: each.effects for each in method(*given, LAGS, *extra)}


@pytest.mark.parametrize("scaling", ["sd", "native"])
def test_curves_are_the_true_responses_in_the_signals_units_per_sd(rng, scaling):
    tables = [trials(rng).eval("x = 10 * x") for _ in SCANS]
    heights = {"cue": "0.8 + 0.03 * x", "feedback": "1 + 0.5 * y"}
    found = curves(tables, heights, scaling=scaling)["cue"]
    assert found.loc["x"].to_numpy() == pytest.approx(0.3 * response(LAGS), abs=0.015)
    assert found.loc["mean"].to_numpy() == pytest.approx(0.8 * response(LAGS), abs=0.04)


def test_onsets_locked_to_the_volumes_still_give_the_curve(rng):
    tables = [trials(rng).assign(cue=lambda t: 2 * (t["cue"] // 2)) for _ in SCANS]
    found = curves(tables, {"cue": "1 + x"})["cue"]
    assert found.loc["x"].to_numpy() == pytest.approx(response(LAGS), abs=0.1)


@pytest.mark.parametrize("column", ["response_time", "duration"])
def test_time_on_task_does_not_pass_for_a_modulator(rng, column):
    tables, heights = [trials(rng) for _ in SCANS], {"cue": "slow"}
    assert curves(tables, heights)["cue"].loc["x"].max() > 0.15
    assert curves(tables, heights, **{column: "slow"})["cue"].loc["x"].abs().max() < 0.01


def test_epochs_are_adjusted_for_response_time_too(rng):
    tables, heights = [trials(rng) for _ in SCANS], {"cue": "slow - 2"}
    for table in tables:  # so that neighbouring trials, which epochs do show, are unrelated
        table[["x", "slow"]] = rng.permutation(table[["x", "slow"]])
    plain = curves(tables, heights, on_epochs)["cue"]
    adjusted = curves(tables, heights, on_epochs, response_time="slow")["cue"]
    assert list(adjusted.index) == ["x", "mean"]
    at_peak = list(LAGS).index(5)
    assert abs(adjusted.loc["x", at_peak]) < 0.1 < 0.5 < plain.loc["x", at_peak]


@pytest.mark.parametrize("wait", [2, 3.3])
def test_at_a_fixed_delay_only_what_the_events_do_not_share_has_a_curve(rng, wait):
    tables = [trials(rng, wait) for _ in SCANS]
    found = curves(tables, {"cue": "1 + x", "feedback": "1 + y"})["cue"]
    assert list(found.index) == ["x"]
    assert found.loc["x"].to_numpy() == pytest.approx(response(LAGS), abs=0.05)


def test_each_level_has_its_own_curve(rng):
    tables = [trials(rng).assign(left=rng.integers(2, size=60)) for _ in SCANS]
    found = curves(tables, {"cue": "1 + left"}, cue=CUE | {"by": "left"})
    for level in (0, 1):
        expected = (1 + level) * response(LAGS)
        assert found[f"cue_{level}"].loc["mean"].to_numpy() == pytest.approx(expected, abs=0.08)


def test_the_function_fits_all_trials_and_other_events_by_default(rng):
    times, signal, events = SCANS[0].times, [], []
    for who in range(8):
        events.append(own := trials(rng).assign(participant_id=who))
        series = summed(times, own["cue"], own["x"]) + summed(times, own["feedback"], own["y"])
        series += rng.normal(0, 0.05, len(times)) + np.cos(times / 200)
        signal.append(pd.DataFrame({"participant_id": who, "time": times, "roi": series}))
    given = pd.concat(signal, ignore_index=True), pd.concat(events, ignore_index=True), "roi", "x"
    others = {"onset": "cue", "other_events": {"feedback": ["y"]}}
    curve = time_courses(*given, **others).query("predictor == 'x'")
    shape = curve["estimate"] / curve["estimate"].max()
    assert shape.to_numpy() == pytest.approx(response(curve["time"]), abs=0.04)
    with pytest.raises(InputError, match="cannot model other_events"):
        time_courses(*given, **others, method="epochs")


@pytest.mark.reference
def test_real_series_show_reward_after_the_outcome_and_not_before(reference_data):
    folder = reference_data / "zhang2020-social-roi"
    signal, events = read_table(folder / "roi_bold.tsv"), read_table(folder / "events.tsv")
    table = time_courses(
        signal, events, "lVS", ["reward", "vself"],
        time="volume * 2.51", participant="subject", window=(0, 30), step=0.251,
    )  # fmt: skip
    curve = table[table["predictor"] == "reward"].set_index("time")
    assert 21.7 + 3 < curve["t"].idxmax() < 21.7 + 7
    assert curve["t"].max() > 8
    assert (curve.loc[:21.7, "p_corrected"] > 0.05).all()
