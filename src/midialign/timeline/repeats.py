"""Written repeats: which copy of a printed bar a time map should use, and which repeats are taken."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from midialign.midi.score import Score
from midialign.timeline.placement import Placement
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, joined

_BACKWARD_COST, _LATER_COPY_COST = 1.5, 1e-4  # against 1 for a jump forward
_EPSILON = 1e-7


@dataclass(frozen=True)
class WrittenRepeat:
    kind: str  # "repeat", "da capo" or "dal segno"
    first_bar: int  # where it goes back to
    last_bar: int  # where it goes back from
    taken: bool


def in_written_order(segments: TimeMap, score: Score) -> TimeMap:
    """The same music, moved between the copies of its bars so as to jump as seldom as can be.

    Copies sound alike, so an aligner may pass from one to another anywhere. A player does so at a repeat
    sign.
    """
    grid, starts = score.beats, score.notes["start"]
    if not segments or len(set(grid.bar_places.tolist())) == len(grid.bar_places):
        return segments
    pieces = [
        (index, bar, max(each.start, grid.bar_times[bar] - _EPSILON))
        for index, each in enumerate(segments)
        for first, last in [grid.bar_indices(np.array([each.start, each.stop - 10 * _EPSILON]))]
        for bar in range(first, last + 1)
    ]
    owners, bars, entries = map(np.array, zip(*pieces, strict=True))
    copies = _fewest_jumps(bars, entries > grid.bar_times[bars] + 0.01, grid.bar_places)
    firsts = np.flatnonzero(np.r_[True, (np.diff(owners) != 0) | (np.diff(copies - bars) != 0)])
    moved = []
    for first, stop in pairwise([*firsts.tolist(), len(bars)]):
        whole = segments[owners[first]]
        is_end = stop == len(bars) or owners[stop] != owners[first]
        start = whole.start if not first or owners[first - 1] != owners[first] else entries[first]
        part = whole.between(start, whole.stop if is_end else entries[stop])
        if copies[first] != bars[first]:
            old, new = (grid.bar_times[each[first] : each[stop - 1] + 2] for each in (bars, copies))
            part = replace(part, first_times=Segment.through(old, new).to_second(part.first_times) - _EPSILON)
        if np.diff(np.searchsorted(starts, [part.start, part.stop])):
            moved.append(part)
    return joined(moved)


def _fewest_jumps(bars: np.ndarray, enters_late: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each bar as played, a copy of it, by Viterbi's method.

    One that `enters_late` may go on from the last.
    """
    choices = [np.flatnonzero(places == places[bar]) for bar in bars]
    costs, steps = (choices[0] > choices[0][0]).astype(float), []
    for before, after, is_late in zip(choices, choices[1:], enters_late[1:], strict=False):
        moves = after[:, None] - before
        totals = costs + np.where(moves > 0, moves > 1, _BACKWARD_COST * ~((moves == 0) & is_late))
        steps.append(totals.argmin(axis=1))
        costs = totals.min(axis=1) + _LATER_COPY_COST * np.arange(len(after))
    path = [int(costs.argmin())]
    for step in reversed(steps):
        path.append(step[path[-1]])
    return np.array([each[at] for each, at in zip(choices, reversed(path), strict=True)])


def written_repeats(placement: Placement) -> list[WrittenRepeat]:
    """Those that the recording reaches, in the order written."""
    sheet = placement.score.sheet
    if not sheet:
        return []
    played = placement.bar_places.tolist()
    found: list[WrittenRepeat] = []
    for last, first in dict.fromkeys(pair for pair in pairwise(sheet.bar_places) if pair[1] <= pair[0]):
        kind = "repeat" if sheet.closes_repeat[last] else "dal segno" if first else "da capo"
        is_second = any(each.kind == "repeat" and each.last_bar == sheet.labels[last] for each in found)
        kind = ("dal segno" if first else "da capo") if is_second else kind
        # A bar of rests at either end may have no part in the time map.
        taken = any(
            abs(a - last) <= 1 and abs(b - first) <= 1 and b < a + (first == last)
            for a, b in pairwise(played)
        )
        if any(last - 2 <= place <= last or place > last >= played[0] for place in played):
            found.append(WrittenRepeat(kind, sheet.labels[first], sheet.labels[last], taken))
    return found
