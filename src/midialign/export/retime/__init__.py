"""Write a score again along a time map, so that it plays in time with a recording.

The bars and the events are laid out separately. The bars and their tempo follow the map's beats
closely; each event then takes the tick that this tempo puts at its exact time.
"""

from dataclasses import replace

import numpy as np

from midialign.errors import MidialignError
from midialign.export.retime.arrange import arrange
from midialign.export.retime.bars import lay_out_bars
from midialign.export.retime.conductor import conductor_events
from midialign.export.retime.source import Source
from midialign.export.retime.tempo import fit_tempo
from midialign.midi.events import EVENT, KEY_SIGNATURE, META, MidiFile
from midialign.midi.key import likeliest_signature
from midialign.midi.score import Score
from midialign.timeline.placement import Placement


def retime(placement: Placement, *, keep_key: bool = False) -> MidiFile:
    """The score as the recording plays it: in its time and, unless `keep_key`, in its keys."""
    score, segments = placement.score, placement.segments
    if not segments:
        raise MidialignError(f"no part of {score.name} was found in the recording, so it cannot be retimed")
    transpositions = [0 if keep_key else each.transposition for each in segments]
    source = Source(_with_key_signature(score) if len(set(transpositions)) > 1 else score)
    grid = lay_out_bars(placement, exact_times=source.key_change_times())
    tempo = fit_tempo(grid, score.tempo.ticks_per_quarter, placement.times(len(segments) - 1, source.end))
    opening, music = arrange(source, placement, tempo, transpositions)
    events = np.concatenate([opening, conductor_events(source, grid, tempo), music], dtype=opening.dtype)
    events = events[np.lexsort((events["tick"], events["track"]))]
    return MidiFile(events, bytes(source.payloads), int(tempo.ticks_per_quarter), min(score.file.format, 1))


def _with_key_signature(score: Score) -> Score:
    """A change of key can be written only into a file that states its key, so give it one if it has none."""
    file = score.file
    if len(file.metas(KEY_SIGNATURE)):
        return score
    event = np.array([(0, len(file.payloads), 2, 0, META, KEY_SIGNATURE, 0)], EVENT)
    events = np.concatenate([event, file.events], dtype=EVENT)
    payloads = file.payloads + likeliest_signature(score.notes)
    return Score.of(replace(file, events=events, payloads=payloads), score.name)
