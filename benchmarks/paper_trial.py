"""CPU time of one trial of the golden standard on one pair, features ready, beside the plain way.

    python benchmarks/paper_trial.py MIDI...

The plain way is SciPy's cdist, NumPy's median and a row-by-row numba DTW. Both must find the same path.
"""

import sys
import time

import numba
import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from midialign import read_midi
from midialign.alignment.paper import RATE, PaperSettings, Spectra, warp
from midialign.alignment.paper.frames import frames_of
from midialign.lab import PRESETS, corrupt


@numba.njit
def plain_dtw(distances, gully, penalty):
    totals, steps = distances.copy(), np.zeros(distances.shape, np.uint8)
    rows, columns = totals.shape
    for row in range(1, rows):
        for column in range(1, columns):
            least, step = totals[row - 1, column - 1], 0
            if totals[row - 1, column] + penalty < least:
                least, step = totals[row - 1, column] + penalty, 1
            if totals[row, column - 1] + penalty < least:
                least, step = totals[row, column - 1] + penalty, 2
            totals[row, column] += least
            steps[row, column] = step
    first = int(gully * min(rows, columns))
    row, column = first + totals[first:, -1].argmin(), first + totals[-1, first:].argmin()
    row, column = (row, columns - 1) if totals[row, -1] < totals[-1, column] else (rows - 1, column)
    cells = [(row, column)]
    while row and column:
        step = steps[row, column]
        row, column = row - (step != 2), column - (step != 1)
        cells.append((row, column))
    return cells


def plain(midi, audio):
    distances = cdist(midi, audio, "cosine")
    return plain_dtw(distances, 0.96, np.median(distances))


def timed(function, *arguments):
    start = time.process_time()
    value = function(*arguments)
    return value, time.process_time() - start


def measure(path):
    score = read_midi(path)
    spectra = Spectra.of(corrupt(score, PRESETS["easy"]).render(RATE), score, beats=False)
    frames = [frames_of(side, np.zeros(0), PaperSettings())[0] for side in (spectra.midi, spectra.audio)]
    cells, slow = timed(plain, *frames)
    warping, fast = timed(warp, spectra)
    ours = set(zip(warping.path.rows, warping.path.columns, strict=True))
    return slow, fast, len(ours & set(cells)) / len(ours | set(cells))


if __name__ == "__main__":
    with threadpool_limits(1):
        measure(sys.argv[1])  # compiles
        slow, fast, shared = np.mean([measure(path) for path in sys.argv[1:]], axis=0)
    print(f"plain {1000 * slow:.0f} ms, midialign {1000 * fast:.0f} ms: {slow / fast:.1f} times as fast")
    print(f"{shared:.2%} of the paths' cells are the same")
