"""The time map's own rules."""

import numpy as np
import pytest

from midialign.timeline.segment import Segment
from midialign.timeline.time_map import joined, main_transposition


def line(start, stop, at, pace=1.0, transposition=0):
    return Segment.through([start, stop], [at, at + pace * (stop - start)], transposition)


@pytest.mark.parametrize("seed", range(5))
def test_the_two_directions_are_inverse_also_beyond_the_ends(seed):
    rng = np.random.default_rng(seed)
    segment, times = (
        Segment.through(*np.cumsum(rng.uniform(0.3, 0.6, (2, 30)), axis=1)),
        rng.uniform(-9, 30, 99),
    )
    assert segment.to_first(segment.to_second(times)) == pytest.approx(times)
    part = segment.between(*(span := np.sort(times[:2])))
    assert [part.start, part.stop] == span.tolist()
    assert part.to_second(times.clip(*span)) == pytest.approx(segment.to_second(times.clip(*span)))


@pytest.mark.parametrize(
    ("after", "pause", "count"),
    [
        (line(14, 20, 28, 2), 0, 1),
        (line(14, 20, 20, 2), 0, 2),
        (line(4, 20, 20, 2), np.inf, 2),
        (line(10, 20, 50, 2), 0, 2),
        (line(10, 20, 50, 2), np.inf, 1),
        (line(10, 20, 20, 2, transposition=1), np.inf, 2),
    ],
    ids=[
        "unrecognized music",
        "a cut",
        "a repeat",
        "a stop",
        "a stop that may be a pause",
        "a change of key",
    ],
)
def test_what_is_joined(after, pause, count):
    assert len(joined([line(0, 10, 0, 2), after], lambda start, stop: stop - start < pause)) == count


def test_the_main_transposition_is_that_of_most_of_the_time():
    assert main_transposition([line(0, 3, 0, 1, 2), line(3, 7, 3, 1, -1), line(7, 9, 7, 1, 2)]) == 2
