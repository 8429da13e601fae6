import numpy as np

from latentbold.glm.single_trials import separate_amplitudes


def test_amplitudes_equal_one_regression_per_trial(rng):
    trials, nuisance, y = rng.random((80, 9)), rng.normal(size=(80, 3)), rng.normal(size=80)
    columns = np.array([0] * 5 + [1] * 3 + [2])
    design = np.column_stack([trials @ np.eye(3)[columns], nuisance])
    amplitudes, errors = separate_amplitudes(design, trials, columns, y)
    for trial, column in enumerate(columns):
        others = design - np.outer(trials[:, trial], np.eye(6)[column])
        weights = np.linalg.pinv(np.column_stack([trials[:, trial], others]))[0]
        np.testing.assert_allclose(amplitudes[trial], weights @ y)
        np.testing.assert_allclose(errors[trial], np.linalg.norm(weights))


def test_a_trial_that_nuisance_explains_has_no_amplitude(rng):
    trials = rng.random((40, 3))
    design = np.column_stack([trials.sum(axis=1), trials[:, 1]])
    amplitudes, _ = separate_amplitudes(design, trials, np.zeros(3, int), rng.normal(size=40))
    assert list(np.isnan(amplitudes)) == [False, True, False]
