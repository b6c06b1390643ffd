"""The passages of a recording that an edited copy has, whatever was cut, moved or put between them."""

import numpy as np

from midialign.alignment.recordings.copies import Line, exact_line, line_of, passages_on
from midialign.features.grid import RATE
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, gaps_between

_PROBE_SECONDS = 3.0  # of the aligned map, from which the line of one more passage is guessed
_SOUGHT_SECONDS, _MOST_GAPS, _SAME_SPEED = 1.0, 6, 1e-4
_ON_LINE_SECONDS = 0.05
_SPLICE_SECONDS = 0.8  # passages nearer than this in the second recording meet at a splice


def copied_passages(first: np.ndarray, second: np.ndarray, known: TimeMap, aligned: TimeMap) -> list[Segment]:
    """Those `known`, and those that the `aligned` map leads to, in the second's order. All have one speed."""
    passages = list(known) or _on_longest(first, second, aligned)
    if not passages:
        return []
    pace = passages[0].pace
    for segment in aligned:
        for start in np.arange(segment.second_times[0], segment.second_times[-1] - 1, _PROBE_SECONDS / 2):
            probe = np.linspace(start, min(start + _PROBE_SECONDS, segment.second_times[-1]), 9)
            gaps = gaps_between([tuple(each.second_times) for each in passages], np.inf, 0)
            if not (gap := next((each for each in gaps if each[0] <= probe[1] < probe[-2] <= each[1]), None)):
                continue
            guess = pace, float(np.median(probe - pace * segment.to_first(probe)))
            if line := exact_line(first, second, guess, (probe[0], probe[-1])):
                offset = probe[4] - pace * (probe[4] - line[1]) / line[0]
                found = passages_on(first, second, (pace, offset), gap)
                passages += [each for each in found if each.second_times[0] < probe[4] < each.second_times[1]]
    passages += _in_gaps(first, second, passages)
    return _joined(sorted(passages, key=lambda each: each.second_times[0]), aligned)


def _in_gaps(first: np.ndarray, second: np.ndarray, passages: list[Segment]) -> list[Segment]:
    """Passages too short for the aligner to jump to, sought by their waveform in all of the first."""
    pace, found = passages[0].pace, []
    if abs(pace - 1) > _SAME_SPEED:
        return []
    gaps = gaps_between(
        [tuple(each.second_times) for each in passages], len(second) / RATE, 2 * _SOUGHT_SECONDS
    )
    for start, stop in sorted(gaps, key=lambda gap: gap[1] - gap[0])[:_MOST_GAPS]:
        from scipy.signal import oaconvolve  # it takes long to import

        begin = round((start + stop - _SOUGHT_SECONDS) / 2 * RATE)
        sought = np.diff(second[begin : begin + round(_SOUGHT_SECONDS * RATE)], 2)
        offset = (begin - int(np.abs(oaconvolve(first, sought[::-1], "valid")).argmax())) / RATE
        if line := exact_line(first, second, (1.0, offset), (start, stop)):
            found += passages_on(first, second, line, (start, stop))
    return found


def _on_longest(first: np.ndarray, second: np.ndarray, aligned: TimeMap) -> list[Segment]:
    """On the line of the longest segment, or of one of its halves if a small edit bends it."""
    whole = max(aligned, key=lambda each: each.stop - each.start)
    middle = (whole.start + whole.stop) / 2
    for part in (whole, whole.between(whole.start, middle), whole.between(middle, whole.stop)):
        guess: Line | None = line_of(part)
        if line := guess and exact_line(first, second, guess, tuple(part.second_times[[0, -1]])):
            return passages_on(first, second, line)
    return []


def _joined(passages: list[Segment], aligned: TimeMap) -> list[Segment]:
    """Close the gap at a splice, and one where the same music goes on under another sound."""
    joined = passages[:1]
    for after in passages[1:]:
        before = joined.pop()
        gap = after.second_times[0] - before.second_times[-1]
        is_one_line = abs(before.to_second(after.start) - after.second_times[0]) < _ON_LINE_SECONDS / 10
        if is_one_line and _goes_on(before, after, aligned):
            joined.append(before.resampled(np.array([before.start, after.stop])))
        elif gap < _SPLICE_SECONDS:
            half = gap / 2 / before.pace
            joined += [
                before.between(before.start, before.stop + half),
                after.between(after.start - half, after.stop),
            ]
        else:
            joined += [before, after]
    return joined


def _goes_on(before: Segment, after: Segment, aligned: TimeMap) -> bool:
    times = np.linspace(before.stop, after.start, 20)
    return any(
        np.mean(
            each.confidence_at(times)
            * (np.abs(each.to_second(times) - before.to_second(times)) < _ON_LINE_SECONDS)
        )
        > 0.7
        for each in aligned
        if each.holds(times).all()
    )
