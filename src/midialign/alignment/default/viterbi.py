"""Viterbi decoding of a recording against a score, with jumps, changes of key, and a null state.

Rows are frames of the recording, columns are frames of the score, and each candidate transposition has a
layer. The path maximizes the sum of its emission scores, which are zero in the null state, less these costs:

    advancing by 0, 1, 2 or 3 columns in a row      step, 0, step, 3 * step
    starting again d columns from where it stopped  jump * min(1, near_share + (1 - near_share) * d / near)
    the same, for d < 0                             jump + backward * |d|
    starting again in another layer                 key_change more

It may stop and start only at every JUMP_EVERY-th row, and stay in the null state between for any time or
none.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from midialign.compiled import kernel

JUMP_EVERY = 4
NOWHERE = -1
# A backpointer holds the columns advanced in two bits, then these two flags, then the layer that stopped.
_ENTERED, _STOPPED, _LAYER_SHIFT = 4, 8, 4
_PAD = 3
_NEVER = -1e30


@dataclass(frozen=True, eq=False)
class TransitionCosts:
    """In the units of the emission scores."""

    step: float
    jumps: np.ndarray  # at each row
    near_share: float
    near: float
    backward: float
    key_change: float
    starts: np.ndarray  # for the first start, shaped (layers, columns)
    stops: np.ndarray  # for the last stop, at each column
    pins: np.ndarray  # for each row, the column that it must be within one of, or NOWHERE


@dataclass(frozen=True, eq=False)
class Path:
    columns: np.ndarray  # for each row, or NOWHERE
    layers: np.ndarray
    entered: np.ndarray  # whether each row begins a segment
    score: float


def best_path(blocks: Iterable[tuple[int, np.ndarray]], costs: TransitionCosts) -> Path:
    """`blocks` gives the rows in order, as (first column, emissions shaped (layers, rows, columns)).

    The columns left out cannot be used. Each block but the last has a multiple of JUMP_EVERY rows.
    """
    rows, (layers, columns) = len(costs.jumps), costs.starts.shape
    playing = np.full((layers, columns + _PAD), _NEVER, np.float32)
    stopped, fresh = np.full((layers, columns), _NEVER, np.float32), -costs.starts.astype(np.float32)
    record, row, offset = [], 0, 0.0
    for low, emissions in blocks:
        _, count, width = emissions.shape
        playing[:, : _PAD + low] = playing[:, _PAD + low + width :] = _NEVER
        moves = np.empty(emissions.shape, np.uint8)
        sources = np.empty((layers, -(-count // JUMP_EVERY), width), np.int32)
        jumps, pins = costs.jumps[row : row + count], costs.pins[row : row + count]
        _advance(
            emissions,
            low,
            playing,
            stopped,
            fresh,
            moves,
            sources,
            costs.step,
            jumps,
            costs.near_share,
            costs.near,
            costs.backward,
            costs.key_change,
            pins,
        )
        record.append((row, low, moves, sources))
        # Totals are kept near zero, to stay exact in single precision.
        best = max(playing.max(), stopped.max())
        for totals in (playing, stopped, fresh):
            totals -= best
        row, offset = row + count, offset + float(best)

    finals = np.stack([playing[:, _PAD:], stopped]) - costs.stops
    state = np.array(np.unravel_index(finals.argmax(), finals.shape))
    path = Path(
        np.full(rows, NOWHERE), np.zeros(rows, int), np.zeros(rows, bool), float(finals.max()) + offset
    )
    for row, low, moves, sources in reversed(record):
        _backtrack(moves, sources, low, state, path.columns[row:], path.layers[row:], path.entered[row:])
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
    key_change: float,
    pins: np.ndarray,
) -> None:
    """Extend every path by a block of rows."""
    layers, rows, width = emissions.shape
    previous, entries = np.empty((layers, width + _PAD), np.float32), np.empty(width, np.float32)
    one, three = np.float32(step), np.float32(3 * step)
    for row in range(rows):
        for layer in range(layers):
            source, target = playing[layer, low:], previous[layer]
            for at in range(width + _PAD):
                target[at] = source[at]
        for layer in range(layers):
            emission, move = emissions[layer, row], moves[layer, row]
            before, after, rested = previous[layer], playing[layer, low + _PAD :], stopped[layer, low:]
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
                for origin in range(layers):
                    cost = np.float32(key_change * (origin != layer))
                    flags = np.uint8(_STOPPED | origin << _LAYER_SHIFT)
                    source = previous[origin, _PAD:]
                    for at in range(width):
                        better = source[at] - cost > rested[at]
                        rested[at] = source[at] - cost if better else rested[at]
                        move[at] = move[at] & np.uint8(3) | flags if better else move[at]
                froms = sources[layer, row // JUMP_EVERY]
                _enter(rested, fresh[layer, low:], jumps[row], near_share, near, backward, entries, froms)
                for at in range(width):
                    total = entries[at] + emission[at]
                    move[at] |= np.uint8(_ENTERED) if total > after[at] else np.uint8(0)
                    after[at] = total if total > after[at] else after[at]
            if pins[row] != NOWHERE:
                for at in range(stopped.shape[1]):
                    stopped[layer, at] = fresh[layer, at] = _NEVER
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
    state: np.ndarray,
    columns: np.ndarray,
    layers: np.ndarray,
    entered: np.ndarray,
) -> None:
    """Walk back through one block. `state` is whether it is in the null state, its layer and column."""
    resting, layer, column = state[0], state[1], state[2]
    for row in range(moves.shape[1] - 1, -1, -1):
        if not 0 <= column - low < moves.shape[2]:
            break
        if not resting:
            move = np.int64(moves[layer, row, column - low])
            columns[row], layers[row], entered[row] = column, layer, move & _ENTERED > 0
            if entered[row]:
                source = sources[layer, row // JUMP_EVERY, column - low]
                column, resting = NOWHERE if source == NOWHERE else low + source, 1
            else:
                column -= move & 3
        if resting and column != NOWHERE and moves[layer, row, column - low] & _STOPPED:
            resting, layer = 0, np.int64(moves[layer, row, column - low]) >> _LAYER_SHIFT
    state[0], state[1], state[2] = resting, layer, column
