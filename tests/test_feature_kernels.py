"""The compiled feature code against plain twins."""

from functools import cache

import music
import numpy as np
import pytest

from midialign.features import inputs, network, spectra, tuning
from midialign.features.grid import ANY_ONSET, HOP, KICK, LOWEST_PITCH, OVERSAMPLING, PITCHES, RATE, bins_of
from midialign.features.templates import ROWS, Templates, roll_of


@pytest.fixture(scope="module")
def samples():
    return music.sound(music.song(bars=2), rate=RATE)


@pytest.mark.parametrize(("size", "hop", "step"), [(2048, HOP, 0.5), (512, HOP // OVERSAMPLING, 1)])
def test_band_power(samples, size, hop, step):
    semitones, count = 0.2 + np.arange(0, spectra.BANDS, step), len(samples) // hop + 3
    padded, window = np.pad(samples, (size // 2, 2 * size)), np.hanning(size + 1)[:-1]
    power = np.abs([np.fft.rfft(padded[n * hop :][:size] * window) / size for n in range(count)]) ** 2
    centres = 440 * 2 ** ((spectra.LOWEST_BAND + semitones - 69) / 12) * size / RATE
    bank = [
        np.maximum(0, 1 - abs(np.arange(size // 2 + 1) - c) / max(1, c * 2 ** (step / 12) - c))
        for c in centres
    ]
    assert np.allclose(
        spectra._band_power(samples, size, hop, step, np.full(count, 0.2)),
        power @ np.transpose(bank),
        1e-3,
        1e-9,
    )


@pytest.mark.parametrize("cents", [-42, 0, 17])
def test_tuning(cents):
    found = 100 * tuning.tuning_of(music.sound(music.song(bars=4), cents / 100, RATE))
    assert found == pytest.approx(cents, abs=2)


def test_peaks_vote_for_their_distance_from_equal_temperament():
    magnitudes, (votes, weights) = (
        np.random.default_rng(0).random((3, 60), "f4") ** 4,
        (np.zeros(3, complex), np.zeros(3)),
    )
    tuning._vote(magnitudes, votes, weights)
    left, here, right = np.log(magnitudes[:, :-2]), np.log(magnitudes[:, 1:-1]), np.log(magnitudes[:, 2:])
    sizes = np.exp(here) * (here > np.maximum(left, right))
    sizes *= sizes > tuning._FAINTEST_PEAK * magnitudes.max(axis=1, keepdims=True)
    bins = tuning._BINS[0] + np.arange(1, 59) + (sizes > 0) * 0.5 * (left - right) / (left + right - 2 * here)
    assert np.allclose(weights, sizes.sum(axis=1))
    angles = 2j * np.pi * 12 * np.log2(bins * RATE / spectra.LONG_WINDOW / 440)
    assert np.allclose(votes, (sizes * np.exp(angles)).sum(axis=1), atol=1e-3)


def test_the_tuning_path_is_the_best_on_the_circle():
    scores, states = np.random.default_rng(0).normal(size=(30, 11)), np.arange(11)
    moves = np.abs((states[:, None] - states + 5) % 11 - 5)
    costs, totals = np.where(moves <= 3, 0.4 * moves, np.inf), np.zeros(11)
    for row in scores:
        totals = (totals[:, None] - costs).max(axis=0) + row
    path = tuning._unwrapped_path(scores, 0.4).astype(int)
    assert scores[np.arange(30), path % 11].sum() - 0.4 * np.abs(np.diff(path)).sum() == pytest.approx(
        totals.max()
    )


def plain_inputs(made, frame):
    """One frame's inputs: (PITCH_INPUTS, PITCHES) and (FRAME_INPUTS,)."""

    def row(values, index):
        return values[index] if 0 <= index < len(values) else np.zeros(values.shape[1])

    def long(step):
        return row(made.long, frame + step)[::2]

    def short(step):
        return row(made.short, OVERSAMPLING * frame + step)

    def at(view, bands):
        return np.array([view[band] if 0 <= band < len(view) else 0 for band in bands])

    now, bands = row(made.long, frame), np.arange(spectra.BANDS)
    peaks = [now[2 * b] - now[2 * b + np.array([-4, -3, -2, 2, 3, 4])].mean() for b in bands[2:-2]]
    attacks = [short(subframe) - short(subframe - 2) for subframe in range(OVERSAMPLING)]
    overtones = [sum(at(attack, bands + step) for step in (24, 28, 31, 36)) / 2 for attack in attacks]
    views = [np.pad(peaks, 2), long(0) - 1, now[1::2] - long(0), long(1) - long(-1), long(3) - long(-3)]
    views += [short(2) - long(0), *attacks, *overtones]
    own = np.arange(PITCHES) + LOWEST_PITCH - spectra.LOWEST_BAND
    by_pitch = [at(views[view], own + step) for view, steps in inputs._OFFSETS.items() for step in steps]
    return np.array(by_pitch), np.ravel(
        [views[view].reshape(-1, 4).sum(axis=1) / 2 for view in inputs._POOLED_VIEWS]
    )


def plain_outputs(made, frame):
    """One frame's tones (PITCHES,) and onsets (ONSET_BINS, OVERSAMPLING)."""
    w, seen = network.shipped_weights(), {n: plain_inputs(made, n) for n in range(frame - 6, frame + 7)}

    def across(name, hidden, centre, bias=0):
        taps = [np.split(w[name] @ hidden(centre + tap - 1) + bias, 3)[tap] for tap in range(3)]
        return np.maximum(sum(taps), 0)

    def whole(centre):
        def first(n):
            return np.maximum(w["frame_in.weight"] @ seen[n][1] + w["frame_in.bias"], 0)

        out = w["frame_out.weight"] @ across("frame_time.weight", first, centre, w["frame_time.bias"])
        return np.split(
            out + w["frame_out.bias"], [network.DRUM_OUTPUTS, network.DRUM_OUTPUTS + 1 + OVERSAMPLING]
        )

    @cache
    def hidden(name, n):
        if name == "pitch_in":
            return np.maximum(w["pitch_in.weight"] @ seen[n][0] + w["register"] + whole(n)[2][:, None], 0)
        below = {"pitch_near": "pitch_in", "pitch_far": "pitch_near"}[name]
        rows = [
            np.hstack(
                [hidden(below, n + frames + step) for step in (-1, 0, 1) if semitones]
                or [hidden(below, n + frames)]
            )[first : first + units, bool(semitones) * PITCHES + semitones :][:, :PITCHES]
            for frames, semitones, first, units in network.TAPS[name]
        ]
        return np.maximum(w[f"{name}.weight"] @ np.vstack(rows) + w[f"{name}_register"], 0)

    drums, shared, _ = whole(frame)
    out = sum(w[f"out.{name}.weight"] @ hidden(name, frame) for name in ("pitch_in", *network.TAPS))
    out += shared[:, None]
    return out[0], np.vstack([out[1:].T, drums.reshape(OVERSAMPLING, -1).T])


def test_network(samples):
    made = spectra.spectra_of(samples, 0.0)
    tones, onsets = network.transcribe(made, network.shipped_weights())
    for frame in (0, 11, 69, 70, len(made.long) - 1):
        expected_tones, expected_onsets = plain_outputs(made, frame)
        assert np.allclose(tones[:, frame], expected_tones, atol=1e-3)
        assert np.allclose(onsets[:, OVERSAMPLING * frame :][:, :OVERSAMPLING], expected_onsets, atol=1e-3)


def test_pitches_out_of_range_keep_their_class():
    pitches = np.arange(-6, 134)
    bins = bins_of(pitches, np.zeros(len(pitches), bool))
    assert ((bins >= 0) & (bins < PITCHES) & ((bins + LOWEST_PITCH - pitches) % 12 == 0)).all()
    assert bins_of(np.array([36]), np.array([True])) == KICK


def test_roll():
    rng = np.random.default_rng(0)
    starts, drum = np.sort(rng.uniform(0, 5, 80)), rng.random(80) < 0.3
    templates = Templates(
        starts, starts + rng.random(80), rng.integers(35, 50, 80), drum, np.zeros(80), rng.random(80)
    )
    roll = roll_of(templates, 0.1)
    frames, expected = np.arange(roll.shape[1]), np.zeros((ROWS, roll.shape[1]))
    for start, end, note_bin, weight in zip(
        starts * 10, templates.ends * 10, templates.bins, templates.weights, strict=True
    ):
        for row in (PITCHES + note_bin, PITCHES + ANY_ONSET):
            expected[row] = np.maximum(expected[row], weight * (1 - abs(frames - start)))
        if note_bin < PITCHES:
            overlaps = np.minimum(end, frames + 0.5) - np.maximum(start, frames - 0.5)
            expected[note_bin] = np.maximum(expected[note_bin], weight * overlaps)
    assert np.allclose(roll, expected, atol=1e-6)
