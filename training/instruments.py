"""Notes to sound, by a SoundFont or by recorded notes of real instruments that are played with expression.

Notes are rows of start, end, pitch and velocity. Every function returns `size` samples at the model's RATE.
"""

import re
from functools import cache
from pathlib import Path

import numba
import numpy as np

from midialign.audio.decode import decode, from_array
from midialign.audio.synth import synthesize
from midialign.features.grid import RATE
from midialign.midi import events as midi
from midialign.midi.channels import EXPRESSION
from midialign.midi.score import Score

TICKS_A_SECOND = 10_000
MISNAMED = [("cello", 40), ("cello", 70), ("clarinet", 90), ("guitar-nylon", 74)]  # files of another pitch
STEPS = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}


def font_part(font, program, notes, size, rng, *, drum=False, waver=0.0, swell=0.0):
    """`waver` is the depth of vibrato in semitones, and `swell` the seconds that a chord takes to rise."""
    channel, notes = 9 * drum, without_overlaps(notes)
    rows = [(0, midi.PROGRAM, program, 0)]
    times = np.arange(0, size / RATE, 0.025 if waver else size)
    bends = np.interp(times, np.arange(0, 30, 0.5), rng.normal(0, 0.1 if waver else 0.04, 60))
    bends += waver * np.sin(2 * np.pi * rng.uniform(4.5, 7) * times)
    wheel = (8192 + 4096 * bends).astype(int)
    rows += [
        (time, midi.BEND, each & 127, each >> 7) for time, each in zip(times, wheel, strict=True) if not drum
    ]
    if swell:
        starts = np.sort(notes[:, 0])
        for start in starts[np.diff(starts, prepend=-1) > swell + 0.1]:
            shares = np.linspace(0, 1, 9)
            rows += [(start + swell * each, midi.CONTROL, EXPRESSION, 60 + 67 * each) for each in shares]
    rows += [(end, midi.NOTE_OFF, pitch, 0) for _, end, pitch, _ in notes]
    rows += [(start, midi.NOTE_ON, pitch, velocity) for start, _, pitch, velocity in notes]
    rows, events = np.array(rows), np.zeros(len(rows), midi.EVENT)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    events["tick"], events["status"] = np.rint(rows[:, 0] * TICKS_A_SECOND), rows[:, 1] + channel
    events["data1"], events["data2"] = rows[:, 2], rows[:, 3]
    score = Score.of(midi.MidiFile(events, b"", TICKS_A_SECOND // 2), "a part")
    score.notes["silent"], score.notes["drum"] = False, drum
    samples = from_array(synthesize(score, 2 * RATE, soundfont=font), 2 * RATE, RATE).samples
    return np.pad(samples, (0, size))[:size]


def without_overlaps(notes):
    """Each note ends before its key is struck again."""
    notes = notes[np.lexsort((notes[:, 0], notes[:, 2]))]
    again = np.r_[np.where(np.diff(notes[:, 2]) == 0, notes[1:, 0], np.inf), np.inf]
    notes[:, 1] = np.maximum(np.minimum(notes[:, 1], again - 0.002), notes[:, 0] + 0.001)
    return notes


@cache
def recorded_notes(folder):
    """The pitches and samples of a folder's files, named like C4, Fs3 or D#2v8. Each starts at its attack."""
    found = {}
    for path in sorted(Path(folder).rglob("*")):
        if name := re.fullmatch(r"([A-G])([s#]?)(\d)(v\d+)?\.(mp3|ogg)", path.name):
            samples = from_array(decode(path, RATE).samples[: 12 * RATE], RATE, 2 * RATE).samples
            start = np.argmax(np.abs(samples) > 0.06 * np.abs(samples[:RATE]).max())
            pitch = 12 * (int(name[3]) + 1) + STEPS[name[1]] + bool(name[2])
            if not any(each in path.parent.name and pitch == key for each, key in MISNAMED):
                found[pitch] = samples[max(start - 20, 0) :]
    return np.array(list(found)), list(found.values())


def sampled_part(folder, notes, size, rng, *, sustained, vibrato=0.0, attack=0.0, legato=0.0, detune=0.03):
    """`attack` is seconds, and `legato` the chance that a note after another has no attack of its own."""
    pitches, recordings = recorded_notes(folder)
    out, notes = np.zeros(size, "f4"), without_overlaps(notes)
    speed, release = rng.uniform(4.8, 6.8), rng.uniform(0.03, 0.14) if sustained else rng.uniform(0.02, 0.08)
    for start, end, pitch, velocity in notes:
        nearest = np.argmin(np.abs(pitches - pitch + rng.normal(0, 0.7)))
        samples, rise, skip, glide = recordings[nearest], attack * rng.uniform(0.5, 1.5), 0, 0.0
        before = notes[
            (np.abs(notes[:, 1] - start) < 0.08) & (notes[:, 2] != pitch) & (notes[:, 0] < start), 2
        ]
        if len(before) and rng.random() < legato:
            rise, skip = max(min(rise, 0.15), rng.uniform(0.02, 0.07)), min(RATE, len(samples) // 4)
            glide = np.clip(before[0] - pitch, -2, 2) * rng.uniform(0, 1) * (vibrato > 0)
        step = 2 * 2 ** ((pitch - pitches[nearest] + rng.normal(0, detune)) / 12)
        gain = (velocity / 100) ** 1.5 / (samples[: RATE * (1 + sustained)].std() + 1e-6)
        swell, shape = rng.normal(0, 0.35) * sustained, (vibrato * rng.uniform(0.5, 1.3), speed, glide)
        times = max(start - 0.2 * rise, 0), end, rise, release
        _add_note(out, samples, skip, step, gain, swell, sustained, *shape, *times)
    return out


def piano_part(layers, notes, size, rng):
    """`layers` are folders from soft to loud. A key thumps before its tone, the softer the earlier."""
    out, thump = np.zeros(size, "f4"), np.exp(rng.normal(-1, 0.8))
    curve, release = rng.uniform(0, 0.9), rng.uniform(0.04, 0.12)
    tuning = rng.normal(0, 0.025, 128)
    for start, end, pitch, velocity in without_overlaps(notes):
        pitches, recordings = recorded_notes(layers[min(int(velocity / 128 * len(layers)), len(layers) - 1)])
        nearest = np.argmin(np.abs(pitches - pitch))
        step = 2 * 2 ** ((pitch - pitches[nearest] + tuning[int(pitch)]) / 12)
        gain = (velocity / 100) ** (curve + 1.2 * (len(layers) == 1))
        end = end + 1 if pitch > 88 else end  # these strings have no dampers
        _add_note(
            out, recordings[nearest], 0, step, gain, 0.0, False, 0.0, 0.0, 0.0, start, end, 0.0, release
        )
    level = out.std()
    knocks = notes[:, 0] - np.interp(notes[:, 3], [15, 40, 90], [0.08, 0.04, 0.015])
    # And dampers.
    for at in (np.r_[knocks, np.unique(notes[:, 1])[::2]] * RATE).astype(int).clip(max=size - 1):
        time = np.arange(400)
        knock = np.convolve(rng.standard_normal(411), np.hanning(12), "valid") * np.exp(-time / 90)
        out[max(at, 0) :][:400] += (0.04 * thump * level * knock)[: size - max(at, 0)]
    return out


@numba.njit(cache=True)
def _add_note(out, samples, at, step, gain, swell, loops, vibrato, speed, glide, start, end, rise, release):
    """A sustained note that outlasts its recording goes back and forth over the middle of it."""
    position, direction, first = float(at), 1.0, int(start * RATE)
    low, high, rate, level, change = 0.25 * len(samples), 0.7 * len(samples), step, 0.0, 0.0
    for index in range(min(int((end - start + 5 * release) * RATE), len(out) - first)):
        if index % 16 == 0:
            time = (index + 16) / RATE
            bend = vibrato * min(time / 0.2, 1) * np.sin(6.283 * speed * time) + glide * np.exp(-time / 0.03)
            shape = min(time / (rise + 1e-4), 1) ** 1.5 * np.exp(-max(time - (end - start), 0) / release)
            rate, change = step * 2 ** (bend / 12), (gain * shape * np.exp(swell * min(time, 2)) - level) / 16
        whole, level = int(position), level + change
        if whole + 1 >= len(samples):
            break
        out[first + index] += level * (
            samples[whole] + (position - whole) * (samples[whole + 1] - samples[whole])
        )
        if loops and (position > high if direction > 0 else position < low):
            direction = -direction
        position += direction * rate
