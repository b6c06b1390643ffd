"""Make the example pair: Petzold's Minuet in G (about 1720), strictly in time and as someone might play it.

python -m examples.make_minuet
"""

from pathlib import Path

import mido
import numpy as np
import pretty_midi

from tests import music

# A bar between strokes. A note lasts a quaver for each dash after it, and one for itself.
RIGHT = """
D5- G4 A4 B4 C5 | D5- G4- G4- | E5- C5 D5 E5 F#5 | G5- G4- G4- | C5- D5 C5 B4 A4 | B4- C5 B4 A4 G4 |
F#4- G4 A4 B4 G4 | A4----- | D5- G4 A4 B4 C5 | D5- G4- G4- | E5- C5 D5 E5 F#5 | G5- G4- G4- |
C5- D5 C5 B4 A4 | B4- C5 B4 A4 G4 | A4- B4 A4 G4 F#4 | G4----- |
B5- G5 A5 B5 G5 | A5- D5 E5 F#5 D5 | G5- E5 F#5 G5 D5 | C#5- B4 C#5 A4- | A4 B4 C#5 D5 E5 F#5 |
G5- F#5- E5- | F#5- A4- C#5- | D5----- | D5- G4 F#4 G4- | E5- G4 F#4 G4- | D5- C5- B4- |
A4 G4 F#4 G4 A4- | D4 E4 F#4 G4 A4 B4 | C5- B4- A4- | B4 D5 G4- F#4- | G4-----
"""
LEFT = """
G3--- A3- | B3----- | C4----- | B3----- | A3----- | G3----- | D4- B3- G3- | D4- D3 C4 B3 A3 |
B3--- A3- | G3- B3- G3- | C4----- | B3- C4 B3 A3 G3 | A3--- F#3- | G3--- B3- | C4- D4- D3- | G3--- G2- |
G3----- | F#3----- | E3- G3- E3- | A3--- A2- | A3----- | B3- D4- C#4- | D4- F#3- A3- | D4- D3- C4- |
B3- D4- B3- | C4- E4- C4- | B3- A3- G3- | D4----- | D3--- F#3- | E3- G3- F#3- | G3- B2- D3- | G3- D3- G2-
"""
QUAVER, BAR = 0.25, 1.5  # seconds, as written


def hand(text, channel, velocity):
    words = text.replace("|", " ").split()
    ends = QUAVER * np.cumsum([1 + word.count("-") for word in words])
    pitches = [pretty_midi.note_name_to_number(word.rstrip("-")) for word in words]
    return np.c_[np.r_[0, ends[:-1]], ends - 0.02, pitches, np.full((len(words), 2), [velocity, channel])]


def phrased(first_bar, last_bar, at):
    """A passage that presses on through each eight bars, and holds back at their end."""
    midi = np.arange((first_bar - 1) * BAR, last_bar * BAR + 0.01, 0.05)
    phase = midi[:-1] / (8 * BAR) % 1
    ending = np.clip(midi[:-1] / BAR - 30, 0, 2) / 2
    stretch = 1.1 - 0.16 * np.sin(np.pi * phase) + 0.35 * phase**10 + 0.4 * ending**2
    return midi, at + np.r_[0, np.cumsum(0.05 * stretch)]


if __name__ == "__main__":
    folder, notes = Path(__file__).parent, np.vstack([hand(RIGHT, 0, 90), hand(LEFT, 1, 68)])
    file = mido.MidiFile(music.write_midi(folder / "minuet.mid", notes))
    file.tracks[0][:0] = [
        mido.MetaMessage("time_signature", numerator=3),
        mido.MetaMessage("key_signature", key="G"),
    ]
    for track, name in zip(file.tracks, ["Minuet in G", "Right hand", "Left hand"], strict=True):
        track.name = name
    file.save(folder / "minuet.mid")

    first_time = phrased(1, 16, 1.5)
    played, _ = music.perform(notes, first_time, phrased(1, 32, first_time[1][-1]))
    played[:, 3] *= np.random.default_rng(0).uniform(0.8, 1.1, len(played))
    music.write_audio(folder / "minuet.mp3", music.sound(played, transposition=0.08), codec="libmp3lame")
