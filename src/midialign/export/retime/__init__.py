"""Write a score again along a time map, so that it plays in time with a recording.

The bars and the events are laid out separately. The bars and their tempo follow the map's beats
closely; each event then takes the tick that this tempo puts at its exact time.
"""

import numpy as np

from midialign.errors import MidialignError
from midialign.export.retime.arrange import arrange
from midialign.export.retime.bars import lay_out_bars
from midialign.export.retime.conductor import conductor_events
from midialign.export.retime.source import Source
from midialign.export.retime.tempo import fit_tempo
from midialign.midi.events import MidiFile
from midialign.timeline.placement import Placement


def retime(placement: Placement, *, keep_key: bool = False) -> MidiFile:
    """The score as the recording plays it: in its time and, unless `keep_key`, in its keys."""
    score, segments = placement.score, placement.segments
    if not segments:
        raise MidialignError(f"no part of {score.name} was found in the recording, so it cannot be retimed")
    source = Source(score)
    grid = lay_out_bars(placement, exact_times=source.key_change_times())
    tempo = fit_tempo(grid, score.tempo.ticks_per_quarter, placement.times(len(segments) - 1, source.end))
    opening, music = arrange(
        source, placement, tempo, [0 if keep_key else each.transposition for each in segments]
    )
    events = np.concatenate([opening, conductor_events(source, grid, tempo), music], dtype=opening.dtype)
    events = events[np.lexsort((events["tick"], events["track"]))]
    return MidiFile(events, bytes(source.payloads), int(tempo.ticks_per_quarter), min(score.file.format, 1))
