from scenarios import mixed_models


def test_small_samples_get_no_more_false_positives_than_they_should():
    assert [x for x in mixed_models.mixed_models(0.02) if not x.plausible] == []
