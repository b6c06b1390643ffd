"""Viterbi decoding of a recording against a score, with jumps, and a null state for what the score lacks.

Rows are frames of the recording, and columns of the score. The path maximizes the sum of its emission scores,
which are zero in the null state, less these costs:

    advancing by 0, 1, 2 or 3 columns in a row      step * (1, 0, 1, 3)
    starting again d columns from where it stopped  jump * min(1, near_share + (1 - near_share) * d / near)
    the same, for d < 0                             jump + backward * |d|

It may stop and start only at every JUMP_EVERY-th row, and stay in the null state between for any time or
none.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from midialign.compiled import kernel

JUMP_EVERY = 4
NOWHERE = -1
_ENTERED, _STOPPED = 4, 8  # bits of a move, above the number of columns advanced
_PAD = 3
_NEVER = -1e30


@dataclass(frozen=True, eq=False)
class TransitionCosts:
    """In the units of the emission scores."""

    step: float  # for each column more or less than one in a row; three columns cost three times as much
    jumps: np.ndarray  # for starting again, at each row
    near_share: float  # of that cost, for starting where the path stopped; it grows to all of it...
    near: float  # ...over this many columns forward
    backward: float  # more, for each column backward
    starts: np.ndarray  # for the first start, at each column
    stops: np.ndarray  # for the last stop
    pins: np.ndarray  # for each row, the column that it must be within one of, or NOWHERE


@dataclass(frozen=True, eq=False)
class Path:
    columns: np.ndarray  # for each row, or NOWHERE
    entered: np.ndarray  # whether each row begins a passage
    score: float


def best_path(blocks: Iterable[tuple[int, np.ndarray]], costs: TransitionCosts) -> Path:
    """`blocks` gives the rows in order, as (first column, emissions). The columns left out cannot be used.

    Each block but the last has a multiple of JUMP_EVERY rows.
    """
    rows, columns = len(costs.jumps), len(costs.starts)
    playing, stopped = np.full(columns + _PAD, _NEVER, np.float32), np.full(columns, _NEVER, np.float32)
    fresh = -costs.starts.astype(np.float32)
    record, row, offset = [], 0, 0.0
    for low, emissions in blocks:
        (count, width), high = emissions.shape, low + emissions.shape[1]
        playing[: _PAD + low] = playing[_PAD + high :] = _NEVER
        moves, sources = (
            np.empty(emissions.shape, np.uint8),
            np.empty((-(-count // JUMP_EVERY), width), np.int32),
        )
        jumps, pins = costs.jumps[row : row + count], costs.pins[row : row + count]
        _advance(
            emissions, low, playing[low:], stopped, fresh, moves, sources,
            costs.step, jumps, costs.near_share, costs.near, costs.backward, pins,
        )  # fmt: skip
        record.append((row, low, moves, sources))
        best = playing.max()  # totals are kept near zero, to stay exact in single precision
        for totals in (playing, stopped, fresh):
            totals -= best
        row, offset = row + count, offset + float(best)

    finals = np.stack([playing[_PAD:], stopped]) - costs.stops
    resting, column = map(int, np.unravel_index(finals.argmax(), finals.shape))
    path = Path(np.full(rows, NOWHERE), np.zeros(rows, bool), float(finals.max()) + offset)
    for row, low, moves, sources in reversed(record):
        column, resting = _backtrack(
            moves, sources, low, column, resting, path.columns[row:], path.entered[row:]
        )
    return path


@kernel
def _advance(
    emissions: np.ndarray,
    low: int,
    playing: np.ndarray,
    stopped: np.ndarray,
    fresh: np.ndarray,
    moves: np.ndarray,
    sources: np.ndarray,
    step: float,
    jumps: np.ndarray,
    near_share: float,
    near: float,
    backward: float,
    pins: np.ndarray,
) -> None:
    """Extend every path by a block of rows."""
    width = emissions.shape[1]
    before, entries, after = np.empty(width + _PAD, np.float32), np.empty(width, np.float32), playing[_PAD:]
    one, three, rested = np.float32(step), np.float32(3 * step), stopped[low:]
    for row in range(len(emissions)):
        emission, move = emissions[row], moves[row]
        for at in range(width + _PAD):
            before[at] = playing[at]
        for at in range(width):
            total, how = before[at + 2], np.uint8(1)
            other = before[at + 3] - one
            total, how = (other, np.uint8(0)) if other > total else (total, how)
            other = before[at + 1] - one
            total, how = (other, np.uint8(2)) if other > total else (total, how)
            other = before[at] - three
            total, how = (other, np.uint8(3)) if other > total else (total, how)
            after[at], move[at] = total + emission[at], how
        if row % JUMP_EVERY == 0:
            for at in range(width):
                better = before[at + _PAD] > rested[at]
                rested[at] = before[at + _PAD] if better else rested[at]
                move[at] |= np.uint8(_STOPPED) if better else np.uint8(0)
            _enter(
                rested,
                fresh[low:],
                jumps[row],
                near_share,
                near,
                backward,
                entries,
                sources[row // JUMP_EVERY],
            )
            for at in range(width):
                total = entries[at] + emission[at]
                move[at] |= np.uint8(_ENTERED) if total > after[at] else np.uint8(0)
                after[at] = total if total > after[at] else after[at]
        if pins[row] != NOWHERE:
            for at in range(len(stopped)):
                stopped[at] = fresh[at] = _NEVER
            for at in range(width):
                after[at] = after[at] if abs(low + at - pins[row]) <= 1 else _NEVER


@kernel
def _enter(
    stopped: np.ndarray,
    fresh: np.ndarray,
    jump: float,
    near_share: float,
    near: float,
    backward: float,
    entries: np.ndarray,
    sources: np.ndarray,
) -> None:
    """The best way to start in each column, and the column stopped in before, or NOWHERE.

    Costs are linear in distance, so three running maxima find it.
    """
    width, slope = len(entries), (1 - near_share) * jump / near
    far, close, back = _NEVER, _NEVER, _NEVER
    far_from, close_from, back_from = 0, 0, 0
    for at in range(width):
        if stopped[at] > far:
            far, far_from = stopped[at] + 0.0, at
        if stopped[at] + slope * at > close:
            close, close_from = stopped[at] + slope * at, at
        total, source = fresh[at] + 0.0, NOWHERE
        if far - jump > total:
            total, source = far - jump, far_from
        if close - slope * at - near_share * jump > total:
            total, source = close - slope * at - near_share * jump, close_from
        entries[at], sources[at] = total, source
    for at in range(width - 1, -1, -1):
        if stopped[at] - backward * at > back:
            back, back_from = stopped[at] - backward * at, at
        if back + backward * at - jump > entries[at]:
            entries[at], sources[at] = back + backward * at - jump, back_from


@kernel
def _backtrack(
    moves: np.ndarray,
    sources: np.ndarray,
    low: int,
    column: int,
    resting: int,
    columns: np.ndarray,
    entered: np.ndarray,
) -> tuple[int, int]:
    """Walk back through one block from the state at its last row. Returns the state before its first."""
    for row in range(len(moves) - 1, -1, -1):
        if not 0 <= column - low < moves.shape[1]:
            break
        if not resting:
            move = moves[row, column - low] + 0
            columns[row], entered[row] = column, move & _ENTERED > 0
            if entered[row]:
                source = sources[row // JUMP_EVERY, column - low]
                column, resting = NOWHERE if source == NOWHERE else low + source, 1
            else:
                column -= move & 3
        if resting and column != NOWHERE and moves[row, column - low] & _STOPPED:
            resting = 0
    return column, resting
