"""The default aligner, on music whose true timing is known."""

import music
import numpy as np
import pretty_midi
import pytest
from music import RATE, passage

import midialign
from midialign import MidialignError
from midialign.alignment.default import coarse

NOTES = music.song(seed=1, bars=24)
WHOLE = passage(0, 48, 2.0, pace=1.1, sway=0.08)


@pytest.fixture
def midi(tmp_path):
    return lambda notes=NOTES: music.write_midi(tmp_path / "song.mid", notes)


def take(*passages, notes=NOTES, transposition=0.0):
    """A recording, and for each note played its MIDI time and its true time."""
    played, written = music.perform(notes, *passages)
    return (music.sound(played, transposition), RATE), np.c_[written, played[:, 0]]


def errors(result, truth):
    """Seconds from each true onset to its nearest placement, at most half a second."""
    spans = np.concatenate([segment.audio_times for segment in result.segments])
    assert (np.diff(spans) >= 0).all()
    best = np.full(len(truth), 0.5)
    for segment in result.segments:
        assert (np.diff(segment.midi_times) > 0).all()
        assert (np.diff(segment.audio_times) > 0).all()
        off = np.abs(segment.to_second(truth[:, 0]) - truth[:, 1])
        best = np.where(segment.holds(truth[:, 0]), np.minimum(best, off), best)
    return best


@pytest.mark.parametrize(
    "passages",
    [
        [WHOLE],
        [passage(0, 48, 0, pace=2)],
        [passage(0, 48, 0, pace=0.5)],
        [passage(14, 34, 0.1, sway=0.1)],
        [passage(0, 32, 1), passage(16, 48, 33)],
        [passage(0, 14, 1), passage(26, 48, 15)],
    ],
    ids=["rubato", "half speed", "double speed", "excerpt", "repeat", "cut"],
)
def test_forms_and_tempi(midi, passages):
    audio, truth = take(*passages)
    result = midialign.align(audio, midi())
    assert errors(result, truth).mean() < 0.006
    assert (result.verdict, result.transposition, result.absent_parts) == ("match", 0, ())
    assert result.confidence > 0.9
    bounds = [segment.midi_times[[0, -1]] for segment in result.segments]
    assert np.allclose(bounds, [times[[0, -1]] for times, _ in passages], atol=0.3)


@pytest.mark.parametrize("semitones", [-6, -2.3, 0.4, 5])
def test_key_and_tuning(midi, semitones):
    audio, truth = take(passage(0, 24, 1), transposition=semitones)
    result = midialign.align(audio, midi())
    assert result.transposition == round(semitones)
    assert result.tuning_cents == pytest.approx(100 * (semitones - round(semitones)), abs=3)
    assert errors(result, truth).mean() < 0.006


@pytest.mark.parametrize("jumps", [True, False])
def test_a_long_stop_inside_a_beat_is_one_passage(midi, jumps):
    audio, truth = take(passage(0, 20.2, 3), passage(20.2, 48, 43.2))
    result = midialign.align(audio, midi(), jumps=jumps)
    assert len(result.segments) == 1
    assert errors(result, truth).max() < 0.03


def test_other_music_and_applause_around_the_piece_are_left_out(midi):
    (samples, _), truth = take(WHOLE)
    before = music.sound(music.song(seed=9, bars=12))
    applause = 0.1 * np.random.default_rng(0).standard_normal(10 * RATE)
    result = midialign.align((np.r_[before, samples, applause], RATE), midi())
    assert errors(result, truth + np.array([0, len(before) / RATE])).mean() < 0.006
    assert (result.verdict, len(result.segments), result.midi_coverage) == ("match", 1, 1)
    assert 0.55 < result.audio_coverage < 0.65


def test_a_transposed_song_is_found_in_a_long_recording(midi):
    (samples, _), truth = take(passage(0, 48, 0, pace=0.8), transposition=3)
    others = np.tile(music.sound(music.song(seed=9, bars=30), -0.1), 3)
    result = midialign.align((np.r_[others, samples, others], RATE), midi())
    assert errors(result, truth + np.array([0, len(others) / RATE])).mean() < 0.006
    assert (result.verdict, result.transposition) == ("match", 3)


def riff(times):
    bars = music.song(seed=3, bars=2)
    return np.vstack([bars + np.array([4 * n, 4 * n, 0, 0, 0]) for n in range(times)])


def test_one_riff_32_times_neither_collapses_nor_jumps(midi):
    audio, truth = take(passage(0, 128, 1, pace=0.9, sway=0.03), notes=riff(32))
    result = midialign.align(audio, midi(riff(32)))
    assert len(result.segments) == 1
    assert errors(result, truth).max() < 0.03


def test_two_clocks_that_drift_apart(midi):
    notes = music.song(seed=4, bars=150)
    audio, truth = take(passage(0, 300, 0.5, pace=1.0005), notes=notes)
    assert errors(midialign.align(audio, midi(notes)), truth).max() < 0.01


def test_a_long_recording_is_confined_without_losing_its_repeat(midi, monkeypatch):
    monkeypatch.setattr(coarse, "_MOST_CELLS", 5e4)
    monkeypatch.setattr(coarse, "_BAND_SECONDS", 4.0)
    audio, truth = take(passage(0, 32, 1), passage(16, 48, 33))
    assert errors(midialign.align(audio, midi()), truth).mean() < 0.006


@pytest.mark.parametrize(
    "change", [lambda x: x * 1e-4, lambda x: np.clip(x * 10, -1, 1)], ids=["quiet", "clipped"]
)
def test_level_does_not_matter(midi, change):
    (samples, _), truth = take(WHOLE)
    assert errors(midialign.align((change(samples), RATE), midi()), truth).mean() < 0.006


def test_absent_parts_are_named(midi):
    audio, truth = take(WHOLE, notes=NOTES[NOTES[:, 4] != music.MELODY])
    result = midialign.align(audio, midi())
    assert errors(result, truth).mean() < 0.006
    assert [result.score.parts[index].channel for index in result.absent_parts] == [music.MELODY]


def test_drums_alone_align_with_a_band(midi):
    audio, truth = take(WHOLE)
    drums = NOTES[:, 4] == music.DRUMS
    assert errors(midialign.align(audio, midi(NOTES[drums])), truth[drums]).mean() < 0.01


def test_confidence_falls_where_the_recording_plays_something_else(midi):
    (samples, _), _ = take(passage(0, 48, 0))
    samples[20 * RATE : 28 * RATE] = music.sound(music.song(seed=7, bars=6), 0.5)[7000:][: 8 * RATE]
    (segment,) = midialign.align((samples, RATE), midi()).segments
    assert (
        segment.confidence_at(np.arange(22, 26)).max()
        < 0.6
        < 0.9
        < segment.confidence_at(np.arange(2, 12)).min()
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(20 * RATE),
        lambda: np.random.default_rng(0).standard_normal(20 * RATE),
        lambda: music.sound(music.song(seed=5, bars=24)),
        lambda: np.ones(300),
        lambda: music.sound(np.vstack([NOTES[NOTES[:, 0] < 4], music.song(seed=5, bars=40)[35:]])),
    ],
    ids=["silence", "noise", "another song", "a blip", "one shared riff"],
)
def test_wrong_pairs_do_not_match(midi, make):
    result = midialign.align((make(), RATE), midi())
    assert result.verdict == "no-match"
    assert 0 <= result.confidence <= 1


def test_one_anchor_chooses_between_equal_choruses(midi):
    chorus, shift = music.song(seed=3, bars=8), np.array([1, 1, 0, 0, 0])
    notes = np.vstack([chorus, music.song(seed=6, bars=8) + 16 * shift, chorus + 32 * shift])
    audio, _ = take(passage(0, 16, 1), notes=notes)
    for start in (0, 32):
        (segment,) = midialign.align(audio, midi(notes), anchors=[(start + 6, 7.02)]).segments
        assert segment.to_second(start + 6) == pytest.approx(7.02, abs=1e-6)
        assert np.allclose(segment.to_second(start + np.array([1, 5, 7, 15])), [2, 6, 8, 16], atol=0.015)


def test_max_shift_bounds_every_note_and_lowers_the_error(midi):
    times = np.linspace(0, 48, 400)
    audio, truth = take((times, times + 0.07 * np.sin(times / 3) ** 2))
    result = midialign.align(audio, midi(), max_shift=0.05)
    (segment,) = result.segments
    assert np.abs(segment.audio_times - segment.midi_times).max() <= 0.05
    assert result.midi_coverage == 1
    assert errors(result, truth).mean() < np.abs(np.diff(truth)).mean() / 3


def test_fixed_key_no_jumps_and_chosen_tracks(midi):
    audio, truth = take(passage(0, 14, 1), passage(26, 48, 15), transposition=2)
    assert len(midialign.align(audio, midi(), jumps=False).segments) == 1
    assert midialign.align(audio, midi(), transposition=1).confidence < 0.3
    melody = NOTES[:, 4] == music.MELODY
    wrong_band = np.vstack(
        [NOTES[melody], [row for row in music.song(seed=8, bars=24) if row[4] != music.MELODY]]
    )
    result = midialign.align(audio, midi(wrong_band), tracks=["part 2"], transposition=2)
    assert np.mean(errors(result, truth) < 0.02) > 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"anchors": [(1, 1), (2, 3), (3, 2)]}, "anchors 2 and 3 go backwards"),
        ({"anchors": [(1, 99)]}, "the recording ends"),
        ({"anchors": [(999, 1)]}, "lies outside"),
        ({"anchors": [1, 2]}, "pairs of numbers"),
        ({"max_shift": -1}, "positive"),
        ({"tracks": ["oboe"]}, "no track 'oboe'"),
        ({"transposition": 0.5}, "whole number"),
        ({"method": "best"}, "'default' or 'paper'"),
    ],
)
def test_senseless_options_are_refused(midi, options, cause):
    with pytest.raises(MidialignError, match=cause):
        midialign.align((np.zeros(5 * RATE), RATE), midi(), **options)


def test_paths_arrays_and_pretty_midi_agree(midi, tmp_path):
    audio, truth = take(passage(0, 20, 1))
    from_files = midialign.align(music.write_audio(tmp_path / "take.wav", *audio), midi())
    from_objects = midialign.align(audio, pretty_midi.PrettyMIDI(str(midi())))
    assert np.allclose(errors(from_files, truth), errors(from_objects, truth), atol=0.001)


@pytest.mark.parametrize("seed", range(25))
def test_any_scraps_give_a_sound_result(midi, seed):
    rng = np.random.default_rng(seed)
    notes = NOTES[np.sort(rng.choice(len(NOTES), rng.choice([1, 2, 3, 10, 60]), replace=False))]
    samples = music.sound(NOTES[rng.integers(30) : 60])[: int(RATE * rng.choice([0.05, 0.5, 2, 9]))]
    result = midialign.align((samples, RATE), midi(notes), max_shift=0.1 if seed % 5 == 0 else None)
    assert 0 <= result.confidence <= 1
    assert not result.segments or np.isfinite(errors(result, np.zeros((1, 2)))).all()


def test_a_scale_of_eight_notes_aligns_from_time_zero(midi):
    notes = np.array([(n / 2, n / 2 + 0.45, 60 + step, 90, 0) for n, step in enumerate([*music.SCALE, 12])])
    audio, truth = take(passage(0, 4, 0.5, pace=1.2), notes=notes)
    result = midialign.align(audio, midi(notes))
    assert result.verdict != "no-match"
    assert result.segments[0].midi_times[0] == 0
    assert errors(result, truth).max() < 0.015


def test_a_reused_analysis_gives_a_whole_result(midi, tmp_path):
    path = music.write_audio(tmp_path / "take.wav", *take(passage(0, 20, 1))[0])
    result = midialign.align(midialign.analyse(path), midi(), settings=midialign.Settings(jump_price=10))
    assert (
        result.summary()
        == midialign.align(path, midi(), settings=midialign.Settings(jump_price=10)).summary()
    )
    result.write_report(tmp_path / "report.html")
    assert "take.wav" in (tmp_path / "report.html").read_text(encoding="utf-8")
