"""The coarse pass's emission score: how well frame t of a recording fits frame s of a score.

    E[t, s] = sum over bins k of  w[k, s] * (log L[k, t] - its local mean)

L is the likelihood ratio of likelihoods.py, and w the score's piano roll of tones and onsets, weighted by
kind and scaled down where it is thick. Each row of E is then z-scored over s, so that E is a product of two
matrices.
"""

import numpy as np

from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.features.grid import ANY_ONSET, FRAME_SECONDS, PITCHES
from midialign.features.smoothing import moving_mean
from midialign.features.templates import Templates, roll_of

_DENSITY_STEPS = 9  # over which the score's thickness is averaged
_DENSITY_FLOOR = 0.2  # of its mean, so that a lone note is not scaled up without bound
_SAMPLED_COLUMNS = 200  # from which a row's variance is estimated
_QUIETEST = 0.1  # of the mean variance; rows with less are not scaled up further


def recording_frames(likelihoods: Likelihoods, frames: int, settings: Settings) -> np.ndarray:
    """(ROWS, steps) of log-likelihood ratios, less most of what stays the same for seconds.

    What is steady says how thick the music is, not where in it we are, and would draw
    the path to whichever copy of a passage has the most parts, or the fewest.
    """
    heard = likelihoods.pooled(frames)
    steady = moving_mean(heard, round(settings.steady_seconds / 2 / (frames * FRAME_SECONDS)))
    steady[:PITCHES] *= settings.steady_tone_share
    steady[PITCHES:] *= settings.steady_onset_share
    return heard - steady


def score_frames(templates: Templates, step: float, settings: Settings) -> np.ndarray:
    """(ROWS, steps): the weight that each moment of the score gives to each bin."""
    roll = roll_of(templates, step)
    roll[PITCHES : 2 * PITCHES] *= settings.onset_weight
    roll[2 * PITCHES : PITCHES + ANY_ONSET] *= settings.drum_weight
    roll[PITCHES + ANY_ONSET] *= settings.pulse_weight
    # Notes that sound together are not independent observations, so thick passages are scaled down.
    density = roll.sum(axis=0, keepdims=True)
    roll *= (
        moving_mean(density, _DENSITY_STEPS // 2) + _DENSITY_FLOOR * density.mean() + 1e-6
    ) ** -settings.density_power
    return roll


def standardized(
    heard: np.ndarray, rolls: list[np.ndarray], step: float, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Factors (rows, k) and (rolls, k, columns). Their products have rows of mean 0 and deviation near 1."""
    used = np.flatnonzero(np.any([roll.any(axis=1) for roll in rolls], axis=0))
    heard, written = heard[used], np.stack([roll[used] for roll in rolls])
    written -= written.mean(axis=2, keepdims=True)
    sample = heard.T @ written[..., :: written.shape[2] // _SAMPLED_COLUMNS + 1]
    variances = np.square(sample).mean(axis=2).max(axis=0)
    local = (
        moving_mean(variances, round(settings.steady_seconds / step)) + _QUIETEST * variances.mean() + 1e-4
    )
    heard *= (local / local.mean()) ** (-settings.evenness / 2) / np.sqrt(local.mean())
    return heard.T, written
