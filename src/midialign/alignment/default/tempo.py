"""A smooth curve through measured onsets, as stiff as the piece itself shows it to be.

The tempo wanders, the time slips without a change of tempo, and single onsets scatter. How much of each
is found by maximum likelihood, so a song played to a click gets a straight line and rubato is followed.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from midialign.compiled import kernel

# Candidate variances, each in a second of MIDI time: of the tempo, of the time, and of one onset.
_LEVELS = np.stack([np.geomspace(*span, 18) for span in [(1e-9, 1e-1), (1e-9, 3e-2), (1e-7, 3e-3)]])
_FIRST_LEVELS = (11, 7, 7)
_FREEDOM = 4.0  # of the Student t that forgives stray onsets and sudden changes
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Fit:
    times: np.ndarray  # of the curve, at each onset
    variances: np.ndarray  # of those times
    unbroken_times: np.ndarray  # of a curve that allows no sudden change
    slips: np.ndarray  # the deviation of each onset's time from what the one before predicts
    scatter: float  # the variance of single onsets, beyond their stated error
    looseness: float  # the deviation of the drift in one second
    levels: tuple[int, ...]  # the columns of _LEVELS that were chosen


def fit_tempo(
    midi_times: np.ndarray, measured: np.ndarray, variances: np.ndarray, earlier: Fit | None = None
) -> Fit:
    """Fit recording times to `midi_times`, given a measurement of each and its variance."""
    gaps, levels = np.diff(midi_times, prepend=midi_times[0]), earlier.levels if earlier else _FIRST_LEVELS
    trusts = freedoms = ones = np.ones(len(gaps))
    for _ in range(_ROUNDS):
        levels = _likeliest(levels, gaps, measured, variances, trusts, freedoms)
        wander, slip, scatter = _LEVELS[np.arange(3), levels]
        noise = variances + scatter
        times, spreads, surprises = _smooth(gaps, measured, noise / trusts, wander, slip, freedoms)
        trusts = np.minimum((_FREEDOM + 1) / (_FREEDOM + ((measured - times) ** 2 + spreads) / noise), 1)
        freedoms = np.maximum(freedoms * (_FREEDOM + surprises) / (_FREEDOM + 1), 1)
    unbroken = measured
    for _ in range(_ROUNDS + 2):
        unbroken = _smooth(gaps, measured, noise + (measured - unbroken) ** 2 / _FREEDOM, wander, slip, ones)[
            0
        ]
    slips = np.sqrt(freedoms * (slip * gaps + wander * gaps**3 / 3) + scatter)
    return Fit(times, spreads, unbroken, slips, float(scatter), float(np.sqrt(slip + wander / 3)), levels)


def _likeliest(
    levels: tuple[int, ...],
    gaps: np.ndarray,
    measured: np.ndarray,
    variances: np.ndarray,
    trusts: np.ndarray,
    freedoms: np.ndarray,
) -> tuple[int, ...]:
    """Step from `levels`, one at a time, while the likelihood rises."""
    steps, before = np.empty((len(gaps), 5)), None

    @cache
    def likelihood(at: tuple[int, ...]) -> float:
        noise = (variances + _LEVELS[2, at[2]]) / trusts
        return _filter(gaps, measured, noise, _LEVELS[0, at[0]], _LEVELS[1, at[1]], freedoms, steps)

    while levels != before:
        before = levels
        for axis in range(3):
            near = [n for n in (levels[axis] - 1, levels[axis] + 1) if 0 <= n < _LEVELS.shape[1]]
            levels = max([levels, *((*levels[:axis], n, *levels[axis + 1 :]) for n in near)], key=likelihood)
    return levels


@kernel
def _filter(
    gaps: np.ndarray,
    measured: np.ndarray,
    noise: np.ndarray,
    wander: float,
    slip: float,
    freedoms: np.ndarray,
    steps: np.ndarray,
) -> float:
    """A Kalman filter on time and tempo. Returns the log likelihood, and leaves its workings in `steps`."""
    time, pace, time_var, cross, pace_var = measured[0], 1.0, 1.0, 0.0, 1.0
    misfit, product = 0.0, 1.0
    for index in range(len(gaps)):
        gap, turn = gaps[index], wander * freedoms[index] * gaps[index]
        time += gap * pace
        time_var += gap * (2 * cross + gap * pace_var + turn * gap / 3 + slip * freedoms[index])
        cross += gap * (pace_var + turn / 2)
        pace_var += turn
        error, precision = measured[index] - time, 1 / (time_var + noise[index])
        step = steps[index]
        step[0], step[1], step[2], step[3], step[4] = time, time_var, cross, error, precision
        misfit += error * error * precision
        product *= precision
        if index % 16 == 15:  # one logarithm for many onsets
            misfit, product = misfit - np.log(product), 1.0
        time, pace = time + time_var * precision * error, pace + cross * precision * error
        pace_var -= cross * cross * precision
        time_var, cross = time_var * noise[index] * precision, cross * noise[index] * precision
    return -0.5 * (misfit - np.log(product))


@kernel
def _smooth(
    gaps: np.ndarray,
    measured: np.ndarray,
    noise: np.ndarray,
    wander: float,
    slip: float,
    freedoms: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """de Jong's smoother: each time's mean and variance, and the squared z-score of a break before it."""
    count = len(gaps)
    steps, times, spreads, surprises = np.empty((count, 5)), np.empty(count), np.empty(count), np.empty(count)
    _filter(gaps, measured, noise, wander, slip, freedoms, steps)
    pull, turn, n00, n01, n11 = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(count - 1, -1, -1):
        step = steps[index]
        time, time_var, cross, error, precision = step[0], step[1], step[2], step[3], step[4]
        keep, lean = 1 - time_var * precision, -cross * precision
        pull = error * precision + keep * pull + lean * turn
        n00, n01 = (
            precision + keep * keep * n00 + 2 * keep * lean * n01 + lean * lean * n11,
            keep * n01 + lean * n11,
        )
        times[index] = time + time_var * pull + cross * turn
        spreads[index] = max(time_var - time_var**2 * n00 - 2 * time_var * cross * n01 - cross**2 * n11, 0.0)
        surprises[index] = max(pull * pull / n00, turn * turn / (n11 + 1e-12))
        gap = gaps[index]
        turn, n01, n11 = turn + gap * pull, n01 + gap * n00, n11 + gap * (2 * n01 + gap * n00)
    return times, spreads, surprises
