"""A result is carried over to copies and parts of its score, and to nothing else."""

import music
import numpy as np
import pytest
from results import result_of, segment

import midialign
from midialign import MidialignError

SEEDS = pytest.mark.parametrize("seed", range(5))
TIME, PITCH = np.array([1, 1, 0, 0, 0]), np.array([0, 0, 1, 0, 0])


@pytest.fixture
def carried(tmp_path):
    def carry(old, new, **options):
        score = midialign.read_midi(music.write_midi(tmp_path / "old.mid", old))
        result = result_of(score, segment(0, 48, 1), transposition=2)
        return result.for_midi(music.write_midi(tmp_path / "new.mid", new), **options)

    return carry


@SEEDS
def test_parts_and_edited_copies_are_taken(carried, seed):
    notes, rng = music.song(seed, 24), np.random.default_rng(seed)
    edited = (
        notes + PITCH * (rng.random((len(notes), 1)) < 0.15) + TIME * rng.uniform(0, 0.02, (len(notes), 1))
    )
    doubled = np.vstack([notes, notes[notes[:, 4] == music.MELODY] + [0.5, 0.5, 0, 0, 1]])
    for copy in [edited, doubled, *(notes[notes[:, 4] == channel] for channel in (music.BASS, music.DRUMS))]:
        result = carried(notes, copy)
        assert result.transposition == 2
        assert result.notes["start"] == pytest.approx(np.sort(copy[:, 0])[: len(result.notes)] + 1, abs=0.002)


@pytest.mark.parametrize(("raised", "left"), [(2, 0), (-3, 5), (12, 2)])
def test_a_transposed_copy_ends_in_the_recordings_key(carried, raised, left):
    notes = music.song(1, 24, drums=False)
    assert carried(notes, notes + raised * PITCH).transposition == left


@SEEDS
def test_another_song_with_the_same_length_and_drums_is_refused_unless_forced(carried, seed):
    songs = music.song(seed, 24), music.song(seed + 10, 24)
    with pytest.raises(MidialignError, match="does not seem to be the score"):
        carried(*songs)
    assert carried(*songs, force=True).transposition == 2


@SEEDS
@pytest.mark.parametrize("seconds", [4, -2])
def test_a_copy_with_other_bars_is_refused(carried, seed, seconds):
    notes = music.song(seed, 24)
    late = notes[notes[:, 0] >= 38] + seconds * TIME
    with pytest.raises(MidialignError, match=r"from about bar (1[6-9]|2\d), its notes lie in other bars"):
        carried(notes, np.vstack([notes[notes[:, 0] < 38 + min(seconds, 0)], late]))
