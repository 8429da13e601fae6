import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from latentbold.dataset.scan import Scan
from latentbold.glm.design import build_designs
from latentbold.glm.trials import collect_trials
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Glm


@pytest.fixture
def trial_rows(rng):
    """Jittered trials of kinds a and b, with a `value`, for runs of 200 volumes of 2 s."""

    def make(runs=("r1",), n=40):
        tables = [
            pd.DataFrame(
                {
                    "run_id": run,
                    "onset": 10 + 360 / n * np.arange(n) + rng.uniform(0, 4, n),
                    "duration": 2.0,
                    "kind": rng.permutation(["a", "b"] * (n // 2)),
                    "value": rng.normal(3, 2, n),
                }
            )
            for run in runs
        ]
        return pd.concat(tables, ignore_index=True)

    return make


@pytest.fixture
def designs_of():
    def build(rows, events, scans=None, seeds=None, settings=None, **keys):
        glm = Glm(events=events, **keys)
        scans = scans or [Scan(run, 2.0, 200) for run in rows["run_id"].unique()]
        trials = collect_trials(glm, rows, scans, settings or FirstLevel())
        return build_designs(trials, scans, glm, settings or FirstLevel(), seeds)

    return build


@pytest.fixture
def ar_noise(rng):
    def draw(coefficient, n_volumes, n_voxels):
        white = rng.standard_normal((n_volumes + 50, n_voxels))
        return lfilter([1], [1, -coefficient], white, axis=0)[50:]

    return draw
