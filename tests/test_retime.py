"""The retimed file's times, bars and tempo, as mido and pretty_midi read them."""

import io
from collections import Counter

import mido
import numpy as np
import pretty_midi
import pytest
from retimed import (
    check,
    compose,
    control,
    distances,
    line,
    mapped,
    meta,
    note,
    onsets,
    pretty,
    random_map,
    retime,
    retimed,
    scale,
    timed,
)

from midialign import MidialignError
from midialign.midi.reader import parse
from midialign.midi.score import Score
from midialign.midi.writer import encode

METRES = [(4, 4), (3, 4), (6, 8), (7, 8), (5, 4), (2, 2), (12, 8), (9, 16)]


def random_score(rng):
    """Changing metre and tempo in any track, a pickup, overlapping notes, lyrics and bends."""
    division = int(rng.choice([24, 96, 100, 480, 960]))
    tracks, tick = [[], [], []], 0
    for index in range(4):
        top, bottom = METRES[rng.integers(len(METRES))]
        tracks[0].append(meta(tick, "time_signature", numerator=top, denominator=bottom))
        tracks[rng.integers(3)].append(meta(tick, "set_tempo", tempo=int(rng.integers(250_000, 1_400_000))))
        tick += (
            division
            * 4
            // bottom
            * (1 if index == 0 and rng.random() < 0.3 else top * int(rng.integers(1, 5)))
        )
    for index, at in enumerate(rng.integers(0, tick, 60).tolist()):
        channel, length = int(rng.choice([0, 1, 9])), int(rng.choice([0, 1, division // 2, 3 * division]))
        tracks[1 + (channel > 0)] += note(at, length, int(rng.integers(55, 70)), channel, 1 + index)
        tracks[1] += [meta(at, "lyrics", text=str(index)), (at, mido.Message("pitchwheel", pitch=index))]
    return compose(*tracks, division=division)


def metres(file):
    return [(each.numerator, each.denominator) for _, each in timed(file, "time_signature")]


def markers(file):
    return [each.text for _, each in timed(file, "marker")]


@pytest.mark.parametrize("seed", range(80))
def test_notes_beats_and_lyrics_follow_any_time_map(seed):
    rng = np.random.default_rng(seed)
    score = random_score(rng)
    passages = random_map(score, rng)
    file = retimed(score, passages)
    check(score, passages, file)
    times, rows = mapped(score.notes["start"], passages)
    wanted = sorted(zip((score.notes["velocity"][rows] - 1).tolist(), times.tolist(), strict=True))
    found = sorted((int(each.text), time) for time, each in timed(file, "lyrics"))
    assert np.reshape(found, (-1, 2)) == pytest.approx(np.reshape(wanted, (-1, 2)), abs=0.002)


@pytest.mark.parametrize("seed", range(20))
def test_a_wild_time_map_still_gives_every_beat_within_the_range_of_tempo(seed):
    rng = np.random.default_rng(seed)
    score = random_score(rng)
    midi = np.linspace(0, score.duration + 0.01, 40)
    passages = [(midi, np.cumsum(np.exp(rng.uniform(-7, 3, 40))))]
    check(score, passages, retimed(score, passages))


@pytest.mark.parametrize("seed", range(10))
def test_note_ends_follow_the_map(seed):
    rng = np.random.default_rng(seed)
    score = compose(scale(40))
    midi = np.linspace(0, 20, 57)
    audio = np.cumsum(rng.uniform(0.2, 0.6, 57))
    read = pretty(retimed(score, [(midi, audio)]))
    found = np.array([(each.start, each.end) for each in read.instruments[0].notes])
    assert found == pytest.approx(np.interp(score.notes[["start", "end"]].tolist(), midi, audio), abs=0.002)


def test_an_unchanged_map_keeps_every_event_at_its_tick():
    events = [
        meta(0, "track_name", name="Voix \xe9"),
        meta(0, "copyright", text="me"),
        meta(0, "midi_port", port=1),
        meta(0, "set_tempo", tempo=500_000),
        meta(0, "key_signature", key="F#m"),
        meta(0, "time_signature", numerator=6, denominator=8, clocks_per_click=36),
        (0, mido.Message("sysex", data=[0x7E, 0x7F, 9, 1])),
        (10, mido.Message("program_change", program=5)),
        control(700, 64, 127),
        (800, mido.Message("polytouch", note=31, value=4)),
        (900, mido.Message("aftertouch", value=9)),
        meta(1440, "marker", text="B"),
        meta(1440, "time_signature", numerator=6, denominator=8, clocks_per_click=36),
        meta(1500, "sequencer_specific", data=(1, 2)),
        control(5000, 64, 0),
        meta(5100, "text", text="end"),
    ]
    score = compose(events + scale(9), [], scale(9, channel=3), [])
    file = retimed(score, [line(0, score.duration, 0)])

    def listed(data):
        tracks = mido.MidiFile(file=io.BytesIO(data)).tracks
        ticks = [np.cumsum([each.time for each in track]).tolist() for track in tracks]
        return [
            Counter(zip(at, (tuple(each.bytes()) for each in track), strict=True))
            for at, track in zip(ticks, tracks, strict=True)
        ]

    assert file.ticks_per_beat == 480
    assert listed(encode(retime(score, [line(0, score.duration, 0)]))) == listed(encode(score.file))


@pytest.mark.parametrize("seed", range(5))
def test_a_steady_song_gets_a_handful_of_tempo_events(seed):
    midi = np.arange(0, 240.1, 0.25)
    audio = 1.3 + 1.03 * midi + np.random.default_rng(seed).normal(0, 0.003, len(midi))
    assert len(timed(retimed(compose(scale(480)), [(midi, audio)]), "set_tempo")) <= 6


def test_a_stop_of_twenty_seconds_inside_a_beat_becomes_marked_filler():
    score = compose(scale(32, step=240))
    passages = [(np.array([0, 2.6, 2.7, 8]), np.array([0, 2.6, 22.7, 28]))]
    file = retimed(score, passages)
    check(score, passages, file)
    assert [time for time, _ in onsets(file)][10:12] == pytest.approx([2.5, 22.75], abs=0.002)
    assert markers(file) == ["Filler: not in the MIDI", "Original bar 2, beat 3"]
    assert metres(file) == [(4, 4), (2, 4), (4, 4), (2, 4), (4, 4)]
    assert pretty(file).get_tempo_changes()[1] == pytest.approx(120, abs=1)


def test_key_change_lyric_pedal_and_downbeat_land_on_the_first_note_of_bar_five():
    bar5 = 12 * 480
    events = [meta(0, "time_signature", numerator=3, denominator=4), meta(bar5, "key_signature", key="D")]
    score = compose(events, [meta(bar5, "lyrics", text="la"), control(bar5, 64, 127), *scale(24)])
    midi = np.arange(0, 12.1, 0.5)
    audio = 2.3 + 1.37 * midi + np.random.default_rng(0).normal(0, 0.004, len(midi))
    read = pretty(retimed(score, [(midi, audio)]))
    part = read.instruments[0]
    first = part.notes[12].start
    assert first == pytest.approx(audio[12], abs=0.002)
    assert read.key_signature_changes[-1].time == read.lyrics[0].time == part.control_changes[0].time == first
    assert distances([first], read.get_downbeats()) < 1e-6


@pytest.mark.parametrize("lead_in", [0.005, 0.02, 0.1, 0.7, 2, 3.3, 61])
def test_a_lead_in_is_filler_before_the_first_downbeat(lead_in):
    file = retimed(compose(scale(16)), [line(0, 8, lead_in)])
    off = distances(lead_in + np.arange(0, 8, 2), pretty(file).get_downbeats())
    assert off[1:].max() < 0.015 and off[0] < (0.015 if lead_in > 0.051 else 0.026)
    assert markers(file) == (["Filler: lead-in", "Original bar 1"] if lead_in > 0.026 else [])


def test_a_pickup_after_rests_keeps_its_whole_bar():
    file = retimed(compose(scale(16)[6:]), [line(1.5, 8, 3.5)])
    assert set(metres(file)) == {(4, 4)}
    assert pretty(file).get_downbeats() == pytest.approx([0, 2, 4, 6, 8], abs=0.002)


def test_a_seam_inside_a_bar_makes_a_short_bar():
    file = retimed(compose(scale(32)), [line(0, 5, 0), line(8, 16, 5)])
    assert metres(file) == [(4, 4), (2, 4), (4, 4)]
    assert pretty(file).get_downbeats() == pytest.approx([0, 2, 4, 5, 7, 9, 11], abs=0.002)
    assert markers(file) == ["Original bar 5"]


def test_a_seam_that_keeps_the_count_keeps_the_bar():
    assert metres(retimed(compose(scale(32)), [line(0, 5, 0), line(9, 16, 5)])) == [(4, 4)]


def test_six_beats_of_a_bar_of_seven_are_not_counted_in_threes():
    score = compose([meta(0, "time_signature", numerator=7, denominator=4), *scale(28)])
    read = pretty(retimed(score, [line(0, 6.5, 0), line(7, 14, 6.5)]))
    assert read.get_beats() == pytest.approx(np.arange(0, 13.5, 0.5), abs=0.002)


@pytest.mark.parametrize(("pace", "metre"), [(0.3, (4, 8)), (5, (4, 2))])
def test_music_outside_the_range_of_tempo_is_written_in_other_note_values(pace, metre):
    score, passages = compose(scale(16)), [line(0, 8, 0, pace)]
    file = retimed(score, passages)
    check(score, passages, file)
    assert metres(file) == [metre]


@pytest.mark.parametrize(("form", "division"), [(0, 480), (2, 480), (1, -25 * 256 + 40), (1, 1), (1, 32767)])
def test_every_type_and_division_becomes_a_plain_file(form, division):
    step = max(division, 4) if division > 0 else 500
    score = compose(
        *[scale(8, channel, step) for channel in range(2 if form else 1)], form=form, division=division
    )
    passages = [line(0, score.duration, 1, 1.1)]
    file = retimed(score, passages)
    check(score, passages, file)
    assert (file.type, len(file.tracks)) == (min(form, 1), 2 if form else 1)
    assert file.ticks_per_beat > 0


def test_a_stray_event_hours_later_changes_nothing():
    hours = 3 * 3600 * 960
    strays = [control(hours, 7, 0), *note(hours, 10, 60), meta(hours, "set_tempo", tempo=1)]
    clean, littered = (encode(retime(compose(scale(16) + each), [line(0, 8, 1)])) for each in ([], strays))
    assert clean == littered


def test_a_note_that_never_ends_is_ended():
    score = compose([*scale(16), note(480, 0, 100)[0], note(600, 0, 100)[0]])
    notes = [
        each for each in pretty(retimed(score, [line(0, 8, 0)])).instruments[0].notes if each.pitch == 100
    ]
    assert [each.end for each in notes] == pytest.approx([0.625, 1.125], abs=0.002)


def test_a_note_squeezed_below_a_tick_keeps_a_length():
    score = compose([*scale(8), *note(500, 1, 100)])
    assert len(pretty(retimed(score, [line(0, 4, 0, 0.41)])).instruments[0].notes) == 9
    squeezed = np.array([0, 0.5, 0.6, 4]), np.array([0, 0.5, 0.5001, 4])
    assert len(pretty(retimed(score, [squeezed])).instruments[0].notes) == 9


def test_the_last_chord_rings_past_the_map_but_not_past_the_recording():
    score = compose([*scale(8), *note(3840, 3840, 100)])
    ends = [
        timed(retimed(score, [line(0, 4.01, 0, 1.5)], audio_duration=each), "note_off")[-1][0]
        for each in (20, 9)
    ]
    assert ends == pytest.approx([12, 9], abs=0.002)


def test_a_long_recording_stays_below_the_ticks_that_pretty_midi_takes():
    file = retime(compose(scale(16, step=15360), division=15360), [line(0, 8, 3 * 3600)])
    assert file.events["tick"].max() < 10_000_000
    times = [time for time, _ in onsets(mido.MidiFile(file=io.BytesIO(encode(file))))]
    assert times == pytest.approx(3 * 3600 + np.arange(16) / 2, abs=0.002)


@pytest.mark.parametrize(("semitones", "key"), [(2, "Em"), (-1, "C#m"), (-6, "G#m"), (1, "Ebm")])
def test_notes_and_keys_are_transposed_but_drums_are_not(semitones, key):
    gs_drums = (0, mido.Message("sysex", data=[0x41, 0x10, 0x42, 0x12, 0x40, 0x13, 0x15, 1, 0x17]))
    events = [meta(0, "key_signature", key="Dm"), gs_drums, (5, mido.Message("polytouch", note=60))]
    score = compose(events + [each for channel in (0, 2, 9) for each in note(0, 480, 60, channel)])
    file = retimed(score, [line(0, 0.5, 0)], transposition=semitones)
    found = {(each.channel, each.note) for _, each in timed(file, "note_on", "note_off", "polytouch")}
    assert found == {(0, 60 + semitones), (2, 60), (9, 60)}
    assert pretty(file).key_signature_changes[0].key_number == pretty_midi.key_name_to_key_number(key)


def test_a_pitch_that_would_leave_the_range_comes_back_an_octave():
    assert onsets(retimed(compose(note(0, 480, 126)), [line(0, 1, 0)], transposition=3)) == [(0, 117)]


def test_an_impossible_key_signature_becomes_readable():
    score = compose([(0, mido.UnknownMetaMessage(0x59, data=(14, 255))), *scale(4)])
    assert timed(retimed(score, [line(0, 2, 0)]), "key_signature")[0][1].key == "D"


def test_sysex_bytes_stay_as_they_are():
    data = encode(compose([(0, mido.Message("sysex", data=[1, 2, 3])), *scale(4)]).file)
    score = Score.of(parse(data.replace(b"\1\2\3", b"\1\x90\xf7"), "song.mid"), "song.mid")
    assert b"\1\x90\xf7\xf7" in encode(retime(score, [line(0, 2, 0)]))


def test_an_empty_map_is_refused():
    with pytest.raises(MidialignError, match=r"no part of song\.mid"):
        retime(compose(scale(4)), [])


@pytest.mark.parametrize("sliver", [0.01, 0.02, 0.03, 0.045, 0.06])
def test_no_bar_is_finer_than_a_sixteenth(sliver):
    score, passages = compose(scale(16)), [line(0, 3 + sliver, sliver), line(4, 8, 3 + 2 * sliver)]
    file = retimed(score, passages)
    assert max(each.denominator for _, each in timed(file, "time_signature")) <= 16
    check(score, passages, file)
