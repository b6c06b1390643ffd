"""Where exactly each segment begins and ends: at the notes that maximize the summed log-likelihood."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from midialign.alignment.default.fine import FinePass
from midialign.alignment.default.onsets import Onsets
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

_INWARD_SECONDS, _OUTWARD_SECONDS = 1.5, 3.0  # of the score, that a boundary may move
_TOLERANCE_SECONDS = 0.04  # around its extrapolated time, in which an onset is looked for
_BAR_LINE_BONUS = 1.5  # in log-likelihood; where the music is the same on both sides, it decides
_RESUMING_BONUS = 4.0  # for going on with the very next note
# Seconds of the score; neighbours that overlap by less are not to share notes.
_SHORTEST_REPEAT, _SHORTEST_REPEAT_APART = 1.5, 7.0
_APART_SECONDS, _APART_ATTACKS = 2.0, 2.0  # between two segments, which is then other music and no pause
_APART_SHARE, _TYPICAL_SECONDS = 0.5, 6.0  # beside that, an onset must fit this share as well as those before
_IMPOSSIBLE = 1e3
_EPSILON = 1e-4


@dataclass(frozen=True, eq=False)
class _Candidates:
    """For one end of a segment, from the inside out."""

    bounds: np.ndarray  # in the score's time
    audio_times: np.ndarray  # of the outermost onset that the bound takes in
    scores: np.ndarray  # the summed log-likelihood ratio of the onsets taken in

    @property
    def best(self) -> float:
        return float(self.bounds[self.scores.argmax()])


def with_best_boundaries(
    segments: list[Segment], templates: Templates, fine: FinePass, bar_times: np.ndarray
) -> list[Segment]:
    """Move both ends of each segment. Each moment of the recording goes to one segment at most."""
    # Beside other music, a note must be heard to be taken in. Elsewhere faint notes get the benefit of the
    # doubt.
    apart = [
        after.second_times[0] - before.second_times[-1] > _APART_SECONDS
        and fine.likelihoods.attacks_between(before.second_times[-1] + 0.3, after.second_times[0] - 0.3)
        > _APART_ATTACKS
        for before, after in pairwise(segments)
    ]
    # A few bars on both sides of other music are more likely a chance fit than a repeat.
    overlaps = np.array([before.stop - after.start for before, after in pairwise(segments)])
    unshared = (overlaps < np.where(apart, _SHORTEST_REPEAT_APART, _SHORTEST_REPEAT)) | (
        not fine.constraints.jumps
    )
    sides = [
        (_INWARD_SECONDS, False),
        *zip(_INWARD_SECONDS + overlaps.clip(0) * unshared, apart, strict=True),
        (_INWARD_SECONDS, False),
    ]
    heads, tails = (
        [
            _candidates(segment, outward, templates, fine, bar_times, *side)
            for segment, side in zip(segments, each, strict=False)
        ]
        for outward, each in ((-1, sides), (1, sides[1:]))
    )
    starts, stops = [head.best for head in heads], [tail.best for tail in tails]
    for left, right in pairwise(range(len(segments))):
        tail, head = tails[left], heads[right]
        crossings = np.maximum(tail.audio_times[:, None] + _TOLERANCE_SECONDS - head.audio_times, 0)
        scores = tail.scores[:, None] + head.scores - 10 * _IMPOSSIBLE * crossings
        twice = tail.bounds[:, None] > head.bounds
        if unshared[left]:
            scores -= _IMPOSSIBLE * twice * (segments[right].stop > segments[left].stop)
        between = np.subtract.outer(
            *(np.searchsorted(templates.starts, each.bounds) for each in (tail, head))
        )
        scores += _RESUMING_BONUS * (between == 0)
        stop, start = np.unravel_index(scores.argmax(), scores.shape)
        stops[left], starts[right] = tail.bounds[stop], head.bounds[start]
    return [segment.between(*span) for segment, *span in zip(segments, starts, stops, strict=True)]


def onset_fits(notes: Templates, segment: Segment, fine: FinePass) -> tuple[Onsets, np.ndarray]:
    onsets = fine.onsets(notes.transposed(segment.transposition), segment, _TOLERANCE_SECONDS)
    return onsets, np.log(np.exp(onsets.attacks.astype(float)).mean(axis=1))


def _candidates(
    segment: Segment,
    outward: int,
    templates: Templates,
    fine: FinePass,
    bar_times: np.ndarray,
    inward: float,
    is_apart: bool,
) -> _Candidates:
    bound, order = segment.stop if outward > 0 else segment.start, slice(None, None, outward)
    inner = bound - outward * min(inward, (segment.stop - segment.start) / 3)
    for anchor in fine.constraints.anchors_in(segment):
        inner = outward * max(outward * inner, outward * anchor[0] + _EPSILON)
    near = templates.between(*sorted([inner, inner + outward * (inward + _OUTWARD_SECONDS)]))
    kept = templates.between(*sorted([inner, (segment.start + segment.stop) / 2])).starts[order]
    inner_time = segment.to_second(kept[-1:] if len(kept) else np.array([inner]))
    if not len(near.starts):
        return _Candidates(np.array([inner]), inner_time, np.zeros(1))

    onsets, fits = onset_fits(near, segment, fine)
    settled = templates.between(*sorted([inner, inner - outward * _TYPICAL_SECONDS]))
    if not is_apart:
        fits += fine.settings.edge_benefit
    elif len(settled.starts):
        fits -= _APART_SHARE * max(onset_fits(settled, segment, fine)[1].mean(), 0)
    fits[
        (onsets.audio_times < -_TOLERANCE_SECONDS) | (onsets.audio_times > fine.likelihoods.duration)
    ] = -_IMPOSSIBLE
    outermost = np.searchsorted(onsets.of_note, np.arange(len(fits)), "right" if outward > 0 else "left")
    bounds = np.r_[inner, near.starts[outermost - (outward > 0)][order] + outward * _EPSILON]
    left_out = np.r_[onsets.midi_times[order], bounds[-1]]  # the first onset beyond each bound
    bars = np.searchsorted(bar_times, np.stack([bounds, left_out]) + _TOLERANCE_SECONDS)
    scores = np.r_[0, np.cumsum(fits[order])] + _BAR_LINE_BONUS * (bars[0] != bars[1])
    # The piece's own end.
    scores[-1] += _BAR_LINE_BONUS * (near.starts[order][-1] == templates.starts[order][-1])
    return _Candidates(bounds, np.r_[inner_time, onsets.audio_times[order]], scores)
