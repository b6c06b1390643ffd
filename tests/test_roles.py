"""Only pitches are transposed."""

import mido
import numpy as np
import pytest
from results import result_of, segment
from retimed import compose, control, meta, note

from midialign.features.templates import Templates
from midialign.midi.score import Score

TUNE = [64, 67, 72, 69, 65, 62, 60, 71]
BEAT = [(36, 42), (42,), (38, 42), (42,)] * 2


def part(keys, channel=0, name="", length=400):
    chords = [each if isinstance(each, tuple) else (each,) for each in keys]
    notes = [
        e
        for beat, chord in enumerate(chords)
        for key in chord
        for e in note(480 * beat, length, key, channel)
    ]
    return [meta(0, "track_name", name=name), *notes]


def sysex(*data):
    return [(0, mido.Message("sysex", data=data))]


def moves(*tracks):
    """For each track, the distinct steps by which its notes move when the recording is a tone higher."""
    score = compose(*tracks)
    result = result_of(score, segment(0, 4, 0), transposition=2)
    steps = Score.of(result.retimed(), "").notes["pitch"] - score.notes["pitch"]
    assert (result.notes["pitch"] - score.notes["pitch"]).tolist() == steps.tolist()
    return [sorted(set(steps[score.notes["track"] == track].tolist())) for track in range(len(tracks))]


@pytest.mark.parametrize(
    ("track", "steps"),
    [
        (part(TUNE) + part([0, 1, 2]), [0, 2]),
        (part(TUNE) + part([24, 25], length=30), [0, 2]),
        (part(TUNE) + part([24, 31]), [2]),
        (part(BEAT), [0]),
        (part([36, 38, 42, 40, 36, 35, 38, 42]), [2]),
        (part([36, 38, 36, 38], name="Drums"), [0]),
        (part(TUNE, name="Steel drums"), [2]),
        ([control(0, 0, 127, 10), *part([36, 38, 36, 38], 10)], [0]),
        ([control(0, 0, 127, 10), *part(TUNE, 10)], [2]),
        ([control(0, 0, 121, 9), *part(TUNE, 9)], [2]),
        ([control(0, 101, 0), control(0, 100, 6), control(0, 6, 15), *part(TUNE, 9)], [2]),
        ([control(0, 101, 0), control(0, 100, 6), control(0, 6, 7), *part(TUNE, 9)], [0]),
        ([(0, mido.Message("program_change", program=126)), *part(TUNE)], [0]),
    ],
    ids=[
        *("key switches", "tapped key switches", "a piano's bass", "drums", "a bass on the drums' keys"),
        *(
            "named drums",
            "a tune",
            "XG's drum bank",
            "an MT-32 bank",
            "GM2",
            "MPE",
            "outside MPE",
            "applause",
        ),
    ],
)
def test_what_moves(track, steps):
    assert moves(track) == [steps]


def test_in_a_game_chart_only_the_sung_notes_move():
    vocals = part(TUNE, name="PART VOCALS") + part([105])[1:]
    assert moves(part([96, 97, 84], name="PART GUITAR"), vocals, part([12], name="BEAT")) == [
        [0],
        [0, 2],
        [0],
    ]


@pytest.mark.parametrize(
    "message",
    [
        sysex(0x41, 0x10, 0x42, 0x12, 0x40, 0, 5, 66, 0x79),
        sysex(0x41, 0x10, 0x42, 0x12, 0x40, 0x11, 0x16, 66, 0x57),
        sysex(0x43, 0x10, 0x4C, 0, 0, 6, 66),
        sysex(0x43, 0x10, 0x4C, 8, 0, 8, 66),
    ],
    ids=["GS master", "GS part", "XG master", "XG part"],
)
def test_key_shift_messages_count(message):
    notes = compose(message, part(TUNE), part(BEAT, 9)).notes
    assert np.array_equal(notes["bend"], 2 * notes["pitched"])


def test_notes_that_swell_from_silence_are_listened_for():
    swells = [
        control(480 * beat + later, 11, level) for beat in range(8) for later, level in ((0, 0), (9, 127))
    ]
    assert Templates.of(compose(swells, part(TUNE), part(TUNE, 1), part(TUNE, 2)).notes).weights.min() == 1
