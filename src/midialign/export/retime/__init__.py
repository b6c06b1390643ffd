"""Write a score again along a time map, so that it plays in time with a recording.

The bars and the events are laid out separately. The bars and their tempo follow the map's beats
closely; each event then takes the tick that this tempo puts at its exact time. On the grid, it is the
other way round: each event keeps its written place, and the tempo follows the notes.
"""

from dataclasses import replace

import numpy as np

from midialign.errors import MidialignError
from midialign.export.retime.arrange import arrange
from midialign.export.retime.bars import lay_out_bars, written_bars
from midialign.export.retime.conductor import conductor_events
from midialign.export.retime.positions import ticks_by_place, ticks_by_time, written_quarters
from midialign.export.retime.source import Source
from midialign.export.retime.tempo import fit_tempo, fit_written_tempo
from midialign.midi.events import EVENT, KEY_SIGNATURE, META, MidiFile
from midialign.midi.key import likeliest_signature
from midialign.midi.score import Score
from midialign.timeline.placement import Placement


def retime(placement: Placement, *, keep_key: bool = False, grid: bool = False) -> MidiFile:
    """The score as the recording plays it: in its time and, unless `keep_key`, in its keys."""
    score, segments = placement.score, placement.segments
    if not segments:
        raise MidialignError(f"no part of {score.name} was found in the recording, so it cannot be retimed")
    transpositions = [0 if keep_key else each.transposition for each in segments]
    source = Source(_with_key_signature(score) if len(set(transpositions)) > 1 else score)
    limits = score.tempo.ticks_per_quarter, placement.times(len(segments) - 1, source.end)
    if grid:
        bars, notes = written_bars(placement), placement.notes
        quarters = [
            written_quarters(placement, bars, at, notes["midi_start"][notes["passage"] == at])
            for at in range(len(segments))
        ]
        tempo = fit_written_tempo(bars, np.concatenate(quarters), notes["start"], *limits)
        ticks = ticks_by_place(placement, bars, tempo)
    else:
        bars = lay_out_bars(placement, exact_times=source.key_change_times())
        tempo = fit_tempo(bars, *limits)
        ticks = ticks_by_time(placement, tempo)
    opening, music = arrange(source, placement, tempo, ticks, transpositions)
    events = np.concatenate([opening, conductor_events(source, bars, tempo), music], dtype=opening.dtype)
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
