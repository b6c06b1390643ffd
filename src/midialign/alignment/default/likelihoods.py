"""Activations as likelihood ratios: how much likelier a note is here than at some other time.

With p[k, t] the network's probability for bin k, and P[k] its mean over the recording,

    L[k, t] = doubt + (1 - doubt) * ((1 - o) * p[k, t] / P[k] + o * chroma(p)[k, t] / chroma(P)[k])

where `doubt` is the probability that a written note is not heard, and o, the `octave_share`, that it is heard
in any octave. So a wrong note costs at most log(doubt), and a sound that the score lacks costs nothing.
"""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.settings import Settings
from midialign.compiled import kernel
from midialign.features.activations import Activations
from midialign.features.grid import ANY_ONSET, FRAME_SECONDS, OVERSAMPLING, PITCHES

# Floors under the mean probabilities, so that what a recording never plays is not mistaken for rare.
_TONE_FLOOR, _ONSET_FLOOR, _DRUM_FLOOR = 3e-3, 2e-4, 2e-3
_FRAMES_AN_ONSET = 1.75  # the area under the network's target for one onset


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """Likelihood ratios on the axes of Activations. Their logs add up over a score's notes."""

    tones: np.ndarray
    onsets: np.ndarray
    chroma: np.ndarray  # (12, frames): how much each pitch class sounds, from LOWEST_PITCH
    clarity: float  # the mean probability of the tones that are heard; high where they stand out of the mix
    duration: float
    tuning_cents: np.ndarray
    attacks: np.ndarray  # (frames,): the expected number of onsets of any kind

    @classmethod
    def of(cls, activations: Activations, settings: Settings) -> "Likelihoods":
        tones, onsets = _probabilities(activations.tones), _probabilities(activations.onsets)
        chroma = tones.reshape(PITCHES // 12, 12, -1).sum(axis=0)
        attacks = onsets[ANY_ONSET].reshape(-1, OVERSAMPLING).sum(axis=1) / _FRAMES_AN_ONSET
        clarity = float(np.vdot(tones, tones) / (chroma.sum() + 1e-6))
        _pitch_ratios(tones, _TONE_FLOOR, settings)
        _pitch_ratios(onsets[:PITCHES], _ONSET_FLOOR, settings)
        drums = onsets[PITCHES:]
        drums *= (1 - settings.doubt) / (drums.mean(axis=1, keepdims=True) + _DRUM_FLOOR)
        drums += settings.doubt
        return cls(tones, onsets, chroma, clarity, activations.duration, activations.tuning_cents, attacks)

    def pooled(self, frames: int) -> np.ndarray:
        """(ROWS, steps) of log ratios, with step n centred on frame n * `frames`."""
        out = np.empty((PITCHES + ANY_ONSET + 1, self.tones.shape[1] // frames + 1), np.float32)
        _pool(self.tones, frames, frames // 2 + 1, out[:PITCHES])
        _pool(self.onsets, frames * OVERSAMPLING, frames * OVERSAMPLING, out[PITCHES:])
        return np.log(out, out=out)

    def attacks_between(self, start: float, stop: float) -> float:
        return float(
            self.attacks[max(round(start / FRAME_SECONDS), 0) : max(round(stop / FRAME_SECONDS), 0)].sum()
        )


def _probabilities(log_odds: np.ndarray) -> np.ndarray:
    out = np.negative(log_odds, order="C")
    np.exp(np.minimum(out, 30, out=out), out=out)
    out += 1
    return np.reciprocal(out, out=out)


def _pitch_ratios(probabilities: np.ndarray, floor: float, settings: Settings) -> None:
    """In place. A note is heard as written, or in another octave, or not at all."""
    octaves, means = probabilities.reshape(PITCHES // 12, 12, -1), probabilities.mean(axis=1)
    priors = (settings.own_prior * means + (1 - settings.own_prior) * means.mean() + floor).reshape(-1, 12, 1)
    heard = 1 - settings.doubt
    elsewhere = octaves.sum(axis=0) * (heard * settings.octave_share / priors.sum(axis=0)) + settings.doubt
    octaves *= heard * (1 - settings.octave_share) / priors
    octaves += elsewhere


@kernel
def _pool(values: np.ndarray, hop: int, width: int, out: np.ndarray) -> None:
    """Means under triangles that reach `width` to each side. The ends are repeated."""
    shape = np.empty(2 * width, np.float32)
    for index in range(2 * width):
        shape[index] = (width - abs(index - width)) / width**2
    size = values.shape[1]
    for row in range(len(values)):
        for step in range(out.shape[1]):
            first, total = step * hop - width, np.float32(0)
            if 0 <= first <= size - 2 * width:
                near = values[row, first:]
                for index in range(2 * width):
                    total += shape[index] * near[index]
            else:
                for index in range(2 * width):
                    total += shape[index] * values[row, min(max(first + index, 0), size - 1)]
            out[row, step] = total
