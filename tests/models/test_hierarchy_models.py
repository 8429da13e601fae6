from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, rel_entr
from scipy.stats import entropy

from latentbold.behaviour.simulation import simulate
from latentbold.models.builtin.smc import resampled
from latentbold.models.builtin.smc_gaussian import win_probability

HIGHER, LOWER = np.array(list(combinations(range(9), 2))).T
PAPER = {"beta": 0.64, "sigma": 0.11}


@pytest.fixture
def trials(hierarchy_schedule, rng):
    table = hierarchy_schedule(2)
    loser = table.item_1 + table.item_2 - table.winner
    chosen = table.winner.where(rng.random(len(table)) < 0.7, loser)
    return table.assign(chosen=chosen.mask(table.index.isin([3, 20])))


def naive(trials, values, beta, learn=None, drift=lambda shape: 0):
    """Values have one column per path. Without `learn`, feedback reweights the paths instead."""
    weights = np.full(values.shape[1], 1 / values.shape[1])

    def beliefs():
        return np.clip(expit((values[HIGHER] - values[LOWER]) / beta) @ weights, 1e-6, 1 - 1e-6)

    rows = []
    for t in trials.itertuples():
        w, l = t.winner - 1, t.item_1 + t.item_2 - t.winner - 1  # noqa: E741
        if t.feedback:
            values = values + drift(values.shape)
        wins = expit((values[w] - values[l]) / beta)
        correct, power, p = wins @ weights, values @ weights, beliefs()
        if t.feedback and learn:
            values[w], values[l] = learn(values[w], values[l])
        elif t.feedback:
            weights = weights * wins / correct
        q, answered = beliefs(), not np.isnan(t.chosen)
        given = correct if t.chosen == t.winner else 1 - correct
        rows.append(
            {
                "p_correct": correct,
                "p_response": given if answered else np.nan,
                "chosen_value": power[int(t.chosen) - 1] if answered else np.nan,
                "power_difference": abs(power[w] - power[l]),
                "update_index": np.sum(rel_entr(q, p) + rel_entr(1 - q, 1 - p)),
                "objective_update": np.log(q / p).sum(),
                "choice_entropy": entropy([correct, 1 - correct]),
                "hierarchy_entropy": entropy([p, 1 - p]).sum(),
            }
        )
    return pd.DataFrame(rows)


def elo(w, l, alpha=1.3):  # noqa: E741
    return w + alpha * expit(l - w), l - alpha * expit(l - w)


@pytest.mark.parametrize(
    ("model", "parameters", "learn"),
    [
        ("rl_elo", {"alpha": 1.3}, elo),
        ("hierarchy_rw", {"alpha": 0.2, "beta": 0.4}, lambda w, v: (0.8 * w + 0.2, 0.8 * v - 0.2)),
        (
            "value_transfer",
            {"alpha": 0.2, "beta": 0.4, "theta": 0.1},
            lambda w, v: (0.8 * w + 0.2, 0.8 * v - 0.2 + 0.1 * w),
        ),
    ],
)
def test_value_models_equal_a_plain_loop(trials, latents, model, parameters, learn):
    expected = naive(trials, np.zeros((9, 1)), parameters.get("beta", 1), learn)
    found = latents(model, parameters, trials)
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-10)


def test_labels_and_unrevealed_winners_change_nothing(trials, latents):
    names = dict(zip(range(1, 10), "qwertyuio", strict=True))
    relabelled = trials.assign(winner=trials.winner.where(trials.feedback == 1))
    for name in ["item_1", "item_2", "winner", "chosen"]:
        relabelled[name] = relabelled[name].map(names)
    plain, found = (latents("rl_elo", {"alpha": 1.3}, table) for table in (trials, relabelled))
    same = ["p_response", "update_index", "objective_update", "chosen_value"]
    np.testing.assert_allclose(found[same], plain[same], atol=1e-10)
    assert found.p_correct.isna().equals(trials.feedback == 0)


def assert_close_on_average(found, expected, share):
    error = (found[expected.columns] - expected).abs().mean() / expected.abs().mean()
    assert (error < share).all(), error


def test_smc_and_its_gaussian_approach_the_posterior_by_importance_sampling(trials, latents, rng):
    trials = trials[:24]
    noise = lambda shape: 0.11 * rng.standard_normal(shape)  # noqa: E731
    expected = naive(trials, rng.standard_normal((9, 100_000)), 1.5, drift=noise)
    for model in ("smc", "smc_gaussian"):
        assert_close_on_average(latents(model, PAPER | {"beta": 1.5}, trials), expected, 0.1)


def test_forgetting_equals_the_mean_over_noisy_paths(trials, latents, rng):
    noise = lambda shape: 0.3 * rng.standard_normal(shape)  # noqa: E731
    expected = naive(trials, np.zeros((9, 10_000)), 1, elo, noise)
    found = latents("rl_elo_forgetting", {"alpha": 1.3, "sigma": 0.3}, trials)
    assert_close_on_average(found, expected, 0.05)


def test_resampling_equals_a_search_of_the_cumulative_weights(rng):
    weights = rng.dirichlet(np.full(200, 0.2))
    particles, even = resampled(np.arange(200.0)[None], weights, 0.37)
    parents = np.searchsorted(np.cumsum(weights), (np.arange(200) + 0.37) / 200)
    np.testing.assert_array_equal(particles[0], parents)
    np.testing.assert_allclose(even, 1 / 200)


@pytest.mark.parametrize("beta", [0.05, 0.64, 10])
def test_gaussian_win_probability_equals_the_integral(beta):
    z = np.linspace(-9, 9, 200_001)
    means = np.linspace(-30, 30, 61)
    exact = [np.average(expit((m + 1.5 * z) / beta), weights=np.exp(-z * z / 2)) for m in means]
    np.testing.assert_allclose(win_probability(means, np.array(1.5**2), beta)[0], exact, atol=1e-4)


def test_smc_agents_learn_as_an_independent_implementation_does(hierarchy_schedule):
    agents = [simulate("smc", PAPER, hierarchy_schedule(12), seed=seed) for seed in range(20)]
    costs = [-agent.trial_log_likelihood.sum() for agent in agents]
    assert abs(np.mean(costs) - 150) < 3 * np.std(costs) / np.sqrt(len(costs))
    everyone = pd.concat(agents)
    accuracy = everyone.groupby(["feedback", "block"]).p_correct.mean().unstack()[[1, 3, 6, 9, 12]]
    expected = [[0.56, 0.75, 0.87, 0.92, 0.96], [0.44, 0.60, 0.69, 0.75, 0.80]]
    np.testing.assert_allclose(accuracy, expected, atol=0.03)
    training = everyone[everyone.feedback == 1]
    assert training.update_index.corr(training.objective_update) == pytest.approx(0.79, abs=0.05)
    assert training.update_index.corr(training.chosen_value) == pytest.approx(-0.06, abs=0.05)
