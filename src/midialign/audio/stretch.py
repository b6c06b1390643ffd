"""Sound along a time map, at its own pitch, by Signalsmith Stretch.

The library stretches at one rate at a time. So a map is smoothed into a few straight spans, each is stretched
with some of its surroundings, and they are cross-faded just before their knots, where an attack hides the
join.
"""

from itertools import pairwise

import numpy as np
import python_stretch

_TOLERANCE_SECONDS = 0.008  # by which the straight spans may leave the map
_SHORTEST_SECONDS = 0.12  # of a span; quicker changes of rate would warble
_LONGEST_SECONDS = 30.0
_MARGIN_SECONDS, _FADE_SECONDS = 0.2, 0.025
_BLOCK_SECONDS, _BLOCKS_OVERLAPPING = 0.1, 4
_RATES = (0.1, 8.0)  # seconds of the source in one of the output


def add_stretched(
    out: np.ndarray, source: np.ndarray, rate: int, out_times: np.ndarray, source_times: np.ndarray
) -> None:
    """Put the `source` at these times into `out` at those. Both are shaped (channels, frames)."""
    stretcher = python_stretch.Signalsmith.Stretch(0)
    block = round(_BLOCK_SECONDS * rate)
    stretcher.configure(len(source), block, block // _BLOCKS_OVERLAPPING)
    out_knots, source_knots = np.rint(_straightened(out_times, source_times) * rate).astype(int)
    fade, margin = round(_FADE_SECONDS * rate), round(_MARGIN_SECONDS * rate)
    for (start, stop), (first, last) in zip(
        pairwise(out_knots.tolist()), pairwise(source_knots.tolist()), strict=True
    ):
        if stop <= max(start, 0) or start >= out.shape[1]:
            continue
        speed = float(np.clip((last - first) / (stop - start), *_RATES))
        begin, end = first - round(margin * speed), first + round((stop - start + margin) * speed)
        piece, inside = (
            np.zeros((len(source), end - begin), np.float32),
            source[:, max(begin, 0) : max(end, 0)],
        )
        piece[:, max(-begin, 0) :][:, : inside.shape[1]] = inside
        if abs(last - first - (stop - start)) > 1:
            stretcher.timeFactor = speed
            piece = np.asarray(stretcher.process(piece))
        low, high = max(start - fade, 0), min(stop, out.shape[1])
        piece = piece[:, margin + low - start : margin + high - start]
        count = max(min(start, high) - low, 0)
        piece[:, :count] = _cross_faded(out[:, low : low + count], piece[:, :count])
        out[:, low:high] = piece
    tail = out[:, max(out_knots[-1] - fade // 4, 0) : max(out_knots[-1], 0)]
    tail *= np.linspace(1, 0, tail.shape[1], dtype=np.float32)


def _cross_faded(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """At an even level, whether the two are in phase or not."""
    share = np.linspace(0, 1, old.shape[1])
    correlation = max(np.vdot(old, new) / (np.linalg.norm(old) * np.linalg.norm(new) + 1e-12), 0)
    level = np.sqrt(share**2 + (1 - share) ** 2 + 2 * correlation * share * (1 - share))
    return (old * (1 - share) + new * share) / level


def _straightened(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """(2, knots): few of the knots, by Douglas and Peucker's method, and more where a span would be long."""
    kept, waiting = [0, len(xs) - 1], [(0, len(xs) - 1)]
    while waiting:
        first, last = waiting.pop()
        inner = np.arange(*np.searchsorted(xs, [xs[first] + _SHORTEST_SECONDS, xs[last] - _SHORTEST_SECONDS]))
        misses = np.abs(np.interp(ys[inner], ys[[first, last]], xs[[first, last]]) - xs[inner])
        if len(inner) and misses.max() > _TOLERANCE_SECONDS:
            kept.append(worst := inner[misses.argmax()])
            waiting += [(first, worst), (worst, last)]
    kept.sort()
    spans = [
        np.linspace(a, b, int((b - a) / _LONGEST_SECONDS) + 1, endpoint=False) for a, b in pairwise(xs[kept])
    ]
    knots = np.r_[np.concatenate(spans), xs[-1]]
    return np.array([knots, np.interp(knots, xs[kept], ys[kept])])
