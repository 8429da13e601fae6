from pathlib import Path

import numpy as np
import pytest

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data are not beside the checkout")


@pytest.fixture(scope="session")
def reference_data():
    return REFERENCE_DATA


@pytest.fixture
def rng():
    return np.random.default_rng(0)
