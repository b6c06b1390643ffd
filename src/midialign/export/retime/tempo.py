"""Few tempo changes that keep every beat close to its time, and a resolution fine enough for the notes."""

import math

import numpy as np

from midialign.export.retime.bars import LONGEST_QUARTER, SHORTEST_QUARTER, Grid
from midialign.midi.timing import TempoMap

_MICROSECONDS = 1e6  # the unit of a tempo event
_NEAR = 0.004 * _MICROSECONDS  # a tempo ends only on a beat that it hits this well, lest the next one zigzag
_FINE_TICK, _COARSE_TICK = 0.00125, 0.0035  # seconds; the coarse one still rounds to within 2 ms
_WRITTEN_QUARTERS = (0.01, 16.7)  # seconds; where notes keep their places, the tempo does what it must
_WRITTEN_SLACK = 0.012
_MOST_TICKS = 9_900_000  # pretty_midi takes ten million for a sign of damage
_RESOLUTION_STEP = 8  # a whole number of ticks for each thirty-second note


def fit_tempo(grid: Grid, original_resolution: float, end_time: float | np.ndarray) -> TempoMap:
    """The tempo map of the retimed file, whose last event comes by `end_time`. It changes only on beats."""
    knots = grid.times, grid.earliest, grid.latest
    return _fitted(grid.quarters, *knots, (SHORTEST_QUARTER, LONGEST_QUARTER), original_resolution, end_time)


def fit_written_tempo(
    grid: Grid,
    quarters: np.ndarray,
    times: np.ndarray,
    original_resolution: float,
    end_time: float | np.ndarray,
) -> TempoMap:
    """The same, where the notes that lie at these `quarters` must come at these `times`, and the beats if
    they can.
    """
    quarters, rows = np.unique(quarters.round(7), return_index=True)
    times = np.maximum.accumulate(times[rows])
    before, after = np.searchsorted(quarters, [grid.quarters - 1e-6, grid.quarters + 1e-6])
    bounds = np.r_[-np.inf, times, np.inf]
    is_free = (before == after) & (grid.times > bounds[before]) & (grid.times < bounds[before + 1])
    is_free[0] = not len(quarters) or quarters[0] > 0
    quarters, times = np.r_[quarters, grid.quarters[is_free]], np.r_[times, grid.times[is_free]]
    quarters, times = np.sort(quarters), times[np.argsort(quarters)]
    knots = times, times - _WRITTEN_SLACK, times + _WRITTEN_SLACK
    return _fitted(quarters, *knots, _WRITTEN_QUARTERS, original_resolution, end_time)


def _fitted(
    quarters: np.ndarray,
    wanted: np.ndarray,
    earliest: np.ndarray,
    latest: np.ndarray,
    limits: tuple[float, float],
    original_resolution: float,
    end_time: float | np.ndarray,
) -> TempoMap:
    """`limits` are the seconds of the shortest and longest quarter note. The bounds are first narrowed to
    where a tempo within those can still reach the later knots.
    """
    fastest, slowest = limits[0] * quarters, limits[1] * quarters
    earliest = np.maximum.accumulate((earliest - slowest)[::-1])[::-1] + slowest
    latest = np.minimum.accumulate((latest - fastest)[::-1])[::-1] + fastest
    rows, microseconds = _steady_stretches(
        limits, quarters, *(_MICROSECONDS * each for each in (wanted, earliest, latest))
    )
    starts, seconds = quarters[rows], np.array(microseconds) / _MICROSECONDS
    times = np.r_[0, np.cumsum(np.diff(starts) * seconds[:-1])]
    length = max(quarters[-1], float(TempoMap(1, starts, times, seconds).ticks(end_time)))
    resolution = _resolution(original_resolution, min(seconds.max(), LONGEST_QUARTER), length)
    ticks = np.rint(starts * resolution)
    return TempoMap(
        resolution,
        ticks,
        np.r_[0, np.cumsum(np.diff(ticks) * seconds[:-1])] / resolution,
        seconds / resolution,
    )


def _steady_stretches(limits: tuple[float, float], *columns: np.ndarray) -> tuple[list[int], list[int]]:
    """The first beat and the microseconds a quarter note of each stretch, each as long as it can be.

    Every further beat narrows the range of tempi that keep all beats so far within their bounds.
    """
    quarters, times, earliest, latest = (column.tolist() for column in columns)
    fastest, slowest = (round(each * _MICROSECONDS) for each in limits)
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
