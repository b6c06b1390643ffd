"""What is asked of a whole time map: looking times up, joining neighbours, and how much it covers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from midialign.features.smoothing import rising
from midialign.timeline.segment import Segment

TimeMap = Sequence[Segment]

_SLACK_SECONDS, _SLACK_SHARE = 0.7, 0.25  # by which a gap may differ from what its music would take at tempo
_PAUSE_SKIPS = (-0.6, 1.5)  # seconds of the first version that a pause may seem to repeat, or to skip


def to_second(segments: TimeMap, first_times: ArrayLike, occurrence: int = 0) -> np.ndarray:
    """NaN for what has no counterpart. `occurrence` chooses among repeats, and -1 is the last."""
    maps = [(each.first_times, each.second_times) for each in segments]
    return _look_up(first_times, *((maps, occurrence) if occurrence >= 0 else (maps[::-1], -occurrence - 1)))


def to_first(segments: TimeMap, second_times: ArrayLike) -> np.ndarray:
    return _look_up(second_times, [(each.second_times, each.first_times) for each in segments], 0)


def joined(segments: TimeMap, longest_pause: float = 0.0) -> list[Segment]:
    """Make one segment of neighbours between which the music went on at its tempo, or only paused."""
    out: list[Segment] = []
    for after in segments:
        if out and _continues(out[-1], after, longest_pause):
            before = out.pop()
            new = after.first_times > before.stop
            first_times, second_times, confidences = (
                np.r_[getattr(before, name), getattr(after, name)[new]]
                for name in ("first_times", "second_times", "confidences")
            )
            after = Segment(first_times, rising(second_times, 1e-5), confidences, after.transposition)
        out.append(after)
    return out


def _continues(before: Segment, after: Segment, longest_pause: float) -> bool:
    skipped, waited = after.start - before.stop, after.second_times[0] - before.second_times[-1]
    if after.transposition != before.transposition or skipped <= _PAUSE_SKIPS[0] or after.stop <= before.stop:
        return False
    late = waited - skipped * max(before, after, key=lambda each: each.stop - each.start).pace
    slack = _SLACK_SECONDS + _SLACK_SHARE * waited
    return -slack < late < max(slack, longest_pause * (skipped <= _PAUSE_SKIPS[1]))


def main_transposition(segments: TimeMap) -> int:
    """That of most of the second version's time."""
    seconds = {each.transposition: 0.0 for each in segments}
    for each in segments:
        seconds[each.transposition] += np.ptp(each.second_times)
    return max(seconds, key=seconds.__getitem__, default=0)


def second_coverage(segments: TimeMap, second_times: np.ndarray) -> float:
    """The share of these rising times that lie in a segment."""
    spans = [np.searchsorted(second_times, each.second_times[[0, -1]]) for each in segments]
    return float(sum(stop - start for start, stop in spans) / max(len(second_times), 1))


def first_coverage(segments: TimeMap, first_times: np.ndarray) -> float:
    """The share of these times that some segment holds."""
    return float(np.mean(sum((each.holds(first_times) for each in segments), np.zeros(len(first_times))) > 0))


def _look_up(times: ArrayLike, maps: list[tuple[np.ndarray, np.ndarray]], occurrence: int) -> np.ndarray:
    """Each time through the nth map that holds it. A map's last knot counts only where no map holds it."""
    times = np.asarray(times, float)
    found, seen = np.full(times.shape, np.nan), np.zeros(times.shape, int)
    for at_end in (False, True):
        for source, target in maps:
            inside = times == source[-1] if at_end else (times >= source[0]) & (times < source[-1])
            found = np.where(inside & (seen == occurrence), np.interp(times, source, target), found)
            seen = seen + inside
    return found[()]
