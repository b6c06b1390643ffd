"""What a coarse path must pay: the score of the null state at each frame, and the cost of each transition."""

from itertools import pairwise

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.coarse_path import CoarsePath
from midialign.alignment.default.hypotheses import Hypothesis, brevity
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.viterbi import NOWHERE, TransitionCosts
from midialign.features.grid import FRAME_SECONDS
from midialign.features.smoothing import moving_mean
from midialign.features.templates import Templates
from midialign.timeline.time_map import first_coverage, joined, resumes

_NEAR_SECONDS = 4.0  # of the score; a shorter jump forward costs less
_ANCHORED_SECONDS = 6.0  # this near an anchor, jumps cost more and frames score more, so that it is no island
_ANCHORED_JUMP_FACTOR, _ANCHORED_BONUS = 4.0, 1.0
_FORBIDDEN = 1e5
# Near a jump, another costs less, if the typical frame score is high: a first ending, a sign, a coda.
_ENDING_SECONDS, _ENDING_FACTOR, _ENDING_SCORE = 4.0, 0.25, 2.4
_WHOLE_SHARE = 0.7  # of the notes; once these are placed, whatever else is placed would be a repeat
_SOUND_FRAMES = 24  # to each side, over which the pitches and the onsets a second are averaged
_SILENT, _SILENCE_SCORE = 0.4, 0.1  # with fewer than this, a frame can score little more than this
_OUTSIDE_LEVEL = 1.0  # is added to the null state's score before the first sound and after the last


def score_limits(
    times: np.ndarray,
    templates: Templates,
    rough: CoarsePath | None,
    likelihoods: Likelihoods,
    settings: Settings,
    constraints: Constraints,
) -> np.ndarray:
    """(2, times, 1): the null state's score, and the most by which any frame of the score may beat it."""
    levels = np.full(len(times), settings.rest_level)
    if rough:  # music that would be a repeat must fit nearly as the rest does
        demanded = settings.repeat_share * rough.typical_score - settings.rewind_price
        playings = rough.playings(times)
        is_whole = first_coverage(rough.segments, templates.starts) > _WHOLE_SHARE
        levels[(playings > 1) | ((playings == 0) & is_whole)] = max(settings.rest_level, demanded)
    sound = likelihoods.chroma.sum(axis=0) + likelihoods.attacks / FRAME_SECONDS
    if len(heard := np.flatnonzero(sound > 2 * _SILENT) * FRAME_SECONDS):
        levels[(times < heard[0] - 0.2) | (times > heard[-1] + 0.2)] += _OUTSIDE_LEVEL
    # Silence fits any rest, so it must not pay for a jump there.
    around = moving_mean(sound, _SOUND_FRAMES).take((times / FRAME_SECONDS).astype(int), mode="clip")
    limits = [
        levels - _ANCHORED_BONUS * _anchored(times, constraints),
        _SILENCE_SCORE + (around / _SILENT) ** 2,
    ]
    return np.array(limits, np.float32)[..., None]


def transition_costs(
    shape: tuple[int, int],
    step: float,
    hypothesis: Hypothesis,
    templates: Templates,
    rough: CoarsePath | None,
    likelihoods: Likelihoods,
    settings: Settings,
    constraints: Constraints,
) -> TransitionCosts:
    """For a `shape` of rows and columns, with rows `step` seconds apart."""
    times, written = np.arange(shape[0]) * step, np.arange(shape[1]) * step * hypothesis.speed
    may_jump = constraints.jumps and constraints.max_shift is None
    jump = settings.jump_price * brevity(likelihoods) / step if may_jump else _FORBIDDEN
    factors = np.ones(len(times))
    if rough and rough.typical_score > _ENDING_SCORE:
        for before, after in pairwise(joined(rough.segments)):
            if after.second_times[0] - before.second_times[-1] < 1 and not resumes(before, after):
                factors[np.abs(times - after.second_times[0]) < _ENDING_SECONDS] = _ENDING_FACTOR
    factors[_anchored(times, constraints)] = _ANCHORED_JUMP_FACTOR
    pins = np.full(len(times), NOWHERE)
    for midi_time, audio_time in constraints.anchors:
        pins[np.abs(times - audio_time).argmin()] = np.abs(written - midi_time).argmin()
    inside = np.clip([written - templates.starts[0], templates.starts[-1] - written], 0, 1)
    return TransitionCosts(
        step=settings.bend_price,
        jumps=jump * factors,
        near_share=settings.near_jump_share * settings.jump_price / step / jump,
        near=_NEAR_SECONDS / step,
        backward=settings.rewind_price,
        key_change=settings.key_change_price / step,
        starts=np.tile(inside[0] * settings.edge_price / step, (len(hypothesis.transpositions), 1)),
        stops=inside[1] * settings.edge_price / step,
        pins=pins,
    )


def _anchored(times: np.ndarray, constraints: Constraints) -> np.ndarray:
    anchors = np.array([audio_time for _, audio_time in constraints.anchors])
    return (np.abs(times[:, None] - anchors) < _ANCHORED_SECONDS).any(axis=1)
