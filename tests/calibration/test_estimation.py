import pytest

from scenarios import fitting


@pytest.mark.parametrize("scenario", [fitting.estimator, fitting.ranking, fitting.searches])
def test_a_quick_run_is_on_target(scenario):
    figures = list(scenario(0.05))
    assert figures and [figure for figure in figures if not figure.plausible] == []
