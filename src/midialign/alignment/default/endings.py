"""A second ending of one bar, followed at once by another jump, as to a coda.

The coarse pass saves a jump there by taking a similar bar before the coda. But a jump that the players made
once is likely to be made again, so its target is tried against that bar, onset by onset.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from midialign.alignment.default.boundaries import onset_fits
from midialign.alignment.default.fine import FinePass
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

_SAME_SECONDS = 0.3  # of the score, between two places of one jump
_LEAST_GAIN = 2.0  # in log-likelihood
_EARLY_SECONDS = 1e-3  # by which a bound precedes the notes on its bar line


def with_second_endings(
    segments: list[Segment], templates: Templates, fine: FinePass, bar_times: np.ndarray
) -> list[tuple[int, Segment]]:
    """The segments with any such endings, each with the index of the one that it came from."""
    jumps = [(before.stop, after.start) for before, after in pairwise(segments)]
    found = list(enumerate(segments[:1]))
    for at, (source, _) in enumerate(jumps, 1):
        targets = [target for other, target in jumps if abs(other - source) < _SAME_SECONDS]
        parts = next(
            filter(None, (_split(segments[at], each, templates, fine, bar_times) for each in targets)), None
        )
        found += [(at, each) for each in parts or [segments[at]]]
    return found


def _split(
    segment: Segment, target: float, templates: Templates, fine: FinePass, bar_times: np.ndarray
) -> list[Segment] | None:
    """The bar at `target` and the rest of the segment, if that bar fits better than the segment's first."""
    own, other = (int(np.abs(bar_times - each).argmin()) for each in (segment.start, target))
    if (
        own == other
        or max(own, other) + 2 > len(bar_times)
        or bar_times[min(own + 2, len(bar_times) - 1)] > segment.stop
    ):
        return None
    (start, stop), (other_start, other_stop) = (
        bar_times[each : each + 2] - _EARLY_SECONDS for each in (own, other)
    )
    if max(abs(start - segment.start), abs(stop - start - other_stop + other_start)) > _SAME_SECONDS:
        return None
    bar = segment.between(start, stop)
    ending = replace(bar, first_times=bar.first_times + other_start - start)
    notes = [templates.between(each.start, each.stop) for each in (bar, ending)]
    if not all(len(each.starts) for each in notes):
        return None
    fits = [onset_fits(own, each, fine)[1].sum() for own, each in zip(notes, (bar, ending), strict=True)]
    return [ending, segment.between(stop, segment.stop)] if fits[1] > fits[0] + _LEAST_GAIN else None
