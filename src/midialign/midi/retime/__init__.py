"""Write a score again along a time map, so that it plays in time with a recording.

The bars and the events are laid out separately. The bars and their tempo follow the map's beats
closely; each event then takes the tick that this tempo puts at its exact time.
"""

from collections.abc import Iterable

import numpy as np

from midialign.errors import MidialignError
from midialign.midi.events import MidiFile
from midialign.midi.retime.arrange import arrange
from midialign.midi.retime.bars import lay_out_bars
from midialign.midi.retime.conductor import conductor_events
from midialign.midi.retime.passages import passages_of
from midialign.midi.retime.source import Source
from midialign.midi.retime.tempo import fit_tempo
from midialign.midi.score import Score


def retime(
    score: Score,
    time_map: Iterable[tuple[np.ndarray, np.ndarray]],
    *,
    transposition: int = 0,
    audio_duration: float = np.inf,
) -> MidiFile:
    """The score as the recording plays it.

    `time_map` has the rising MIDI times and recording times of each passage, in the order played.
    The last notes may ring on past the end of the map, but not past `audio_duration`.
    """
    passages = passages_of(score, time_map, audio_duration)
    if not passages:
        raise MidialignError(f"no part of {score.name} was found in the recording, so it cannot be retimed")
    source = Source(score, transposition)
    grid = lay_out_bars(score, passages, exact_times=source.key_change_times())
    tempo = fit_tempo(grid, score.tempo.ticks_per_quarter, passages[-1].to_audio(source.end))
    opening, music = arrange(source, passages, tempo)
    events = np.concatenate([opening, conductor_events(source, grid, tempo), music], dtype=opening.dtype)
    events = events[np.lexsort((events["tick"], events["track"]))]
    return MidiFile(events, bytes(source.payloads), int(tempo.ticks_per_quarter), min(score.file.format, 1))
