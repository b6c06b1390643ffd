"""A recording's tuning, as a curve: choirs sink and tapes drift.

Each spectral peak votes for its distance from equal temperament, as an angle. A Viterbi pass follows the
angle through windows of the recording, at a cost for every cent that it moves, and so unwraps it.
"""

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import HOP, RATE
from midialign.features.smoothing import smoothed
from midialign.features.spectra import LONG_WINDOW, transforms

_PROBE_FRAMES, _PROBES_A_WINDOW = 8, 4  # a probe every 0.37 s, and a window of 1.5 s
_BINS = (30, 500)  # 160 Hz to 2.7 kHz; lower peaks are not resolved to a few cents
_STATES = 25  # in a semitone
_MOVE_COST = 0.165  # for each state moved, times the root of the windows' mean score, which is at most 1
_FAINTEST_PEAK = 0.03  # of a probe's strongest
_SMOOTHING_WINDOWS = 6
_STEADY_SEMITONES = 0.2  # a curve that spans less is taken as constant


def tuning_of(samples: np.ndarray) -> np.ndarray:
    """Semitones above A = 440 Hz at each frame. The median is within half a semitone of zero."""
    frames, hop = len(samples) // HOP + 1, _PROBE_FRAMES * HOP
    count = -(-frames // (_PROBE_FRAMES * _PROBES_A_WINDOW)) * _PROBES_A_WINDOW
    votes, weights = np.zeros(count, complex), np.zeros(count)
    for first, block in transforms(samples, LONG_WINDOW, hop, count):
        magnitudes = np.abs(block[slice(*_BINS), : count - first].T, order="C")
        _vote(magnitudes, votes[first:], weights[first:])
    votes /= weights + 0.2 * weights.mean() + 1e-30  # so that loud and soft passages count nearly alike
    votes = votes.reshape(-1, _PROBES_A_WINDOW).mean(axis=1)

    scores = (votes[:, None] * np.exp(-2j * np.pi * np.arange(_STATES) / _STATES)).real
    curve = _unwrapped_path(scores, _MOVE_COST * np.sqrt(np.abs(votes).mean())) / _STATES
    if np.ptp(curve) < _STEADY_SEMITONES:
        curve = np.full(len(curve), np.angle(votes.sum()) / (2 * np.pi))
    else:
        curve = smoothed(curve, _SMOOTHING_WINDOWS)
        curve += np.angle(smoothed(votes * np.exp(-2j * np.pi * curve), _SMOOTHING_WINDOWS)) / (2 * np.pi)
    curve -= np.rint(np.median(curve))
    centres = (np.arange(len(curve)) + 0.5) * _PROBE_FRAMES * _PROBES_A_WINDOW
    return np.interp(np.arange(frames), centres, curve)


@kernel
def _vote(magnitudes: np.ndarray, votes: np.ndarray, weights: np.ndarray) -> None:
    """Add each probe's peaks, placed by a parabola through their logs and weighted by their magnitude."""
    for probe in range(len(magnitudes)):
        row = magnitudes[probe]
        floor = _FAINTEST_PEAK * row.max()
        for at in range(1, len(row) - 1):
            if row[at] > floor and row[at] > row[at - 1] and row[at] > row[at + 1]:
                left, right = np.log((row[at - 1] + 1e-20) / row[at]), np.log((row[at + 1] + 1e-20) / row[at])
                hertz = (_BINS[0] + at + 0.5 * (left - right) / (left + right)) * RATE / LONG_WINDOW
                votes[probe] += row[at] * np.exp(2j * np.pi * 12 * np.log2(hertz / 440))
                weights[probe] += row[at]


@kernel
def _unwrapped_path(scores: np.ndarray, cost: float) -> np.ndarray:
    """The best path through states on a circle, which moves by three states a window at most."""
    count, size = scores.shape
    totals, moves = np.zeros((count + 1, size)), np.zeros((count, size), np.int64)
    for window in range(count):
        for state in range(size):
            best = -np.inf
            for move in range(-3, 4):
                total = totals[window, (state - move) % size] - cost * abs(move)
                if total > best:
                    best, moves[window, state] = total, move
            totals[window + 1, state] = best + scores[window, state]
    path, state = np.empty(count), 0
    for other in range(size):
        state = other if totals[count, other] > totals[count, state] else state
    for window in range(count - 1, -1, -1):
        path[window] = state
        state -= moves[window, state % size]
    return path
