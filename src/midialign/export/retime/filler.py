"""Beats for the stretches of a recording that have no MIDI."""

import numpy as np

_STEADY_BEATS = (8, 64)  # the fewest that show a steady tempo, and the most that are asked
_STEADY_SECONDS = 0.025  # the root mean square by which steady beats may leave a straight line
_FITTING_BEATS = 0.15  # a gap this near to a whole number of beats is divided evenly
_TEMPO_RATIO = 1.2  # how far filler may be off a tempo that is not steady, in order to make whole bars


def steady_period(times: np.ndarray) -> float | None:
    """The length of a beat, from as many of these as keep one tempo, or None if too few do."""
    count = min(len(times), _STEADY_BEATS[1])
    while count >= _STEADY_BEATS[0]:
        (period, _), (squares,), *_ = np.polyfit(np.arange(count), times[:count], 1, full=True)
        if squares < count * _STEADY_SECONDS**2:
            return float(period)
        count //= 2
    return None


def filler_times(start: float, stop: float, usual: float, top: int, period: float | None) -> np.ndarray:
    """Beats from `start` up to the music at `stop`, which has `top` beats of `usual` seconds in a bar.

    With a steady `period` they are the music's own beats, counted back, and the first takes up the remainder.
    """
    if period:
        exact = (stop - start) / period
        count = max(round(exact), 1)
        if not start or abs(exact - count) > _FITTING_BEATS:
            return np.r_[start, stop - period * np.arange(count - 1, 0, -1)]
    else:
        exact = (stop - start) / usual
        count = max(1, round(exact / top)) * top
        if not 1 / _TEMPO_RATIO < count / exact < _TEMPO_RATIO:
            count = max(1, round(exact))
    return np.linspace(start, stop, count, endpoint=False)
