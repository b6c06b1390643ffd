import json
import sys
from dataclasses import replace
from itertools import product

import music
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import midialign
from midialign import MidialignError
from midialign.alignment.paper import RATE, PaperSettings, Spectra, dtw, warp, warp_each
from midialign.alignment.paper.distances import box_mean, distance_matrix, median
from midialign.alignment.paper.frames import decibels, frames_of
from midialign.alignment.settings_file import read_settings, write_settings
from midialign.audio.decode import Origin, Recording
from midialign.audio.synth import synthesize
from midialign.features.cqt import FRAME_SECONDS, cqt


def plain_dtw(distances, gully, penalty, band):
    rows, columns = distances.shape
    shorter = min(rows, columns)
    if band:
        offsets, radius = np.arange(columns) - np.arange(rows)[:, None], round((1 - gully) * shorter)
        inside = (offsets >= min(0, columns - rows) - radius) & (offsets <= max(0, columns - rows) + radius)
        distances = np.where(inside, distances, np.inf)
    totals, before = distances.tolist(), {}
    for row, column in product(range(1, rows), range(1, columns)):
        options = [
            (totals[row - 1][column - 1], (row - 1, column - 1)),
            (totals[row - 1][column] + penalty, (row - 1, column)),
            (totals[row][column - 1] + penalty, (row, column - 1)),
        ]
        least, before[row, column] = min(options, key=lambda option: option[0])
        totals[row][column] += least
    first = min(int(gully * shorter), shorter - 1)
    ends = [(rows - 1, column) for column in range(first, columns)] + [
        (row, columns - 1) for row in range(first, rows)
    ]
    path = [min(ends, key=lambda cell: totals[cell[0]][cell[1]])]
    while path[-1] in before:
        path.append(before[path[-1]])
    return path[::-1], totals[path[0][0]][path[0][1]]


SHAPES = [(1, 1), (1, 9), (9, 1), (2, 2), (7, 12), (129, 40), (130, 131), (40, 200), (300, 170), (258, 290)]


@pytest.mark.parametrize(("shape", "band"), list(product(SHAPES, [False, True])))
def test_dtw_equals_its_plain_twin(shape, band):
    rng = np.random.default_rng([*shape, band])
    for gully, ties in [(1.0, True), (0.96, False), (rng.random(), True)]:
        distances = rng.integers(0, 3, shape).astype(float) if ties else rng.random(shape, np.float32)
        penalty = float(rng.integers(0, 2)) if ties else 0.125
        path, (cells, cost) = (
            dtw(distances, gully=gully, penalty=penalty, band=band),
            plain_dtw(distances, gully, penalty, band),
        )
        assert list(zip(path.rows, path.columns, strict=True)) == cells
        assert path.cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("distances", "options", "cause"),
    [
        ([1, 2], {}, "matrix"),
        ([[np.nan]], {}, "NaN"),
        ([[1]], {"gully": 2}, "gully"),
        ([[1]], {"penalty": -1}, "penalty"),
        (np.full((3, 3), np.inf), {}, "infinite"),
    ],
)
def test_dtw_refuses_nonsense(distances, options, cause):
    with pytest.raises(MidialignError, match=cause):
        dtw(distances, **options)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_distances_equal_scipy_on_nearly_parallel_frames(metric):
    one, other = np.split(np.random.default_rng(0).normal(-40, 1, (90, 48)), [50])
    distances, expected = distance_matrix(one, other, metric), cdist(one, other, metric)
    np.testing.assert_allclose(distances, expected, rtol=1e-4)
    assert box_mean(distances, 3, 20, 5, 39) == pytest.approx(expected[3:21, 5:].mean())
    assert distance_matrix(one, one, metric).min() >= 0


def test_a_frame_of_zeros_is_at_cosine_distance_one():
    np.testing.assert_allclose(distance_matrix(np.zeros((1, 3)), np.eye(3), "cosine"), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("size", "levels"), [(7, None), (1_000_000, None), (1_000_001, 1000), (1_000_000, 2)]
)
def test_the_median_is_exact(size, levels):
    rng = np.random.default_rng(size)
    cells = (rng.integers(0, levels, size) if levels else rng.exponential(size=size)).astype(np.float32)
    assert median(cells[None]) == np.median(cells.astype(float))


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """A score, its sound along a known passage, and that passage."""
    folder, notes, passage = (
        tmp_path_factory.mktemp("paper"),
        music.song(),
        music.passage(0, 32, 1.5, 1.03, 0.02),
    )
    played = midialign.read_midi(music.write_midi(folder / "played.mid", music.perform(notes, passage)[0]))
    return (
        midialign.read_midi(music.write_midi(folder / "song.mid", notes)),
        synthesize(played, RATE),
        passage,
    )


def test_features_equal_librosa(song):
    librosa = pytest.importorskip("librosa")
    sound = song[1][2 * RATE : 12 * RATE]
    expected = np.abs(
        librosa.cqt(sound, sr=RATE, hop_length=1024, fmin=librosa.midi_to_hz(36), n_bins=48, tuning=0.0)
    )
    gaps = np.abs(cqt(sound) - expected.T) / expected.max()
    assert gaps[4:-4].max() < 1e-4 and gaps.max() < 2e-3  # two resamplers ring differently at a cut edge
    logged = librosa.power_to_db(expected, ref=np.max)
    assert np.quantile(np.abs(decibels(cqt(sound)) - logged.T)[4:-4], 0.99) < 0.02
    for norm, order in [("none", None), ("max", np.inf), ("l1", 1), ("l2", 2)]:
        frames, _ = frames_of(expected.T, np.zeros(0), PaperSettings(norm=norm))
        np.testing.assert_allclose(frames, librosa.util.normalize(logged, norm=order).T, atol=1e-4)

    chroma = librosa.feature.chroma_cqt(
        C=expected, fmin=librosa.midi_to_hz(36), bins_per_octave=12, norm=None
    )
    logged = librosa.power_to_db(librosa.util.sync(chroma, [10, 30, 100]), ref=np.max).T
    settings = PaperSettings(feature="chroma", beat_synchronous=True, norm="none", z_score=True)
    frames, times = frames_of(expected.T, FRAME_SECONDS * np.array([10, 30, 100, 9999]), settings)
    np.testing.assert_allclose(frames, (logged - logged.mean(axis=0)) / logged.std(axis=0), atol=1e-3)
    np.testing.assert_allclose(times / FRAME_SECONDS, [0, 10, 30, 100])


def test_the_golden_standard_aligns_and_matches(song):
    score, sound, passage = song
    result = midialign.align((sound, RATE), score, method="paper")
    (segment,) = result.segments
    errors = segment.to_second(score.notes["start"]) - np.interp(score.notes["start"], *passage)
    assert np.abs(errors).mean() < 0.02
    assert result.verdict == "match" and result.paper_score < 0.75 and 0.5 < result.confidence <= 1
    assert result.midi_coverage == 1 and result.audio_coverage > 0.95


@pytest.mark.parametrize("kind", ["silence", "noise", "click"])
def test_what_is_not_the_music_is_no_match(song, kind):
    sounds = {
        "silence": np.zeros(20 * RATE),
        "noise": np.random.default_rng(0).normal(0, 0.1, 20 * RATE),
        "click": np.ones(99),
    }
    result = midialign.align((sounds[kind], RATE), song[0], method="paper")
    assert result.verdict == "no-match" and np.isfinite(result.paper_score) and 0 <= result.confidence < 0.2


def test_every_system_gives_a_rising_map_and_sharing_a_matrix_changes_nothing(song):
    score, sound, passage = song
    spectra = Spectra.of(Recording(Origin("take"), sound, RATE), score, beats=False)
    spectra = replace(
        spectra, midi_beats=score.beats.times, audio_beats=np.interp(score.beats.times, *passage)
    )
    names = ("feature", "beat_synchronous", "norm", "z_score", "metric", "band")
    choices = [PaperSettings.__dataclass_fields__[name].metadata["choices"] for name in names]
    systems = [
        PaperSettings(**dict(zip(names, values, strict=True)), penalty=0.1) for values in product(*choices)
    ]
    warpings = dict(warp_each(spectra, systems))
    for warping in warpings.values():
        (segment,) = warping.segments
        assert (np.diff(segment.midi_times) > 0).all() and (np.diff(segment.audio_times) > 0).all()
    assert len({warping.path.cost for warping in warpings.values()}) > len(systems) / 3
    assert all(warp(spectra, systems[index]).score() == warpings[index].score() for index in (1, 50, 191))


def test_the_eight_scores_follow_their_definition(song):
    spectra = Spectra.of(Recording(Origin("take"), song[1], RATE), song[0], beats=False)
    warping = warp(spectra)
    rows, columns = warping.path.rows, warping.path.columns
    distances = cdist(decibels(spectra.midi), decibels(spectra.audio), "cosine")
    penalties = np.median(distances) * np.sum((np.diff(rows) == 0) | (np.diff(columns) == 0))
    box = distances[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].mean()
    for with_penalties, per_step, per_box in product([False, True], repeat=3):
        expected = (
            (distances[rows, columns].sum() + with_penalties * penalties)
            / len(rows) ** per_step
            / box**per_box
        )
        assert warping.score(penalties=with_penalties, per_step=per_step, per_box=per_box) == pytest.approx(
            expected, 1e-4
        )


def test_a_long_recording_is_refused(song):
    with pytest.raises(MidialignError, match=r"take lasts 21\.0 minutes.*at most 20"):
        Spectra.of(
            Recording(Origin("take"), np.zeros(21 * 60 * RATE, np.float32), RATE), song[0], beats=False
        )


def test_beats_without_the_extra_say_what_to_install(song, monkeypatch):
    monkeypatch.setitem(sys.modules, "librosa", None)
    with pytest.raises(MidialignError, match=r'pip install "\.\[lab\]"'):
        midialign.align(
            (song[1], RATE), song[0], method="paper", settings=PaperSettings(beat_synchronous=True)
        )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_may_be_typed_in_part(tmp_path, encoding):
    (tmp_path / "typed.json").write_text('{"penalty": 2,\r\n "feature": "chroma"}', encoding)
    assert read_settings(tmp_path / "typed.json", PaperSettings) == PaperSettings(penalty=2, feature="chroma")


def test_settings_round_trip_through_a_study_folder(tmp_path):
    with pytest.raises(MidialignError, match="not a finished study"):
        read_settings(tmp_path, PaperSettings)
    write_settings(tmp_path / "settings.json", PaperSettings(band=True))
    assert read_settings(tmp_path, PaperSettings) == PaperSettings(band=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"gully": 1.5}, "gully must be a number from 0 to 1"),
        ({"gully": float("nan")}, "gully must be"),
        ({"penalty": "1"}, "penalty must be a number"),
        ({"band": "no"}, "band must be true or false"),
        ({"norm": "l3"}, "norm must be one of none, max, l1, l2"),
        ({"jump_price": 3}, "'jump_price' is not a setting"),
        ({"version": 2}, "version 2"),
        ([1], "not a midialign settings file"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(tmp_path, fields, cause):
    (tmp_path / "bad.json").write_text(json.dumps(fields))
    with pytest.raises(MidialignError, match=f"bad.json.*{cause}"):
        read_settings(tmp_path / "bad.json", PaperSettings)
