"""Every kind of recording gives the same samples at the same times."""

import av
import music
import numpy as np
import pytest
from scipy.signal import correlate, resample_poly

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
    assert not recording.damage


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
    assert "1 damaged place" in recording.damage[0]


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
