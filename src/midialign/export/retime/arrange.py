"""The original's events in the order that the recording plays them, with the state restored at each jump."""

import numpy as np

from midialign.export.retime.positions import Ticks
from midialign.export.retime.source import Message, Source, is_meta, is_note_off, is_note_on, note_offs_for
from midialign.export.retime.state import (
    lift_pedals,
    restore,
    states_before,
    with_sysex_of,
    without_key,
)
from midialign.midi.channels import is_reset
from midialign.midi.events import CUE, END_OF_TRACK, EVENT, KEY_SIGNATURE, LYRIC, MARKER, META, SYSEX
from midialign.midi.timing import TempoMap
from midialign.timeline.placement import Placement

_HELD_SECONDS = 0.5  # a jump into a note strikes it, if this much of it is left
_SETUP_STEP_SECONDS = 0.05  # what a synthesizer needs after a reset


def arrange(
    source: Source, placement: Placement, tempo: TempoMap, ticks: Ticks, transpositions: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The events that come before the music, and those of the passages. Both have their new ticks."""
    passages = placement.segments
    spans = [np.searchsorted(source.times, [each.start, each.stop]).tolist() for each in passages]
    is_whole = passages[-1].stop > source.last_onset
    if is_whole:
        spans[-1][1] = len(source.times)
    starts = np.maximum.accumulate(
        [int(ticks(index, each.start)) for index, each in enumerate(passages)]
    ).tolist()
    if spans[0][0]:  # what comes before the first passage needs a tick of its own
        starts[0] = max(starts[0], 1)
    once = source.is_label | (source.is_sysex & source.is_setup)
    before = _opening_rows(source, once, *spans[0])
    setup_end = int(source.is_setup.sum())
    firsts_struck = [_after_first_onset(source, *span) for span in spans]
    opening_end = min(spans[0][0], setup_end)
    asked = [opening_end, setup_end, *firsts_struck, *np.ravel(spans).tolist()[: -1 if is_whole else None]]
    states = states_before(source, asked)

    pieces = []
    current = with_sysex_of(without_key(states[opening_end]), states[setup_end])
    for index, (passage, (first, stop)) in enumerate(zip(passages, spans, strict=True)):
        # The state is restored one tick early, since the tracks' order decides within a tick.
        is_last = index == len(passages) - 1
        limit = np.iinfo(int).max if is_last else max(starts[index + 1] - 1, starts[index])
        wanted = with_sysex_of(states[first], states[setup_end])
        semitones = transpositions[index]
        current = without_key(current) if index and semitones != transpositions[index - 1] else current
        messages = restore(current, wanted, states[firsts_struck[index]])
        mending = source.with_moved_signatures(
            source.new_events(messages, max(starts[index] - 1, 0)), semitones
        )
        mending["tick"][is_meta(mending, KEY_SIGNATURE)] = _key_tick(placement, index, ticks) if index else 0

        rows = _rows(source, passage.start, placement.resumes(index), first, stop)
        rows = rows[~once[rows]] if index else rows[~np.isin(rows, before)]
        events = source.transposed(rows, semitones)
        events["tick"] = ticks(index, source.times[rows]).clip(starts[index], limit)
        end = max(events["tick"].max(initial=0), min(int(ticks(index, passage.stop)), limit))
        pieces += [mending, *_with_notes_ended(source, rows, events, end)]
        if not (is_last and is_whole):
            current = with_sysex_of(states[stop], with_sysex_of(wanted, current))
            pieces.append(source.new_events(lift_pedals(current), end))
    return _opening(source, before, starts[0], tempo), np.concatenate(pieces, dtype=EVENT)


def _after_first_onset(source: Source, first: int, stop: int) -> int:
    """The row after all that happens up to and with the first note of a passage."""
    later = source.note_ons[np.searchsorted(source.note_ons, first) :]
    return (
        min(int(np.searchsorted(source.times, source.times[later[0]], "right")), stop)
        if len(later)
        else first
    )


def _key_tick(placement: Placement, index: int, ticks: Ticks) -> int:
    """Where a restored key signature stands: on the passage's first beat, or its first note if earlier."""
    passage, places = placement.segments[index], (placement.score.beats.times, placement.score.notes["start"])
    time = min(times[times >= passage.start].min(initial=passage.stop) for times in places)
    return int(ticks(index, time))


def _opening_rows(source: Source, once: np.ndarray, first: int, stop: int) -> np.ndarray:
    """What is written before the first passage: names, and the set-up that the passage does not hold."""
    events, rows = source.events, np.arange(len(source.events))
    setup = source.is_setup & (rows < first) & ~is_note_on(events) & ~is_note_off(events)
    if first > source.note_ons[0]:  # the beginning is cut, and its words with it
        setup &= ~is_meta(events, LYRIC, MARKER, CUE)
    setup[source.key_signatures] = False
    elsewhere = (rows < first) | (rows >= stop)
    return np.flatnonzero(setup | (once & elsewhere) | (source.is_label & (source.times == 0)))


def _opening(source: Source, rows: np.ndarray, music_tick: int, tempo: TempoMap) -> np.ndarray:
    """The opening's events, spread over the lead-in so that they keep their order across tracks."""
    events = source.events[rows]
    moments = np.unique(np.where(source.is_label[rows], 0, source.times[rows]), return_inverse=True)[1]
    room = (music_tick - 1) / (moments.max(initial=0) + 1)
    events["tick"] = moments * np.clip(room, 0, _SETUP_STEP_SECONDS / tempo.tick_seconds[0])
    if room < 1:  # with no time between them, a reset in a later track would undo the earlier tracks
        for index in np.flatnonzero(events["status"] == SYSEX):
            if is_reset(source.payload(rows[index])):
                events["track"][index] = source.events["track"][
                    source.ports == source.ports[rows[index]]
                ].min()
    ends = [Message(track, META, END_OF_TRACK) for track in range(source.score.file.track_count)]
    return np.concatenate([events, source.new_events(ends, 0)], dtype=EVENT)


def _rows(source: Source, start: float, resumes: bool, first: int, stop: int) -> np.ndarray:
    """A passage's events, with the start of the notes that it jumps into and the end of all that it plays."""
    notes, ons, offs = source.score.notes, source.note_ons, source.note_offs
    begun = (ons < first) & (offs >= first)
    held = begun & (notes["end"] >= start + _HELD_SECONDS) & ~notes["drum"] & (not resumes)
    played = held | ((ons >= first) & (ons < stop))
    inside = np.setdiff1d(np.arange(first, stop), np.setdiff1d(offs[begun], offs[played]), assume_unique=True)
    return np.r_[ons[held], inside, np.unique(offs[played & (offs >= stop)])]


def _with_notes_ended(source: Source, rows: np.ndarray, events: np.ndarray, end: int) -> list[np.ndarray]:
    """Leave no note without length, and no key down for a player that counts note-ons against note-offs."""
    steps = is_note_on(events).astype(int) - is_note_off(events)
    order = np.flatnonzero(steps)
    if not len(order):
        return [events]
    keys = source.keys(rows[order]) * source.score.file.track_count + events["track"][order]
    order, keys = order[np.argsort(keys, kind="stable")], np.sort(keys)
    steps, ticks, opens = steps[order], events["tick"][order], np.diff(keys, prepend=-1) != 0

    squeezed = (np.diff(steps) == -2) & ~opens[1:] & (np.diff(ticks) == 0)
    has_room = np.r_[opens[2:] | (np.diff(ticks[1:]) > 0), True][: len(squeezed)]
    events["tick"][order[1:][squeezed & has_room & (np.diff(source.times[rows[order]]) > 0)]] += 1

    firsts, counts = np.flatnonzero(opens), np.cumsum(steps)
    lowest = np.minimum(np.minimum.reduceat(counts, firsts), (counts - steps)[firsts])
    still_down = counts[np.r_[firsts[1:], len(order)] - 1] - lowest
    offs = note_offs_for(events[np.repeat(order[firsts], still_down)])
    offs["tick"] = end
    return [events, offs]
