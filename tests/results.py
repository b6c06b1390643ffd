"""Results with a known time map, for the tests of what is made from a result."""

from dataclasses import replace

import music
import numpy as np

import midialign
from midialign import Result, Segment


def segment(start, stop, at, pace=1.0, doubtful=(0, 0)):
    """A steady passage, whose confidence is low between the `doubtful` MIDI times."""
    midi = np.linspace(start, stop, round(4 * (stop - start)) + 1)
    low = (midi >= doubtful[0]) & (midi < doubtful[1])
    return Segment(midi, at + pace * (midi - start), np.where(low, 0.1, 0.9))


def result_of(score, *segments, **fields):
    usual = {
        "confidence": 0.9,
        "verdict": "match",
        "audio_coverage": 1.0,
        "midi_coverage": 1.0,
        "method": "default",
    }
    usual["audio_duration"] = segments[-1].audio_times[-1] + 1 if segments else 5.0
    semitones = fields.pop("transposition", 0)
    segments = tuple(replace(each, transposition=semitones or each.transposition) for each in segments)
    return Result(score=score, segments=segments, **usual | fields)


def performed(folder):
    """Eight bars, played two semitones up after 3 s as bars 1-4, 1-2 and 7-8. Bar 3 is doubtful."""
    notes = music.song(bars=8)
    segments = segment(0, 8, 3, 1.25, doubtful=(4, 6)), segment(0, 4, 13, 1.25), segment(12, 16, 18, 1.25)
    played, _ = music.perform(notes, *((each.midi_times, each.audio_times) for each in segments))
    samples = music.sound(played, transposition=2)
    return result_of(
        midialign.read_midi(music.write_midi(folder / "song.mid", notes)),
        *segments,
        transposition=2,
        audio_duration=len(samples) / music.RATE,
        recording=music.write_audio(folder / "take.wav", samples),
    )
