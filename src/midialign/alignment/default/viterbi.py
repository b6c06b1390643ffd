"""The best path through a score for a recording, with jumps and with rests where the score has nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from midialign.compiled import kernel

RESTING, WAITING = -1, -2  # in place of a column: between or after passages, and before the first
_ENTERED = 4  # a move, beside advancing by 0 to 3 columns
_PAD = 3
_NEVER = np.float32(-1e30)
# What is carried from one row to the next, beside each column's total.
_REST_TOTAL, _WAIT_TOTAL, _REST_COLUMN, _REST_ROW, _BEST_COLUMN, _OFFSET = range(6)


@dataclass(frozen=True, eq=False)
class Prices:
    """In the units of the gains."""

    bend: float  # for each column more or less than one in a row
    jumps: np.ndarray  # for each row
    near_share: float  # of a jump's price, to land at most `near` columns past where the path left
    near: int
    edges: np.ndarray  # (2, columns): for starting, and for stopping, at each column
    rest: float  # the gain of a row that is given no column
    pins: np.ndarray  # for each row, the column that it must have, or -1


@dataclass(frozen=True, eq=False)
class Path:
    columns: np.ndarray  # for each row; negative where there is none
    entered: np.ndarray  # whether each row begins a passage
    gain: float  # over resting throughout


def best_path(blocks: Iterable[tuple[int, np.ndarray]], prices: Prices) -> Path:
    """`blocks` gives the rows in order, as (first column, gains). The columns left out cannot be used."""
    rows, columns = len(prices.jumps), prices.edges.shape[1]
    totals = np.full(columns + _PAD, _NEVER)
    carried = np.array([_NEVER, 0, 0, 0, 0, 0], np.float64)
    links = np.zeros((rows, 2), np.int64)  # where a jump, and a rest, came from
    moves, row, starts = [], 0, prices.edges[0].astype(np.float32)
    for low, gains in blocks:
        totals[: _PAD + low] = totals[_PAD + low + gains.shape[1] :] = _NEVER
        moves.append((row, low, np.empty(gains.shape, np.uint8)))
        _advance(
            gains, row, low, totals, carried, moves[-1][2], links,
            prices.bend, prices.jumps, prices.near_share, prices.near, starts, prices.edges[1], prices.rest, prices.pins,
        )  # fmt: skip
        row += len(gains)

    finals = totals[_PAD:] - prices.edges[1]
    endings = {int(finals.argmax()): finals.max(), RESTING: carried[_REST_TOTAL], WAITING: carried[_WAIT_TOTAL]}
    state = max(endings, key=lambda ending: endings[ending])
    path = Path(np.full(rows, WAITING), np.zeros(rows, bool), float(endings[state] + carried[_OFFSET]))
    for row, low, block in reversed(moves):
        state = _retrace(block, row, low, links, state, path.columns, path.entered)
    return path


@kernel
def _advance(
    gains: np.ndarray,
    first_row: int,
    low: int,
    totals: np.ndarray,
    carried: np.ndarray,
    moves: np.ndarray,
    links: np.ndarray,
    bend: float,
    jumps: np.ndarray,
    near_share: float,
    near: int,
    starts: np.ndarray,
    stops: np.ndarray,
    rest: float,
    pins: np.ndarray,
) -> None:
    """Extend every path by a block of rows.

    A jump leaves from the best column of the row before, or from the best rest, so that a row costs
    no more than its width. Totals are kept relative to the best, to stay exact in single precision.
    """
    width = gains.shape[1]
    before, after, entries = np.empty(width + _PAD, np.float32), totals[low + _PAD :], np.empty(width, np.float32)
    sources = np.empty(width, np.uint8)
    one, two = np.float32(bend), np.float32(3 * bend)
    for index in range(len(gains)):
        row = first_row + index
        column = int(carried[_BEST_COLUMN])
        best, resting, waiting = np.float64(totals[_PAD + column]), carried[_REST_TOTAL], carried[_WAIT_TOTAL]
        left = int(carried[_REST_COLUMN])
        resumed = resting + stops[left]  # a rest has paid for stopping, which is given back if music follows
        shift = max(best, resting, waiting)
        carried[_OFFSET] += shift
        best, resting, resumed, waiting = best - shift, resting - shift, resumed - shift, waiting - shift
        for at in range(width + _PAD):
            before[at] = totals[low + at] - np.float32(shift)

        far, far_source = np.float32(max(best, resumed) - jumps[row]), np.uint8(0 if best >= resumed else 1)
        prices, wait = starts[low:], np.float32(waiting)
        for at in range(width):
            fresh = wait - prices[at]
            entries[at] = fresh if fresh > far else far
            sources[at] = np.uint8(2) if fresh > far else far_source
        # Cheaper: a little way on, or going on after a pause, or as if the music had gone on in the rest.
        gone = row - int(carried[_REST_ROW])
        for source, total, first, last in (
            (0, best, column + 1, column + near),
            (1, resumed, left - 2, left + near),
            (1, resumed, left + gone - gone // 8 - 2, left + gone + gone // 8 + 2),
        ):
            for at in range(max(first - low, 0), min(last + 1 - low, width)):
                if total - near_share * jumps[row] > entries[at]:
                    entries[at], sources[at] = total - near_share * jumps[row], source

        gain, move, level = gains[index], moves[index], np.float32(rest)
        for at in range(width):
            total, how = before[at + 2], np.uint8(1)
            other = before[at + 3] - one
            total, how = (other, np.uint8(0)) if other > total else (total, how)
            other = before[at + 1] - one
            total, how = (other, np.uint8(2)) if other > total else (total, how)
            other = before[at] - two
            total, how = (other, np.uint8(3)) if other > total else (total, how)
            other = entries[at]
            total, how = (other, np.uint8(_ENTERED + sources[at])) if other > total else (total, how)
            after[at], move[at] = total + gain[at] - level, how

        links[row, 0], links[row, 1] = column, RESTING
        if best - stops[column] > resting:
            resting, links[row, 1] = best - stops[column], column
            carried[_REST_COLUMN], carried[_REST_ROW] = column, row - 1
        if pins[row] >= 0:
            resting = waiting = _NEVER
            for at in range(width):
                if abs(low + at - pins[row]) > 1:
                    after[at] = _NEVER
        carried[_REST_TOTAL], carried[_WAIT_TOTAL] = resting, waiting
        carried[_BEST_COLUMN] = low + _argmax(after[:width])


@kernel
def _argmax(values: np.ndarray) -> int:
    """Several times faster than NumPy's under numba, because sixteen lanes are compared at once."""
    lanes, whole = np.full(16, _NEVER), len(values) // 16 * 16
    for first in range(0, whole, 16):
        some = values[first:]
        for lane in range(16):
            lanes[lane] = some[lane] if some[lane] > lanes[lane] else lanes[lane]
    lane = 0
    for other in range(16):
        lane = other if lanes[other] > lanes[lane] else lane
    best = 0
    for index in range(lane, whole, 16):
        best = index if values[index] > values[best] else best
    for index in range(whole, len(values)):
        best = index if values[index] > values[best] else best
    return best


@kernel
def _retrace(
    moves: np.ndarray,
    first_row: int,
    low: int,
    links: np.ndarray,
    state: int,
    columns: np.ndarray,
    entered: np.ndarray,
) -> int:
    """Walk back through one block from `state` at its last row. Returns the state before its first."""
    for row in range(first_row + len(moves) - 1, first_row - 1, -1):
        columns[row] = state
        if state == RESTING:
            state = links[row, 1]
        elif state >= 0:
            move = np.int64(moves[row - first_row, state - low])
            entered[row] = move >= _ENTERED
            state = (links[row, 0], RESTING, WAITING)[move - _ENTERED] if entered[row] else state - move
    return state
