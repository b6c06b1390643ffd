"""The two ways to give an event its new tick: by its time in the recording, or by its written place."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from midialign.export.retime.bars import Grid
from midialign.midi.timing import TempoMap
from midialign.timeline.placement import Placement

# From a passage's index and times in the score, to ticks.
Ticks = Callable[[int, ArrayLike], np.ndarray]


def ticks_by_time(placement: Placement, tempo: TempoMap) -> Ticks:
    return lambda index, times: np.rint(tempo.ticks(placement.times(index, times))).astype(int).clip(0)


def ticks_by_place(placement: Placement, grid: Grid, tempo: TempoMap) -> Ticks:
    def ticks(index: int, times: ArrayLike) -> np.ndarray:
        return (
            np.rint(written_quarters(placement, grid, index, times) * tempo.ticks_per_quarter)
            .astype(int)
            .clip(0)
        )

    return ticks


def written_quarters(placement: Placement, grid: Grid, index: int, times: ArrayLike) -> np.ndarray:
    """Where one passage's events lie in `grid`: as far after their beat as in the original."""
    score, passage = placement.score, placement.segments[index]
    rows = np.flatnonzero((grid.passages[:-1] == index) & (grid.original_rows[:-1] >= 0))
    if not len(rows):  # it is shorter than a beat
        return np.interp(placement.times(index, times), grid.times, grid.quarters)
    rings_on = passage.stop > score.notes["start"][-1] and index == len(placement.segments) - 1
    ticks = score.tempo.ticks(np.clip(np.asarray(times), passage.start, np.inf if rings_on else passage.stop))
    beats = score.beats.ticks[grid.original_rows[rows]]
    own = np.searchsorted(beats[1:], ticks + 1e-3)
    return grid.quarters[rows[own]] + (ticks - beats[own]) / score.tempo.ticks_per_quarter
