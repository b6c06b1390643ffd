"""The default aligner, on what musicians do that their scores do not say."""

import mido
import music
import numpy as np
import pytest
from music import RATE, passage
from test_align import errors

import midialign

NOTES = music.song(seed=2, bars=24)
WHOLE = passage(0, 48, 1.0, pace=1.05, sway=0.04)
LATER, PITCHED = np.array([1, 1, 0, 0, 0]), NOTES[:, 4] != music.DRUMS


@pytest.fixture
def aligned(tmp_path):
    """The result for `played` notes, which are by default the `written` ones, and each one's error."""

    def run(*passages, written=NOTES, played=None, sound=music.sound, **options):
        performed, starts = music.perform(written if played is None else played, *passages or [WHOLE])
        result = midialign.align(
            (sound(performed), RATE), music.write_midi(tmp_path / "song.mid", written), **options
        )
        return result, errors(result, np.c_[starts, performed[:, 0]])

    return run


def higher(semitones, notes=NOTES):
    return notes + np.outer(semitones * (notes[:, 4] != music.DRUMS), [0, 0, 1, 0, 0])


def test_a_change_of_key_is_followed_named_and_written(aligned, tmp_path):
    played = higher(2 * (NOTES[:, 0] >= 36))
    result, off = aligned(played=played)
    assert off.mean() < 0.006
    assert (result.verdict, result.transposition) == ("match", 0)
    assert [(each["bar"], each["transposition"]) for each in result.summary()["key_changes"]] == [(19, 2)]
    assert sorted(result.notes["pitch"]) == sorted(played[:, 2])
    result.write_midi(tmp_path / "out.mid")
    events = list(mido.MidiFile(tmp_path / "out.mid"))
    assert sorted(each.note for each in events if each.type == "note_on" and each.velocity) == sorted(
        played[:, 2]
    )
    assert len({each.key for each in events if each.type == "key_signature"}) == 2


@pytest.mark.parametrize("semitones", [7, 12, -9])
def test_the_octave_is_the_true_one(aligned, semitones):
    result, off = aligned(played=higher(semitones))
    assert result.transposition == semitones
    assert off.mean() < 0.006


def test_one_part_in_another_octave_moves_nothing(aligned):
    result, off = aligned(played=higher(-12 * (NOTES[:, 4] == music.MELODY)))
    assert (result.transposition, result.absent_parts) == (0, ())
    assert off.mean() < 0.006


@pytest.mark.parametrize("transposition", [None, 0])
def test_a_choir_that_sinks_stays_in_the_key_that_it_began_in(aligned, transposition):
    voices = NOTES[PITCHED]
    result, off = aligned(
        written=voices,
        played=higher(-1.6 * voices[:, 0] / 48, voices),
        sound=lambda notes: music.in_a_hall(music.sound(notes, swell=0.08)),
        transposition=transposition,
    )
    assert (result.verdict, result.transposition, len(result.segments)) == ("match", 0, 1)
    assert result.summary()["drift_cents"] == pytest.approx(-150, abs=30)
    assert np.mean(off < 0.05) > 0.9


@pytest.mark.parametrize("cents", [48, 55])
def test_a_quarter_tone(aligned, cents):
    result, off = aligned(played=higher(cents / 100))
    assert 100 * result.transposition + result.tuning_cents == pytest.approx(cents, abs=4)
    assert off.mean() < 0.006


def test_swing_that_is_written_straight(aligned):
    written = np.arange(0, 48.1, 0.25)
    result, off = aligned((written, 1 + 1.1 * (written + 0.085 * (written % 0.5 > 0))))
    assert np.mean(off < 0.02) > 0.98
    assert np.abs(result.beats["start"] - (1 + 1.1 * result.beats["midi_start"]))[:-4].max() < 0.03


def test_a_final_chord_after_a_ritardando_and_a_pause(aligned):
    chord = [(48, 50, pitch, 90, music.CHORDS) for pitch in (41, 53, 60, 69)]
    times = np.r_[np.linspace(0, 47.9, 400), 48, 50.1]
    clock = 1 + times + 0.1 * np.maximum(times - 44, 0) ** 2 + 3 * (times >= 48)
    result, off = aligned((times, clock), written=np.vstack([NOTES[PITCHED], chord]))
    assert result.midi_coverage == 1
    assert off[-12:].max() < 0.04


@pytest.mark.parametrize("jumps", [True, False])
def test_other_music_in_the_middle_gets_no_notes(aligned, jumps):
    solo = music.song(seed=11, bars=12)
    played = np.vstack([NOTES[NOTES[:, 0] < 24], solo + 24 * LATER, NOTES[NOTES[:, 0] >= 24] + 24 * LATER])
    result, _ = aligned(passage(0, 72, 1), played=played, jumps=jumps)
    notes = result.notes
    assert len(notes) == len(set(notes["note"])) == len(NOTES)
    assert np.abs(notes["start"] - 1 - notes["midi_start"] - 24 * (notes["midi_start"] >= 24)).max() < 0.03


def test_slow_attacks_in_a_hall(aligned):
    chords = NOTES[PITCHED & (NOTES[:, 4] != music.MELODY)]
    result, off = aligned(
        passage(12, 24, 0.2, pace=1.8, sway=0.1),
        written=chords,
        sound=lambda notes: music.in_a_hall(music.sound(notes, swell=0.25), 2.5),
    )
    assert result.verdict == "match"
    assert np.median(off) < 0.06


def test_a_singer_who_strays_from_a_steady_band_does_not_move_the_beat(aligned):
    is_tune = NOTES[:, 4] == music.MELODY
    drags = is_tune & (NOTES[:, 0] % 12 > 8) & (NOTES[:, 0] < 40)
    result, _ = aligned(
        passage(0, 48, 1),
        written=NOTES[is_tune],
        played=NOTES + 0.25 * np.outer(drags, LATER),
        sound=lambda notes: music.in_a_hall(music.sound(notes), 0.8),
    )
    assert np.mean(np.abs(result.notes["start"] - 1 - result.notes["midi_start"]) < 0.05) > 0.9


def test_a_clip_that_fits_two_places_gives_both(aligned, tmp_path):
    chorus = NOTES[(NOTES[:, 0] >= 8) & (NOTES[:, 0] < 22)]
    result, _ = aligned(passage(8, 22, 0.5), written=np.vstack([NOTES, chorus + 40 * LATER]))
    result.save(tmp_path / "result.json")
    for each in (result, midialign.load_result(tmp_path / "result.json")):
        places = sorted(float(place.to_midi(4.5)) for place in (each, *each.alternatives))
        assert places == pytest.approx([12, 52], abs=0.03)
    assert "Also fits" in str(result)
    assert not aligned(passage(24, 38, 0.5))[0].alternatives


def test_anchors_may_lie_in_both_playings_of_a_repeat(aligned):
    anchors = [(28.0, 29.0), (20.0, 37.0), (28.0, 45.0)]
    result, off = aligned(passage(0, 32, 1), passage(16, 48, 33), anchors=anchors)
    assert [float(result.to_audio(28, occurrence=n)) for n in (0, 1)] == pytest.approx([29, 45], abs=1e-6)
    assert off.mean() < 0.006


@pytest.mark.parametrize(("spread", "free"), [(0.0, False), (0.008, False), (None, True)])
def test_played_freely(tmp_path, spread, free):
    rng, notes = np.random.default_rng(0), NOTES.copy()
    if spread is None:
        notes[:, :2] = music.perform(notes, passage(0, 48, 0.3, pace=1.13, sway=0.2))[0][:, :2]
    notes[:, :2] += np.abs(rng.normal(0, spread or 0, (len(notes), 1)))
    assert midialign.read_midi(music.write_midi(tmp_path / "song.mid", notes)).played_freely is free


@pytest.mark.parametrize("pause", [0, 4])
def test_a_short_repeat_is_kept_after_a_pause_and_in_a_hall(tmp_path, pause):
    notes, passages = (
        music.song(0),
        [music.passage(0, 16, 1, 1.2, sway=0.1), music.passage(10, 24, 20.1 + pause, 1.2)],
    )
    sound = music.in_a_hall(music.sound(music.perform(notes, *passages)[0], 2.2), 1.0)
    result = midialign.align((sound, music.RATE), music.write_midi(tmp_path / "song.mid", notes))
    assert result.bars["bar"].tolist() == [*range(1, 9), *range(6, 13)]


def test_a_second_ending_before_a_coda_is_not_taken_for_a_similar_bar(tmp_path):
    notes = music.song(3, bars=22)
    ending = notes[(notes[:, 0] >= 16) & (notes[:, 0] < 18)] + [16, 16, 0, 0, 0]
    ending[np.flatnonzero(ending[:, 4] == music.MELODY)[:2], 2] += 2
    notes = np.vstack([notes[(notes[:, 0] < 32) | (notes[:, 0] >= 34)], ending])
    spans = [(0, 16), (0, 14), (16, 34), (0, 14), (16, 18), (34, 44)]
    entries = np.cumsum([1, *(stop - start for start, stop in spans)])
    rows, _ = music.perform(
        notes, *(music.passage(*span, at) for span, at in zip(spans, entries, strict=False))
    )
    result = midialign.align((music.sound(rows), music.RATE), music.write_midi(tmp_path / "a.mid", notes))
    assert result.to_midi(entries[4] + 1) == pytest.approx(17, abs=0.05)
