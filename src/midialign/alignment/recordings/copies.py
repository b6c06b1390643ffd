"""Whether two recordings are copies of one, and the exact line between their times.

Windows of the first are sought in the second by the generalized cross-correlation with phase transform (Knapp
and Carter, 1976), which no equalizer or codec disturbs. Only in a copy do their peaks lie on one line.
"""

import numpy as np

from midialign.features.activations import Activations
from midialign.features.grid import ANY_ONSET, ONSET_FRAME_SECONDS, RATE
from midialign.timeline.segment import Segment

_WINDOW, _WINDOWS, _FEWEST_WINDOWS = 4096, 32, 6
_BLOCK = 256  # windows at a time
_MOST_MISSES = 2  # windows in a row that may be off the line within a passage
_REACH = 550  # samples by which a guess may be off
_HERTZ = (100, 3500)
_SILENT = 0.03  # of the level of the whole
_CLEAR_PEAK = 0.2  # of the height that the same waveform would give
_ON_LINE_SECONDS = 0.0005
_STRAIGHT_SECONDS = 0.012  # the median by which the knots of a copy may miss a line

Line = tuple[float, float]  # the pace and the offset: second = pace * first + offset


def likeliest_shift(first: Activations, second: Activations) -> Line:
    """At one speed, from the correlation of the onsets."""
    one, other = (1 / (1 + np.exp(-each.onsets[ANY_ONSET].clip(-20))) for each in (first, second))
    size = 1 << (len(one) + len(other)).bit_length()
    products = np.fft.irfft(
        np.fft.rfft(other - other.mean(), size) * np.fft.rfft(one - one.mean(), size).conj()
    )
    return 1.0, float((products.argmax() + len(one)) % size - len(one)) * ONSET_FRAME_SECONDS


def line_of(segment: Segment) -> Line | None:
    """The line that its knots keep to, if they do."""
    first, second = segment.first_times, segment.second_times
    half = len(first) // 2
    pace = np.median((second[-half:] - second[:half]) / (first[-half:] - first[:half]))
    offset = np.median(second - pace * first)
    return (
        (float(pace), float(offset))
        if np.median(np.abs(second - pace * first - offset)) < _STRAIGHT_SECONDS
        else None
    )


def exact_line(
    first: np.ndarray, second: np.ndarray, line: Line, span: tuple[float, float] = (0.0, np.inf)
) -> Line | None:
    """The line near `line` on which the second has the first's waveform, somewhere in the second's `span`."""
    for _ in range(2):
        start, stop = _overlap(first, second, line, span)
        if stop - start < 2 * _WINDOW / RATE:
            return None
        starts = np.linspace(start * RATE, stop * RATE - _WINDOW, _WINDOWS).astype(int)
        times, lags, heights = _lags(first, second, line, starts, _SILENT * _level(first, starts))
        times, lags = times[heights > _CLEAR_PEAK], lags[heights > _CLEAR_PEAK]
        if len(times) < _FEWEST_WINDOWS:
            return None
        found = line[0] * (times + lags) + line[1]
        pace, offset = line_of(Segment.through(times, found)) or line
        on_line = np.abs(found - pace * times - offset) < _ON_LINE_SECONDS
        if on_line.sum() < _FEWEST_WINDOWS:
            return None
        line = tuple(np.polyfit(times[on_line], found[on_line], 1).tolist())
    return line


def passages_on(
    first: np.ndarray, second: np.ndarray, line: Line, span: tuple[float, float] = (0.0, np.inf)
) -> list[Segment]:
    """The stretches of an exact line, within the second's `span`, in which the waveforms agree."""
    start, stop = _overlap(first, second, line, span)
    starts = np.arange(round(start * RATE), round(stop * RATE) - _WINDOW, _WINDOW)
    if len(starts) < _FEWEST_WINDOWS:
        return []
    floor = _SILENT * _level(first, starts)
    blocks = [
        _lags(first, second, line, each, floor) for each in np.array_split(starts, len(starts) // _BLOCK + 1)
    ]
    times, lags, heights = np.concatenate(blocks, axis=1)
    hits = np.flatnonzero((heights > _CLEAR_PEAK) & (np.abs(lags) < _ON_LINE_SECONDS))
    passages = []
    for run in np.split(hits, np.flatnonzero(np.diff(hits) > _MOST_MISSES + 1) + 1):
        if len(run) >= _FEWEST_WINDOWS:
            low = start if run[0] <= _MOST_MISSES else times[run[0]] - _WINDOW / RATE / 2
            high = stop if run[-1] >= len(times) - 1 - _MOST_MISSES else times[run[-1]] + _WINDOW / RATE / 2
            ends = np.array([low, high])
            passages.append(Segment.through(ends, line[0] * ends + line[1], round(-12 * np.log2(line[0]))))
    return passages


def _overlap(
    first: np.ndarray, second: np.ndarray, line: Line, span: tuple[float, float]
) -> tuple[float, float]:
    """The first's times that the line takes into the second's `span`."""
    pace, offset = line
    stop = min(span[1], len(second) / RATE)
    return max((span[0] - offset) / pace, 0), min((stop - offset) / pace, len(first) / RATE)


def _level(samples: np.ndarray, starts: np.ndarray) -> float:
    return float(samples[starts[0] : starts[-1] + _WINDOW : 17].std())


def _lags(
    first: np.ndarray, second: np.ndarray, line: Line, starts: np.ndarray, floor: float
) -> tuple[np.ndarray, ...]:
    """For each window above `floor`: its centre, how much later the second has it, and how clearly."""
    places = starts[:, None] + np.arange(_WINDOW)
    one = first.take(places, mode="clip")
    sounds = one.std(axis=1) > floor
    one, places = one[sounds], places[sounds]
    whole, share = np.divmod(line[0] * places + line[1] * RATE, 1)
    other = sum(
        weight * second.take(whole.astype(int) + at, mode="clip")
        for at, weight in enumerate((1 - share, share))
    )
    cross = np.fft.rfft(other * np.hanning(_WINDOW)) * np.fft.rfft(one * np.hanning(_WINDOW)).conj()
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    band = (hertz > _HERTZ[0]) & (hertz < _HERTZ[1])
    weights = band / (np.abs(cross) + 0.01 * np.median(np.abs(cross), axis=1, keepdims=True) + 1e-20)
    products = (
        np.abs(np.fft.irfft(cross * weights))[:, np.arange(-_REACH, _REACH + 1)] * _WINDOW / (2 * band.sum())
    )
    rows, peaks = np.arange(len(products)), products[:, 1:-1].argmax(axis=1) + 1
    before, top, after = (products[rows, peaks + step] for step in (-1, 0, 1))
    lags = peaks - _REACH + (after - before) / (2 * (2 * top - before - after) + 1e-12)
    return places.mean(axis=1) / RATE, lags / RATE, top
