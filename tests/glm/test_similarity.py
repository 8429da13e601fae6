import numpy as np
import pytest

from latentbold.dataset.scan import Scan
from latentbold.glm.design import Design
from latentbold.glm.similarity import similarity


def test_what_filtering_removes_does_not_count_as_a_difference(rng):
    signal, noise, main, drift = rng.normal(size=(4, 300))

    def compared(**theirs):
        nuisance = {"drift": drift, "constant": np.ones(300)}
        own, other = (
            Design(Scan("run-1", 2, 300), {"main": main} | task, {}, nuisance)
            for task in ({"x": signal}, theirs)
        )
        return similarity([own], [other], ["x"]).iloc[0]

    def cleaned(series):
        known = np.column_stack([main, drift, np.ones(300)])
        return series - known @ np.linalg.lstsq(known, series)[0]

    same, noisy = compared(x=3 * signal + 9 * drift + main), compared(x=signal + noise)
    assert (same["r"], same["unshared"]) == pytest.approx((1, 0))
    r = np.corrcoef(cleaned(signal), cleaned(signal + noise))[0, 1]
    assert (noisy["r"], noisy["unshared"]) == pytest.approx((r, 1 - r**2))
    in_parts = compared(outcome=signal + noise, expectation=noise)
    assert np.isnan(in_parts["r"])
    assert in_parts["unshared"] == pytest.approx(0)
