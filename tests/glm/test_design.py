import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import compute_regressor
from scipy.fft import dct

from latentbold.dataset.scan import Scan
from latentbold.errors import InputError
from latentbold.glm import diagnostics
from latentbold.glm.trials import collect_trials, identifier
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm
from latentbold.tables import read_table

SCANS = [Scan("r1", 2.0, 200), Scan("r2", 2.0, 200)]
MODULATED = {"cue": {"by": "kind", "modulators": ["value"]}}


def collected(rows, events=MODULATED, **keys):
    trials = collect_trials(Glm(events=events, **keys), rows, SCANS, FirstLevel())
    return trials, {(regressor.run, regressor.name): regressor for regressor in trials.regressors}


@pytest.mark.reference
@pytest.mark.parametrize("shape", ["boxcar", "impulse"])
@pytest.mark.parametrize("mode", ["plain", "serial"])
def test_columns_match_spm(reference_data, designs_of, shape, mode):
    rows = read_table(reference_data / "spm-computed/modulated_events.tsv").assign(run_id="r")
    spm = read_table(reference_data / "spm-computed/modulated_design.tsv")
    event = {"duration": 3 * (shape == "boxcar"), "modulators": ["response_time", "value"]}
    scans = [Scan("r", 2.0, 200, start_time=1.0)]
    (design,) = designs_of(
        rows, {"e": event}, scans, orthogonalise=mode == "serial", scaling="native"
    )
    for ours, theirs in [("e", "main"), ("e_response_time", "response_time"), ("e_value", "value")]:
        expected = spm[f"{shape}_{mode}_{theirs}"]
        print("r with SPM:", np.corrcoef(design.task[ours], expected)[0, 1])
        assert np.corrcoef(design.task[ours], expected)[0, 1] > 0.999
        assert design.task[ours].std() == pytest.approx(expected.std(ddof=0), rel=0.06)


@pytest.mark.parametrize("hrf", ["spm", "glover"])
def test_boxcars_match_nilearn(trial_rows, designs_of, hrf):
    rows, scan = trial_rows(), Scan("r1", 1.3, 310, start_time=0.6)
    rows.loc[0, "onset"] = -5
    (design,) = designs_of(rows, {"cue": {}}, [scan], settings=FirstLevel(hrf=hrf))
    condition = (rows["onset"], rows["duration"], np.ones(len(rows)))
    expected = compute_regressor(condition, hrf, scan.times)[0][:, 0]
    np.testing.assert_allclose(design.task["cue"], expected, atol=0.02 * expected.max())


@pytest.mark.parametrize("tr", [0.5, 2.0, 3.0])
def test_an_impulse_has_unit_area_at_any_tr(designs_of, tr):
    rows = pd.DataFrame({"run_id": ["r"], "onset": 10.3, "duration": 0})
    (design,) = designs_of(rows, {"cue": {}}, [Scan("r", tr, 120)])
    assert design.task["cue"].sum() * tr == pytest.approx(1, rel=0.03)


def test_modulators_are_centred_within_run_and_level_and_share_one_sd(trial_rows):
    rows = trial_rows(["r1", "r2"])
    rows.loc[rows["kind"] == "b", "value"] *= 5
    centred = rows["value"] - rows.groupby(["run_id", "kind"])["value"].transform("mean")
    sd = np.sqrt((centred**2).sum() / (len(rows) - 4))
    apart = {f"cue_{k}": {"where": f"kind == '{k}'", "modulators": {k: "value"}} for k in "ab"}
    for events, name in [(MODULATED, "cue_b_value"), (apart, "cue_b_b")]:
        regressor = collected(rows, events)[1]["r2", name]
        theirs = centred[(rows["run_id"] == "r2") & (rows["kind"] == "b")]
        np.testing.assert_allclose(regressor.amplitudes, theirs / sd)
        assert regressor.sd == pytest.approx(sd)


def test_gaps_in_a_modulator_leave_its_slope_unbiased(trial_rows, designs_of):
    rows = trial_rows()
    response = 1 + 0.5 * rows["value"].to_numpy()
    response[:12] = 9
    rows["response"] = response
    (truth,) = designs_of(rows, {"cue": {"modulators": "response"}}, scaling="native")
    signal = response.mean() * truth.task["cue"] + truth.task["cue_response"]
    rows.loc[:11, "value"] = np.nan
    (design,) = designs_of(rows, {"cue": {"modulators": "value"}}, scaling="native")
    betas = dict(zip(design.matrix, np.linalg.lstsq(design.matrix, signal)[0], strict=True))
    assert betas["cue_value"] == pytest.approx(0.5)
    assert betas["cue"] == pytest.approx(response.mean())
    assert collected(rows, {"cue": {"modulators": "value"}})[1]["r1", "cue_value"].n_gaps == 12


@pytest.mark.parametrize("keys", [{"model": "any"}, {"missed": "missing(rt)"}])
def test_missed_trials_get_their_own_regressor_and_stay_out_of_centring(trial_rows, keys):
    rows = trial_rows().assign(rt=1.5, missed_response=0)
    rows.loc[:2, ["rt", "missed_response", "value"]] = [np.nan, 1, 1e6]
    found = collected(rows, {"cue": {"duration": "rt", "modulators": "value"}}, **keys)[1]
    assert found["r1", "cue_missed"].durations.tolist() == [1.5] * 3
    assert len(found["r1", "cue"].onsets) == 37
    assert found["r1", "cue_value"].sd == pytest.approx(rows["value"][3:].std())


def test_repeated_late_and_untimed_rows_are_left_out_and_counted(trial_rows, designs_of):
    rows = trial_rows()
    extra = [rows[:2], rows[:1].assign(onset=420.0), rows[:3].assign(onset=np.nan)]
    untidy = pd.concat([rows, *extra, rows.assign(run_id="excluded", duration=-1)])
    trials = collected(untidy)[0]
    reasons = ("duplicated", "outside", "without_onset")
    assert [trials.left_out["r1", reason] for reason in reasons] == [2, 1, 3]
    clean, found = (designs_of(table, MODULATED, SCANS) for table in (rows, untidy))
    pd.testing.assert_frame_equal(clean[0].matrix, found[0].matrix)
    assert found[1].task == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(onset=rows["onset"] * 1000), "milliseconds"),
        (lambda rows: rows.assign(onset=rows["onset"] + 86400), "raw clock"),
        (lambda rows: rows.assign(duration=500), "divide `duration` by 1000"),
        (lambda rows: rows.assign(duration=-1), "duration is -1"),
        (lambda rows: rows.assign(duration=np.nan), "duration is n/a"),
        (lambda rows: pd.concat([rows, rows[:1].assign(value=0)]), "other modulator values"),
        (lambda rows: rows.replace({"kind": {"a": "x y", "b": "x-y"}}), "both be the regressor"),
        (lambda rows: rows.replace({"kind": {"b": "A"}}), "both be the regressor"),
    ],
)
def test_bad_events_are_refused_with_the_cause(trial_rows, change, message):
    with pytest.raises(InputError, match=message):
        collected(change(trial_rows()))


def test_an_event_cannot_take_the_name_of_a_nuisance_column(trial_rows, designs_of):
    with pytest.raises(InputError, match="two columns named 'constant'"):
        designs_of(trial_rows(), {"constant": {}})


def test_names_become_distinct_identifiers():
    texts = ["high gain", "-1", "1", "-0.5", "CS+", "CS-", "go-left", "RT (s)"]
    expected = "high_gain minus1 1 minus0p5 CS_plus CS_minus go_left RT_s"
    assert [identifier(text) for text in texts] == expected.split()


def test_a_slow_modulator_loses_its_variance_to_the_filter(trial_rows, designs_of):
    rows = trial_rows().assign(duration=8, slow=lambda table: table["onset"])
    events = {"cue": {"modulators": ["slow", "value"]}}
    (design,) = designs = designs_of(rows, events)
    table = diagnostics.regressor_table(designs, collected(rows, events)[0])
    lost = table.set_index("regressor")["variance_lost"]
    power = dct(design.task["cue_slow"], norm="ortho") ** 2
    assert lost["cue_slow"] == pytest.approx(power[1:7].sum() / power[1:].sum())
    assert lost["cue_slow"] > lost["cue_value"]
