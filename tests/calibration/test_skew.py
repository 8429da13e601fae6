from scenarios import skew
from scenarios.skew import OCTANTS, ONE_SIDED, null_maps


def test_skew_that_misleads_plain_sign_flips_leaves_the_error_rate_alone():
    plain = next(null_maps("uniform", 0.06, 1, 1, ONE_SIDED, correct_skew=False))
    assert not plain.plausible
    figures = [*null_maps("uniform", 0.06, 1, 1, ONE_SIDED), *null_maps("mixed", 0.06, 1, OCTANTS)]
    assert [figure for figure in figures if not figure.plausible] == []


def test_power_regions_and_curves():
    figures = [*skew.power_without_skew(0.04), *skew.skewed_regions_and_curves(0.1)]
    assert [figure for figure in figures if not figure.plausible] == []
