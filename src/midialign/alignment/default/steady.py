"""The steadiest tempo curve that fits a segment's onsets.

A singer strays from the beat and comes back, and a loose transcription fits half a beat off for a bar or two.
The fine pass's first-order model follows both. This second-order one does not: it is a Viterbi pass over the
offset and the slope of a curve that bends only at knots some seconds apart, at a cost.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from midialign.alignment.default.onsets import Onsets
from midialign.compiled import kernel
from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.features.smoothing import smoothed
from midialign.timeline.segment import Segment

_KNOT_SECONDS = 3.0
_TREND_KNOTS = 6  # to each side, from which the tempo at a knot is taken
_STEEPEST = 7  # onset frames gained or lost from one knot to the next
_BEND_COST = 3.0  # in log-likelihood, for each onset frame by which that changes
_JUMP_COST = 30.0
_SLIP_SECONDS = 0.05
_MOST_SLIPPED = 0.5  # of the onsets; a segment with more off the curve is not steady
_LEAST_FIT = 0.4  # of its fit off the curve, that a slip must have on it
_SLIP_GAIN = 1.0  # of an attack's typical log-likelihood; onsets that gain less by leaving the curve slipped


def trend_of(segment: Segment) -> Segment:
    """The segment without its passing changes of tempo."""
    knots = np.linspace(segment.start, segment.stop, int(np.ptp(segment.second_times) / _KNOT_SECONDS) + 2)
    times = segment.to_second(knots)
    curve = np.r_[0, np.cumsum(_trend(np.diff(times)))]
    curve += _trend(times - curve)
    return Segment.through(knots, curve, segment.transposition)


def _trend(values: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(np.pad(values, _TREND_KNOTS, "symmetric"), 2 * _TREND_KNOTS + 1)
    return smoothed(np.median(windows, axis=1), _TREND_KNOTS / 2)


def steadied(trend: Segment, onsets: Onsets, times: np.ndarray) -> np.ndarray:
    """Each onset's time on the steadiest curve, where `times` have slipped from that, and otherwise NaN.

    `onsets` are taken around `trend`. Rubato is told from a slip by how much better the notes fit it.
    """
    emissions, rows = onsets.attacks + onsets.holds, np.arange(len(times))
    places = np.interp(onsets.midi_times, trend.first_times, np.arange(len(trend.first_times)))
    rounding = onsets.audio_times / ONSET_FRAME_SECONDS - onsets.frames
    sums = _line_sums(emissions, places, rounding, len(trend.first_times) - 1)
    offsets, slopes = _best_curve(sums, _BEND_COST, _JUMP_COST)
    spans = places.astype(int).clip(max=len(offsets) - 1)
    shifts = offsets[spans] + slopes[spans] * (places - spans) + onsets.offsets[0]
    steady = onsets.audio_times + shifts * ONSET_FRAME_SECONDS

    apart = np.abs(times - steady) > _SLIP_SECONDS
    out = np.full(len(times), np.nan)
    if apart.mean() > _MOST_SLIPPED:
        return out
    gains = onsets.emissions_at(rows, times) - onsets.emissions_at(rows, steady)
    fits, steady_fits = (
        onsets.attacks_at(rows, each) - onsets.attacks.mean(axis=1) for each in (times, steady)
    )
    in_reach = np.abs(times - onsets.audio_times) < onsets.offsets[-1] * ONSET_FRAME_SECONDS
    jumps = np.cumsum(np.r_[False, np.diff(offsets) != slopes[:-1]])[spans]
    for run in np.split(rows, np.flatnonzero(np.diff(apart)) + 1):
        if (
            apart[run[0]]
            and in_reach[run].all()
            and jumps[max(run[0] - 1, 0)] == jumps[min(run[-1] + 1, rows[-1])]
        ):
            returns = run[0] > 0 and run[-1] < rows[-1]  # a ritardando never gives its time back
            if (
                gains[run].mean() < _SLIP_GAIN * fits.mean() * returns
                and steady_fits[run].mean() > _LEAST_FIT * fits[run].mean()
            ):
                out[run] = steady[run]
    return out


@kernel
def _line_sums(emissions: np.ndarray, places: np.ndarray, rounding: np.ndarray, spans: int) -> np.ndarray:
    """(spans, slopes, offsets): the sum along each line from one knot to the next. `places` are in knots."""
    size = emissions.shape[1]
    sums = np.zeros((spans, 2 * _STEEPEST + 1, size), np.float32)
    for onset in range(len(places)):
        span = min(int(places[onset]), spans - 1)
        for slope in range(-_STEEPEST, _STEEPEST + 1):
            shift = int(np.rint(slope * (places[onset] - span) + rounding[onset]))
            source = emissions[onset, max(shift, 0) :]
            target = sums[span, slope + _STEEPEST, max(-shift, 0) :]
            for offset in range(size - abs(shift)):
                target[offset] += source[offset]
    return sums


@kernel
def _best_curve(sums: np.ndarray, bend_cost: float, jump_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """The offset at the start of each span, and its slope."""
    spans, count, size = sums.shape
    totals, sources = sums.copy(), np.zeros(sums.shape, np.int32)
    for span in range(1, spans):
        before = totals[span - 1]
        top = before.argmax()
        for slope in range(count):
            best, source = np.full(size, before.ravel()[top] - jump_cost, np.float32), sources[span, slope]
            source[:] = top
            for earlier in range(count):
                cost, moved = np.float32(bend_cost * abs(slope - earlier)), earlier - _STEEPEST
                for offset in range(max(moved, 0), min(size + moved, size)):
                    total = before[earlier, offset - moved] - cost
                    if total > best[offset]:
                        best[offset], source[offset] = total, earlier * size + offset - moved
            totals[span, slope] += best
    offsets, slopes, state = np.empty(spans, np.int64), np.empty(spans, np.int64), totals[-1].argmax()
    for span in range(spans - 1, -1, -1):
        offsets[span], slopes[span] = state % size, state // size - _STEEPEST
        state = sources[span, state // size, state % size]
    return offsets, slopes
