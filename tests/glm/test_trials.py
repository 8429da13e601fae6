import numpy as np
import pandas as pd

from latentbold.dataset.scan import Scan
from latentbold.glm.trials import collect_trials
from latentbold.study.first_level import FirstLevel
from latentbold.study.glms import Event, Glm


def test_a_modulator_that_barely_varies_in_one_condition_is_constant_there(rng):
    events = pd.DataFrame({"onset": np.arange(40) * 7.0, "duration": 1, "run_id": "run-1"})
    events["condition"] = ["flat", "lively"] * 20
    events["norm"] = 5 + rng.normal(size=40) * np.tile([1e-4, 1], 20)
    glm = Glm(events={"offer": Event(by=["condition"], modulators=["norm"])})
    regressors = collect_trials(glm, events, [Scan("run-1", 2.0, 160)], FirstLevel()).regressors
    varies = {regressor.name: regressor.amplitudes.any() for regressor in regressors}
    assert varies["offer_lively_norm"] and not varies["offer_flat_norm"]
