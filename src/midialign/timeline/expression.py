"""A performance beat by beat: when each comes, how fast, and how loud."""

from collections import Counter

import numpy as np

from midialign.audio.decode import Recording
from midialign.timeline.alignment import Alignment
from midialign.timeline.summary import beat_tempi

EXPRESSION = np.dtype(
    [
        ("bar", "i4"),
        ("beat", "i4"),
        ("playing", "i4"),  # of this beat, from 1
        ("time", "f8"),
        ("tempo", "f8"),  # quarter notes a minute, up to the next beat; NaN if a jump cuts it short
        ("loudness", "f8"),  # the mean power up to the next beat, in decibels against full scale
        ("confidence", "f8"),
        ("place", "f8"),  # printed bars from the start of the score, with the fraction
    ]
)


def expression_of(result: Alignment, recording: Recording | None = None) -> np.ndarray:
    """EXPRESSION rows, from the first note's beat to the last's. Without the `recording`, loudness is NaN."""
    beats, notes = result.beats, result.notes
    beats = beats[
        (beats["end"] > notes["start"][:1].sum() + 1e-3) & (beats["start"] < notes["start"][-1:].sum() + 1e-3)
    ]
    rows = np.zeros(len(beats), EXPRESSION)
    rows["bar"], rows["beat"], rows["time"] = beats["bar"], beats["beat"].round(), beats["start"]
    rows["confidence"], rows["place"] = beats["confidence"], printed_places(result, beats["midi_start"])
    tempi, counts = beat_tempi(result), Counter[float]()
    for row, end in zip(rows, beats["end"], strict=True):
        counts[place := round(row["place"], 4)] += 1
        row["playing"], row["tempo"], row["loudness"] = counts[place], tempi.get(row["time"], np.nan), np.nan
        if recording and len(
            sound := recording.samples[int(row["time"] * recording.rate) : int(end * recording.rate)]
        ):
            row["loudness"] = 10 * np.log10(sound @ sound / len(sound) + 1e-12)
    return rows


def printed_places(result: Alignment, midi_times: np.ndarray) -> np.ndarray:
    grid = result.score.beats
    bars = grid.bar_indices(midi_times)
    return grid.bar_places[bars] + ((midi_times - grid.bar_times[bars]) / np.diff(grid.bar_times)[bars]).clip(
        0, 1
    )
