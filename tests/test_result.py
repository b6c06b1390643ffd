"""A result as Python sees it, in words, and saved."""

import json
from dataclasses import replace

import numpy as np
import pytest
from results import performed, result_of, segment
from retimed import compose, meta, note, scale

import midialign
from midialign import MidialignError


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return performed(tmp_path_factory.mktemp("pair"))


def test_times_map_in_both_directions(result):
    assert result.to_audio(2) == 5.5
    assert result.to_audio([2, 6, 10, 16], occurrence=0) == pytest.approx(
        [5.5, 10.5, np.nan, 23], nan_ok=True
    )
    assert result.to_audio([2, 6], occurrence=1) == pytest.approx([15.5, np.nan], nan_ok=True)
    assert result.to_audio([2, 6], occurrence=-1) == pytest.approx([15.5, 10.5])
    assert result.to_midi([1, 5.5, 13, 23]) == pytest.approx([np.nan, 2, 0, 16], nan_ok=True)


def test_notes_are_those_of_the_written_file(result, tmp_path):
    result.write_midi(tmp_path / "out.mid")
    written, notes = (
        np.sort(each, order=["pitch", "start"])
        for each in (midialign.read_midi(tmp_path / "out.mid").notes, result.notes)
    )
    for field in ("start", "end", "pitch", "velocity"):
        assert notes[field] == pytest.approx(written[field], abs=0.002)


def test_bars_and_beats_have_the_numbers_of_the_original(result):
    assert result.bars["bar"].tolist() == [1, 2, 3, 4, 1, 2, 7, 8]
    assert result.bars["start"] == pytest.approx(3 + 2.5 * np.arange(8))
    assert result.bars["confidence"] == pytest.approx([0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.9, 0.9])
    assert result.beats["beat"].tolist() == [1, 2, 3, 4] * 8


@pytest.mark.parametrize(("keep_key", "shift"), [(False, 2), (True, 0)])
def test_a_pretty_midi_comes_out(result, keep_key, shift):
    first = result.to_pretty_midi(keep_key=keep_key).instruments[0].notes[0]
    assert (first.start, first.pitch) == pytest.approx((3, result.score.notes["pitch"][0] + shift), abs=0.002)


def test_the_words_say_what_happened(result):
    lines = str(replace(result, tuning_cents=-20, absent_parts=(1,), damage=("a.mid: cut",))).splitlines()
    said = {each[:11].strip(): each[12:] for each in lines}
    assert said["Key"] == "2 semitones above the MIDI"
    assert said["Tuning"] == "A = 434.9 Hz, 20 cents flat"
    assert said["Tempo"] == "about 96 BPM, 20% slower than the MIDI"
    assert said["Repeated"] == "bars 1-2 (played twice)"
    assert said["Left out"] == "bars 5-6"
    assert said["Order"] == "bars 1-4, bars 1-2, bars 7-8"
    assert said["No MIDI"] == "0:00-0:03"
    assert said["Doubtful"] == "0:08-0:10 (bar 3)"
    assert (said["Not heard"], said["Damage"]) == ("Part 1", "a.mid: cut")


def test_a_cut_inside_a_bar_is_named_by_beat():
    cut = result_of(compose(scale(32)), segment(0, 3, 0), segment(8, 16, 3))
    assert "Left out    bar 2 beat 3 to bar 4\n" in f"{cut}\n"


def test_a_freely_played_midi_is_called_so():
    ticks = np.random.default_rng(0).integers(0, 20_000, 200).tolist()
    free = compose([event for tick in ticks for event in note(tick, 100, 60)])
    assert "played in freely" in str(result_of(free, segment(0, 21, 0)))
    assert "played in freely" not in str(result_of(compose(scale(64)), segment(0, 32, 0)))


@pytest.mark.parametrize(
    ("stated", "semitones", "name"), [("G", 0, "G major"), ("G", 3, "B-flat major"), ("C", 0, None)]
)
def test_the_key_is_named_only_if_the_notes_bear_out_the_signature(stated, semitones, name):
    tune = [67, 71, 74, 67, 66, 69, 74, 72, 71, 76, 74, 67]
    events = [event for beat, pitch in enumerate(tune) for event in note(480 * beat, 480, pitch)]
    score = compose([meta(0, "key_signature", key=stated), *events])
    assert result_of(score, segment(0, 6, 0), transposition=semitones).summary()["key"] == name


def test_names_cannot_steer_a_terminal_or_a_notebook():
    score = compose([meta(0, "track_name", name="\x1b[2J<script>\nVerdict"), *scale(8)])
    absent = result_of(score, segment(0, 4, 0), absent_parts=(0,))
    assert str(absent).endswith("?[2J<script> Verdict")
    assert "&lt;script&gt;" in absent._repr_html_()


def test_the_plot_shows_each_segment(result):
    from matplotlib import pyplot

    figure = result.plot()
    assert [each.get_xdata()[0] for each in figure.axes[0].lines] == [3, 13, 18]
    pyplot.close(figure)


def test_a_result_without_segments_can_be_shown_but_not_written(tmp_path):
    nothing = result_of(compose(scale(8)), verdict="no-match", confidence=0.0)
    assert (
        repr(nothing) == "<Result no-match for 'song.mid': confidence 0.00, 0 segment(s), transposition +0>"
    )
    assert nothing.summary()["segments"] == []
    assert "<img" in nothing._repr_html_()
    with pytest.raises(MidialignError, match="cannot be retimed"):
        nothing.write_midi(tmp_path / "out.mid")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "method", ["write_midi", "save", "write_notes", "write_beats", "write_listen", "write_report"]
)
def test_an_input_is_never_replaced(result, method):
    for path in (result.score.name, result.recording):
        with pytest.raises(MidialignError, match="is an input"):
            getattr(result, method)(path)


def test_a_saved_result_loads_again_after_its_folder_moves(tmp_path):
    (tmp_path / "a").mkdir()
    result = replace(performed(tmp_path / "a"), absent_parts=(2,), damage=("x: y",), paper_score=0.6)
    result.save(tmp_path / "a/result.json")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / "song.mid").unlink()
    loaded = midialign.load_result(moved / "result.json")
    assert loaded.summary() == result.summary()
    assert loaded.recording == str(moved / "take.wav")
    assert loaded.to_pretty_midi().get_onsets() == pytest.approx(result.to_pretty_midi().get_onsets())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "version 99"),
        ({"format": "other"}, "is not a midialign result"),
        ({"verdict": "<b>"}, "not a verdict"),
        ({"confidence": float("nan")}, "out of range"),
        ({"tuning_cents": "flat"}, "damaged"),
        ({"absent_parts": [99]}, "damaged"),
        ({"midi_base64": "AAAA"}, "not a MIDI file"),
        ({"segments": [{"midi_times": [1, 0], "audio_times": [0, 1], "confidences": [1, 1]}]}, "do not rise"),
        ({"segments": [{"midi_times": [0, 1], "audio_times": [0], "confidences": [1, 1]}]}, "damaged"),
    ],
)
def test_a_damaged_or_newer_result_is_refused(result, tmp_path, change, cause):
    path = tmp_path / "result.json"
    result.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(MidialignError, match=cause) as caught:
        midialign.load_result(path)
    assert "result.json" in str(caught.value)


@pytest.mark.parametrize(
    "saved_as", ["the score's ticks and tempo", "ticks without tempo", "seconds at another tempo"]
)
def test_a_part_is_retimed_like_its_score(saved_as):
    tempi = [meta(0, "set_tempo", tempo=750_000), meta(3840, "set_tempo", tempo=250_000)]
    score = compose(tempi, scale(16), scale(16, channel=1))
    whole = result_of(score, segment(0, 6, 1, 1.1), segment(3, 8, 9, 0.9))
    notes = score.notes[["start", "pitch"]][::2].tolist()
    in_seconds = [each for start, pitch in notes for each in note(round(960 * start), 100, pitch)]
    part = {
        "the score's ticks and tempo": compose(tempi, scale(16)),
        "ticks without tempo": compose(scale(16, step=96), division=96),
        "seconds at another tempo": compose(in_seconds),
    }[saved_as]
    assert whole.for_midi(part).to_pretty_midi().get_onsets() == pytest.approx(
        whole.notes["start"][::2], abs=0.002
    )
