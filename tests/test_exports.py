"""Tables, labels and sound files made from a result."""

import csv
from dataclasses import replace

import av
import music
import numpy as np
import pytest
from results import performed, result_of, segment
from retimed import compose, meta, note, scale

from midialign import MidialignError
from midialign.audio.encode import write_audio


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return performed(tmp_path_factory.mktemp("pair"))


def read_sound(path):
    with av.open(str(path)) as file:
        rate, planar = file.streams.audio[0].codec_context.sample_rate, av.AudioResampler("fltp")
        return np.hstack(
            [out.to_ndarray() for frame in file.decode(audio=0) for out in planar.resample(frame)]
        ), rate


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_has_each_playing_of_each_note(result, tmp_path):
    result.write_notes(tmp_path / "notes.csv")
    rows = read_rows(tmp_path / "notes.csv")
    bass = [row for row in rows if row["track_name"] == "Part 0" and row["beat"] == "3.0"]
    assert [row["bar"] for row in bass] == list("1234127856")
    assert [row["audio_start"] for row in bass[::3]] == ["4.25", "11.75", "19.25", ""]
    assert (bass[2]["midi_start"], bass[2]["track"], bass[2]["confidence"]) == ("5.0", "2", "0.1")
    shifts = {(row["drum"], int(row["pitch"]) - int(row["midi_pitch"])) for row in rows if row["pitch"]}
    assert shifts == {("0", 2), ("1", 0)}


def test_a_track_name_cannot_become_a_formula(tmp_path):
    score = compose([meta(0, "track_name", name='=HYPERLINK("x")'), *scale(4)])
    result_of(score, segment(0, 2, 0)).write_notes(tmp_path / "notes.csv")
    assert read_rows(tmp_path / "notes.csv")[0]["track_name"] == '\'=HYPERLINK("x")'


def test_labels_for_audacity_and_sonic_visualiser(result, tmp_path):
    for name in ("beats.txt", "beats.CSV", "bars.txt"):
        getattr(result, f"write_{name[:-4]}")(tmp_path / name)
    assert (tmp_path / "beats.txt").read_text().splitlines()[1] == "3.625000\t3.625000\t1:2"
    assert (tmp_path / "beats.CSV").read_text().splitlines()[24] == "18.000000,7:1"
    assert (tmp_path / "bars.txt").read_text().splitlines()[4] == "13.000000\t15.500000\tBar 1"


@pytest.mark.parametrize(("name", "codec", "channels"), [("a.mp3", "libmp3lame", 2), ("a.flac", "flac", 6)])
def test_the_decoded_recording_keeps_time_zero_rate_and_channels(result, tmp_path, name, codec, channels):
    samples = np.zeros((channels, 44100))
    samples[0, 10_000] = 0.9
    replace(result, recording=music.write_audio(tmp_path / name, samples, 44100, codec)).write_recording(
        tmp_path / "out.wav"
    )
    found, rate = read_sound(tmp_path / "out.wav")
    assert (len(found), rate, found[0].argmax()) == (channels, 44100, 10_000)


def test_an_array_is_a_recording_too(result, tmp_path):
    samples = np.sin(np.arange(8000) / 5) / 2
    replace(result, recording=(samples, 8000)).write_recording(tmp_path / "out.wav")
    assert read_sound(tmp_path / "out.wav")[0][0] == pytest.approx(samples, abs=1e-4)
    with pytest.raises(MidialignError, match="has no recording"):
        replace(result, recording=None).write_recording(tmp_path / "out.wav")


@pytest.mark.parametrize("ending", ["wav", "FLAC", "aiff", "mp3", "ogg", "opus", "m4a"])
def test_every_format_keeps_the_sides_apart_and_in_time(tmp_path, ending):
    samples = np.zeros((2, 44100))
    samples[0, 11025:11125] = samples[1, 22050:22150] = np.hanning(100) / 2
    write_audio(tmp_path / f"out.{ending}", samples, 44100)
    found, rate = read_sound(tmp_path / f"out.{ending}")
    assert found.argmax(axis=1) / rate == pytest.approx([0.251, 0.501], abs=0.001)
    assert np.abs(found[1, : rate // 3]).max() < 0.05


def test_an_unknown_format_is_refused(result, tmp_path):
    with pytest.raises(MidialignError, match=r"out\.txt does not end in a sound format"):
        result.write_listen(tmp_path / "out.txt")
    assert not list(tmp_path.iterdir())


def test_listening_has_the_midi_left_as_long_and_as_loud_as_the_recording(result, tmp_path):
    result.write_listen(tmp_path / "out.wav")
    (midi, recording), rate = read_sound(tmp_path / "out.wav")
    assert len(midi) / rate == pytest.approx(result.audio_duration, abs=0.001)
    assert midi.std() / recording.std() == pytest.approx(1, abs=0.05)
    assert max(np.abs(midi).max(), np.abs(recording).max()) < 0.95
    assert [np.argmax(np.abs(side) > 0.01) / rate for side in (midi, recording)] == pytest.approx(
        [3, 3], abs=0.01
    )
    original = read_sound(result.recording)[0][0]
    assert np.corrcoef(recording[::2][: len(original) - 9], original[:-9])[0, 1] > 0.99


def test_what_is_synthesized_has_the_key_and_tuning_of_the_recording(tmp_path):
    def hertz(**fields):
        noise = np.random.default_rng(0).normal(0, 0.1, 24000), 8000
        result_of(compose(note(0, 1920, 69)), segment(0, 2, 0), recording=noise, **fields).write_listen(
            tmp_path / "a.wav"
        )
        sound, rate = read_sound(tmp_path / "a.wav")
        return 400 + np.abs(np.fft.rfft(sound[0], 10 * rate))[4000:6000].argmax() / 10

    assert 1200 * np.log2(hertz(transposition=2, tuning_cents=40) / hertz()) == pytest.approx(240, abs=8)


def test_clicks_fall_on_the_beats_and_are_louder_on_downbeats(result, tmp_path):
    result.write_listen(tmp_path / "out.wav", clicks=True)
    (clicks, _), rate = read_sound(tmp_path / "out.wav")
    loud = np.flatnonzero(np.abs(clicks) > 0.05)
    starts = loud[np.diff(loud, prepend=-rate) > rate // 10]
    assert starts / rate == pytest.approx(3 + 0.625 * np.arange(-4, 32), abs=0.001)
    assert [clicks[start : start + 100].max() > 0.6 for start in starts] == [True, False, False, False] * 9
