"""One recording against another: sync, labels, warp and compare."""

import csv
import json

import music
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import butter, lfilter, resample_poly

import midialign
from midialign import MidialignError, Segment
from midialign.alignment.recordings import transcription
from midialign.audio.decode import decode_channels
from midialign.audio.encode import write_audio
from midialign.cli.group import commands
from midialign.export.labels import Label, moved, read_labels, write_labels

NOTES = music.song(0, bars=16)
STRAIGHT = music.passage(0, 32, 0.5, sway=0.05)
REPEATING = music.passage(0, 16, 1, 1.2, sway=0.1), music.passage(8, 24, 20.1, 1.2)  # and the end is cut


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    music.write_midi(folder / "song.mid", NOTES)
    first = music.sound(music.perform(NOTES, STRAIGHT)[0])
    music.write_audio(folder / "first.wav", np.stack([first, 0.5 * first]))
    music.write_audio(
        folder / "second.wav", music.in_a_hall(music.sound(music.perform(NOTES, *REPEATING)[0], 2.2), 1.0)
    )
    music.write_audio(folder / "other.wav", music.sound(music.song(5, bars=12, drums=False)))
    return folder


def test_repeats_cuts_and_keys_are_followed_either_way(folder):
    pair, back = (
        midialign.sync(folder / "first.wav", folder / "second.wav"),
        midialign.sync(folder / "second.wav", folder / "first.wav"),
    )
    assert (pair.verdict, pair.transposition, back.transposition, pair.is_copy) == ("match", 2, -2, False)
    assert pair.tuning_cents == pytest.approx(20, abs=5)
    for occurrence, (written, times) in enumerate(REPEATING):
        beats = np.arange(9, 15.0)
        first, second = np.interp(beats, *STRAIGHT), np.interp(beats, written, times)
        assert pair.to_second(first, occurrence=occurrence) == pytest.approx(second, abs=0.025)
        assert pair.to_first(second) == pytest.approx(first, abs=0.025)
        assert back.to_first(first, occurrence=occurrence) == pytest.approx(second, abs=0.025)
    assert np.isnan(pair.to_second(29.0)) and pair.unmatched(0)[-1][0] == pytest.approx(24.5, abs=1)


def test_soft_music_is_followed():
    notes, second = music.song(1, bars=10, drums=False), music.passage(0, 20, 1, 1.7, sway=0.15)
    one, other = (
        music.sound(music.perform(notes, each)[0], swell=0.1)
        for each in (music.passage(0, 20, 0.5, 1.5), second)
    )
    pair, beats = midialign.sync((one, music.RATE), (music.in_a_hall(other), music.RATE)), np.arange(1, 19.0)
    assert pair.verdict == "match"
    assert np.median(np.abs(pair.to_second(0.5 + 1.5 * beats) - np.interp(beats, *second))) < 0.03


@pytest.mark.parametrize(("up", "down"), [(1, 1), (1000, 1003), (25, 24)])
def test_another_master_is_one_offset_and_one_speed(folder, up, down):
    first = decode_channels(folder / "first.wav")[0][0]
    copy = lfilter(*butter(1, 5000, fs=music.RATE), resample_poly(first[54321:], up, down))
    pair = midialign.sync((first, music.RATE), (np.tanh(2 * copy), music.RATE))
    times = np.array([3.0, 30.0])
    assert pair.is_copy and len(pair.segments) == 1 and "the same recording" in str(pair)
    assert pair.to_second(times) == pytest.approx((times - 54321 / music.RATE) * up / down, abs=3e-4)
    assert (pair.speed, pair.offset) == pytest.approx((down / up, -54321 / music.RATE * up / down), abs=3e-4)


def test_an_edit_is_exact_in_each_passage(folder):
    first, rate = decode_channels(folder / "first.wav")[0][0], music.RATE
    pair = midialign.sync((first, rate), (np.r_[first[: 12 * rate], first[20 * rate :]], rate))
    assert (
        pair.is_copy and pair.offset is None and pair.to_second([5, 25]) == pytest.approx([5, 17], abs=3e-4)
    )


def test_a_wrong_pair_and_silence_get_no_match_and_no_output(folder, tmp_path):
    (tmp_path / "in.txt").write_text("1\t2\tverse\n")
    pair = folder / "first.wav", folder / "other.wav"
    assert run("sync", *pair, "--labels", tmp_path / "in.txt", "-o", tmp_path / "out.txt").exit_code == 3
    assert run("warp", *pair, "-o", tmp_path / "out.wav").exit_code == 3
    assert [each.name for each in tmp_path.iterdir()] == ["in.txt"]
    silent = midialign.sync(pair[0], (np.zeros(50_000), music.RATE))
    assert silent.verdict == "no-match" and not silent.segments
    silent.write_report(tmp_path / "a.html")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sync first.wav gone.wav", "gone.wav does not exist"),
        ("sync first.wav second.wav -o a.txt", "go together"),
        ("sync first.wav second.wav --labels song.mid -o a.txt", "must end in .txt"),
        ("warp first.wav second.wav -o a.wav --bpm 100", "needs the beats of a score"),
        ("warp first.wav song.mid -o first.wav", "is an input"),
        ("warp first.wav song.mid -o a.wav --bpm 0", "from 10 to 600"),
        ("compare song.mid first.wav gone.wav -o a", "gone.wav does not exist"),
    ],
)
def test_bad_input_gets_one_line(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    done = run(*arguments.split())
    assert (
        (done.exit_code, done.stderr.count("\n")) == (2, 1)
        and message in done.stderr
        and not list(folder.glob("a*"))
    )


def test_the_command_moves_labels_and_lists_the_rest(folder, tmp_path):
    (tmp_path / "in.txt").write_text("2.5\t4.5\tintro\n\\\t100\t900\n10.5\t10.5\ttwice\n30\t31\tcut\n")
    outputs = "--labels", tmp_path / "in.txt", "-o", tmp_path / "out.txt", "--listen", tmp_path / "both.wav"
    found = json.loads(run("sync", folder / "first.wav", folder / "second.wav", "--json", *outputs).stdout)
    assert [each.text for each in read_labels(tmp_path / "out.txt")] == ["intro", "twice", "twice"]
    assert [each["text"] for each in found["unmoved_labels"]] == ["cut"]
    (left, right), rate = decode_channels(tmp_path / "both.wav")
    again = midialign.sync((left, rate), (right, rate))
    assert np.nanmedian(np.abs(again.to_second(np.arange(2, 18.0)) - np.arange(2, 18.0))) < 0.015


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", '1,5\t2,5\t"12\r\n', [(1.5, 2.5, '"12')]),
        ("a.csv", '\ufeffTIME,LABEL\n1.5,"a, b"\n2,7\n', [(1.5, 1.5, "a, b"), (2, 2, "7")]),
        ("a.csv", "1,5;0;1,25;Tür\n", [(1.5, 2.75, "Tür")]),
        (
            "a.srt",
            "1\r\n00:00:01,500 --> 00:01:02,000\r\nup\r\n2\r\n\r\n2\r\n0:01:03.0 --> 0:01:04.0\r\nx",
            [(1.5, 62, "up\n2"), (63, 64, "x")],
        ),
        ("a.lrc", "[ti:x]\n[offset:500]\n[00:02.00][01:00.50]la\n", [(1.5, 1.5, "la"), (60, 60, "la")]),
    ],
)
def test_labels_are_read_as_people_save_them_and_written_back(tmp_path, name, text, expected):
    (tmp_path / name).write_bytes(text.encode())
    labels = read_labels(tmp_path / name)
    assert [(each.start, each.end, each.text) for each in labels] == expected
    write_labels(tmp_path / name, labels)
    assert read_labels(tmp_path / name) == labels


def test_word_times_move_and_a_formula_stays_text(tmp_path):
    (label,), _ = moved([Label(1, 1, "=<00:01.00>a <00:02.00>b")], [Segment.through([0, 10], [5, 25])])
    assert label == Label(7, 7, "=<00:07.00>a <00:09.00>b")
    write_labels(tmp_path / "a.csv", [label])
    assert (tmp_path / "a.csv").read_text().startswith("7.0,'=")
    (tmp_path / "a.txt").write_text("1\t2\ta\nsoon\t3\tb\n")
    with pytest.raises(MidialignError, match="row 2: 'soon' is not a time"):
        read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize("bpm", [None, 100])
def test_a_warped_recording_has_the_scores_timing_and_its_own_pitch_and_channels(folder, tmp_path, bpm):
    done = midialign.warp(folder / "first.wav", folder / "song.mid", tmp_path / "out.flac", bpm=bpm)
    samples, rate = decode_channels(tmp_path / "out.flac")
    assert done.written and not done.silent and rate == music.RATE
    assert samples[1].std() / samples[0].std() == pytest.approx(0.5, abs=0.01)
    again = midialign.align(tmp_path / "out.flac", folder / "song.mid")
    assert np.abs(again.notes["start"] - again.notes["midi_start"] * 120 / (bpm or 120)).mean() < 0.01
    assert again.transposition == 0 and abs(again.tuning_cents) < 5


def test_warping_says_what_it_leaves_out_and_what_is_silent(folder, tmp_path):
    done = midialign.warp(folder / "second.wav", folder / "first.wav", tmp_path / "out.wav")
    assert np.array(done.silent) == pytest.approx(np.array([[24.5, 33.6]]), abs=1.5)
    assert max(end - start for start, end in done.unused) == pytest.approx(9.6, abs=1.5)
    assert not decode_channels(tmp_path / "out.wav")[0][0, 27 * music.RATE :].any()


def test_compare_has_tempo_and_loudness_by_bar_and_leaves_out_a_wrong_recording(folder, tmp_path):
    done = run(
        "compare",
        folder / "song.mid",
        *(folder / f"{each}.wav" for each in ("first", "second", "other")),
        "-o",
        tmp_path,
    )
    assert done.exit_code == 3 and "other.wav" in done.stdout
    rows = list(csv.DictReader((tmp_path / "performances.csv").open()))
    for name, tempo, playings in (("first.wav", 120, ["1"]), ("second.wav", 100, ["1", "2"])):
        own = [row for row in rows if row["performance"] == name]
        assert np.median([float(row["tempo"]) for row in own if row["tempo"]]) == pytest.approx(tempo, abs=2)
        assert [row["playing"] for row in own if (row["bar"], row["beat"]) == ("6", "2")] == playings
        assert all(-45 < float(row["loudness"]) < -5 for row in own)
    assert (tmp_path / "tempo.png").read_bytes().startswith(b"\x89PNG")
    assert str(folder) not in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize("seed", range(5))
def test_notes_and_swells_equal_plain_ones(seed):
    rng, step = np.random.default_rng(seed), transcription.FRAME_SECONDS
    tones = np.repeat(rng.normal(-1, 2, (72, 12)), 5, axis=1).astype("f4")
    bins, starts = np.sort(rng.choice(77, 30, replace=False)), rng.uniform(0, 50 * step, 30)
    found = transcription._with_tones(tones, bins, starts, np.zeros(30))
    free = tones > transcription._TONE_LOGIT
    for row, start, (_, _, end, _) in zip(bins, (starts / step).astype(int), found, strict=False):
        stop = start + 2 + (np.argmin(np.r_[free[row, start + 2 :], False]) if row < 72 else 0)
        assert end == pytest.approx(stop * step)
        free[row : row + 1, max(start - 1, 0) : stop + 1] = False
    rows, edges = np.nonzero(np.diff(free, prepend=False, append=False))
    runs = zip(rows[::2], edges[::2], edges[1::2], strict=True)
    swells = [
        (row, stop * step)
        for row, first, stop in runs
        if stop - first >= 4 and tones[row, first:stop].max() > 0
    ]
    assert found[30:, [0, 2]] == pytest.approx(np.array(swells))


@pytest.mark.parametrize(("start", "stop"), [(3, 6), (14, 15), (-7, -4)])
def test_a_cut_near_an_end_or_a_short_one_is_not_taken_for_a_plain_copy(folder, start, stop):
    first, rate = decode_channels(folder / "first.wav")[0][0], music.RATE
    pair = midialign.sync((first, rate), (np.r_[first[: start * rate], first[stop * rate :]], rate))
    before, after = np.array([start - 1, stop + 1]) % (len(first) / rate)
    assert pair.is_copy and pair.offset is None
    assert pair.to_second([before, after]) == pytest.approx([before, after - (stop - start)], abs=1e-3)


def test_a_replaced_passage_is_left_out_of_a_copy(folder):
    (first, other), rate = (
        (decode_channels(folder / f"{n}.wav")[0][0] for n in ("first", "other")),
        music.RATE,
    )
    pair = midialign.sync(
        (first, rate), (np.r_[first[: 9 * rate], other[: 4 * rate], first[13 * rate :]], rate)
    )
    assert pair.to_second([5, 11, 20]) == pytest.approx([5, np.nan, 20], abs=1e-3, nan_ok=True)


def test_a_region_goes_on_over_a_cut():
    segments = [Segment.through([0, 10], [0, 10]), Segment.through([12, 40], [10, 38])]
    assert moved([Label(2, 30, "verse"), Label(35, 50, "end")], segments) == (
        [Label(2, 28, "verse"), Label(33, 38, "end")],
        [],
    )


@pytest.mark.parametrize("rate", [44100, 48000])
def test_a_stereo_mp3_is_written_whole_and_in_time(tmp_path, rate):
    sound = music.sound(music.song(1, bars=2), rate=rate)
    write_audio(tmp_path / "both.mp3", np.stack([sound, sound / 2]), rate)
    back, _ = decode_channels(tmp_path / "both.mp3")
    assert back.shape == (2, len(sound)) and np.corrcoef(back[0], sound)[0, 1] > 0.95
