"""Reading and writing MIDI files, with mido as the plain twin of the compiled reader and writer."""

import io
import struct

import mido
import music
import numpy as np
import pretty_midi
import pytest
from results import result_of, segment

import midialign
from midialign import MidialignError
from midialign.midi.events import META, SYSEX
from midialign.midi.reader import parse
from midialign.midi.score import Score
from midialign.midi.writer import encode

END = b"\0\xff\x2f\0"
SCALE = b"".join(bytes([0, 0x90, pitch, 100, 96, 0x80, pitch, 0]) for pitch in range(60, 68))


def chunk(body, name=b"MTrk", extra=0):
    return name + struct.pack(">I", len(body) + extra) + body


def smf(*tracks, form=1, division=96):
    header = chunk(struct.pack(">HHH", form, len(tracks), division), b"MThd")
    return header + b"".join(track if track.startswith(b"MTrk") else chunk(track + END) for track in tracks)


def read(data):
    return Score.of(parse(data, "song.mid"), "song.mid")


def random_file(seed):
    rng, file = np.random.default_rng(seed), mido.MidiFile(ticks_per_beat=120 + seed)

    def byte(top=128):
        return int(rng.integers(top))

    makers = [
        lambda: mido.Message("note_on", channel=byte(3), note=byte(), velocity=1 + byte(127)),
        lambda: mido.Message("note_off", channel=byte(3), note=byte(), velocity=byte()),
        lambda: mido.Message("control_change", channel=byte(16), control=byte(), value=byte()),
        lambda: mido.Message("program_change", channel=byte(16), program=byte()),
        lambda: mido.Message("aftertouch", channel=byte(16), value=byte()),
        lambda: mido.Message("polytouch", channel=byte(16), note=byte(), value=byte()),
        lambda: mido.Message("pitchwheel", channel=byte(16), pitch=byte(16384) - 8192),
        lambda: mido.Message("sysex", data=[byte() for _ in range(byte(200))]),
        lambda: mido.MetaMessage("lyrics", text="é" * byte(150)),
        lambda: mido.MetaMessage("set_tempo", tempo=200_000 + byte(800_000)),
    ]
    for _ in range(1 + byte(4)):
        deltas = [byte(2 ** (1 + byte(10))) for _ in range(80)]
        file.tracks.append(mido.MidiTrack(makers[byte(10)]().copy(time=delta) for delta in deltas))
    data = io.BytesIO()
    file.save(file=data)
    return data.getvalue()


def as_bytes(file, index):
    status, data1, data2 = file.events[["status", "data1", "data2"]][index].tolist()
    if status >= SYSEX:
        return bytes([status, data1][: 1 + (status == META)]) + file.payload(index)
    return bytes([status, data1, data2][: 2 if 0xC0 <= status < 0xE0 else 3])


@pytest.mark.parametrize("seed", range(12))
def test_events_equal_midos_and_are_written_back_byte_for_byte(seed):
    data = random_file(seed)
    ours, theirs = parse(data, ""), mido.MidiFile(file=io.BytesIO(data))
    expected = []
    for number, track in enumerate(theirs.tracks):
        for tick, message in zip(np.cumsum([each.time for each in track]), track, strict=True):
            raw = bytes(message.bytes())
            if message.is_meta:  # without the length, which is one byte or two
                raw = raw[:2] + raw[3 + (raw[2] > 127) :]
            expected.append((number, tick, raw))
    assert [(e["track"], e["tick"], as_bytes(ours, i)) for i, e in enumerate(ours.events)] == expected
    assert encode(ours) == data
    assert read(data).times.max() == pytest.approx(theirs.length)


@pytest.mark.parametrize("seed", range(4))
def test_notes_equal_pretty_midis(tmp_path, seed):
    path = music.write_midi(tmp_path / "song.mid", music.song(seed))
    parts = pretty_midi.PrettyMIDI(str(path)).instruments
    expected = sorted(
        (n.start, n.pitch, n.end, n.velocity, part.is_drum) for part in parts for n in part.notes
    )
    notes = midialign.read_midi(path).notes
    assert np.allclose(sorted(notes[["start", "pitch", "end", "velocity", "drum"]].tolist()), expected)


PLAIN = smf(SCALE)


@pytest.mark.parametrize(
    "data",
    [
        smf(SCALE, form=0),
        smf(SCALE[:32], SCALE[32:], form=2),
        b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + PLAIN + b"LIST\0\0\0\0",
        bytes(128) + PLAIN,
        PLAIN + b"\x1a\x1a junk",
        PLAIN[:14] + chunk(b"anything", b"XFIH") + PLAIN[14:],
        smf(chunk(SCALE)),
        smf(b"\0\xff\x59\x02\x63\x09\0\xff\x05\x02\xe9\xff\0\xf8" + SCALE),
        smf(SCALE.replace(bytes([100]), bytes([200]))),
        smf(b"\0\x90\x3c\x64\0\xff\x01\x01a\x60\x3c\0" + SCALE[8:]),
        smf(b"\0\x90\x3c\x64\0\xf0\x01\xf7\x60\x3c\0" + SCALE[8:]),
        smf(SCALE, b"\xff\xff\x7f\xb0\x07\x64"),
        smf(SCALE, b"\xff\xff\x7f\x90\x30\x64\x10\x80\x30\0"),
        smf(b"\0\xff\x51\x03\x01\0\0" + SCALE, division=0xE808),
    ],
    ids=[
        *["type 0", "type 2", "RMID", "MacBinary", "bytes after", "unknown chunk", "no end of track"],
        *["odd key, text and clock", "data over 127", "running past meta", "running past SysEx"],
        *["stray controller", "stray note", "SMPTE"],
    ],
)
def test_awkward_files_play_the_same_scale(data, request):
    score = read(data)
    assert score.notes[["start", "end", "pitch"]].tolist() == [(n / 2, n / 2 + 0.5, 60 + n) for n in range(8)]
    assert bool(score.damage) == any(fault in request.node.name for fault in ("odd", "over 127", "stray"))


def test_tempo_counts_in_any_track():
    assert read(smf(SCALE, b"\x60\xff\x51\x03\x0f\x42\x40")).duration == 7.5


@pytest.mark.parametrize(
    ("data", "notes", "fault"),
    [
        (PLAIN[:-6], 8, "track 1 is cut short"),
        (smf(chunk(SCALE + END, extra=5), SCALE), 16, "track 1 states a wrong length"),
        (smf(chunk(SCALE + END, extra=-9), SCALE), 16, "track 1 states a wrong length"),
        (smf(b"\0\x3c\x64", SCALE), 8, "track 1 turns into bytes that are not MIDI"),
        (smf(SCALE, SCALE)[: len(PLAIN)], 8, "only 1 of its 2 tracks"),
    ],
)
def test_damage_is_reported_and_the_rest_kept(data, notes, fault):
    score = read(data)
    assert len(score.notes) == notes
    assert fault in score.damage[0]


@pytest.mark.parametrize(
    "setup",
    [
        b"\0\xf0\x0a\x41\x10\x42\x12\x40\x11\x15\x02\x18\xf7",
        b"\0\xf0\x08\x43\x10\x4c\x08\0\x07\x02\xf7",
        b"\0\xf0\x08\x43\x10\x4c\0\0\x7e\0\xf7\0\xb0\0\x7f",
    ],
)
def test_gs_and_xg_move_the_drums(setup):
    assert read(smf(setup + SCALE)).notes["drum"].all()


def test_bank_127_is_not_drums_without_xg():
    assert not read(smf(b"\0\xb0\0\x7f" + SCALE)).notes["drum"].any()


def test_ports_keep_their_channels_apart():
    notes = read(smf(b"\0\xc0\x28" + SCALE, b"\0\xff\x21\x01\x01\0\xc0\x49" + SCALE)).notes
    assert set(notes[["port", "program"]].tolist()) == {(0, 40), (1, 73)}


def test_pedal_volume_and_bend_reach_the_notes():
    bend_an_octave = b"\0\xb0\x65\0\0\xb0\x64\0\0\xb0\x06\x0c\0\xe0\0\0"
    notes = read(smf(bend_an_octave + b"\0\xb0\x07\x7f\0\xb0\x40\x7f" + SCALE[:16] + b"\x60\xb0\x40\0")).notes
    assert notes[["end", "release", "gain", "bend"]].tolist() == [(0.5, 1.5, 1, -12), (1, 1.5, 1, -12)]


def test_a_note_struck_again_before_its_off_on_one_tick_keeps_both_lengths():
    notes = read(smf(b"\0\x90\x3c\x64\x60\x90\x3c\x64\0\x80\x3c\0\x60\x80\x3c\0")).notes
    assert notes[["start", "end"]].tolist() == [(0, 0.5), (0.5, 1)]


@pytest.mark.parametrize("ending", [b"", b"\xff\xff\x7f\x81\x30\0"])
def test_a_note_that_never_ends_does_not_lengthen_the_piece(ending):
    score = read(smf(SCALE, b"\0\x91\x30\x64" + ending))
    assert score.duration == 4 and "1 note(s) never end" in score.damage[0]


def test_a_long_note_and_a_note_after_a_long_rest_are_music():
    minutes = b"\x83\xc2\0"  # five of them
    score = read(
        smf(SCALE + b"\0\x90\x24\x64" + minutes + b"\x24\0" + minutes + b"\x30\x64" + minutes + b"\x30\0")
    )
    assert score.notes[["start", "end"]][-2:].tolist() == [(4, 304), (604, 904)]
    assert not score.damage


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("shift_jis", ["メロディ", "ギター伴奏", "ベース"]),
        ("cp1251", ["Мелодия", "Гитара", "Ударные"]),
        ("euc_kr", ["멜로디", "기타 반주", "베이스"]),
        ("latin1", ["Flûte traversière", "Guitare électrique", "Bass"]),
        ("utf-8", ["Flûte", "ベース"]),
    ],
)
def test_names_are_readable_and_keep_their_bytes(encoding, names):
    payloads = [f"{name}\0".encode(encoding) for name in names]
    data = smf(*(b"\0\xff\x03" + bytes([len(each)]) + each + SCALE for each in payloads))
    assert [part.name for part in read(data).parts] == names
    written = encode(result_of(read(data), segment(0, 4, 1)).retimed())
    assert all(each in written for each in payloads)


def test_bars_follow_the_time_signatures():
    beats = read(smf(SCALE, b"\0\xff\x58\x04\x01\x02\x18\x08\x60\xff\x58\x04\x06\x03\x18\x08")).beats
    assert beats.bar_times.tolist() == [0, 0.5, 2, 3.5, 5]
    assert beats.time_of(3, 2.5) == 2.375
    assert np.array(beats.locate([2.375])).ravel().tolist() == [3, 2.5]
    assert beats.time_of(3, 7) is None


def test_free_playing_is_told_from_a_grid(tmp_path):
    notes = music.song(bars=32)
    assert not midialign.read_midi(music.write_midi(tmp_path / "a.mid", notes)).played_freely
    free, _ = music.perform(notes, music.passage(0, 64, 0, pace=1.13, sway=0.1))
    assert midialign.read_midi(music.write_midi(tmp_path / "b.mid", free)).played_freely


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"hello", "is not a MIDI file"),
        (smf(b""), "has no notes"),
        (PLAIN[:14], "has no tracks"),
        (smf(SCALE, division=0), "no time resolution"),
        (smf(b"\0\xff\x51\x03\xff\xff\xff" + SCALE * 2, division=1), "the limit is 4"),
        (smf(b"\0\xff\x51\x03\0\0\x01" + b"\xff\xff\x7f\x90\x3c\x64" * 9, division=1), "beats"),
        (smf(*[b""] * 5000), "tracks"),
        (smf(b"\0\xc0\0" + bytes(4_000_002)), "events"),
    ],
    ids=range(9),
)
def test_what_holds_no_music_is_refused_by_name(tmp_path, data, cause):
    (tmp_path / "song.mid").write_bytes(data)
    with pytest.raises(MidialignError, match=rf"song\.mid .*{cause}"):
        midialign.read_midi(tmp_path / "song.mid")


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 12)):
        at = rng.integers(min(len(data), rng.choice([30, 1 << 20])) + 1)
        new = [rng.bytes(rng.integers(5)), b"\xff" * rng.integers(6), b"MTrk", b"\xff\x58\x04" + rng.bytes(4)]
        data[at : at + rng.choice([0, 1, 1, 4, 300])] = new[rng.choice(4, p=[0.7, 0.2, 0.05, 0.05])]
    return bytes(data)


def fuzz(count):
    """How many of `count` mutated files could be read. The others must raise MidialignError."""
    rng, sources, readable = np.random.default_rng(0), [PLAIN, *map(random_file, range(6))], 0
    for number in range(count):
        try:
            score = read(mutated(sources[number % len(sources)], rng))
        except MidialignError:
            continue
        assert np.isfinite(score.beats.times).all()
        assert (score.notes["start"] <= score.notes["end"]).all()
        assert len(parse(encode(score.file), "").events) == len(score.file.events)
        readable += 1
    return readable


def test_mutated_files_read_or_raise_our_error():
    assert 100 < fuzz(600) < 600
