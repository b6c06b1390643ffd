"""A piano made of decaying partials, with other strings, hammers and soundboard each time.

There are few sampled pianos, and a network would learn them by heart.
"""

import numba
import numpy as np
from instruments import without_overlaps
from scipy.signal import butter, lfilter

from midialign.features.grid import RATE


def modelled_piano(notes, size, rng):
    """Notes are rows of start, end, pitch and velocity."""
    out, keys = np.zeros(size, "f4"), np.arange(128)
    stiffness = np.exp(rng.normal(0, 0.4) + np.interp(keys, [21, 45, 108], np.log([3e-4, 1.2e-4, 1.5e-2])))
    tuning = rng.uniform(0, 0.3) * ((keys - 64) / 44) ** 3 + rng.normal(0, 0.025, 128)
    # By quarter tones.
    board = np.convolve(rng.normal(0, rng.uniform(0.5, 1.4), 402), np.ones(3) / 3, "valid")
    strike, dark, lowest = rng.uniform(0.1, 0.14), rng.normal(0, 0.3), rng.uniform(70, 260)
    decay, damping, curve = np.exp(rng.normal(0, 0.35)), rng.uniform(12, 45), rng.uniform(1.3, 2.0)
    thump, unison, rise = np.exp(rng.normal(-1.4, 0.7)), rng.uniform(2e-4, 2e-3), rng.uniform(0.001, 0.005)
    knocks = lfilter(*butter(1, rng.uniform(250, 900), fs=RATE), rng.standard_normal((8, 900)))
    knocks *= np.exp(-np.arange(900) / rng.uniform(80, 300)) / knocks.std()
    for start, end, pitch, velocity in without_overlaps(notes):
        key, numbers = int(pitch), np.arange(1, 41)
        hertz = (
            440 * 2 ** ((key + tuning[key] - 69) / 12) * numbers * np.sqrt(1 + stiffness[key] * numbers**2)
        )
        numbers, hertz = numbers[hertz < 0.48 * RATE], hertz[hertz < 0.48 * RATE]
        corner = np.exp(dark + 1.5 * velocity / 127) * (250 + 0.35 * hertz[0])
        sizes = (
            (0.1 + np.abs(np.sin(np.pi * strike * numbers)))
            / np.sqrt(numbers)
            / (1 + (hertz / corner) ** 2.5)
        )
        sizes *= np.exp(board[(24 * np.log2(hertz / 20)).astype(int)]) / (1 + (lowest / hertz) ** 3)
        gain = (velocity / 100) ** curve * np.exp(rng.normal(0, 0.05))
        sizes *= gain / np.linalg.norm(sizes)
        prompt = decay * (0.6 + hertz / 350) * np.exp(rng.normal(0, 0.3, len(hertz)))
        end, stopping = end + 2 * (key > 88), damping * np.interp(key, [21, 70], [0.4, 1])
        for share, slower, spread in ((0.55, 1.0, 0.0), (0.25, 0.3, unison), (0.2, 0.2, unison)):
            detuned = hertz * (1 + rng.normal(0, spread))
            _add_partials(out, detuned, share * sizes, slower * prompt, start, end, stopping, rise)
        for early, level in ((0, gain), (np.interp(velocity, [15, 40, 90], [0.08, 0.04, 0.015]), 0.02)):
            at = max(int((start - early) * RATE), 0)
            out[at : at + 900] += thump * level * (1 + 2 * (key > 80)) * knocks[rng.integers(8), : size - at]
    return out


@numba.njit(cache=True, fastmath=True)
def _add_partials(out, hertz, sizes, decays, start, end, stopping, rise):
    first = int(start * RATE)
    turns = np.exp((2j * np.pi * hertz - decays) / RATE)
    real, imaginary, cosines, sines = sizes.copy(), np.zeros(len(sizes)), turns.real.copy(), turns.imag.copy()
    gain, held, damped = 1.0, (end - start) * RATE, np.exp(-stopping / RATE)
    for index in range(min(int((min(end - start, 6) + 5 / stopping) * RATE), len(out) - first)):
        total = 0.0
        for each in range(len(real)):
            x, y = real[each], imaginary[each]
            real[each], imaginary[each] = (
                x * cosines[each] - y * sines[each],
                x * sines[each] + y * cosines[each],
            )
            total += y
        gain *= damped if index > held else 1.0
        out[first + index] += total * gain * min(index / (rise * RATE), 1.0)
