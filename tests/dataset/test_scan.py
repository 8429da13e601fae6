import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from latentbold.dataset.runs import Run
from latentbold.dataset.scan import read_scan
from latentbold.errors import InputError
from latentbold.files import write_json
from latentbold.study.first_level import FirstLevel

RAW = {"RepetitionTime": 2, "SliceTiming": [0, 1]}
CORRECTED = {"SliceTimingCorrected": True, "StartTime": 0.7}


@pytest.fixture
def scan(tmp_path, rng):
    def read(sidecar=CORRECTED, raw=RAW, n_volumes=20, **settings):
        names = ["trans_x", "rot_x", "a_comp_cor_00", "cosine00", "cosine01"]
        table = pd.DataFrame(rng.standard_normal((20, 5)), columns=names)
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


@pytest.mark.parametrize(
    ("keys", "tr", "start"),
    [
        ({}, 2, 0.7),
        ({"sidecar": {"RepetitionTime": 1.5, "SliceTimingCorrected": False}}, 1.5, 0),
        ({"sidecar": None, "raw": {"RepetitionTime": 2}}, 2, 0),
        ({"sidecar": None, "start_time": "TR/2"}, 2, 1),
        ({"start_time": 0}, 2, 0),
    ],
)
def test_volumes_are_timed_from_the_sidecars(scan, keys, tr, start):
    np.testing.assert_allclose(scan(**keys).times, start + tr * np.arange(20))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sidecar": {"RepetitionTime": 2}}, r"first_level.start_time: TR/2 \(1 s\)"),
        ({"raw": {}}, "gives RepetitionTime"),
        ({"raw": {"RepetitionTime": 2000}}, "not milliseconds"),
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
    found = scan(confounds=["a_comp_cor_*", "cosine00"])
    assert [*found.confounds, *found.cosines] == ["a_comp_cor_00", "cosine00", "cosine01"]
