"""What samples lack and recordings have: amplifiers, a room, microphones, compression and noise."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, lfilter

from midialign.features.grid import RATE


def amplified(samples, rng):
    """Through an overdriven amplifier and its loudspeaker."""
    driven = np.tanh(samples / (samples.std() + 1e-9) * np.exp(rng.uniform(-1, 1.5)) + rng.uniform(0, 0.3))
    return lfilter(*butter(2, [80, rng.uniform(2000, 4500)], "bandpass", fs=RATE), driven - driven[0])


def in_studio(samples, rng, *, hall=False):
    """Put a clip in a room, colour and compress it, and add noise and overload."""
    size = fft.next_fast_len(len(samples) + 3 * RATE, real=True)
    spectrum, octaves = fft.rfft(samples.astype("f4"), size), np.log2(fft.rfftfreq(size, 1 / RATE) + 10)
    if hall or rng.random() < 0.65:
        seconds = np.arange(3 * RATE) / RATE
        fall = np.exp(rng.uniform(*((-0.2, 1.3) if hall else (-1.2, 0.7))))
        tail = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / fall)
        tail[: rng.integers(30, 350)] = 0
        tail[rng.integers(20, 700, 8)] += rng.normal(0, 0.15, 8) * np.linalg.norm(tail)  # early reflections
        wet = rng.uniform(0.4, 2.2) if hall else rng.uniform(0.1, 1.0)
        spectrum *= 1 + fft.rfft((tail / np.linalg.norm(tail)).astype("f4"), size) * wet

    def colour(tilt):
        decibels = np.interp(octaves, np.arange(4, 14), rng.normal(0, 4, 10)) + tilt * (octaves - 9)
        return (10 ** (decibels / 20)).astype("f4")

    spectrum *= colour(rng.normal(0, 1.5))
    if rng.random() < 0.7:  # the resonances of a room or a soundboard, finer than a semitone
        fine = np.arange(4, 14, 1 / 24)
        spectrum *= 10 ** (np.interp(octaves, fine, rng.normal(0, rng.uniform(1, 5), len(fine))) / 20)
    if rng.random() < 0.15:  # an old record or a telephone
        spectrum /= (1 + 4 ** (2 * (octaves - rng.uniform(11, 12)))) * (
            1 + 4 ** (rng.uniform(6, 8) - octaves)
        )
    samples = fft.irfft(spectrum)[: len(samples)]
    samples /= samples.std() + 1e-9
    if not hall and rng.random() < 0.35:
        power = uniform_filter1d(samples**2, int(rng.uniform(0.02, 0.2) * RATE)).clip(0)
        samples *= (power + 0.05) ** -rng.uniform(0.1, 0.4)
    if rng.random() < 0.75:
        noise = fft.irfft(fft.rfft(rng.standard_normal(size, "f4")) * colour(rng.uniform(-4, 0)))[
            : len(samples)
        ]
        samples += noise / noise.std() * 10 ** (-rng.uniform(12, 50) / 20)
    if not hall and rng.random() < 0.2:
        samples = np.tanh(samples * rng.uniform(0.2, 0.8))
    return samples.astype(np.float32)
