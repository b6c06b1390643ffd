"""Dynamic time warping with free ends, for any matrix of distances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from midialign.compiled import kernel
from midialign.errors import MidialignError

_DIAGONAL, _DOWN, _RIGHT = 0, 1, 2
# Cells on one antidiagonal do not depend on each other, so a strip of rows is filled an antidiagonal at
# a time, with vector instructions. Its distances are first copied into that order, a tile at a time.
_STRIP, _TILE = 128, 48


@dataclass(frozen=True, eq=False)
class WarpingPath:
    """The cells of a path, from its start."""

    rows: np.ndarray
    columns: np.ndarray
    cost: float  # the distances in its cells, and its penalties


def dtw(distances: ArrayLike, *, gully: float = 1.0, penalty: float = 0.0, band: bool = False) -> WarpingPath:
    """The cheapest path through a matrix, by steps that go diagonally, down or right.

    The last two add `penalty`, and ties go to the diagonal. The path starts anywhere on the first row or
    column. It ends on the last row or column, at or past index `int(gully * shorter side)`. With `band`
    it strays at most `(1 - gully) * shorter side` cells outside the diagonals through the two corners.
    A distance may be infinity, which bars its cell.
    """
    matrix = np.asarray(distances)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
        raise MidialignError(f"the distances must be a matrix of numbers, not {matrix.dtype} {matrix.shape}")
    if not matrix.min() > -np.inf:
        raise MidialignError("the distances hold NaN or minus infinity")
    if not (0 <= gully <= 1 and 0 <= penalty < np.inf):
        raise MidialignError(f"gully must be 0 to 1 and penalty 0 or more, not {gully} and {penalty}")
    matrix = np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)
    return cheapest_path(matrix, gully, penalty, band)


def cheapest_path(matrix: np.ndarray, gully: float, penalty: float, band: bool) -> WarpingPath:
    """`dtw` for a contiguous matrix of floats that is known to be sound."""
    rows, columns = matrix.shape
    shorter = min(rows, columns)
    radius = round((1 - gully) * shorter) if band else rows + columns
    lowest, highest = shorter - rows - radius, columns - shorter + radius  # of column less row
    steps = np.empty((-(-(rows - 1) // _STRIP), columns + _STRIP, _STRIP), np.uint8)
    last_row = np.where(np.arange(columns) <= highest, matrix[0], np.inf).astype(np.float64)
    last_column = np.full(rows, last_row[-1])
    tile, fronts = np.empty((_TILE, _STRIP), matrix.dtype), np.empty((3, _STRIP + 1))
    _accumulate(matrix, float(penalty), lowest, highest, tile, fronts, steps, last_row, last_column)

    earliest = min(int(gully * shorter), shorter - 1)
    row = earliest + int(last_column[earliest:].argmin())
    column = earliest + int(last_row[earliest:].argmin())
    cost = min(last_column[row], last_row[column])
    if cost == np.inf:
        raise MidialignError("every path crosses an infinite distance")
    end = (row, columns - 1) if last_column[row] < last_row[column] else (rows - 1, column)
    cells = np.empty((2, rows + columns), np.int64)
    first = _trace_back(steps, end[0], end[1], cells)
    return WarpingPath(cells[0, first:], cells[1, first:], float(cost))


@kernel
def _advance(
    costs: np.ndarray, older: np.ndarray, old: np.ndarray, new: np.ndarray, steps: np.ndarray, penalty: float
) -> None:
    """Fill one antidiagonal from the two before it. Place 0 of each is the row above the strip."""
    for lane in range(len(costs)):
        diagonal, down, right = older[lane], old[lane] + penalty, old[lane + 1] + penalty
        sideways = right if right < down else down
        step = _RIGHT if right < down else _DOWN
        steps[lane] = step if sideways < diagonal else _DIAGONAL
        new[lane + 1] = costs[lane] + (sideways if sideways < diagonal else diagonal)


@kernel
def _accumulate(
    matrix: np.ndarray,
    penalty: float,
    lowest: int,
    highest: int,
    tile: np.ndarray,
    fronts: np.ndarray,
    steps: np.ndarray,
    edge: np.ndarray,
    last_column: np.ndarray,
) -> None:
    """Fill `steps` and `last_column`, and turn `edge` from the first row's totals into the last row's."""
    rows, columns = matrix.shape
    for strip in range(len(steps)):
        top = 1 + strip * _STRIP
        lanes = min(_STRIP, rows - top)
        # On antidiagonal `front`, lane `k` is the cell at row `top + k` and column `front - k`.
        begin, end = max(top + lowest, 0), min(top + highest + 2 * lanes, columns + lanes - 1)
        fronts[:] = np.inf
        last_column[top : top + lanes] = np.inf
        fronts[(begin + 2) % 3, 0] = edge[begin]
        if begin:
            fronts[(begin + 1) % 3, 0] = edge[begin - 1]
        edge[:begin] = np.inf
        for first in range(begin, end, _TILE):
            tile[:] = np.inf
            for lane in range(lanes):
                row, shift = top + lane, first - lane
                low = max(0, -shift, row + lowest - shift)
                high = max(low, min(_TILE, columns - shift, row + highest + 1 - shift))
                for place in range(np.uint64(low), np.uint64(high)):
                    tile[place, lane] = matrix[row, np.uint64(shift) + place]
            for front in range(first, min(first + _TILE, end)):
                costs, new = tile[front - first], fronts[front % 3]
                _advance(
                    costs, fronts[(front + 1) % 3], fronts[(front + 2) % 3], new, steps[strip, front], penalty
                )
                new[0] = edge[front + 1] if front + 1 < columns else np.inf
                if front < lanes:  # a path may start in the first column
                    new[front + 1] = costs[front]
                if 0 <= front - (columns - 1) < lanes:
                    last_column[top + front - (columns - 1)] = new[front - (columns - 1) + 1]
                if front >= lanes - 1:
                    edge[front - (lanes - 1)] = new[lanes]


@kernel
def _trace_back(steps: np.ndarray, row: int, column: int, cells: np.ndarray) -> int:
    """Write the path into the end of `cells`, and return where it starts."""
    place = cells.shape[1] - 1
    cells[0, place], cells[1, place] = row, column
    while row and column:
        lane = (row - 1) % _STRIP
        step = steps[(row - 1) // _STRIP, column + lane, lane]
        row, column, place = row - (step != _RIGHT), column - (step != _DOWN), place - 1
        cells[0, place], cells[1, place] = row, column
    return place
