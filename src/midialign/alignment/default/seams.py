"""Where exactly each passage begins and ends."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from midialign.alignment.default.fine import FinePass
from midialign.alignment.default.passage import Passage, rising
from midialign.features.roll import Voices

_INWARD_SECONDS, _OUTWARD_SECONDS = 1.5, 3.0
_TOLERANCE_SECONDS = 0.03
_BENEFIT = 0.3  # of the doubt, for each onset: better to place a note that is not heard than to lose one
_PAUSE_SECONDS = 0.4  # of MIDI, that may be lost or doubled across a pause
_BRIDGE_RATIO = 1.2
_HAIR = 1e-4


def joined(passages: list[Passage], voices: Voices) -> list[Passage]:
    """Join neighbours that only a pause or an unrecognized stretch parts, and drop what has no notes."""
    out: list[Passage] = []
    for after in passages:
        if out and _continues(out[-1], after, voices):
            before = out.pop()
            later = after.midi_times > before.midi_times[-1]
            midi_times = np.r_[before.midi_times, after.midi_times[later]]
            after = Passage(midi_times, np.r_[before.audio_times, after.audio_times[later]], before.start, after.stop)
        out.append(after)
    return [passage for passage in out if has_onsets(passage, voices)]


def has_onsets(passage: Passage, voices: Voices) -> bool:
    starts = voices.between(passage.start, passage.stop).starts
    return len(starts) > 1 and starts[-1] - starts[0] > 0.1


def _continues(before: Passage, after: Passage, voices: Voices) -> bool:
    skipped, waited = after.midi_times[0] - before.midi_times[-1], after.audio_times[0] - before.audio_times[-1]
    if skipped < -_PAUSE_SECONDS or after.stop <= before.stop:
        return False
    pace = np.ptp(before.audio_times) + np.ptp(after.audio_times)
    pace /= np.ptp(before.midi_times) + np.ptp(after.midi_times)
    return skipped * pace < _BRIDGE_RATIO * waited + _PAUSE_SECONDS


def settled(passages: list[Passage], voices: Voices, fine: FinePass, duration: float) -> list[Passage]:
    """Move each end to where the evidence changes hands. The recording's time goes to one passage at most."""
    starts, stops = [passage.start for passage in passages], [passage.stop for passage in passages]
    heads = [_fringe(passage, passage.start, -1, voices, fine, duration) for passage in passages]
    tails = [_fringe(passage, passage.stop, 1, voices, fine, duration) for passage in passages]
    starts[0], stops[-1] = heads[0][0][heads[0][2].argmax()], tails[-1][0][tails[-1][2].argmax()]
    for left, right in pairwise(range(len(passages))):
        (tail_bounds, tail_times, tail_gains), (head_bounds, head_times, head_gains) = tails[left], heads[right]
        overlaps = np.maximum(tail_times[:, None] - head_times + 0.02, 0)
        gains = tail_gains[:, None] + head_gains - 1e4 * overlaps
        stop, start = np.unravel_index(gains.argmax(), gains.shape)
        stops[left], starts[right] = tail_bounds[stop], head_bounds[start]
    return [replace(passage, start=a, stop=b) for passage, a, b in zip(passages, starts, stops, strict=True)]


def _fringe(
    passage: Passage, bound: float, outward: int, voices: Voices, fine: FinePass, duration: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choices for one end, from the inside out: the bound, its last onset's time, and the evidence gained."""
    inner = bound - outward * min(_INWARD_SECONDS, (passage.stop - passage.start) / 3)
    near = voices.between(*sorted([inner, bound + outward * _OUTWARD_SECONDS]))
    bounds, times, gains = np.array([inner]), passage.to_audio(np.array([inner])), np.zeros(1)
    if not len(near.starts):
        return bounds, times, gains
    onsets = fine.onsets(near, passage, _TOLERANCE_SECONDS)
    fits = np.log(np.exp(onsets.attacks).mean(axis=1)) + _BENEFIT
    fits[(onsets.audio_times < -_TOLERANCE_SECONDS) | (onsets.audio_times > duration)] = -10
    outermost = np.searchsorted(onsets.of_note, np.arange(len(fits)), "right" if outward > 0 else "left")
    edges = near.starts[outermost - (outward > 0)] + outward * _HAIR
    order = slice(None, None, outward)
    return np.r_[bounds, edges[order]], np.r_[times, onsets.audio_times[order]], np.r_[gains, np.cumsum(fits[order])]
