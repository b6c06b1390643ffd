"""Notation that the tests make: MusicXML of rows like those of music.song, or from short texts."""

import numpy as np

STEPS = [
    ("C", 0),
    ("C", 1),
    ("D", 0),
    ("E", -1),
    ("E", 0),
    ("F", 0),
    ("F", 1),
    ("G", 0),
    ("A", -1),
    ("A", 0),
    ("B", -1),
    ("B", 0),
]
TYPES = {1: "16th", 2: "eighth", 4: "quarter", 8: "half", 16: "whole"}
FORWARD = '<barline location="left"><repeat direction="forward"/></barline>'
BACKWARD = '<barline location="right"><repeat direction="backward"/></barline>'


def note(pitch, sixteenths=4, *, before="", after="", words=()):
    """`pitch` is a MIDI number, or None for a rest. `words` has a syllable for each verse."""
    step, alter = STEPS[(pitch or 0) % 12]
    head = (
        f"<pitch><step>{step}</step><alter>{alter}</alter><octave>{(pitch or 0) // 12 - 1}</octave></pitch>"
    )
    length = "" if "grace" in before else f"<duration>{sixteenths}</duration>"
    for verse, text in enumerate(words, 1):
        kind = "begin" if text.endswith("-") else "single"
        after += f'<lyric number="{verse}"><syllabic>{kind}</syllabic><text>{text.rstrip("-")}</text></lyric>'
    head = "<rest/>" if pitch is None else head
    return f"<note>{before}{head}{length}<type>{TYPES[sixteenths]}</type>{after}</note>"


def words(text):
    return f"<direction><direction-type><words>{text}</words></direction-type></direction>"


def ending(number, inside, *, repeats):
    close = '<repeat direction="backward"/>' * repeats
    return (
        f'<barline location="left"><ending number="{number}" type="start"/></barline>{inside}'
        f'<barline location="right"><ending number="{number}" type="stop"/>{close}</barline>'
    )


def musicxml(*parts, first=1, attributes=(), tempo=120):
    """Each part lists the contents of its bars, in 4/4. `attributes` has more for each part's first."""
    names = "".join(
        f'<score-part id="P{at}"><part-name>Part {at}</part-name></score-part>' for at in range(len(parts))
    )
    body = ""
    for at, bars in enumerate(parts):
        opening = (
            "<attributes><divisions>4</divisions><key><fifths>0</fifths></key>"
            "<time><beats>4</beats><beat-type>4</beat-type></time>"
            f"{''.join(attributes[at : at + 1])}</attributes>"
        )
        opening += f'<sound tempo="{tempo}"/>' * bool(tempo and not at)
        body += f'<part id="P{at}">'
        body += "".join(
            f'<measure number="{first + n}">{opening * (not n)}{bar}</measure>' for n, bar in enumerate(bars)
        )
        body += "</part>"
    return f'<?xml version="1.0"?><score-partwise><part-list>{names}</part-list>{body}</score-partwise>'


def duet(seed, bars, verses=()):
    """The bars of a tune in quarters over a bass in halves.

    Each verse's syllables count on from its letter.
    """
    rng, scale = np.random.default_rng(seed), np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])
    tune = [
        "".join(
            note(int(64 + rng.choice(scale)), words=[f"{letter}{4 * bar + beat}" for letter in verses])
            for beat in range(4)
        )
        for bar in range(bars)
    ]
    return tune, ["".join(note(int(40 + rng.choice(scale)), 8) for _ in range(2)) for _ in range(bars)]


def rows_of(score):
    """A Score's notes as rows for music.perform."""
    notes = score.notes
    return np.c_[notes["start"], notes["end"] - 0.03, notes["pitch"], notes["velocity"], 0 * notes["pitch"]]
