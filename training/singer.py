"""A singer: spoken syllables, stretched onto notes and given their pitch by the WORLD vocoder."""

import numpy as np
import pyworld
from scipy.ndimage import gaussian_filter1d

from midialign.features.grid import RATE

STEP_SECONDS = 0.005
BIN_HERTZ = np.linspace(0, RATE / 2, 257)
LONGEST_CONSONANT = 24  # frames


def sing(speech, notes, size, rng, *, trained=False):
    """`size` samples of a line. `notes` are rows of start, end, pitch and velocity, and start on the vowel.

    A `trained` singer has more vibrato, sings several notes to a syllable, and begins them softly.
    """
    count = int(size / RATE / STEP_SECONDS) + 1
    source, level = np.zeros(count), np.zeros(count)
    pitch, age = np.full(count, float(notes[0, 2])), np.zeros(count)
    frames = np.rint(notes[:, :2] / STEP_SECONDS).astype(int).clip(0, count - 1)
    melisma = rng.uniform(0.2, 0.7) if trained else rng.uniform(0, 0.3)
    softness = trained * rng.uniform(0, 30)
    scoop, error, free, syllable = rng.uniform(0, 0.9), rng.uniform(0.05, 0.22), 0, None
    for index, (start, end) in enumerate(frames):
        end, span = max(end, min(start + 8, count)), np.arange(count - start)
        joined = syllable is not None and start - free < 12
        if joined and notes[index, 2] != notes[index - 1, 2] and rng.random() < melisma:
            source[free - 6 : end] = (syllable[1] + syllable[2]) / 2
            level[free - 6 : end] = level[max(free - 7, 0)]
            lead = 0
        else:
            syllable = first, vowel, coda, last = speech["syllables"][rng.integers(len(speech["syllables"]))]
            room = (start - frames[index - 1, 0]) // 2 if index else start
            lead, tail = min(vowel - first, LONGEST_CONSONANT, room), min(last - coda, 10, (end - start) // 4)
            times = [start - lead, start, start + 3, end - tail - 2, end]
            source[start - lead : end] = np.interp(
                np.arange(start - lead, end), times, [vowel - lead, vowel, vowel + 3, coda - 3, coda + tail]
            )
            swell = np.clip((np.arange(-lead, end - start) + softness / 3 + 1) / (softness + 1), 0.2, 1)
            level[start - lead : end] = (notes[index, 3] / 100) * (swell if softness else 1)
        bend = 0 if joined else -scoop * rng.exponential()
        pitch[start:] = notes[index, 2] + rng.normal(0, error) + bend * np.exp(-span / rng.uniform(6, 20))
        pitch[start - (lead // 2 if joined else lead) : start], age[start:], free = pitch[start], span, end
    times = np.arange(count) * STEP_SECONDS
    depth = rng.uniform(0.1, 0.8) if trained else rng.uniform(0, 0.4)
    pitch = gaussian_filter1d(pitch, rng.uniform(2, 7)) + 0.5 * gaussian_filter1d(
        rng.standard_normal(count), 10
    )
    pitch += (
        depth
        * np.clip(age / 50, 0, 1)
        * np.sin(2 * np.pi * rng.uniform(4.8, 6.5) * times + rng.uniform(0, 7))
    )
    rows = np.rint(source).astype(int)
    bins = (np.arange(257) * rng.uniform(0.87, 1.15)).astype(int).clip(0, 256)
    envelopes = np.exp(gaussian_filter1d(speech["envelopes"][rows][:, bins].astype(float), 1, axis=0))
    envelopes = envelopes * gaussian_filter1d(level, 2.5)[:, None] ** 2 + 1e-14
    noise = speech["noise"][rows].astype(float)
    hertz = 440 * 2 ** ((pitch - 69) / 12) * (noise[:, 20] < 0.9)
    noise = np.ascontiguousarray(noise ** rng.uniform(1, 2))
    samples = pyworld.synthesize(hertz, np.ascontiguousarray(envelopes), noise, RATE, 1000 * STEP_SECONDS)
    return np.resize(samples, size).astype("f4")
