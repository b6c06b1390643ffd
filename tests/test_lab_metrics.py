from itertools import combinations

import numpy as np
import pytest

from midialign import MidialignError
from midialign.alignment import default
from midialign.alignment.paper import PaperSettings
from midialign.alignment.settings_file import check_settings
from midialign.lab import metrics
from midialign.lab.methods import Estimate
from midialign.lab.racing import hopeless
from midialign.lab.space import Space
from midialign.lab.truth import Truth

SECONDS = np.arange(10.0)
TWO_LATE = Truth(np.c_[SECONDS, SECONDS + 2], (np.array([[0, 9], [2, 11]]),))


def line(start, stop, offset):
    return np.array([start, stop], float), np.array([start, stop]) + offset


def test_errors_are_clipped_and_a_short_path_hides_misses_only_from_the_papers_metric():
    short = [line(0, 4, 2.02)]
    assert metrics.onset_errors(short, TWO_LATE) == pytest.approx([0.02] * 5 + [0.5] * 5)
    assert metrics.path_error(*metrics.path_of(short), TWO_LATE) == pytest.approx(0.02)
    for useless in ([line(0, 9, 7)], []):
        assert metrics.onset_errors(useless, TWO_LATE).min() == 0.5
        assert metrics.path_error(*metrics.path_of(useless), TWO_LATE) == 0.5


def test_onsets_placed_on_other_music_are_invented():
    assert metrics.invented_onsets([line(0, 9, 2)], TWO_LATE) == 0
    assert metrics.invented_onsets([line(0, 9, 2), line(2, 6.5, 20)], TWO_LATE) == 5


def test_a_squeezed_passage_places_nothing():
    assert metrics.onset_errors([(np.array([0, 9]), np.array([2, 3]))], TWO_LATE).min() == 0.5


def test_a_table_with_a_repeat_holds_each_pass_against_its_own_times(tmp_path):
    rows = [f"{at};{at}" for at in range(6)] + [f"{at};{at + 4},00" for at in range(2, 9)]
    (tmp_path / "truth.csv").write_text("\n".join(["MIDI_s;audio_s", *reversed(rows)]))
    truth, right = Truth.from_table(tmp_path / "truth.csv", None), [line(0, 5.5, 0), line(2, 8, 4)]
    assert (
        metrics.onset_errors(right, truth).max()
        == 0
        == metrics.path_error(*metrics.path_of(right[1:]), truth)
    )
    assert np.count_nonzero(metrics.onset_errors(right[:1], truth)) == 7


@pytest.mark.parametrize("seed", range(5))
def test_rank_correlation_leaves_out_tied_pairs(seed):
    one, other = np.random.default_rng(seed).integers(0, 5, (2, 30)).cumsum(axis=0).astype(float)
    signs = [np.sign((one[i] - one[j]) * (other[i] - other[j])) for i, j in combinations(range(30), 2)]
    assert metrics.rank_correlation(one, other) == pytest.approx(np.sum(signs) / np.count_nonzero(signs))
    assert metrics.rank_correlation(one, np.ones(30)) is None


def test_the_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(10, 2, 400)
    half = 1.96 * values.std() / 20
    assert metrics.bootstrap_interval(values) == pytest.approx(
        (values.mean() - half, values.mean() + half), abs=0.02
    )


def test_the_t_test_is_paired():
    errors = np.random.default_rng(0).exponential(1, 50)
    assert metrics.paired_p_value(errors + np.linspace(0.01, 0.02, 50), errors) < 1e-6
    assert metrics.paired_p_value(errors, errors) == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([([0, 1], [1, 0])], "rising"),
        ([([0, 1], [0, np.nan])], "finite"),
        ([line(0, 5, 0), line(0, 5, 1)], "overlap"),
        ([[1, 2]], "must return"),
    ],
)
def test_an_unsound_answer_is_refused(answer, cause):
    with pytest.raises(MidialignError, match=cause):
        Estimate.of(answer)


def test_only_a_clear_loser_is_hopeless():
    leader = [0.015, 0.02, 0.012, 0.3] * 15
    assert hopeless([0.5] * 4, leader, 1.1) and not hopeless([0.5] * 3, leader, 1.1)
    assert not hopeless([1.05 * each for each in leader[:40]], leader, 1.1)
    assert hopeless([1.05 * each for each in leader[:40]], leader, 1.0)
    assert not hopeless([0.5, *leader[1:20]], leader, 1.1)  # one failed pair may be bad luck


@pytest.mark.parametrize("kind", [PaperSettings, default.Settings])
def test_random_settings_are_valid_and_vary_every_tunable_field(kind):
    space, rng = Space(kind), np.random.default_rng(0)
    drawn = [space.random(rng) for _ in range(30)]
    for settings in drawn:
        check_settings(settings)
        assert space.settings_at(space.point_of(settings)) == settings
    assert all(len({getattr(each, name) for each in drawn}) > 1 for name in space.describe())


def test_guided_trials_beat_random_ones_on_a_known_bowl():
    pytest.importorskip("egobox")

    def error(each):
        return 0.01 + (each.penalty - 1) ** 2 + (each.gully - 0.7) ** 2 + (each.feature == "chroma")

    space, rng = Space(PaperSettings), np.random.default_rng(0)
    tried = [space.random(rng) for _ in range(30)]
    for _ in range(3):
        tried += space.suggest(tried, np.array([error(each) for each in tried]), 4, rng)
    errors = [error(each) for each in tried]
    assert len(set(tried)) == 42 and min(errors[30:]) < min(errors[:30])
    assert np.median(errors[30:]) < np.median(errors[:30]) / 4
