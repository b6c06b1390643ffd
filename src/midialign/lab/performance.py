"""Writing the corrupted MIDI file: some of a score's notes, and its other events, along a timeline."""

import numpy as np

from midialign.lab.timeline import Timeline
from midialign.midi import events as midi
from midialign.midi.channels import RESET_CONTROLLERS, event_ports
from midialign.midi.events import MidiFile
from midialign.midi.score import Score
from midialign.timeline.segment import Segment

_DIVISION = 960
_TICKS_PER_SECOND = 2 * _DIVISION  # at the 120 beats a minute of a file without tempo events
_NO_LONGER_TRUE = (midi.TEMPO, midi.TIME_SIGNATURE, midi.KEY_SIGNATURE, midi.SMPTE_OFFSET, midi.END_OF_TRACK)


def perform(
    score: Score, notes: np.ndarray, program_steps: dict[int, int], timeline: Timeline
) -> tuple[MidiFile, np.ndarray]:
    """The file that plays `notes`, and the MIDI time and played time of each onset, shaped (onsets, 2).

    `program_steps` moves the programs of channels, which are numbered 16 to a port.
    """
    events, times, ranks = _other_events(score, notes, program_steps)
    pieces, onsets = [], []  # a piece is events, their passage, and their order within one tick of it
    reached = -np.inf
    for index, (span, passage) in enumerate(zip(timeline.spans, timeline.passages, strict=True)):
        due = times >= reached
        if span.start < reached:  # going back: play the channels' history again, to restore their state
            due = (events["status"] < midi.SYSEX) | (times >= span.start)
            resets = _resets(events, passage.audio_times[0])
            pieces.append((resets, index, np.full(len(resets), -3)))
        last = index == len(timeline.spans) - 1
        due &= times <= score.notes["release"].max() if last else times < span.stop
        moved = events[due]
        moved["tick"] = _ticks(_played(passage, times[due]))
        if not index:
            moved["tick"][times[due] <= span.start] = 0
        pieces.append((moved, index, ranks[due]))

        struck = passage.holds(notes["start"])
        cut_into = (notes["start"] >= reached) & (notes["start"] < span.start) & (notes["end"] > span.start)
        chosen = struck | (cut_into & span.after_crop & (passage.midi_times[0] == span.start))
        played = notes[chosen]
        ons, offs = _note_events(played, timeline, index)
        ended_here = (played["off"] >= 0) & (score.file.events["track"][played["off"]] == played["track"])
        offs["tick"] = np.maximum(offs["tick"], ons["tick"] + ~ended_here)
        # Notes struck over one another share a note-off, and a second would end the next note.
        shared = np.where(played["off"] >= 0, played["off"], played["on"]).astype(int) * 128 + played["pitch"]
        firsts = np.unique(shared, return_index=True)[1]
        pieces += [
            (ons, index, played["on"]),
            (offs[firsts], index, np.where(ended_here, played["off"], -1)[firsts]),
        ]
        onsets.append(np.c_[notes["start"][struck], ons["tick"][struck[chosen]] / _TICKS_PER_SECOND])
        reached = span.stop
        if span.wait and timeline.inserted and timeline.inserted.second_times[0] >= 0:
            pieces += [
                (each, index, np.full(len(each), -1)) for each in _other_music(notes, timeline.inserted)
            ]

    joined = np.concatenate([piece for piece, _, _ in pieces], dtype=midi.EVENT)
    passages = np.concatenate([np.full(len(piece), index) for piece, index, _ in pieces])
    order = np.lexsort(
        (np.concatenate([rank for _, _, rank in pieces]), passages, joined["tick"], joined["track"])
    )
    return MidiFile(joined[order], score.file.payloads, _DIVISION), np.concatenate(onsets)


def channels_of(notes: np.ndarray) -> np.ndarray:
    """Each note's channel, numbered 16 to a port."""
    return notes["port"].astype(int) * 16 + notes["channel"]


def _played(passage: Segment, midi_times: np.ndarray) -> np.ndarray:
    return passage.to_second(np.clip(midi_times, passage.start, passage.stop))


def _ticks(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * _TICKS_PER_SECOND).astype(np.int64)


def _other_events(
    score: Score, notes: np.ndarray, program_steps: dict[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Everything but notes and tempo, with programs changed: the events, their times and their order."""
    events = score.file.events.copy()
    kinds, channels = events["status"] & 0xF0, event_ports(score.file) * 16 + (events["status"] & 15)
    kept = (kinds != midi.NOTE_ON) & (kinds != midi.NOTE_OFF)
    kept &= (events["status"] != midi.META) | ~np.isin(events["data1"], _NO_LONGER_TRUE)
    added = []
    for channel, step in program_steps.items():
        changes = (kinds == midi.PROGRAM) & (channels == channel)
        programs = events["data1"][changes].astype(int)
        events["data1"][changes] = np.where(
            np.isin(programs + step, (-1, 128)), programs - step, programs + step
        )
        if not (score.times[changes] <= notes["start"][channels_of(notes) == channel].min()).any():
            track = events["track"][(kinds < midi.SYSEX) & (channels == channel)].min()
            added.append((0, 0, 0, track, midi.PROGRAM | channel % 16, 1, 0))  # it began on program 0
    return (
        np.concatenate([np.array(added, midi.EVENT), events[kept]], dtype=midi.EVENT),
        np.r_[np.zeros(len(added)), score.times[kept]],
        np.r_[np.full(len(added), -2), np.flatnonzero(kept)],
    )


def _resets(events: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A message that lifts the pedal and centres the wheel, for each channel of each track."""
    resets = events[events["status"] < midi.SYSEX]
    resets = resets[np.unique(resets["track"] * 16 + resets["status"] % 16, return_index=True)[1]]
    resets["tick"], resets["status"] = _ticks(seconds), resets["status"] & 15 | midi.CONTROL
    resets["data1"], resets["data2"] = RESET_CONTROLLERS, 0
    return resets


def _note_events(notes: np.ndarray, timeline: Timeline, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Note-ons and note-offs in one passage. A note that outlasts a crop sounds on after it."""
    ends = _played(timeline.passages[index], notes["end"])
    if index + 1 < len(timeline.spans) and (following := timeline.spans[index + 1]).after_crop:
        ends = np.where(
            notes["end"] > following.start, _played(timeline.passages[index + 1], notes["end"]), ends
        )
    return _events(notes, _played(timeline.passages[index], notes["start"]), ends)


def _other_music(notes: np.ndarray, inserted: Segment) -> tuple[np.ndarray, np.ndarray]:
    """Some of the notes with each part upside down: the same band and scale, and another tune."""
    counts = np.bincount(notes["pitch"][notes["pitched"]] % 12, minlength=12)
    axis = np.argmax([counts @ np.roll(counts[::-1], step + 1) for step in range(12)])
    notes = notes[inserted.holds(notes["start"])]
    sums = (
        np.bincount(notes["part"], notes["pitch"])[notes["part"]] / np.bincount(notes["part"])[notes["part"]]
    )
    mirrored = axis + 12 * np.rint((2 * sums - axis) / 12) - notes["pitch"]
    notes["pitch"] = np.where(notes["pitched"], mirrored.clip(0, 127), notes["pitch"])
    starts = _played(inserted, notes["start"])
    return _events(notes, starts, np.maximum(_played(inserted, notes["end"]) - 0.005, starts + 0.002))


def _events(notes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ons = np.zeros(len(notes), midi.EVENT)
    ons["track"], ons["data1"] = notes["track"], notes["pitch"]
    offs = ons.copy()
    ons["tick"] = _ticks(starts)
    ons["status"], ons["data2"] = midi.NOTE_ON | notes["channel"], notes["velocity"]
    offs["tick"], offs["status"] = _ticks(ends), midi.NOTE_OFF | notes["channel"]
    return ons, offs
