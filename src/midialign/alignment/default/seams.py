"""Where exactly each passage begins and ends."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from midialign.alignment.default.fine import FinePass
from midialign.alignment.default.passage import Passage
from midialign.features.roll import Voices

_INWARD_SECONDS, _OUTWARD_SECONDS = 1.5, 3.0
_TOLERANCE_SECONDS = 0.04
_BAR_LINE_BONUS = 1.5  # in log evidence; where the music is the same on both sides, it decides
_BRIDGE_SECONDS, _BRIDGE_SHARE = 0.7, 0.25
_HAIR = 1e-4


def bridged(passages: list[Passage], voices: Voices) -> list[Passage]:
    """Join neighbours between which the music went on unrecognized, and drop what has no notes."""
    out: list[Passage] = []
    for after in passages:
        if out and _goes_on(out[-1], after):
            before = out.pop()
            midi_times = np.r_[before.midi_times, after.midi_times]
            after = Passage(
                midi_times, np.r_[before.audio_times, after.audio_times], before.start, after.stop
            )
        out.append(after)
    return [passage for passage in out if has_onsets(passage, voices)]


def _goes_on(before: Passage, after: Passage) -> bool:
    skipped, waited = before.gap_to(after)
    expected = skipped * max(before, after, key=lambda passage: len(passage.midi_times)).pace
    return skipped > 0 and abs(expected - waited) < _BRIDGE_SECONDS + _BRIDGE_SHARE * waited


def has_onsets(passage: Passage, voices: Voices) -> bool:
    """Whether it has the two onsets that make a tempo."""
    starts = voices.between(passage.start, passage.stop).starts
    return len(starts) > 1 and starts[-1] - starts[0] > 0.1


@dataclass(frozen=True, eq=False)
class _Choices:
    """For one end of a passage, from the inside out."""

    bounds: np.ndarray  # in MIDI time
    audio_times: np.ndarray  # of the outermost onset that the bound takes in
    gains: np.ndarray  # the evidence for the onsets taken in

    @property
    def best(self) -> float:
        return float(self.bounds[self.gains.argmax()])


def settled(passages: list[Passage], voices: Voices, fine: FinePass, bar_times: np.ndarray) -> list[Passage]:
    """Move each end to where the evidence changes hands. Each moment goes to one passage at most."""
    heads = [_choices(passage, -1, voices, fine, bar_times) for passage in passages]
    tails = [_choices(passage, 1, voices, fine, bar_times) for passage in passages]
    starts, stops = [head.best for head in heads], [tail.best for tail in tails]
    for left, right in pairwise(range(len(passages))):
        tail, head = tails[left], heads[right]
        overlaps = np.maximum(tail.audio_times[:, None] + _TOLERANCE_SECONDS - head.audio_times, 0)
        gains = tail.gains[:, None] + head.gains - 1e4 * overlaps
        stop, start = np.unravel_index(gains.argmax(), gains.shape)
        stops[left], starts[right] = tail.bounds[stop], head.bounds[start]
    return [replace(passage, start=a, stop=b) for passage, a, b in zip(passages, starts, stops, strict=True)]


def _choices(
    passage: Passage, outward: int, voices: Voices, fine: FinePass, bar_times: np.ndarray
) -> _Choices:
    bound, order = passage.stop if outward > 0 else passage.start, slice(None, None, outward)
    inner = bound - outward * min(_INWARD_SECONDS, (passage.stop - passage.start) / 3)
    for anchor in filter(passage.passes, fine.steering.anchors):
        inner = outward * max(outward * inner, outward * anchor[0] + _HAIR)
    near = voices.between(*sorted([inner, inner + outward * (_INWARD_SECONDS + _OUTWARD_SECONDS)]))
    kept = voices.between(*sorted([inner, (passage.start + passage.stop) / 2])).starts[order]
    inner_time = passage.to_audio(kept[-1:] if len(kept) else np.array([inner]))
    if not len(near.starts):
        return _Choices(np.array([inner]), inner_time, np.zeros(1))

    onsets = fine.onsets(near, passage, _TOLERANCE_SECONDS)
    fits = np.log(np.exp(onsets.attacks.astype(float)).mean(axis=1)) + fine.settings.edge_benefit
    fits[(onsets.audio_times < -_TOLERANCE_SECONDS) | (onsets.audio_times > fine.evidence.seconds)] = -1e3
    outermost = np.searchsorted(onsets.of_note, np.arange(len(fits)), "right" if outward > 0 else "left")
    bounds = np.r_[inner, near.starts[outermost - (outward > 0)][order] + outward * _HAIR]
    left_out = np.r_[onsets.midi_times[order], bounds[-1]]  # the first onset beyond each bound
    bars = np.searchsorted(bar_times, np.stack([bounds, left_out]) + _TOLERANCE_SECONDS)
    gains = np.r_[0, np.cumsum(fits[order])] + _BAR_LINE_BONUS * (bars[0] != bars[1])
    gains[-1] += _BAR_LINE_BONUS * (near.starts[order][-1] == voices.starts[order][-1])  # the piece's own end
    return _Choices(bounds, np.r_[inner_time, onsets.audio_times[order]], gains)
