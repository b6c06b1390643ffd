"""What SoundFonts lack and recordings have: a singer, a room, microphones and noise."""

import numpy as np

from midialign.features.grid import RATE


def smooth(values, seconds):
    window = np.hanning(int(seconds * RATE) | 1)
    size = 1 << (len(values) + 2 * len(window)).bit_length()
    padded = np.fft.rfft(np.pad(values, len(window) // 2, "edge"), size)
    return np.fft.irfft(padded * np.fft.rfft(window / window.sum(), size))[len(window) - 1 :][: len(values)]


def sing(size, pitches, rng):
    """A line that glides between notes, with vibrato, vowels and consonants. Returns it and its notes."""
    low, beat, at, notes = rng.integers(45, 68), rng.uniform(0.14, 0.4), rng.uniform(0.2, 1), []
    while at < size / RATE - 2:
        length = beat * rng.choice([1, 1, 1, 2, 2, 3, 4])
        notes.append((at, at + length, low + (rng.choice(pitches) - low) % 12))
        at += length + (rng.random() < 0.2) * rng.uniform(0.1, 1)
    notes, times = np.array(notes), np.arange(size) / RATE
    which = np.maximum(np.searchsorted(notes[:, 0], times, "right") - 1, 0)
    age, left = times - notes[which, 0], notes[which, 1] - times

    def each(values):
        return values[which]

    count = len(notes)
    scoop = each(rng.normal(-0.4, 0.6, count)) * np.exp(-np.abs(age) / 0.05)
    vibrato = (
        rng.uniform(0.05, 0.7) * np.clip(age / 0.25, 0, 1) * np.sin(2 * np.pi * rng.uniform(5, 7) * times)
    )
    pitch = smooth(each(notes[:, 2] + rng.normal(0, 0.17, count)) + scoop, rng.uniform(0.03, 0.14)) + vibrato
    consonant = each((rng.random(count) < 0.6) * rng.uniform(0.03, 0.1, count))
    gate = (age > 0) & (left > consonant)
    level = smooth(gate * each(np.exp(rng.normal(0, 0.3, count))), rng.uniform(0.015, 0.06))
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    formants = [
        smooth(each(rng.uniform(*span, count)), 0.07)[::32]
        for span in [(300, 850), (900, 2300), (2400, 3200)]
    ]
    voice = np.zeros(size)
    for harmonic in range(1, int(4500 / hertz.mean())):
        there = harmonic * hertz[::32]
        gain = 0.15 + sum(1 / (1 + ((there - formant) / 130) ** 2) for formant in formants)
        voice += np.repeat(gain * (there < 5300), 32) / harmonic * np.sin((harmonic * phase).astype("f4"))
    hiss = np.diff(rng.standard_normal(size + 1)) * ((left > 0) & (left < consonant)) * rng.uniform(0, 0.06)
    voice = voice * level + hiss
    return voice / voice.std(), notes


def studio(samples, rng):
    """Put a clip in a room, colour it, and add noise and overload."""
    size = 2 * len(samples)
    spectrum, octaves = np.fft.rfft(samples, size), np.log2(np.fft.rfftfreq(size, 1 / RATE) + 10)
    if rng.random() < 0.7:
        seconds = np.arange(2 * RATE) / RATE
        tail = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / np.exp(rng.uniform(-1.2, 0.9)))
        tail[: rng.integers(30, 350)] = 0
        spectrum *= 1 + np.fft.rfft(tail / np.linalg.norm(tail), size) * rng.uniform(0.15, 1.1)

    def colour(tilt):
        return 10 ** (
            (np.interp(octaves, np.arange(4, 14), rng.normal(0, 4, 10)) + tilt * (octaves - 9)) / 20
        )

    spectrum *= colour(rng.normal(0, 1.5))
    if rng.random() < 0.2:  # an old record or a telephone
        spectrum /= (1 + 4 ** (2 * (octaves - rng.uniform(11, 12)))) * (
            1 + 4 ** (rng.uniform(6, 8) - octaves)
        )
    samples = np.fft.irfft(spectrum)[: len(samples)]
    samples /= samples.std() + 1e-9
    if rng.random() < 0.7:
        noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * colour(rng.uniform(-4, 0)))[
            : len(samples)
        ]
        samples += noise / noise.std() * 10 ** (-rng.uniform(12, 50) / 20)
    if rng.random() < 0.15:
        samples = np.tanh(samples * rng.uniform(0.2, 0.8))
    return samples.astype(np.float32)
