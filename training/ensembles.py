"""An excerpt of a MIDI file, rearranged at random for a band, a piano, an orchestra, a choir or an organ."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from effects import amplified
from instruments import font_part, piano_part, recorded_notes, sampled_part
from modelled_piano import modelled_piano
from singer import sing

from midialign.features.grid import RATE

BOWED = {"violin": 40, "cello": 42, "contrabass": 43}
BLOWN = {
    "flute": 73,
    "clarinet": 71,
    "bassoon": 70,
    "french-horn": 60,
    "trumpet": 56,
    "trombone": 57,
    "saxophone": 65,
}
# For a range of General MIDI programs, the recorded instruments that may stand in.
STAND_INS = {
    range(8, 16): ["xylophone", "harp"],
    range(16, 24): ["organ", "harmonium"],
    range(24, 26): ["guitar-nylon", "guitar-acoustic"],
    range(26, 32): ["guitar-electric"],
    range(32, 38): ["bass-electric"],
    range(40, 52): list(BOWED),
    range(56, 80): list(BLOWN),
}
SUSTAINED = [21, 22, 40, 40, 41, 42, 43, 48, 48, 49, 49, 52, 53, 56, 57, 60, 64, 65, 66, 68, 70, 71, 73]
KITS = [0, 0, 0, 8, 16, 24, 25, 32, 40]


@dataclass(frozen=True)
class Sounds:
    fonts: list[str]
    kits: list[str]  # fonts with only drums
    samples: Path | None  # holds the folders tonejs-instrument-NAME-* and @audio-samples/piano-velocityN
    speakers: list[dict]

    def folder(self, name):
        return next(self.samples.glob(f"tonejs-instrument-{name}-*"))

    def piano_layers(self):
        return [self.samples / f"@audio-samples/piano-velocity{number}" for number in range(1, 17)]


class Stem(NamedTuple):
    samples: np.ndarray
    notes: np.ndarray
    program: int | None  # None for drums
    level: float = 1.0


class Player:
    """Plays the parts of one clip."""

    def __init__(self, sounds, size, rng):
        self.sounds, self.size, self.rng = sounds, size, rng

    def excerpt(self, score, slowest=1.4, fastest=0.75):
        """(part, notes) for the parts that sound, in a random order, key and tempo."""
        rng, notes, seconds = self.rng, score.notes, self.size / RATE
        pace, key = np.exp(rng.uniform(np.log(fastest), np.log(slowest))), rng.integers(-6, 7)
        origin = rng.choice(notes["start"]) - rng.uniform(0.1, 0.5) / pace
        starts, ends = (notes["start"] - origin) * pace, (notes["release"] - origin) * pace
        inside = (
            (starts > 0.08) & (starts < seconds - 0.4) & ~notes["silent"] & (notes["pitched"] | notes["drum"])
        )
        looseness, parts = rng.choice([0.002, 0.006, 0.012, 0.025]), []
        for index in rng.permutation(np.unique(notes["part"][inside]))[:12]:
            rows, part = inside & (notes["part"] == index), score.parts[index]
            start = np.maximum(starts[rows] + looseness * rng.standard_normal(rows.sum()), 0.02)
            loudness = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.15, rows.sum()))
            velocity = np.clip(notes["velocity"][rows] * loudness, 25, 127)
            pitch = np.clip(notes["pitch"][rows] + key * (not part.drum), 21, 108)
            parts.append(
                (part, np.c_[start, np.clip(ends[rows], start + 0.04, seconds - 0.1), pitch, velocity])
            )
        return parts

    def band(self, score):
        rng, keep, stems = self.rng, self.rng.choice([1, 1, 0.8, 0.5, 0.3]), []
        parts = self.excerpt(score)
        tunes = [notes for part, notes in parts if not part.drum and 55 < np.median(notes[:, 2]) < 85]
        tune = max(tunes, key=lambda notes: len(line_of(notes)) / (len(notes) + 5), default=None)
        for part, notes in parts:
            if notes is tune and rng.random() < 0.6:
                stems += self.lead_singer(notes, level=2.2)
            elif part.drum:
                font = rng.choice([*self.sounds.fonts, *self.sounds.kits])
                if rng.random() < keep or not stems:
                    sound = font_part(font, rng.choice(KITS), notes, self.size, rng, drum=True)
                    stems.append(Stem(sound, notes, None, 1.3))
            elif rng.random() < keep or not stems:
                program = rng.choice([part.program + rng.integers(-3, 4), rng.integers(112)], p=[0.88, 0.12])
                stems.append(self.instrument(int(np.clip(program, 0, 111)), notes))
        return stems

    def song(self, score):
        """A singer with a guitar or a piano, or alone."""
        rng, parts = self.rng, self.pitched(score, 1.8)
        stems = self.lead_singer(parts[0], level=1.3, trained=rng.random() < 0.5)
        if parts[1:] and rng.random() < 0.85:
            stems.append(self.instrument(rng.choice([0, 0, 24, 25]), merged(parts[1:4])))
        return stems

    def piano(self, score):
        rng = self.rng
        notes = merged(self.pitched(score, 2.2, 0.45)[: rng.integers(1, 5)])
        if rng.random() < 0.4:  # in octaves
            doubled = line_of(notes, side := rng.choice([-1, 1])) + np.array([0, 0, 12 * side, 0])
            notes = merged([notes, late(doubled[(doubled[:, 2] > 20) & (doubled[:, 2] < 109)], 0.01, rng)])
        notes = ornamented(notes, self.size / RATE, rng)
        dynamics = np.interp(notes[:, 0], np.arange(0, 30, 2), rng.normal(0, 14, 15)) + rng.uniform(28, 85)
        notes[:, 3] = np.clip(
            dynamics + rng.normal(0, rng.uniform(6, 15), len(notes)) + 0.3 * (notes[:, 2] - 60), 10, 125
        )
        lengths = (notes[:, 1] - notes[:, 0]) * np.exp(rng.normal(rng.uniform(-1, 0), 0.3, len(notes))).clip(
            max=1.1
        )
        notes[:, 1] = np.minimum(notes[:, 0] + np.maximum(lengths, 0.03), self.size / RATE - 0.1)
        if rng.random() < 0.65:  # the pedal
            changes = np.cumsum(rng.uniform(0.3, 2.5, 99))
            notes[:, 1] = np.maximum(notes[:, 1], changes[np.searchsorted(changes, notes[:, 0])])
        return [self.instrument(0, notes)]

    def orchestra(self, score):
        """Or a few soloists. A part's chords are shared among instruments, or played by one section."""
        rng, stems = self.rng, []
        players, attack = rng.choice([1, 1, 3]), rng.choice([0, 0.05, 0.1, 0.25])
        names = list(BOWED) if rng.random() < 0.6 else [*BOWED, *BLOWN]
        for notes in self.pitched(score, 3.5)[: rng.integers(1, 6)]:
            notes = legato(line_of(notes, rng.choice([-1, 1]))) if rng.random() < 0.6 else notes
            if len(names) > len(BOWED) and rng.random() < 0.15:
                stems.append(self.instrument(rng.choice([0, 0, 0, 45, 46, 47]), notes))
            elif self.sounds.samples and rng.random() < 0.65:
                stems.append(self.section(names, notes, players, attack))
            else:
                stems.append(self.from_font(rng.choice(SUSTAINED), notes, swell=attack * rng.integers(3)))
        return stems

    def choir(self, score):
        rng, stems, parts = self.rng, [], self.pitched(score, 3.0, 1.0)
        lines = [legato(line_of(notes, side, shortest=0.2)) for notes in parts for side in (1, -1)]
        centres, singers = rng.permutation([50, 57, 63, 69]), rng.integers(1, 4)
        for notes, centre in zip(lines[: rng.choice([1, 3, 4, 4])], centres, strict=False):
            notes = folded(notes, centre)
            if rng.random() < 0.2:
                stems.append(self.from_font(rng.choice([52, 53, 54]), notes))
            else:
                sound = sum(self.voice(late(notes, 0.025 * (singers > 1), rng), True) for _ in range(singers))
                stems.append(Stem(sound, notes, 53))
        return stems

    def organ(self, score):
        return [self.instrument(self.rng.choice([19, 19, 20, 21, 16]), merged(self.pitched(score, 2.5)[:3]))]

    def pitched(self, score, *paces):
        return [notes for part, notes in self.excerpt(score, *paces) if not part.drum]

    def voice(self, notes, trained):
        speaker = self.sounds.speakers[self.rng.integers(len(self.sounds.speakers))]
        samples = sing(speaker, notes, self.size, self.rng, trained=trained)
        return samples / (samples.std() + 1e-9)

    def lead_singer(self, notes, level, trained=False):
        """Perhaps doubled, and perhaps with a second voice."""
        rng = self.rng
        notes = folded(legato(line_of(notes, shortest=0.11)), rng.uniform(51, 70))
        notes = line_of(late(notes, rng.uniform(0, 0.03), rng), shortest=0.08)
        sound = self.voice(notes, trained)
        if not trained and rng.random() < 0.2:
            sound += 0.7 * self.voice(late(notes, 0.012, rng), False)
        stems = [Stem(sound, notes, 53, level)]
        if rng.random() < 0.2:
            second = notes + np.array([0, 0, rng.choice([-5, -4, -3, 3, 4]), 0])
            stems.append(Stem(self.voice(late(second, 0.012, rng), trained), second, 53, 0.6 * level))
        return stems

    def instrument(self, program, notes):
        rng, sounds = self.rng, self.sounds
        names = next((names for programs, names in STAND_INS.items() if program in programs), None)
        if 24 <= program < 32 and rng.random() < 0.6:
            notes = strummed(notes, rng.uniform(0.002, 0.014), rng)
        if program < 4 and rng.random() < 0.3:
            return Stem(modelled_piano(notes, self.size, rng), notes, 0)
        if sounds.samples and program < 4 and rng.random() < 0.55:
            layers = sounds.piano_layers() if rng.random() < 0.7 else [sounds.folder("piano")]
            return Stem(piano_part(layers, notes, self.size, rng), notes, 0)
        if not (sounds.samples and names and rng.random() < 0.4):
            return self.from_font(program, notes)
        if program >= 40:
            return self.section(names, notes, 1 + 2 * (48 <= program < 52), rng.choice([0, 0.05, 0.15]))
        name = rng.choice(names)
        sound = sampled_part(sounds.folder(name), notes, self.size, rng, sustained=16 <= program < 24)
        return Stem(amplified(sound, rng) if 27 <= program < 32 else sound, notes, program)

    def section(self, names, notes, players, attack):
        rng, pitch = self.rng, np.median(notes[:, 2])
        middles = [np.median(recorded_notes(self.sounds.folder(name))[0]) for name in names]
        name = names[np.argmin(np.abs(middles - pitch + rng.normal(0, 6, len(names))))]
        style = {"attack": attack, "legato": rng.uniform(0.2, 1), "detune": rng.uniform(0.04, 0.14)}
        style["vibrato"] = rng.uniform(0, 0.35) * (name in BOWED or rng.random() < 0.3)
        sound = sum(
            sampled_part(
                self.sounds.folder(name),
                late(notes, 0.02 * (players > 1), rng),
                self.size,
                rng,
                sustained=True,
                **style,
            )
            for _ in range(players)
        )
        return Stem(sound, notes, (BOWED | BLOWN)[name])

    def from_font(self, program, notes, swell=0.0):
        rng = self.rng
        waver = rng.uniform(0.01, 0.3) * (program in SUSTAINED and rng.random() < 0.5)
        font = rng.choice(self.sounds.fonts)
        return Stem(font_part(font, program, notes, self.size, rng, waver=waver, swell=swell), notes, program)


def merged(parts):
    """One part with the notes of several, and no note twice."""
    notes = np.vstack(parts)
    notes = notes[np.lexsort((notes[:, 0], notes[:, 2]))]
    return notes[(np.diff(notes[:, 0], prepend=-1) > 0.07) | (np.diff(notes[:, 2], prepend=-1) != 0)]


def line_of(notes, side=1, shortest=0.07):
    """One note at a time: the highest of each chord, or for `side` -1 the lowest."""
    line = []
    for note in notes[np.argsort(notes[:, 0])]:
        if not line or note[0] - line[-1][0] > shortest:
            line.append(note.copy())
        elif side * (note[2] - line[-1][2]) > 0:
            line[-1][1:] = note[1:]
    line = np.array(line)
    line[:-1, 1] = np.minimum(line[:-1, 1], line[1:, 0])
    return line


def legato(line):
    line[:-1, 1] = np.where(line[1:, 0] - line[:-1, 1] < 0.3, line[1:, 0], line[:-1, 1])
    return line


def folded(line, centre):
    """Moved by octaves into the range of a voice."""
    line[:, 2] += 12 * np.round((centre - np.median(line[:, 2])) / 12)
    line[:, 2] += 12 * np.trunc((centre - line[:, 2]) / 12)
    return line


def late(notes, spread, rng):
    """As one of several players has them."""
    shifts = np.maximum(rng.normal(0, spread, len(notes)).clip(-0.035, 0.06), -notes[:, 0])
    return notes + shifts[:, None] * [1, 1, 0, 0]


def strummed(notes, seconds, rng):
    notes = notes[np.argsort(notes[:, 0])]
    for chord in np.split(np.arange(len(notes)), np.flatnonzero(np.diff(notes[:, 0]) > 0.04) + 1):
        order = chord[np.argsort(notes[chord, 2] * rng.choice([1, 1, -1]))]
        notes[order, 0] = notes[chord, 0].min() + seconds * np.arange(len(chord)).clip(0, 6)
    notes[:, 1] = np.maximum(notes[:, 1], notes[:, 0] + 0.04)
    return notes


def ornamented(notes, seconds, rng):
    """With the runs and trills that popular music lacks."""
    scale = np.flatnonzero(np.isin(np.arange(128) % 12, notes[:, 2] % 12) & (np.arange(128) > 30))
    added = [notes]
    for _ in range(rng.choice([0, 0, 1, 3, 6])):
        count, step = rng.integers(4, 30), rng.uniform(0.055, 0.14)
        moves = np.resize([[1], [-1], [1, -1], [2], [2, -1], [3, -2]][rng.integers(6)], count)
        pitches = scale.take(np.searchsorted(scale, rng.uniform(45, 85)) + np.cumsum(moves), mode="clip")
        starts = rng.uniform(0.1, seconds - 1) + step * np.arange(count) + rng.normal(0, 0.006, count)
        run = np.c_[starts, starts + step * rng.uniform(0.6, 1.5), pitches, np.full(count, 70)]
        added.append(run[(starts < seconds - 0.4) & (pitches <= 105)])
    return merged(added)
