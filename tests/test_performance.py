"""Each note as played: from sound and from MIDI, and as it is written out."""

import csv
import itertools
import json
from dataclasses import replace

import music
import numpy as np
import pretty_midi
import pytest
from click.testing import CliRunner

import midialign
from midialign import lab
from midialign.cli.group import commands
from midialign.lab.note_metrics import note_figures
from midialign.performance import matching, patches
from midialign.timeline.performed import PERFORMED


def with_slips(seed=0):
    """A score, the rows as played, and the truth. Chords are rolled; some notes are left out or wrong."""
    rng, notes = np.random.default_rng(seed), music.song(seed, bars=12, drums=False)
    rows, written = music.perform(notes, music.passage(0, 24, 0.8, 1.15, sway=0.1))
    is_chord, tune = rows[:, 4] == music.CHORDS, np.flatnonzero(rows[:, 4] == music.MELODY)
    rows[is_chord, 0] += np.tile([0, 0.045, 0.09], is_chord.sum() // 3)
    rows[tune, 3] = rng.integers(45, 127, len(tune))
    rows[tune, 1] -= 0.13 * (np.arange(len(tune)) % 2)
    true = np.zeros(len(rows) + 4, PERFORMED)
    true["status"] = "played"
    absent = tune[5::7][:8]
    rows = np.vstack([rows, rows[absent[:4]] + [0, 0, 1, 0, 0]])
    true["start"], true["end"], true["pitch"], true["velocity"] = rows[:, :4].T
    true["midi_start"], true["midi_pitch"] = np.r_[written, [np.nan] * 4], rows[:, 2]
    true["status"][absent], true["status"][-4:] = "missing", "extra"
    return notes, rows[true["status"] != "missing"], true


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    folder, (notes, rows, true) = tmp_path_factory.mktemp("take"), with_slips()
    music.write_midi(folder / "take.mid", rows)
    audio = music.write_audio(folder / "audio.wav", music.sound(rows))
    return folder, midialign.align(audio, music.write_midi(folder / "score.mid", notes)), true


def test_own_onsets_ends_and_slips_are_heard(take):
    _, result, true = take
    figures = note_figures(result.performance, true)
    assert figures["own_onset_ms"] < 12 and figures["onset_f"] > 95 and figures["offset_f"] > 70
    assert figures["missing_f"] > 80 and figures["extra_f"] > 60
    late = np.isin(result.score.notes["channel"][result.notes["note"]], music.CHORDS)
    assert np.abs(np.sort(result.notes["start"][late]) - np.sort(true["start"][:-4][late])).mean() > 0.025


def test_the_velocities_of_a_solo_follow_its_loudness(tmp_path):
    notes, rows, _ = with_slips()
    notes, rows = (each[each[:, 4] == music.MELODY] for each in (notes, rows))
    score = pretty_midi.PrettyMIDI(str(music.write_midi(tmp_path / "score.mid", notes)))
    for each in score.instruments:
        each.program = 24  # unlike a piano's, these tones get no brighter with force
    found = midialign.align((music.sound(rows), music.RATE), score).performance
    found = found[found["status"] == "played"]
    nearest = np.abs(found["start"][:, None] - rows[:, 0]).argmin(axis=1)
    assert np.corrcoef(found["velocity"], rows[nearest, 3])[0, 1] > 0.7


def test_a_note_that_is_not_heard_loses_confidence_but_the_result_does_not(take, tmp_path):
    _, result, true = take
    absent = (true["status"] == "missing")[:-4]
    assert np.mean(result.notes["confidence"][absent] < 0.7) > 0.8
    assert np.mean(result.notes["confidence"][~absent] > 0.7) > 0.85 and result.confidence > 0.8
    result.save(tmp_path / "saved.json")
    assert midialign.load_result(tmp_path / "saved.json").notes.tolist() == result.notes.tolist()


def test_soft_music_in_a_hall_invents_and_loses_few_notes(tmp_path):
    notes = music.song(1, bars=10, drums=False)
    rows, _ = music.perform(notes, music.passage(0, 20, 0.5, 1.8))
    sound = music.in_a_hall(music.sound(rows, swell=0.12))
    found = midialign.align((sound, music.RATE), music.write_midi(tmp_path / "a.mid", notes)).performance
    assert np.mean(found["status"] != "played") < 0.06
    assert np.median(np.abs(np.sort(found["start"][found["note"] >= 0]) - np.sort(rows[:, 0]))) < 0.05


def test_a_transposed_recording_and_drums_are_played_as_written(tmp_path):
    notes = music.song(2, bars=8)
    found = midialign.align(
        (music.sound(notes, 3), music.RATE), music.write_midi(tmp_path / "a.mid", notes)
    ).performance
    written = found[found["note"] >= 0]
    assert len(written) == len(notes) and np.mean(found["status"] == "played") > 0.96
    assert set((written["pitch"] - written["midi_pitch"]).tolist()) == {0, 3}


@pytest.mark.parametrize("seed", range(3))
def test_a_midi_performance_is_matched_note_for_note(tmp_path, seed):
    notes, rows, true = with_slips(seed)
    result = midialign.align(
        music.write_midi(tmp_path / "take.mid", rows), music.write_midi(tmp_path / "a.mid", notes)
    )
    figures = note_figures(result.performance, true)
    assert result.verdict == "match" and figures["onset_f"] == figures["offset_f"] == 100
    assert figures["missing_f"] > 85 and figures["extra_f"] > 70 and figures["velocity_error"] < 0.5


def test_a_midi_performance_may_repeat_and_cut(tmp_path):
    notes = music.song(4, bars=16)
    rows, written = music.perform(
        notes, music.passage(0, 12, 0), music.passage(0, 16, 12), music.passage(24, 32, 28)
    )
    found = midialign.align(
        music.write_midi(tmp_path / "take.mid", rows), music.write_midi(tmp_path / "a.mid", notes)
    ).performance
    assert (found["status"] == "played").all()
    assert np.sort(found["midi_start"]) == pytest.approx(np.sort(written), abs=0.002)


def test_each_format_holds_the_notes(take, tmp_path):
    _, result, _ = take
    found = result.performance
    sounded = found[found["status"] != "missing"]
    for suffix in (".csv", ".mid", ".match", ".jams"):
        result.write_performance(tmp_path / f"out{suffix}")
    table = list(csv.DictReader((tmp_path / "out.csv").open()))
    assert [row["status"] for row in table] == found["status"].tolist()
    assert {row["midi_start"] for row in table if row["status"] == "extra"} == {""}
    assert midialign.read_midi(tmp_path / "out.mid").notes["start"] == pytest.approx(
        sounded["start"], abs=6e-4
    )
    lines = (tmp_path / "out.match").read_text().splitlines()
    assert lines[0] == "info(matchFileVersion,1.0.0)."
    assert sum(line.endswith("-deletion.") for line in lines) == len(found) - len(sounded)
    assert sum(line.startswith("insertion-note(") for line in lines) == np.sum(found["status"] == "extra")
    assert any(",2:1,0," in line and ",4.0000," in line for line in lines)
    jam = json.loads((tmp_path / "out.jams").read_text())
    assert sorted(each["time"] for part in jam["annotations"] for each in part["data"]) == pytest.approx(
        sounded["start"], abs=1e-4
    )


def test_the_command_filters_and_counts(take, tmp_path):
    folder, result, _ = take
    least = f"{np.median(result.performance['confidence']):.6f}"
    arguments = [
        folder / "audio.wav",
        folder / "score.mid",
        "-o",
        tmp_path / "a.mid",
        "--min-confidence",
        least,
    ]
    assert "give --performance too" in CliRunner().invoke(commands, ["align", *map(str, arguments)]).stderr
    done = CliRunner().invoke(
        commands, ["align", *map(str, arguments), "--performance", str(tmp_path / "a.csv")]
    )
    assert (
        f"{np.sum(result.performance['status'] == 'missing')} missing" in done.stdout
        and "Slips" in done.stdout
    )
    assert len(list(csv.DictReader((tmp_path / "a.csv").open()))) == pytest.approx(
        len(result.performance) / 2, abs=3
    )


def test_the_lab_scores_notes_bars_and_a_finished_batch(take, tmp_path):
    folder, result, true = take
    cells = (
        f"{n['midi_start']},{n['pitch']},{'' if n['status'] == 'missing' else n['start']},"
        f"{n['end']},{n['velocity']}"
        for n in true
    )
    (folder / "notes.csv").write_text(
        "\n".join(["score_s,pitch,audio_s,audio_end_s,velocity", *cells]).replace("nan", "")
    )
    midi, audio = music.passage(0, 24, 0.8, 1.15, sway=0.1)
    (folder / "truth.csv").write_text(
        "bar,beat,audio_s\n"
        + "".join(f"{bar + 1},3,{np.interp(2 * bar + 1, midi, audio)}\n" for bar in range(12))
    )
    midialign.align_batch(
        [(folder / "audio.wav", folder / "score.mid")], tmp_path, workers=1, extras=["performance.mid"]
    )
    assert len(list(tmp_path.glob("pairs/*.performance.mid"))) == 1
    cases, batch = (lab.evaluate(each, workers=1).summary() for each in (folder, tmp_path))
    assert (
        cases["mean_error_ms"] < 15
        and batch["mean_error_ms"] == cases["mean_error_ms"]
        and batch["method"] == "batch"
    )
    assert batch["missing_f"] == round(note_figures(result.performance, true)["missing_f"], 2)


def test_nothing_placed_gives_no_rows(take):
    assert not len(replace(take[1], segments=(), presence=None).performance)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_pairs_equal_a_full_search(seed):
    rng = np.random.default_rng(seed)
    lows = np.sort(rng.integers(0, 6, 5))
    highs = np.maximum.accumulate(np.minimum(lows + rng.integers(0, 4, 5), 7))
    others, bounds = (
        np.concatenate([np.arange(*each) for each in zip(lows, highs, strict=True)]),
        np.r_[0, np.cumsum(highs - lows)],
    )
    gains = rng.normal(0.5, 1, len(others))
    choices = itertools.product(*([None, *range(*each)] for each in itertools.pairwise(bounds)))
    chains = ([pair for pair in choice if pair is not None] for choice in choices)
    best = max(gains[chain].sum() for chain in chains if (np.diff(others[chain]) > 0).all())
    chosen = np.sort(matching._best_pairs(gains, bounds, others, 7))
    assert gains[chosen].sum() == pytest.approx(best) and (np.diff(others[chosen]) > 0).all()


@pytest.mark.parametrize("hop", [1, 4])
def test_patches_equal_plain_interpolation(hop):
    rng = np.random.default_rng(hop)
    plane, taps = rng.random((30, 9), "f4"), np.c_[np.repeat([-7, 0, 5], 3), np.tile([-2, 0, 3], 3)]
    frames, columns, out = rng.integers(0, 30 * hop, 40), rng.integers(0, 9, 40), np.zeros((40, 9), "f4")
    patches._gather(plane, hop, frames, columns, taps, out, 0)
    for (note, tap), value in np.ndenumerate(out):
        row, column = (frames[note] + taps[tap, 0]) / hop, columns[note] + taps[tap, 1]
        inside = 0 <= row < 29 and 0 <= column < 9
        assert value == pytest.approx(
            np.interp(row, np.arange(30), plane[:, column]) if inside else 0, abs=1e-6
        )


def test_the_rolls_equal_plain_ones():
    rng, rolls = np.random.default_rng(0), np.zeros((2, 40, 5), "f4")
    starts, pitches = rng.uniform(0, 42, 30), rng.integers(0, 5, 30)
    ends, frames = starts + rng.uniform(0, 6, 30), np.arange(40)[:, None, None]
    patches._draw(starts, ends, pitches, rolls)
    own = pitches == np.arange(5)[:, None]
    assert rolls[0] == pytest.approx((own * (1 - np.abs(frames - starts) / 2).clip(0)).max(axis=2), abs=1e-6)
    assert (rolls[1] == (own & (frames > starts) & (frames <= ends)).any(axis=2)).all()
