"""How well a song's notes fit a recording: far cheaper than an alignment, and comparable between songs."""

import numpy as np

from midialign.catalog.reduction import Reduction
from midialign.catalog.windows import pooled_probabilities
from midialign.compiled import kernel
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, KICK, LOWEST_PITCH, OVERSAMPLING, PITCHES, SNARE, bins_of
from midialign.features.smoothing import moving_mean

_FRAMES = 2  # to a step
_EXCERPT_STEPS, _MOST_EXCERPTS = 324, 6  # of 30 s; each finds its own place in a song, so forms may differ
_NEAR_STEPS = 13  # levels and means are taken this far to each side
_HELD_STEPS = 12  # the most of a note's length that counts
_TONE_WEIGHT, _DRUM_WEIGHT = 0.6, 1.1  # against pitched onsets
_OWN_PRIOR = 0.8  # higher discounts the pitches that sound all the time
_STEP_COST = np.float32(2.5)  # of a step gained or lost, in standard deviations of a step's gain


class Screening:
    """A few excerpts of one recording, ready to be compared with many reductions."""

    def __init__(self, activations: Activations) -> None:
        steps = activations.tones.shape[1] // _FRAMES
        count = min(max(round(steps / _EXCERPT_STEPS), 1), _MOST_EXCERPTS)
        length = min(steps // count, 3 * _EXCERPT_STEPS // 2)
        firsts = ((np.arange(count) + 0.5) * steps / count - length / 2).astype(int)
        self.seconds = count * length * _FRAMES * FRAME_SECONDS
        self.excerpts = [
            _excerpt(activations, first * _FRAMES, (first + length) * _FRAMES) for first in firsts
        ]

    def fit(self, reduction: Reduction, transposition: int, speed: float) -> float:
        """The gain of the best run through the song, in standard deviations a step of the recording."""
        moved = bins_of(np.arange(PITCHES) + LOWEST_PITCH + transposition, np.zeros(PITCHES, bool))
        rows = np.concatenate([moved, [KICK, SNARE]])[reduction.bins]
        steps = (reduction.starts / (_FRAMES * speed) + 0.5).astype(np.int64)
        lengths = (reduction.lengths / (_FRAMES * speed) + 0.5).astype(np.int64).clip(1, _HELD_STEPS)
        gains, total = np.empty((steps[-1] + 1, self.excerpts[0][0].shape[1]), np.float32), 0.0
        for onsets, held in self.excerpts:
            # Each passage is scaled by its own spread, or thick and repetitive songs would fit anything.
            power = moving_mean(_fill_gains(steps, rows, lengths, onsets, held, gains), _NEAR_STEPS)
            total += _best_run(gains, (power + 0.1 * power.mean() + 1e-6) ** np.float32(-0.5), _STEP_COST)
        return total / len(self.excerpts) / gains.shape[1]


def _excerpt(activations: Activations, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Evidence by (bin, step) that a note starts, and the running sum of evidence that it sounds."""
    tones = pooled_probabilities(activations.tones[:, first:stop], _FRAMES)
    onsets = pooled_probabilities(
        activations.onsets[: SNARE + 1, first * OVERSAMPLING : stop * OVERSAMPLING], _FRAMES * OVERSAMPLING
    )
    onsets[:, 1:] += onsets[:, :-1].copy()  # a note may fall on either side of a step's edge
    heard = np.vstack([_evidence(tones), _evidence(onsets)])
    heard -= moving_mean(heard, _NEAR_STEPS)  # so that sharing a key, or a chord, is worth nothing
    power = moving_mean(np.square(heard).mean(axis=0), _NEAR_STEPS)
    heard /= np.sqrt(power + 0.1 * power.mean() + 1e-4)
    heard[:PITCHES] *= _TONE_WEIGHT
    heard[PITCHES + KICK :] *= _DRUM_WEIGHT
    return heard[PITCHES:], np.cumsum(np.pad(heard[:PITCHES], ((0, 2), (1, _HELD_STEPS))), axis=1)


def _evidence(likely: np.ndarray) -> np.ndarray:
    """How much likelier than usual each note is, in its own octave or another."""
    octaves = likely[:PITCHES].reshape(PITCHES // 12, 12, -1)
    octaves += octaves.mean(axis=0)
    usual = _OWN_PRIOR * likely.mean(axis=1, keepdims=True) + (1 - _OWN_PRIOR) * likely.mean()
    return np.log(likely / (usual + 1e-5) + 2)


@kernel
def _fill_gains(
    steps: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    onsets: np.ndarray,
    held: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """The evidence for each song step's notes at each recording step. Returns each row's mean square."""
    power, note, size = np.zeros(len(gains), np.float32), 0, gains.shape[1]
    for step in range(len(gains)):
        for at in range(size):
            gains[step, at] = 0
        while note < len(steps) and steps[note] == step:
            row, length = rows[note], max(lengths[note], 1)  # known to be positive, so no index can wrap
            share = np.float32(1 / np.sqrt(length))
            for at in range(size):
                gains[step, at] += onsets[row, at] + share * (held[row, at + length] - held[row, at])
            note += 1
        total = np.float32(0)
        for at in range(size):
            total += gains[step, at] * gains[step, at]
        power[step] = total / size
    return power


@kernel
def _best_run(gains: np.ndarray, weights: np.ndarray, cost: np.float32) -> float:
    """The best sum along a path that starts and ends anywhere. Skipping a row or a column has a cost."""
    size, zero = gains.shape[1], np.float32(0)
    now, best = np.zeros(size + 2, np.float32), np.zeros(size, np.float32)
    last, earlier = now.copy(), now.copy()
    for step in range(len(gains)):
        weight = weights[step]
        for at in range(size):  # `max` would keep this loop from being vectorized
            straight, slower, faster = last[at + 1], last[at], earlier[at + 1]
            bent = (slower if slower > faster else faster) - cost
            total = (straight if straight > bent else bent) + weight * gains[step, at]
            now[at + 2] = total if total > zero else zero
            best[at] = total if total > best[at] else best[at]
        now, last, earlier = earlier, now, last
    return best.max()
