"""The matrix of distances between two sequences of frames, and its statistics."""

import numpy as np

from midialign.compiled import kernel

_SAMPLE = 1 << 16  # cells that bracket the median
_BRACKET = 640  # ranks on each side of the sample's median: five standard deviations


def distance_matrix(one: np.ndarray, other: np.ndarray, metric: str) -> np.ndarray:
    """Distances as float32, shaped (frames of `one`, frames of `other`), from one matrix product.

    A frame of zeros has no direction: its cosine distance to anything is 1.
    """
    if metric == "cosine":
        one, other = unit_frames(one, 2), unit_frames(other, 2)
    # Log spectra are nearly parallel. Without their common part, single precision is enough.
    centre = (one.mean(axis=0) + other.mean(axis=0)) / 2
    one, other = one - centre, other - centre
    if metric == "cosine":
        scale, row_terms, column_terms = -1, 1 - centre @ centre - one @ centre, -other @ centre
        level = column_terms.mean()
        row_terms, column_terms = row_terms + level, column_terms - level
    else:
        scale, row_terms, column_terms = -2, (one**2).sum(axis=1), (other**2).sum(axis=1)
    left = np.column_stack([scale * one, row_terms, np.ones(len(one))]).astype(np.float32)
    right = np.column_stack([other, np.ones(len(other)), column_terms]).astype(np.float32)
    matrix = left @ right.T
    _finish(matrix.reshape(-1), metric == "euclidean")
    return matrix


def unit_frames(frames: np.ndarray, order: float) -> np.ndarray:
    """Each row divided by its norm. Rows of zeros stay so."""
    norms = np.linalg.norm(frames, order, axis=1, keepdims=True)
    return frames / np.where(norms > 0, norms, 1)


def median(matrix: np.ndarray) -> float:
    """The exact median. A sample brackets it, so that only the cells in the bracket are sorted."""
    cells = matrix.reshape(-1)
    ranks = np.array([(len(cells) - 1) // 2, len(cells) // 2])
    if len(cells) > 8 * _SAMPLE:
        sample = np.sort(cells[np.random.default_rng(0).integers(len(cells), size=_SAMPLE)])
        low, high = sample[_SAMPLE // 2 - _BRACKET], sample[_SAMPLE // 2 + _BRACKET]
        inside, marks = np.empty(len(cells) // 16, cells.dtype), np.zeros(4096, np.uint8)
        below, count = _sift(cells, low, high, marks, marks.view(np.uint64), inside)
        if below <= ranks[0] and ranks[1] < below + count < below + len(inside):
            cells, ranks = inside[:count], ranks - below
    return float(np.partition(cells, ranks)[ranks].mean(dtype=np.float64))


@kernel
def box_mean(matrix: np.ndarray, top: int, bottom: int, left: int, right: int) -> float:
    """The mean of a block, its last row and column included."""
    total = 0.0
    for row in range(top, bottom + 1):
        for column in range(np.uint64(left), np.uint64(right + 1)):
            total += matrix[row, column]
    return total / ((bottom - top + 1) * (right - left + 1))


@kernel
def _finish(cells: np.ndarray, root: bool) -> None:
    """Rounding can leave a distance just under zero."""
    for index in range(len(cells)):
        value = cells[index] if cells[index] > 0 else np.float32(0)
        cells[index] = np.sqrt(value) if root else value


@kernel
def _sift(
    cells: np.ndarray, low: float, high: float, marks: np.ndarray, words: np.ndarray, inside: np.ndarray
) -> tuple[int, int]:
    """Count the cells below `low`, and those from `low` to `high`, which go into `inside` while they fit."""
    below = count = 0
    for first in range(0, len(cells), len(marks)):
        chunk = cells[first : first + len(marks)]
        marks[len(chunk) :] = 0
        for index in range(len(chunk)):
            below += chunk[index] < low
            marks[index] = (chunk[index] >= low) & (chunk[index] <= high)
        for word in range(len(words)):  # the marks, eight at a time: nearly all are clear
            if words[word]:
                for index in range(np.uint64(8 * word), np.uint64(min(8 * word + 8, len(chunk)))):
                    inside[min(count, len(inside) - 1)] = chunk[index]
                    count += marks[index]
    return below, count
