"""What is asked of a whole time map: looking times up, joining neighbours, and how much it covers."""

from collections.abc import Callable, Sequence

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


def joined(
    segments: TimeMap, is_pause: Callable[[float, float], bool] = lambda start, stop: False
) -> list[Segment]:
    """Make one segment of neighbours between which the music went on at its tempo, or only paused.

    `is_pause` says whether the second version has nothing new between two of its times.
    """
    out: list[Segment] = []
    for after in segments:
        if (
            out
            and out[-1].transposition == after.transposition
            and (
                keeps_tempo(out[-1], after)
                or (resumes(out[-1], after) and is_pause(out[-1].second_times[-1], after.second_times[0]))
            )
        ):
            before = out.pop()
            new = after.first_times > before.stop
            first_times, second_times, confidences = (
                np.r_[getattr(before, name), getattr(after, name)[new]]
                for name in ("first_times", "second_times", "confidences")
            )
            after = Segment(first_times, rising(second_times, 1e-5), confidences, after.transposition)
        out.append(after)
    return out


def keeps_tempo(before: Segment, after: Segment) -> bool:
    """Whether the gap between two segments is as long as the music that they skip."""
    skipped, waited = after.start - before.stop, after.second_times[0] - before.second_times[-1]
    late = waited - skipped * max(before, after, key=lambda each: each.stop - each.start).pace
    return _goes_on(before, after) and abs(late) < _SLACK_SECONDS + _SLACK_SHARE * waited


def resumes(before: Segment, after: Segment) -> bool:
    """Whether the second segment takes the music up about where the first left it."""
    return _goes_on(before, after) and after.start - before.stop <= _PAUSE_SKIPS[1]


def _goes_on(before: Segment, after: Segment) -> bool:
    return after.start - before.stop > _PAUSE_SKIPS[0] and after.stop > before.stop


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


def gaps_between(spans: list[tuple[float, float]], length: float, least: float) -> list[tuple[float, float]]:
    """The stretches from 0 to `length` that no span covers, if they last `least` seconds."""
    starts, ends = np.array([(0.0, 0.0), *sorted(spans), (length, length)]).T
    gaps = np.c_[np.maximum.accumulate(ends)[:-1], starts[1:]].tolist()
    return [(start, end) for start, end in gaps if end - start >= least]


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
