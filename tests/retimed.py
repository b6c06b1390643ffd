"""Made-up scores and time maps, and what mido and pretty_midi must find in a file retimed along one."""

import io
import warnings
from collections import Counter

import mido
import numpy as np
import pretty_midi

from midialign.export import retime as retiming
from midialign.midi.reader import parse
from midialign.midi.score import Score
from midialign.midi.writer import encode
from midialign.timeline.placement import Placement
from midialign.timeline.segment import Segment


def random_map(score, rng):
    """Passages with rubato, jitter, pauses, jumps and gaps, each with a knot at nearly every onset."""
    starts, end, now, passages = np.unique(score.notes["start"]), score.duration, 0.0, []
    places = [score.beats.bar_times, score.beats.times, starts, rng.uniform(0, end, 20)]
    count, pace, stop = rng.choice([1, 1, 2, 3, 6]), rng.choice([0.5, 0.8, 1, 1, 1.3, 2]), None
    for index in range(count):
        start, last = np.sort(rng.choice(places[rng.integers(4)], 2)) - rng.choice([0, 0, 0.01])
        if index == 0 and rng.random() < 0.7:
            start = rng.choice([0, starts[0], starts[0] - 0.05])
        elif stop is not None and stop < end and rng.random() < 0.3:
            start = stop
        if index == count - 1 and rng.random() < 0.7:
            last = rng.choice([end, end + 0.3, starts[-1] + 0.01])
        stop = max(last, start + 0.3)
        knots = starts[(starts > start + 0.01) & (starts < stop - 0.01)]
        midi = np.r_[start, knots[np.diff(knots, prepend=-1) > 0.02], stop]
        steps = np.diff(midi) * pace * (1 + rng.choice([0, 0.3]) * np.sin(midi[1:] / 2))
        steps = np.maximum(steps + np.diff(rng.normal(0, 0.003, len(midi))), 0.001)
        steps[rng.integers(len(steps))] += rng.choice([0, 0, 1.5, 4, 20])
        audio = now + rng.choice([0, 0, 0.02, 0.3, 1.7, 25]) + np.r_[0, np.cumsum(steps)]
        passages.append((midi, audio))
        now = audio[-1]
    return passages


def compose(*tracks, division=480, form=1):
    """A Score from tracks of (tick, mido message)."""
    file = mido.MidiFile(type=form, ticks_per_beat=division)
    for events in tracks:
        track, now = file.add_track(), 0
        for tick, message in sorted(events, key=lambda event: event[0]):
            track.append(message.copy(time=tick - now))
            now = tick
    data = io.BytesIO()
    file.save(file=data)
    return Score.of(parse(data.getvalue(), "song.mid"), "song.mid")


def note(tick, length, pitch, channel=0, velocity=90):
    on = mido.Message("note_on", note=pitch, channel=channel, velocity=velocity)
    return [(tick, on), (tick + length, mido.Message("note_off", note=pitch, channel=channel))]


def scale(beats, channel=0, step=480):
    """A note a beat, whose pitch tells which beat it is."""
    return [
        event for beat in range(beats) for event in note(beat * step, step * 3 // 4, 30 + beat % 80, channel)
    ]


def meta(tick, kind, **values):
    return tick, mido.MetaMessage(kind, **values)


def control(tick, number, value, channel=0):
    return tick, mido.Message("control_change", control=number, value=value, channel=channel)


def line(start, stop, at, pace=1.0):
    """A passage at a steady pace."""
    return np.array([start, stop], float), at + pace * np.array([0.0, stop - start])


def onsets(file):
    return [(time, message.note) for time, message in timed(file, "note_on") if message.velocity]


def retime(score, passages, transposition=0, audio_duration=np.inf):
    segments = [Segment.through(*passage, transposition) for passage in passages]
    return retiming.retime(Placement(score, segments, audio_duration))


def retimed(score, passages, **options):
    """The retimed file, as mido reads it."""
    return mido.MidiFile(file=io.BytesIO(encode(retime(score, passages, **options))))


def timed(file, *types):
    """(seconds, message) as mido plays the file."""
    messages = list(file)
    times = np.cumsum([message.time for message in messages]).tolist()
    return [(time, each) for time, each in zip(times, messages, strict=True) if each.type in types]


def pretty(file):
    data = io.BytesIO()
    file.save(file=data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of key signatures outside the first track
        return pretty_midi.PrettyMIDI(io.BytesIO(data.getvalue()))


def mapped(midi_times, passages):
    """The recording time and index of each of these MIDI times, each time that it is played."""
    midi_times = np.asarray(midi_times)
    rows = [np.flatnonzero((midi_times >= midi[0]) & (midi_times < midi[-1])) for midi, _ in passages]
    times = [np.interp(midi_times[each], *passage) for each, passage in zip(rows, passages, strict=True)]
    return np.concatenate(times), np.concatenate(rows)


def distances(wanted, found):
    """From each wanted time to the nearest found one."""
    found = np.r_[-np.inf, np.sort(found), np.inf]
    after = np.searchsorted(found, wanted)
    return np.minimum(wanted - found[after - 1], found[after] - wanted)


def grid(read):
    """The beats and downbeats of a PrettyMIDI, counting the signature's lower note also in 6/8."""
    changes = read.time_signature_changes
    ticks = [read.time_to_tick(each.time) for each in changes]
    stops = [*ticks[1:], read.time_to_tick(read.get_end_time() + 30)]
    beats, downbeats = [], []
    for change, start, stop in zip(changes, ticks, stops, strict=True):
        step = read.resolution * 4 // change.denominator
        beats += range(start, stop, step)
        downbeats += range(start, stop, step * change.numerator)
    assert all(
        (b - a) % (read.resolution * 4 // c.denominator) == 0
        for c, a, b in zip(changes, ticks, ticks[1:], strict=False)
    )
    read.tick_to_time(beats[-1])
    return [np.array([read.tick_to_time(tick) for tick in each]) for each in (beats, downbeats)]


def check(score, passages, file):
    """Assert what holds for every retimed file. Returns the worst error of a note and of a beat."""
    down, struck = Counter(), {}
    for number, track in enumerate(file.tracks):
        for message in track:
            if message.type in ("note_on", "note_off"):
                key = number, message.channel, message.note
                down[key] = (
                    down[key] + 1 if message.type == "note_on" and message.velocity else max(down[key] - 1, 0)
                )
    assert not +down, "notes hang"

    for time, message in timed(file, "note_on"):
        if message.velocity:
            struck.setdefault((message.channel, message.note, message.velocity), []).append(time)
    times, rows = mapped(score.notes["start"], passages)
    wanted, note_error = {}, 0.0
    for time, key in zip(times, score.notes[["channel", "pitch", "velocity"]][rows].tolist(), strict=True):
        wanted.setdefault(key, []).append(time)
    seams = np.array([audio[0] for _, audio in passages])
    for key in wanted.keys() | struck.keys():
        own, found = np.array(wanted.get(key, [])), np.array(struck.get(key, []))
        note_error = max(note_error, distances(own, found).max(initial=0))
        # Only a jump into a held note adds one.
        assert 0 <= len(found) - len(own) <= np.sum(distances(found, seams) < 0.002), key
    assert note_error < 0.002

    read = pretty(file)
    starts = np.array([each.start for part in read.instruments for each in part.notes])
    assert distances(starts, np.r_[times, seams]).max(initial=0) < 0.002
    changes, tempi = read.get_tempo_changes()
    assert 30 - 1e-6 <= tempi.min() <= tempi.max() <= 300 + 1e-6
    beats, downbeats = grid(read)
    assert distances(changes, beats).max() < 1e-6, "the tempo changes only on beats"
    times, rows = mapped(score.beats.times[:-1], passages)
    roomy = (times > 0.051) & (np.diff(times, append=np.inf) > 0.051)  # a bar of 1/16 fits before and after
    times, rows = times[roomy], rows[roomy]
    beat_error = distances(times, beats).max(initial=0)
    assert beat_error < 0.015
    assert distances(times[score.beats.numbers[rows] == 1], downbeats).max(initial=0) < 0.015
    return note_error, beat_error
