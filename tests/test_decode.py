"""Every kind of recording gives the same samples at the same times."""

import struct
from fractions import Fraction

import av
import music
import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import correlate, resample_poly

import midialign
from midialign import MidialignError
from midialign.audio.decode import as_recording, decode

RATE = 11025


@pytest.fixture(scope="module")
def sound():
    return music.sound(music.song(bars=4), rate=48000)


def assert_same(samples, sound, likeness=0.9):
    """Within a millisecond in time, and alike in shape, whatever the level or sign."""
    expected = resample_poly(sound, 147, 640)
    for part in np.array_split(np.arange(len(expected) - RATE), 2):
        fits = np.abs(correlate(samples[part], expected[part]))
        assert abs(fits.argmax() - (len(part) - 1)) <= RATE // 1000
        assert fits.max() > likeness * np.linalg.norm(samples[part]) * np.linalg.norm(expected[part])


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.wav", "pcm_u8", 8000),
        ("a.wav", "pcm_s24le", 192000),
        ("a.wav", "pcm_f32le", 48000),
        ("a.aiff", "pcm_s16be", 48000),
        ("a.flac", "flac", 96000),
        ("a.mp3", "libmp3lame", 48000),
        ("a.ogg", "libopus", 48000),
        ("a.webm", "libopus", 48000),
        ("a.m4a", "aac", 48000),
        ("http: é.mp4", "aac", 48000),
    ],
)
def test_formats(tmp_path, sound, name, codec, rate):
    path = music.write_audio(tmp_path / name, resample_poly(sound, rate, 48000), rate, codec)
    recording = decode(path, RATE)
    assert_same(recording.samples, sound)
    assert not recording.origin.damage


@pytest.mark.parametrize(
    "gains", [[1, 1], [0, 1], [1, 0], [1, -1], [-0.7, 1], [0, 0, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1]]
)
def test_channels_from_files_and_arrays(tmp_path, sound, gains):
    channels = np.outer(gains, sound)
    for audio in [
        music.write_audio(tmp_path / "a.wav", channels, 48000),
        (channels, 48000),
        (channels.T, 48000),
    ]:
        assert_same(as_recording(audio, RATE).samples, sound)


def test_tags_that_are_not_utf_8(tmp_path, sound):
    path = music.write_audio(tmp_path / "a.wav", sound, 48000)
    assert b"Lavf" in path.read_bytes()[:100]
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9", 1))
    assert_same(decode(path, RATE).samples, sound)


def test_integer_arrays(sound):
    for samples in [(sound * 32767).astype("i2"), (sound * 127 + 128).astype("u1")]:
        assert_same(as_recording((samples, 48000), RATE).samples, sound)


@pytest.mark.parametrize("fill", [b"\0", b"\x7f"])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.mp3", "libmp3lame"), ("a.flac", "flac"), ("a.ogg", "libopus")]
)
def test_a_damaged_packet_keeps_its_time(tmp_path, sound, name, codec, fill):
    path = music.write_audio(tmp_path / name, sound, 48000, codec)
    with av.open(path) as file:
        packets = [(packet.pos, packet.size) for packet in file.demux()]
    (at, size), data = packets[len(packets) // 3], bytearray(path.read_bytes())
    data[at : at + size] = fill * size
    path.write_bytes(data)
    recording = decode(path, RATE)
    assert_same(recording.samples, sound, likeness=0.8)
    assert any("1 damaged place" in fault for fault in recording.origin.damage)
    assert ("later times may be off" in recording.origin.damage[-1]) == name.endswith(".mp3")


@pytest.mark.parametrize("count", [3, 6, 9, 18, 70])
def test_every_channel_of_a_desk_is_heard(tmp_path, sound, count):
    for channel in {0, 2, 3 % count, count - 1}:
        samples = np.zeros((3 * 48000, count), "i2")
        samples[:, channel] = 30000 * sound[: len(samples)]
        wavfile.write(tmp_path / "desk.wav", 48000, samples)
        assert_same(decode(tmp_path / "desk.wav", RATE).samples, sound[: len(samples)])


def test_every_link_of_a_chained_ogg_is_heard(tmp_path, sound):
    first = music.write_audio(tmp_path / "1.ogg", sound[:96000], 48000, "libopus")
    second = music.write_audio(tmp_path / "2.ogg", [resample_poly(sound[96000:], 1, 2)] * 2, 24000, "flac")
    (tmp_path / "chain.ogg").write_bytes(first.read_bytes() + second.read_bytes())
    recording = decode(tmp_path / "chain.ogg", RATE)
    assert_same(recording.samples, sound)
    assert not recording.origin.damage


def write_tracks(path, *tracks, picture=False):
    """Each track is a list of (seconds, samples at 48 kHz)."""
    with av.open(path, "w") as file:
        streams = [file.add_stream("pcm_s16le", rate=48000, layout="mono") for _ in tracks]
        if picture:
            video = file.add_stream("mpeg4", rate=10, width=32, height=32)
            file.mux(video.encode(av.VideoFrame(32, 32, "yuv420p")) + video.encode(None))
        for stream, pieces in zip(streams, tracks, strict=True):
            for seconds, samples in pieces:
                frame = av.AudioFrame.from_ndarray((30000 * samples[None]).astype("i2"), layout="mono")
                frame.sample_rate, frame.pts, frame.time_base = 48000, 48000 * seconds, Fraction(1, 48000)
                file.mux(stream.encode(frame))
    return path


def test_time_is_kept_over_a_dropout_of_minutes(tmp_path, sound):
    recording = decode(write_tracks(tmp_path / "a.mkv", [(0, sound[:48000]), (200, sound)]), RATE)
    assert_same(recording.samples[200 * RATE :], sound)
    assert recording.origin.damage == ("1 damaged place(s) became silence, the first at 1.0 s",)


def test_a_silent_sound_track_is_passed_over(tmp_path, sound):
    recording = decode(write_tracks(tmp_path / "a.mkv", [(0, 0 * sound)], [(0, sound)]), RATE)
    assert_same(recording.samples, sound)
    assert recording.origin.damage == ("it has 2 sound tracks; only track 2 was heard",)


@pytest.mark.parametrize(("picture", "offset"), [(True, 2), (False, None)])
def test_the_offset_of_a_videos_sound_is_reported(tmp_path, sound, picture, offset):
    path = write_tracks(tmp_path / "a.mkv", [(2, sound)], picture=picture)
    result = midialign.align(path, music.write_midi(tmp_path / "a.mid", music.song(bars=4)))
    assert (result.summary()["video_offset"], result.damage) == (offset, ())
    assert ("2.00 s after the picture" in str(result)) == picture


@pytest.mark.parametrize(
    "name", ["wav pcm_s16le", "w64 pcm_s16le", "flac flac", "mp3 libmp3lame", "ogg libopus", "mka flac"]
)
def test_a_file_that_is_cut_short_is_reported(tmp_path, sound, name):
    suffix, codec = name.split()
    path = music.write_audio(tmp_path / f"a.{suffix}", sound, 48000, codec)
    assert not decode(path, RATE).origin.damage
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "it is cut short" in decode(path, RATE).origin.damage[0]


def test_a_wav_header_that_counts_too_little_hides_nothing(tmp_path, sound):
    path = music.write_audio(tmp_path / "a.wav", sound, 48000)
    data = bytearray(path.read_bytes())
    path.write_bytes(data + b"iXML" + struct.pack("<I", 99000) + bytes(99000))
    assert not decode(path, RATE).origin.damage
    struct.pack_into("<I", data, data.index(b"data") + 4, 96000)
    path.write_bytes(data)
    assert_same((recording := decode(path, RATE)).samples, sound)
    assert "counts only 1.0 s" in recording.origin.damage[0]


def write_silent_film(path):
    with av.open(path, "w", "mp4") as file:
        stream = file.add_stream("mpeg4", rate=10, width=32, height=32)
        file.mux(stream.encode(av.VideoFrame(32, 32, "yuv420p")) + stream.encode(None))


def write_playlist(path):
    music.write_audio(path.with_name("other.wav"), np.ones(9000))
    path.write_text("ffconcat version 1.0\nfile other.wav\n")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("hello"), "is not a recording"),
        (lambda path: music.write_midi(path, music.song()), "is a MIDI file"),
        (write_silent_film, "has no sound track"),
        (write_playlist, "is not a recording"),
        (lambda path: music.write_audio(path.with_suffix(".wav"), np.ones(15000), 1).rename(path), "limit"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, make, cause):
    make(tmp_path / "take")
    with pytest.raises(MidialignError, match=f"take .*{cause}"):
        decode(tmp_path / "take", RATE)


@pytest.mark.parametrize(
    "audio",
    [
        np.zeros(9),
        (np.zeros(9), 0),
        (np.zeros(0), 8000),
        ([np.nan] * 9, 8000),
        (np.zeros((2, 2, 2)), 8000),
        (["a"], 8000),
    ],
)
def test_bad_arrays_are_refused(audio):
    with pytest.raises(MidialignError):
        as_recording(audio, RATE)
