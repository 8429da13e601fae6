import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import compute_regressor

from latentbold.dataset.runs import Run
from latentbold.dataset.scan import read_scan
from latentbold.errors import InputError
from latentbold.files import write_json
from latentbold.glm.convolution import Timeline
from latentbold.study.first_level import FirstLevel

RAW = {"RepetitionTime": 2, "SliceTiming": [0, 1]}
CORRECTED = {"SliceTimingCorrected": True, "StartTime": 0.7}


@pytest.fixture
def scan(tmp_path, rng):
    def read(sidecar=CORRECTED, raw=RAW, n_volumes=20, **settings):
        names = ["trans_x", "rot_x", "a_comp_cor_00", "cosine00", "cosine01", "edge_comp_00"]
        table = pd.DataFrame(rng.standard_normal((20, 6)), columns=names)
        table["framewise_displacement"] = [np.nan, *[0.1] * 8, 0.9, *[0.1] * 10]
        table["non_steady_state_outlier00"] = np.eye(20)[0]
        table.to_csv(tmp_path / "confounds.tsv", sep="\t", index=False, na_rep="n/a")
        nib.save(nib.Nifti1Image(np.ones((2, 2, 2, n_volumes)), np.eye(4)), tmp_path / "bold.nii")
        write_json(tmp_path / "raw.json", raw)
        write_json(tmp_path / "bold.json", sidecar or {})
        run = Run(
            "sub-01",
            "run-1",
            bold=tmp_path / "bold.nii",
            confounds=tmp_path / "confounds.tsv",
            sidecars=(tmp_path / "bold.json",) if sidecar else (),
            raw_sidecars=(tmp_path / "raw.json",),
        )
        return read_scan(run, FirstLevel(**settings))

    return read


UNCORRECTED = {"SliceTimingCorrected": False}
ONSETS = np.cumsum([0, *np.tile([2.0, 2.0, 6.0], 7)])[:20]
UNEVEN = {"VolumeTiming": ONSETS.tolist()}


@pytest.mark.parametrize(
    ("keys", "tr", "start"),
    [
        ({}, 2, 0.7),
        ({"sidecar": {"RepetitionTime": 1.5, **UNCORRECTED}}, 1.5, 0.5),
        ({"sidecar": {"RepetitionTime": 2}}, 2, 0.5),
        ({"sidecar": None, "raw": {"RepetitionTime": 2}}, 2, 1),
        ({"sidecar": UNCORRECTED, "raw": {"RepetitionTime": 2, "SliceTiming": []}}, 2, 1),
        ({"sidecar": {"DelayTime": 6}, "raw": {"RepetitionTime": 8}}, 8, 1),
        ({"sidecar": {"RepetitionTime": 8, "DelayTime": 6}}, 8, 0.5),
        ({"sidecar": None, "start_time": "TR/2"}, 2, 1),
        ({"start_time": 0}, 2, 0),
    ],
)
def test_volumes_are_timed_from_the_sidecars(scan, keys, tr, start):
    np.testing.assert_allclose(scan(**keys).times, start + tr * np.arange(20))


@pytest.mark.parametrize(
    ("sidecar", "start"),
    [
        ({"FrameAcquisitionDuration": 1.8, "AcquisitionDuration": 70}, 0.9),
        ({"AcquisitionDuration": 1.8}, 0.9),
        ({"SliceTiming": [0, 0.5, 1]}, 0.5),
        ({"StartTime": 0.4, "RepetitionTime": 2}, 0.4),
    ],
)
def test_volume_timing_gives_each_volume_its_time(scan, sidecar, start):
    np.testing.assert_allclose(scan(sidecar, raw=UNEVEN).times, ONSETS + start)


def test_unevenly_spaced_volumes_sample_the_response_at_their_own_times(scan):
    found = scan({"AcquisitionDuration": 1.234}, raw=UNEVEN)
    timeline, onsets = Timeline(found, "spm"), np.array([1.3, 17.0, 38.6])
    ours = timeline.bold(timeline.stimulus(onsets, np.full(3, 4.0), np.ones(3)))
    fine = np.arange(0, 80, 0.02)
    dense, _ = compute_regressor((onsets, np.full(3, 4.0), np.ones(3)), "spm", fine, oversampling=2)
    np.testing.assert_allclose(ours, np.interp(ONSETS + 0.617, fine, dense[:, 0]), atol=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"raw": {}}, "gives RepetitionTime"),
        ({"raw": {"RepetitionTime": 2000}}, "not milliseconds"),
        ({"sidecar": {"SliceTiming": [0, 1000]}}, "SliceTiming runs from 0 to 1000"),
        ({"sidecar": {"DelayTime": 500}, "raw": {"RepetitionTime": 2}}, "DelayTime is 500"),
        ({"raw": UNEVEN, "start_time": "TR/2"}, "no TR to halve"),
        ({"raw": UNEVEN, "sidecar": {"AcquisitionDuration": 70}}, "FrameAcquisitionDuration"),
        ({"raw": {"VolumeTiming": [0, 2, 4]}}, "20 volumes, but its VolumeTiming lists 3"),
        ({"raw": {"VolumeTiming": [0, 4, 2]}}, "rising"),
        ({"n_volumes": 18}, "has 20 rows, but .* has 18 volumes"),
        ({"high_pass_s": 3}, "remove the whole signal"),
    ],
)
def test_doubtful_timing_is_refused(scan, keys, message):
    with pytest.raises(InputError, match=message):
        scan(**keys)


def test_non_steady_volumes_are_always_censored(scan):
    assert scan(confounds=[]).censored == (0,)
    assert scan(censor_fd=0.5).censored == (0, 9)
    assert scan().mean_fd == pytest.approx(2.7 / 19)


def test_compcor_brings_fmripreps_cosines(scan):
    assert not scan().cosines
    assert [*scan(confounds="edge_comp_*").cosines] == ["cosine00", "cosine01"]
    found = scan(confounds=["a_comp_cor_*", "cosine00"])
    assert [*found.confounds, *found.cosines] == ["a_comp_cor_00", "cosine00", "cosine01"]
