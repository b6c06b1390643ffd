"""The default aligner's compiled code against plain twins."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from midialign.alignment.default import forward_backward, hypotheses, kalman, likelihoods, onsets, steady
from midialign.alignment.default.viterbi import JUMP_EVERY, NOWHERE, TransitionCosts, best_path
from midialign.features import smoothing
from midialign.features.grid import OVERSAMPLING

SEEDS = pytest.mark.parametrize("seed", range(8))


def jump_price(costs, row, source, target):
    jump = costs.jumps[row]
    if target < source:
        return jump + costs.backward * (source - target)
    return jump * min(1, costs.near_share + (1 - costs.near_share) * (target - source) / costs.near)


def step_price(costs, step):
    return costs.step * [1, 0, 1, 3][step]


def plain_best_gain(gains, costs):
    layers, columns = range(len(gains)), range(gains.shape[2])
    playing, fresh = np.full(costs.starts.shape, -np.inf), -costs.starts
    stopped = playing.copy()
    for row in range(gains.shape[1]):
        ways = [
            [max(each[j - step] - step_price(costs, step) for step in range(min(j, 3) + 1)) for j in columns]
            for each in playing
        ]
        if row % JUMP_EVERY == 0:
            stopped = np.maximum(stopped, np.maximum(playing, playing.max(axis=0) - costs.key_change))
            ways = [
                [
                    max(
                        ways[n][j],
                        fresh[n, j],
                        *(stopped[n, k] - jump_price(costs, row, k, j) for k in columns),
                    )
                    for j in columns
                ]
                for n in layers
            ]
        playing = np.array(ways) + gains[:, row]
        if costs.pins[row] != NOWHERE:
            playing[:, np.abs(np.array(columns) - costs.pins[row]) > 1] = -np.inf
            stopped, fresh = stopped - np.inf, fresh - np.inf
    return (np.maximum(playing, stopped) - costs.stops).max()


def gain_along(path, gains, costs):
    total, last, key = 0.0, None, None
    for row in np.flatnonzero(path.columns != NOWHERE):
        layer, column = path.layers[row], path.columns[row]
        if not path.entered[row]:
            total -= step_price(costs, column - last)
        elif last is None:
            total -= costs.starts[layer, column]
        else:
            total -= jump_price(costs, row, last, column) + costs.key_change * (layer != key)
        total, last, key = total + gains[layer, row, column], column, layer
    return total - costs.stops[last]


@SEEDS
def test_viterbi_finds_the_best_path(seed):
    rng, layers = np.random.default_rng(seed), 1 + seed % 3
    gains, pins = rng.normal(-0.8, 1.5, (layers, 45, 20)).astype("f4"), np.full(45, NOWHERE)
    pins[22] = 9 if seed % 2 else NOWHERE
    jumps, starts = rng.uniform(1, 4, 45), rng.random((layers, 20))
    costs = TransitionCosts(0.7, jumps, 0.4, 5.0, 0.1, 0.8, starts, rng.random(20), pins)
    path = best_path([(0, gains[:, row : row + 16].copy()) for row in (0, 16, 32)], costs)
    assert path.score == pytest.approx(plain_best_gain(gains, costs), abs=1e-3)
    assert path.score == pytest.approx(gain_along(path, gains, costs), abs=1e-3)


def test_viterbi_in_windows_equals_the_whole_when_they_hold_the_path():
    gains = np.random.default_rng(0).normal(-1, 0.3, (1, 48, 60)).astype("f4")
    gains[0, np.arange(48), np.r_[5:21, 21:29, 35:59]] = 2
    ends = np.zeros((1, 60)), np.zeros(60)
    costs = TransitionCosts(1.0, np.full(48, 3.0), 0.5, 4.0, 0.1, 1.0, *ends, np.full(48, NOWHERE))
    windows = [
        (low, gains[:, row : row + 16, low:high].copy())
        for row, low, high in [(0, 0, 25), (16, 15, 50), (32, 38, 60)]
    ]
    assert best_path(windows, costs).columns.tolist() == best_path([(0, gains)], costs).columns.tolist()


@SEEDS
def test_the_steadiest_curve(seed):
    rng, slopes = np.random.default_rng(seed), np.arange(-steady._STEEPEST, steady._STEEPEST + 1)
    emissions, places = rng.normal(0, 3, (40, 21)).astype("f4"), np.sort(rng.uniform(0, 4, 40))
    rounding, sums = rng.uniform(-0.5, 0.5, 40), np.zeros((4, len(slopes), 21))
    for row, place, error in zip(np.pad(emissions, ((0, 0), (9, 9))), places, rounding, strict=True):
        sums[int(place)] += row[
            9 + np.rint(slopes * (place % 1) + error).astype(int)[:, None] + np.arange(21)
        ]
    assert np.allclose(steady._line_sums(emissions, places, rounding, 4), sums, atol=1e-4)

    slope, offset = (each.ravel() for each in np.meshgrid(slopes, np.arange(21), indexing="ij"))
    bends = np.where((offset + slope)[:, None] == offset, np.abs(slope[:, None] - slope), np.inf)
    costs, totals = np.minimum(1.5 * bends, 9.0), sums[0].ravel()
    for each in sums[1:]:
        totals = (totals[:, None] - costs).max(axis=0) + each.ravel()
    offsets, chosen = steady._best_curve(sums.astype("f4"), 1.5, 9.0)
    states = (chosen + steady._STEEPEST) * 21 + offsets
    found = sums.reshape(4, -1)[np.arange(4), states].sum() - costs[states[:-1], states[1:]].sum()
    assert found == pytest.approx(totals.max(), abs=1e-3)


@SEEDS
def test_forward_backward(seed):
    rng = np.random.default_rng(seed)
    logs, gaps = rng.normal(0, 2, (12, 15)), rng.integers(0, 20, 12)
    drifts, spreads = rng.uniform(-1, 1, 12), rng.uniform(0.4, 3, 12)
    changes = np.arange(15) - np.arange(15)[:, None]
    links = [
        ((1 + ((changes - drift) / spread) ** 2 / 3) ** -2 + forward_backward._FLOOR)
        * ((changes >= -gap) & (abs(changes) <= int(forward_backward._REACH * spread) + 2))
        for gap, drift, spread in zip(gaps, drifts, spreads, strict=True)
    ]
    forward, backward = np.exp(logs), np.ones(logs.shape)
    for n in range(1, 12):
        forward[n] *= forward[n - 1] @ links[n]
        backward[-n - 1] = links[-n] @ (backward[-n] * np.exp(logs[-n]))
    expected = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    assert np.allclose(forward_backward.forward_backward(logs, gaps, drifts, spreads), expected, atol=1e-6)


@SEEDS
def test_kalman_smoother_equals_the_gaussian_process(seed):
    rng, wander, slip = np.random.default_rng(seed), 0.02, 0.003
    gaps, noise = np.r_[0, rng.uniform(0.1, 1, 39)], rng.uniform(1e-3, 1e-2, 40)
    at = np.cumsum(gaps)
    measured, low, high = (
        1.2 * at + rng.normal(0, 0.1, 40),
        np.minimum.outer(at, at),
        np.maximum.outer(at, at),
    )
    prior = 1 + np.outer(at, at) + slip * low + wander * low**2 * (3 * high - low) / 6
    mean, gain = measured[0] + at, prior @ np.linalg.inv(prior + np.diag(noise))
    times, variances, _ = kalman.kalman_smooth(gaps, measured, noise, wander, slip, np.ones(40))
    assert np.allclose(times, mean + gain @ (measured - mean), atol=1e-6)
    assert np.allclose(variances, np.diag(prior - gain @ prior), atol=1e-6)
    likelihood = kalman._kalman_filter(gaps, measured, noise, wander, slip, np.ones(40), np.empty((40, 5)))
    expected = multivariate_normal(mean, prior + np.diag(noise)).logpdf(measured) + 20 * np.log(2 * np.pi)
    assert likelihood == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("sway", "bound"), [(0, 0.002), (0.3, 0.008)])
def test_the_tempo_curve_is_as_stiff_as_the_piece_and_ignores_strays(sway, bound):
    rng, at = np.random.default_rng(0), np.arange(400) / 4
    truth = 1.1 * at + sway * np.sin(at)
    measured = truth + rng.normal(0, 0.01, 400) + 0.08 * (np.arange(400) % 37 == 5)
    assert np.abs(kalman.fit_tempo_curve(at, measured, np.full(400, 1e-4)).times - truth).mean() < bound


def test_pooling_and_moving_means():
    values, out = np.random.default_rng(0).random((3, 50), "f4"), np.empty((3, 13), "f4")
    likelihoods._pool(values, 4, 5, out)
    triangle = (5 - abs(np.arange(-5, 6))) / 25
    assert np.allclose(out, [np.convolve(np.pad(row, 5, "edge"), triangle, "valid")[::4] for row in values])
    expected = [values[:, max(at - 3, 0) : at + 4].mean(axis=1) for at in range(50)]
    assert np.allclose(smoothing.moving_mean(values, 3).T, expected)


def test_best_lines():
    similar, slopes = np.random.default_rng(0).normal(size=(16, 50)).astype("f4"), np.array([0.5, 1.0, 1.7])
    steps = np.arange(8)
    expected = [
        [
            max(similar[row + steps, at + (slope * steps + 0.5).astype(int)].sum() for at in range(37))
            for row in (0, 8)
        ]
        for slope in slopes
    ]
    assert np.allclose(hypotheses._best_lines(similar, slopes, 8), expected, atol=1e-5)


def test_evidence_is_gathered_around_each_onset():
    rng = np.random.default_rng(0)
    logs, columns, rows, weights = (
        rng.random((5, 40), "f4"),
        rng.integers(0, 5, 30),
        rng.integers(0, 6, 30),
        rng.random(30),
    )
    ticks, (attacks, holds), expected = (
        np.array([-20, 1, 20, 38, 158, 300]),
        np.zeros((2, 6, 9), "f4"),
        np.zeros((2, 6, 9)),
    )
    for column, row, weight in zip(columns, rows, weights, strict=True):
        for offset, tick in enumerate(ticks[row] + np.arange(-4, 5)):
            expected[0, row, offset] += weight * logs[column, tick] if 0 <= tick < 40 else 0
            expected[1, row, offset] += weight * logs[column, np.clip((tick + 1) // OVERSAMPLING, 0, 39)]
    onsets._add_attacks(logs, columns, rows, weights, ticks, attacks)
    onsets._add_holds(logs, columns, rows, weights, ticks, holds)
    assert np.allclose([attacks, holds], expected)


def test_a_run_of_close_notes_is_not_one_chord():
    assert onsets._chords(np.array([0, 0.008, 0.016, 0.024, 0.5])).tolist() == [0, 0, 1, 1, 2]
