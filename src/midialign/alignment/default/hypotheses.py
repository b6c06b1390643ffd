"""Hypotheses of the transposition and the overall tempo, from the best diagonals through short probes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.emissions import score_frames
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.compiled import kernel
from midialign.features.grid import FRAME_SECONDS, PITCHES
from midialign.features.smoothing import moving_mean
from midialign.features.templates import Templates

ROUGH_FRAMES = 4  # of the network's, in one frame here and in the first coarse pass
_SPEEDS = 2 ** (np.arange(-13, 14) / 10.4)
_SLOW_SPEEDS = 2 ** (np.arange(-19, -13) / 10.4)  # for a clip, which may be all ritardando
_FAST_SPEEDS = 2 ** (np.arange(14, 19) / 10.4)
_PROBE_STEPS, _PROBES = 32, 10  # a probe lasts six seconds, in which rubato hardly bends the path
_MOST_HYPOTHESES = 4
_SHORT_SECONDS, _MOST_BREVITY = 40.0, 3.0
_SAME_SPEED_STEPS = 4  # neighbours in _SPEEDS that the coarse pass's own steps can follow
_NEAR_SPEEDS = 2 ** np.array([-0.1, 0, 0.1])
_MOST_KEY_PROBES, _MOST_KEY_CHANGES = 24, 3
_KEY_RANK, _LEAST_KEY_LEAD = 4, 0.6  # a candidate's fits must exceed each probe's fourth best by this in all
_WRITTEN_MARGINS = 3  # the file as written is tried unless it is this many `rival_margin`s behind


@dataclass(frozen=True)
class Hypothesis:
    transposition: int
    speed: float  # MIDI seconds in a second of the recording
    log_prior: float  # in z-scores; 0 for the written key and tempo, and otherwise less
    key_changes: tuple[int, ...] = ()  # other transpositions that some passages may have

    @property
    def transpositions(self) -> tuple[int, ...]:
        return (self.transposition, *self.key_changes)


def brevity(likelihoods: Likelihoods) -> float:
    """1, or more for a short recording, which fits any long score somewhere. Priors and jumps weigh so."""
    return float(np.clip(_SHORT_SECONDS / likelihoods.duration, 1, _MOST_BREVITY))


def likely_hypotheses(
    likelihoods: Likelihoods,
    heard: np.ndarray,
    templates: Templates,
    settings: Settings,
    allowed: Sequence[int],
    known_speed: float | None,
    any_tempo: bool,
) -> list[Hypothesis]:
    """The best first, and any that are nearly as good. `heard` has steps of ROUGH_FRAMES frames.

    Notation often states no tempo, or one that nobody played it at. That is `any_tempo`.
    """
    transpositions = np.array([min(allowed, key=abs)] if templates.drum.all() else allowed)
    short = brevity(likelihoods)
    speeds = np.r_[_SLOW_SPEEDS if short > 2 or any_tempo else [], _SPEEDS, _FAST_SPEEDS if any_tempo else []]
    speeds = speeds if known_speed is None else np.array([known_speed])
    roll = score_frames(templates, ROUGH_FRAMES * FRAME_SECONDS, settings)
    # A recording much longer than the score gets more probes, and only the best of them count.
    steps, length = heard.shape[1], min(_PROBE_STEPS, heard.shape[1])
    count = min(_PROBES * max(1, steps // (2 * roll.shape[1])), 2 * steps // length)
    starts = np.linspace(0, steps - length, count + 2)[1:-1].astype(int)
    fits = np.sort(_probe_fits(heard, starts, roll, transpositions, speeds))[..., -_PROBES:].mean(axis=2)
    fits += settings.profile_weight * _profile_fits(likelihoods, templates, transpositions)[:, None]
    log_priors = -short * settings.written_key_bonus * (transpositions != 0)[
        :, None
    ] - settings.written_tempo_pull * np.abs(np.log2(speeds))
    fits += log_priors

    found: list[Hypothesis] = []
    best = fits.max()
    while len(found) < short * _MOST_HYPOTHESES and fits.max() >= best - short * settings.rival_margin:
        row, column = divmod(int(fits.argmax()), len(speeds))
        found.append(
            Hypothesis(int(transpositions[row]), float(speeds[column]), float(log_priors[row, column]))
        )
        fits[row, max(column - _SAME_SPEED_STEPS, 0) : column + _SAME_SPEED_STEPS + 1] = -np.inf
    # The probes may have fallen on silence or on drums, so the file as written gets its chance.
    row, column = int(np.abs(transpositions).argmin()), int(np.abs(np.log(speeds)).argmin())
    if fits[row, column] >= best - _WRITTEN_MARGINS * settings.rival_margin:
        found.append(Hypothesis(int(transpositions[row]), 1.0, float(log_priors[row, column])))
    return found


def likely_key_changes(
    heard: np.ndarray, doubted: np.ndarray, templates: Templates, hypothesis: Hypothesis, settings: Settings
) -> tuple[int, ...]:
    """The other transpositions that fit the `doubted` steps of the recording as well as the main one."""
    starts = np.arange(0, heard.shape[1] - _PROBE_STEPS + 1, _PROBE_STEPS)
    starts = starts[moving_mean(doubted, _PROBE_STEPS // 2)[starts + _PROBE_STEPS // 2] > 0.5]
    if not len(starts) or templates.drum.all():
        return ()
    starts = starts[:: -(-len(starts) // _MOST_KEY_PROBES)]
    transpositions = hypothesis.transposition + np.array([0, 1, 2, 3, 4, 5, 6, -5, -4, -3, -2, -1])
    roll = score_frames(templates, ROUGH_FRAMES * FRAME_SECONDS, settings)
    fits = _probe_fits(heard, starts, roll, transpositions, hypothesis.speed * _NEAR_SPEEDS).max(axis=1)
    leads = np.maximum(fits - np.sort(fits, axis=0)[-_KEY_RANK], 0).sum(axis=1)[1:]
    best = np.argsort(-leads)[:_MOST_KEY_CHANGES]
    return tuple(transpositions[1:][best[leads[best] > max(_LEAST_KEY_LEAD, leads.max() / 4)]].tolist())


def _probe_fits(
    heard: np.ndarray, starts: np.ndarray, roll: np.ndarray, transpositions: np.ndarray, speeds: np.ndarray
) -> np.ndarray:
    """(transpositions, speeds, starts): how well each probe fits somewhere in the roll, in z-scores."""
    length = min(_PROBE_STEPS, heard.shape[1])
    probes = np.hstack([heard[:, start : start + length] for start in starts])
    roll = np.pad(roll - roll.mean(axis=1, keepdims=True), ((0, 0), (length // 2, int(length * speeds[-1]))))

    # In chroma, a transposition is a rotation. Drums do not take part in it.
    chroma = np.log(_chroma(np.exp(probes)) / (PITCHES // 12))
    expected = np.vstack([_chroma(roll).reshape(24, -1), roll[2 * PITCHES :]])
    fits, spread = np.empty((len(transpositions), len(speeds), len(starts))), 0.0
    for row, semitones in enumerate(transpositions):
        rotated = np.vstack([np.roll(chroma, -semitones, axis=1).reshape(24, -1), probes[2 * PITCHES :]])
        similar = rotated.T @ expected
        spread += similar[:, ::7].std() / len(transpositions)
        fits[row] = _best_lines(similar, speeds, length) / length
    return fits / (spread + 1e-6)


def _profile_fits(likelihoods: Likelihoods, templates: Templates, transpositions: np.ndarray) -> np.ndarray:
    """For each transposition, the correlation of the two sides' mean chroma, from -1 to 1."""
    lengths = (templates.ends - templates.starts) * templates.weights * ~templates.drum
    profiles = np.sqrt([likelihoods.chroma.mean(axis=1), np.bincount(templates.bins % 12, lengths, 12)])
    profiles -= profiles.mean(axis=1, keepdims=True)
    heard, written = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9)
    return np.array([heard @ np.roll(written, semitones) for semitones in transpositions])


def _chroma(rows: np.ndarray) -> np.ndarray:
    """Tones and pitched onsets summed over octaves: (2, 12, steps)."""
    return rows[: 2 * PITCHES].reshape(2, PITCHES // 12, 12, -1).sum(axis=1)


@kernel
def _best_lines(similar: np.ndarray, slopes: np.ndarray, length: int) -> np.ndarray:
    """(slopes, probes): the best sum along a straight line through each `length` rows."""
    best = np.empty((len(slopes), len(similar) // length))
    width = similar.shape[1] - int(length * slopes[-1])
    total = np.empty(width, np.float32)
    for probe in range(best.shape[1]):
        for index in range(len(slopes)):
            total[:] = 0
            for step in range(length):
                row = similar[probe * length + step, int(slopes[index] * step + 0.5) :]
                for column in range(width):
                    total[column] += row[column]
            top = total[0]
            for column in range(width):
                top = max(top, total[column])
            best[index, probe] = top
    return best
