"""Few tempo changes that keep every beat close to its time, and a resolution fine enough for the notes."""

import math

import numpy as np

from midialign.export.retime.bars import LONGEST_QUARTER, SHORTEST_QUARTER, Grid
from midialign.midi.timing import TempoMap

_MICROSECONDS = 1e6  # the unit of a tempo event
_NEAR = 0.004 * _MICROSECONDS  # a tempo ends only on a beat that it hits this well, lest the next one zigzag
_FINE_TICK, _COARSE_TICK = 0.00125, 0.0035  # seconds; the coarse one still rounds to within 2 ms
_MOST_TICKS = 9_900_000  # pretty_midi takes ten million for a sign of damage
_RESOLUTION_STEP = 8  # a whole number of ticks for each thirty-second note


def fit_tempo(grid: Grid, original_resolution: float, end_time: float | np.ndarray) -> TempoMap:
    """The tempo map of the retimed file, whose last event comes by `end_time`."""
    quarters = grid.quarters
    rows, microseconds = _steady_stretches(quarters, *(_MICROSECONDS * each for each in _reachable(grid)))
    starts, seconds = quarters[rows], np.array(microseconds) / _MICROSECONDS
    times = np.r_[0, np.cumsum(np.diff(starts) * seconds[:-1])]
    length = max(quarters[-1], float(TempoMap(1, starts, times, seconds).ticks(end_time)))
    resolution = _resolution(original_resolution, seconds.max(), length)
    return TempoMap(resolution, starts * resolution, times, seconds / resolution)


def _reachable(grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each beat's time, and its bounds narrowed to where a tempo in range can still reach the later beats."""
    fastest, slowest = SHORTEST_QUARTER * grid.quarters, LONGEST_QUARTER * grid.quarters
    earliest = np.maximum.accumulate((grid.earliest - slowest)[::-1])[::-1] + slowest
    latest = np.minimum.accumulate((grid.latest - fastest)[::-1])[::-1] + fastest
    return grid.times, earliest, latest


def _steady_stretches(*columns: np.ndarray) -> tuple[list[int], list[int]]:
    """The first beat and the microseconds a quarter note of each stretch, each as long as it can be.

    Every further beat narrows the range of tempi that keep all beats so far within their bounds.
    """
    quarters, times, earliest, latest = (column.tolist() for column in columns)
    fastest, slowest = round(SHORTEST_QUARTER * _MICROSECONDS), round(LONGEST_QUARTER * _MICROSECONDS)
    rows: list[int] = []
    tempi: list[int] = []
    start, now = 0, 0.0
    while start < len(times) - 1:
        stop = start + 1
        tempo = min(max(round((times[stop] - now) / (quarters[stop] - quarters[start])), fastest), slowest)
        low, high, products, squares = fastest, slowest, 0.0, 0.0
        for row in range(start + 1, len(times)):
            span, elapsed = quarters[row] - quarters[start], times[row] - now
            low = max(low, math.ceil((earliest[row] - now) / span))
            high = min(high, math.floor((latest[row] - now) / span))
            if low > high:
                break
            products, squares = products + span * elapsed, squares + span * span
            near = _NEAR if row < len(times) - 1 else latest[row] - earliest[row]
            near_low = max(low, math.ceil((elapsed - near) / span))
            near_high = min(high, math.floor((elapsed + near) / span))
            if near_low <= near_high:
                stop, tempo = row, min(max(round(products / squares), near_low), near_high)
        if not tempi or tempo != tempi[-1]:
            rows.append(start)
            tempi.append(tempo)
        start, now = stop, now + tempo * (quarters[stop] - quarters[start])
    return (rows, tempi) if rows else ([0], [500_000])


def _resolution(original: float, longest_quarter: float, quarters: float) -> int:
    """Ticks a quarter note: the original's or a multiple, unless the file would be too long for that."""
    step = math.lcm(int(original), _RESOLUTION_STEP) if original == int(original) else 480
    fine = math.ceil(longest_quarter / _FINE_TICK / step) * step
    most = min(_MOST_TICKS / max(quarters, 1), 0x7FFF)
    if fine <= most:
        return fine
    least = math.ceil(longest_quarter / _COARSE_TICK / _RESOLUTION_STEP)
    return max(least, int(min(most, 1920) / _RESOLUTION_STEP)) * _RESOLUTION_STEP
