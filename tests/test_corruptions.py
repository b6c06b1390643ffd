import json
from dataclasses import replace

import mido
import music
import numpy as np
import pretty_midi
import pytest
from click.testing import CliRunner

from midialign import MidialignError, read_midi
from midialign.audio.decode import decode
from midialign.cli.group import commands
from midialign.lab import PRESETS, Corruption, corrupt


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    return read_midi(music.write_midi(tmp_path_factory.mktemp("corrupt") / "song.mid", music.song(bars=50)))


def drone(path, *controls):
    """100 s of one note on program 127, under a note a second, with (second, number, value) controllers."""
    timed = [(0, mido.Message("program_change", program=127)), (0, mido.Message("note_on", note=30))]
    timed += [
        (at, mido.Message("control_change", control=number, value=value)) for at, number, value in controls
    ]
    for second in range(100):
        timed += [
            (second, mido.Message("note_on", note=60)),
            (second + 0.5, mido.Message("note_off", note=60)),
        ]
    file, now = mido.MidiFile(ticks_per_beat=500), 0
    track = file.add_track()
    for at, message in sorted([*timed, (100, mido.Message("note_off", note=30))], key=lambda each: each[0]):
        track.append(message.copy(time=round(1000 * at) - now))
        now = round(1000 * at)
    file.save(path)
    return read_midi(path)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("bars", [1, 50])
def test_the_saved_file_plays_the_true_time_map(tmp_path, preset, bars):
    score = read_midi(music.write_midi(tmp_path / "song.mid", music.song(bars=bars)))
    for seed in range(8):
        corrupted = corrupt(score, replace(PRESETS[preset], crop_middle=seed % 2), seed=seed)
        corrupted.save(tmp_path / "out.mid", tmp_path / "out.json")
        parts = pretty_midi.PrettyMIDI(str(tmp_path / "out.mid")).instruments
        starts = np.array([note.start for part in parts for note in part.notes])
        written, played = corrupted.truth.onsets.T
        assert np.abs(played[:, None] - starts).min(axis=1).max() < 1e-6
        assert len(starts) - len(played) <= 12  # notes that a crop cut into are no true onsets
        misses = [
            np.where(each.holds(written), np.abs(each.to_second(written) - played), 9)
            for each in corrupted.segments
        ]
        assert np.min(misses, axis=0).max() < 0.0003
        assert all(
            (np.diff(each.midi_times) > 0).all() and (np.diff(each.audio_times) > 0).all()
            for each in corrupted.segments
        )
        assert (np.diff(np.concatenate([[0], *(each.audio_times for each in corrupted.segments)])) >= 0).all()


def test_liberties_change_the_notes_as_their_record_says(score):
    corrupted = corrupt(score, Corruption(key_change=1, swing=1), seed=1)
    written, played = corrupted.truth.onsets.T
    assert played[written % 0.5 > 0.1] % 0.5 == pytest.approx(1 / 3, abs=2e-3)
    assert played[written % 0.5 < 0.1] == pytest.approx(written[written % 0.5 < 0.1], abs=2e-3)
    at, semitones = corrupted.record["key_change"]
    before, after = (each.notes[each.notes["pitched"]] for each in (score, corrupted.performance))
    assert sorted(after["pitch"]) == sorted(before["pitch"] + semitones * (before["start"] >= at))


def test_inserted_music_sounds_and_has_no_true_onsets(score):
    corrupted = corrupt(score, Corruption(insert=1), seed=1)
    start, stop = corrupted.record["insert"]
    played, true = corrupted.performance.notes["start"], corrupted.truth.onsets[:, 1]
    assert np.count_nonzero((played > start) & (played < stop)) > 20
    assert not ((true > start + 0.01) & (true < stop - 0.01)).any()


def test_true_times_follow_the_papers_formula_inside_crops_too(score):
    corrupted = corrupt(score, Corruption(warp_std=5, crop_start=1, crop_middle=1, crop_end=1), seed=3)
    weights, length = corrupted.record["warp_weights"], score.duration
    times = np.linspace(0.01, length, 999)
    warp = weights[0] / 2 + sum(
        weights[k] * np.exp(-k) * np.cos(np.pi * k * times / length) for k in range(1, 12)
    )
    middle = corrupted.record["crop_middle"][0]
    cropped = 0.1 * length + 0.01 * length * (times > middle) + 0.1 * length * (times > 0.9 * length)
    found = np.nanmax(
        [np.interp(times, *curve, left=np.nan, right=np.nan) for curve in corrupted.truth.curves], axis=0
    )
    np.testing.assert_allclose(found, times + warp - cropped, atol=0.011)


def test_the_presets_draw_as_often_as_the_paper_says(score):
    records = [corrupt(score, "hard", seed=seed).record for seed in range(200)]
    shares = [
        np.mean([bool(each[name]) for each in records]) for name in ("crop_start", "crop_end", "crop_middle")
    ]
    assert shares == pytest.approx([0.5, 0.5, 0.1], abs=0.08)
    assert np.std([each["warp_weights"] for each in records]) == pytest.approx(20, rel=0.05)
    removed = [len(each["removed_parts"]) for each in records]
    assert max(removed) == 3 and np.mean(removed) == pytest.approx(2 - 1 / 16, abs=0.2)


def test_crops_trim_notes_and_keep_controllers(tmp_path):
    score = drone(tmp_path / "drone.mid", (5, 7, 33))
    notes = corrupt(score, Corruption(crop_start=1, crop_middle=1, crop_end=1)).performance.notes
    (long,) = notes[notes["pitch"] == 30]
    assert (long["start"], long["end"]) == pytest.approx((0, 79), abs=0.001)
    assert notes["gain"][notes["pitch"] == 60] == pytest.approx(33 / 127)


def test_a_repeat_restores_the_controllers_and_a_cut_skips_whole_bars(tmp_path):
    changes = [(second, 7, second + 1) for second in range(100)]
    corrupted = corrupt(drone(tmp_path / "drone.mid", *changes), Corruption(repeat=1, cut=1))
    notes = corrupted.performance.notes[corrupted.performance.notes["pitch"] == 60]
    (first, last), (gone, back) = np.array([corrupted.record["repeat"], corrupted.record["cut"]], int)
    assert not np.any(np.array([first, last, gone, back]) % 2)
    assert list(np.round(127 * notes["gain"]) - 1) == [*range(last), *range(first, gone), *range(back, 100)]
    np.testing.assert_allclose(np.diff(notes["start"]), 1, atol=0.001)


def test_programs_velocities_and_key_change_but_not_for_drums(score, tmp_path):
    corrupted = corrupt(score, Corruption(change_programs=1, velocity_std=0.1, transpose=1))
    before, after = (
        each.notes[np.argsort(each.notes["track"], kind="stable")] for each in (score, corrupted.performance)
    )
    assert (after["program"] == ~before["drum"]).all()
    assert (after["pitch"] - before["pitch"] == corrupted.record["transposition"] * ~before["drum"]).all()
    assert corrupted.record["transposition"] and np.std(
        after["velocity"] / before["velocity"]
    ) == pytest.approx(0.1, abs=0.01)
    for seed in range(4):
        top = corrupt(drone(tmp_path / "drone.mid"), Corruption(change_programs=1), seed=seed)
        assert set(top.performance.notes["program"]) == {126}


def test_rubato_sways_the_tempo_as_far_as_asked(score):
    (segment,) = corrupt(score, Corruption(rubato=0.1)).segments
    assert 0.05 < np.std(np.log(np.diff(segment.audio_times) / np.diff(segment.midi_times))) < 0.15


def test_noise_reverb_and_tuning_change_the_sound_alone(tmp_path):
    path = music.write_midi(tmp_path / "note.mid", np.array([[1, 1.5, 69, 100, 0]]))
    dry, noisy, wet, detuned = (
        corrupt(path, Corruption(**amounts), seed=1).render().samples
        for amounts in ({}, {"noise": 0.1}, {"reverb_seconds": 3}, {"detune_cents": 50})
    )
    assert not dry[:22000].any() and noisy[:22000].std() / noisy.std() == pytest.approx(0.1, rel=0.2)
    assert wet[-4000:].std() > 5 * dry[-4000:].std() and np.abs(wet[:22000]).max() < 1e-5
    peaks = [np.abs(np.fft.rfft(each, 1 << 18)).argmax() for each in (dry, detuned)]
    cents = corrupt(path, Corruption(detune_cents=50), seed=1).sound.cents
    assert abs(cents) > 5 and 1200 * np.log2(peaks[1] / peaks[0]) == pytest.approx(cents, abs=2)


def test_a_seed_fixes_the_result_and_one_amount_leaves_the_others(score):
    one, same, other = (corrupt(score, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(one.performance.notes, same.performance.notes) and one.record != other.record
    calmer = corrupt(score, replace(PRESETS["easy"], velocity_std=0), seed=1)
    assert np.array_equal(calmer.segments[0].audio_times, one.segments[0].audio_times)


def test_bad_amounts_are_refused(score):
    with pytest.raises(MidialignError, match="crop_end must be a number from 0 to 1"):
        Corruption(crop_end=2)
    with pytest.raises(MidialignError, match="one of easy, hard"):
        corrupt(score, "medium")
    with pytest.raises(MidialignError, match=r"missing\.sf2 does not exist"):
        corrupt(score, Corruption(soundfont="missing.sf2"))


def test_the_command_writes_the_file_its_record_and_its_sound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = music.write_midi(tmp_path / "song.mid", music.song(bars=4)).read_bytes()
    done = CliRunner().invoke(
        commands, "lab corrupt song.mid -o out.mid --preset none --crop-start 1 --audio out.wav"
    )
    assert done.exit_code == 0 and "Cropped 0.0 to 0.8 s" in done.output
    assert json.loads((tmp_path / "out.truth.json").read_text())["record"]["settings"]["crop_start"] == 1
    assert decode("out.wav", 8000).duration == pytest.approx(read_midi("out.mid").duration + 1, abs=0.01)
    refused = CliRunner().invoke(commands, "lab corrupt song.mid -o ./song.mid")
    assert refused.exit_code == 2 and "is an input" in refused.output
    assert (tmp_path / "song.mid").read_bytes() == before
