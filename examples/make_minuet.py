"""Make the examples: Petzold's Minuet in G (about 1720), as MIDI, as a score and as someone might play it.

python -m examples.make_minuet
"""

from pathlib import Path

import mido
import numpy as np
import pretty_midi

from tests import music, scores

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
TYPES = {
    1: "<type>eighth</type>",
    2: "<type>quarter</type>",
    4: "<type>half</type>",
    6: "<type>half</type><dot/>",
}
SYLLABLES = dict(zip("GABCDEF", ["do", "re", "mi", "fa", "sol", "la", "ti"], strict=True))


def hand(text, channel, velocity):
    words = text.replace("|", " ").split()
    ends = QUAVER * np.cumsum([1 + word.count("-") for word in words])
    pitches = [pretty_midi.note_name_to_number(word.rstrip("-")) for word in words]
    return np.c_[np.r_[0, ends[:-1]], ends - 0.02, pitches, np.full((len(words), 2), [velocity, channel])]


def measures(text, staff):
    """Each bar's notes as MusicXML. The tune is sung to the names of its notes, in two verses."""
    for bar in text.split("|"):
        notes = ""
        for word in bar.split():
            letter, sharp, quavers = word[0], "#" in word, 1 + word.count("-")
            pitch = f"<step>{letter}</step><alter>{int(sharp)}</alter><octave>{word.rstrip('-')[-1]}</octave>"
            notes += f"<note><pitch>{pitch}</pitch><duration>{quavers}</duration><voice>{staff}</voice>"
            notes += f"{TYPES[quavers]}{'<accidental>sharp</accidental>' * (sharp and letter == 'C')}"
            notes += f"<staff>{staff}</staff>"
            for verse, name in enumerate([SYLLABLES[letter], letter] * (staff == 1), 1):
                notes += f'<lyric number="{verse}"><text>{name}</text></lyric>'
            notes += "</note>"
        yield notes


def score():
    opening = (
        "<attributes><divisions>2</divisions><key><fifths>1</fifths></key>"
        "<time><beats>3</beats><beat-type>4</beat-type></time><staves>2</staves>"
        '<clef number="1"><sign>G</sign><line>2</line></clef>'
        '<clef number="2"><sign>F</sign><line>4</line></clef></attributes><sound tempo="120"/>'
    )
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<score-partwise version="3.1">']
    lines.append('<part-list><score-part id="P"><part-name>Piano</part-name></score-part></part-list>')
    lines.append('<part id="P">')
    for number, (right, left) in enumerate(zip(measures(RIGHT, 1), measures(LEFT, 2), strict=True), 1):
        before = opening * (number == 1) + scores.FORWARD * (number == 17)
        inside = f"{right}<backup><duration>6</duration></backup>{left}{scores.BACKWARD * (number % 16 == 0)}"
        lines.append(f'<measure number="{number}">{before}{inside}</measure>')
    return "\n".join([*lines, "</part>", "</score-partwise>", ""])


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
    (folder / "minuet.musicxml").write_text(score())

    first_time = phrased(1, 16, 1.5)
    played, _ = music.perform(notes, first_time, phrased(1, 32, first_time[1][-1]))
    played[:, 3] *= np.random.default_rng(0).uniform(0.8, 1.1, len(played))
    music.write_audio(folder / "minuet.mp3", music.sound(played, transposition=0.08), codec="libmp3lame")
