"""What musicians take away: a file on the grid, filler on the beat, lyrics, a click, and sync points."""

import csv
import json
import re
from dataclasses import replace

import av
import mido
import music
import numpy as np
import pytest
from results import result_of, segment

import midialign
from midialign import MidialignError, Segment
from midialign.audio.decode import decode
from midialign.midi.score import Score


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    return midialign.read_midi(
        music.write_midi(tmp_path_factory.mktemp("song") / "song.mid", music.song(bars=16))
    )


def rubato(rng, start, stop, at):
    """With a knot at each eighth note, and a fermata."""
    written = np.arange(start, stop + 0.1, 0.25)
    lengths = 0.25 * np.exp(rng.normal(0, 0.25, len(written) - 1))
    lengths[rng.integers(len(lengths))] += 2.5
    return Segment.through(written, at + np.r_[0, np.cumsum(lengths)])


@pytest.mark.parametrize("seed", range(12))
def test_on_the_grid_notes_keep_their_beats_and_the_tempo_keeps_their_times(score, seed):
    rng, segments, at = np.random.default_rng(seed), [], [0, 0.02, 0.4, 7][seed % 4]
    for start in 0.25 * rng.integers(0, 90, 3) if seed > 3 else 2.0 * rng.integers(0, 10, 3):
        segments.append(rubato(rng, start, start + (0.25 * rng.integers(10, 36) if seed > 3 else 8), at))
        at = segments[-1].second_times[-1] + rng.choice([0, 0, 5])
    result = result_of(score, *segments)
    retimed = Score.of(result.retimed(grid=True), "retimed")
    assert not (retimed.ticks[retimed.notes["on"]] % (retimed.tempo.ticks_per_quarter / 2) > 1).any()
    assert np.abs(retimed.notes["start"][:, None] - result.notes["start"]).min(axis=0).max() < 0.015
    if seed <= 3:
        grid, ticks = retimed.beats, retimed.ticks[retimed.notes["on"]]
        downbeats = grid.ticks[grid.bar_rows][np.searchsorted(grid.ticks[grid.bar_rows], ticks, "right") - 1]
        assert 1 + (ticks - downbeats) / retimed.tempo.ticks_per_quarter == pytest.approx(
            result.notes["beat"], abs=0.01
        )


def clicks_in(path):
    samples = decode(path, 44100).samples
    loud = np.flatnonzero(np.abs(samples) > 0.05)
    starts = loud[np.diff(loud, prepend=-44100) > 4410]
    return starts / 44100, np.array([samples[start : start + 100].max() > 0.6 for start in starts])


def test_an_intro_that_the_file_lacks_keeps_the_beat_and_gets_clicks(score, tmp_path):
    period, jitter = 60 / 126, np.random.default_rng(0).normal(0, 0.003, 129)
    written = np.arange(129) / 4
    result = result_of(score, Segment.through(written, 0.2 + 36 * period + written * 2 * period + jitter))
    beats = Score.of(result.retimed(), "retimed").beats
    true = 0.2 + period * np.arange(1, 36)
    assert np.abs(beats.times[:, None] - true).min(axis=0).max() < 0.02
    result.write_click(tmp_path / "click.wav")
    times, accents = clicks_in(tmp_path / "click.wav")
    assert times[:35] == pytest.approx(true, abs=0.02) and len(times) == 35 + 64
    assert (accents == (np.arange(1, 100) % 4 == 0)).all()


def test_free_music_gets_no_clicks_before_it_unless_counted_in(score, tmp_path):
    result = result_of(score, rubato(np.random.default_rng(1), 0, 8, 1.0))
    assert result.write_click(tmp_path / "click.flac") == 0
    assert clicks_in(tmp_path / "click.flac")[0] == pytest.approx(result.beats["start"], abs=0.001)
    lead = result.write_click(tmp_path / "click.wav", count_in=2)
    times, accents = clicks_in(tmp_path / "click.wav")
    assert lead > 2 and times[8:] - lead == pytest.approx(result.beats["start"], abs=0.001)
    assert (
        accents[:9].tolist() == [True, False, False, False] * 2 + [True]
        and np.ptp(np.diff(times[:9])) < 0.001
    )


def with_words(folder, kind, texts):
    file = mido.MidiFile(music.write_midi(folder / "song.mid", music.song(bars=4)), charset="utf-8")
    file.add_track().extend(mido.MetaMessage(kind, text=text, time=480) for text in texts)
    file.save(folder / "song.mid")
    return result_of(midialign.read_midi(folder / "song.mid"), segment(0, 8, 1, 2.0))


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("text", ["\\Hel", "lo", " lit", "tle", "/star", " up", " a", "bove"]),
        ("lyrics", ["Hel", "lo ", "lit", "tle\r", "star ", "up ", "a", "bove\n"]),
        ("lyrics", ["Hel-", "lo", "lit-", "tle\r", "star", "up", "a-", "bove"]),
    ],
)
def test_each_convention_gives_the_same_words_and_lines(tmp_path, kind, texts):
    with_words(tmp_path, kind, texts).write_lyrics(tmp_path / "words.lrc")
    first, second = (tmp_path / "words.lrc").read_text().splitlines()
    assert first.startswith("[00:02.00]<00:02.00>Hello <00:04.00>little <00:0")
    assert re.sub(r"<.*?>", "", second).strip() == "[00:06.00]star up above"


@pytest.mark.parametrize("suffix", [".lrc", ".srt", ".vtt", ".ass"])
def test_ffmpeg_reads_the_lines_and_no_word_becomes_a_tag(tmp_path, suffix):
    with_words(tmp_path, "lyrics", ["{\\b1}one ", "<i>two\r", "--> ", "[four]\r"]).write_lyrics(
        path := tmp_path / f"a{suffix}"
    )
    with av.open(str(path)) as file:
        packets = [
            (float(each.pts * each.time_base), bytes(each).decode()) for each in file.demux() if each.size
        ]
    assert [start for start, _ in packets] == pytest.approx(
        [1, 3.8] if suffix == ".ass" else [2, 4], abs=0.21
    )
    assert "one" in packets[0][1] and "<i>" not in packets[0][1] and "four" in packets[1][1]
    assert suffix == ".vtt" or "{\\b1}" not in packets[0][1]
    assert suffix != ".ass" or re.findall(r"\\k(\d+)", packets[0][1])[:2] == ["100", "100"]


def test_a_file_without_words_says_so(score, tmp_path):
    with pytest.raises(MidialignError, match="has no lyrics"):
        result_of(score, segment(0, 8, 0)).write_lyrics(tmp_path / "a.lrc")


def test_the_table_of_beats_and_the_sync_points(score, tmp_path):
    result = replace(result_of(score, segment(0, 4, 1, 1.25), segment(9, 12, 9)), audio_duration=13)
    result.write_beats(tmp_path / "beats.tsv")
    rows = list(csv.DictReader((tmp_path / "beats.tsv").open(), delimiter="\t"))
    assert rows[1] == {"bar": "1", "beat": "2", "time": "1.625", "tempo": "96.0", "confidence": "0.9"}
    result.write_bars(tmp_path / "bars.json")
    assert json.loads((tmp_path / "bars.json").read_text()) == [
        [0, 1],
        [1, 3.5],
        [2, 6, 0, 1],
        [4, 9, 240],
        [5, 10],
        [6, 12, 0, 1],
    ]
