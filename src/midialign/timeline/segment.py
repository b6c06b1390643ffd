"""The one type of time map: a sequence of these segments, in the order of their second times."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

_EDGE_SECONDS = 3.0  # how much of a segment's end tells the tempo at which it would go on
_EDGE_PACES = (0.25, 4.0)  # so that a pause or a hurried note there is not extrapolated
_KNOT_SECONDS = 1e-6  # knots that are closer than this are one


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch in which two versions of some music go on together, with no jump and in one relation of keys.

    The first version is a score or a recording, and the second a recording. Both sets of times are seconds
    and rise strictly. The map is linear between these knots, and beyond them keeps the tempo of its end.
    """

    first_times: np.ndarray
    second_times: np.ndarray
    confidences: np.ndarray  # at each knot, the probability that it is within 50 ms
    transposition: int = 0  # semitones from the first version up to the second

    @classmethod
    def through(cls, first_times: ArrayLike, second_times: ArrayLike, transposition: int = 0) -> "Segment":
        """A segment that nothing casts doubt on yet."""
        first, second = np.asarray(first_times, float), np.asarray(second_times, float)
        return cls(first, second, np.ones(len(first)), transposition)

    @property
    def midi_times(self) -> np.ndarray:
        """The first times, where the first version is a score."""
        return self.first_times

    @property
    def audio_times(self) -> np.ndarray:
        """The second times."""
        return self.second_times

    @property
    def start(self) -> float:
        """In the first version. The segment holds the times from `start` up to, but not at, `stop`."""
        return float(self.first_times[0])

    @property
    def stop(self) -> float:
        return float(self.first_times[-1])

    @property
    def pace(self) -> float:
        """Seconds of the second version in a second of the first."""
        return float(self.second_times[-1] - self.second_times[0]) / (self.stop - self.start)

    def holds(self, first_times: np.ndarray) -> np.ndarray:
        return (first_times >= self.start) & (first_times < self.stop)

    def to_second(self, first_times: ArrayLike) -> np.ndarray:
        return _extrapolated(first_times, self.first_times, self.second_times, self._edge_paces)

    def to_first(self, second_times: ArrayLike) -> np.ndarray:
        return _extrapolated(second_times, self.second_times, self.first_times, 1 / self._edge_paces)

    def confidence_at(self, first_times: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(first_times), self.first_times, self.confidences)

    def inverted(self) -> "Segment":
        """From the second version to the first."""
        return Segment(self.second_times, self.first_times, self.confidences, -self.transposition)

    def resampled(self, first_times: np.ndarray) -> "Segment":
        """The same map with other knots."""
        second_times, confidences = self.to_second(first_times), self.confidence_at(first_times)
        return replace(self, first_times=first_times, second_times=second_times, confidences=confidences)

    def between(self, start: float, stop: float) -> "Segment":
        """Cut or extended to these first times."""
        inner = (self.first_times > start + _KNOT_SECONDS) & (self.first_times < stop - _KNOT_SECONDS)
        return self.resampled(np.concatenate([[start], self.first_times[inner], [stop]]))

    @cached_property
    def _edge_paces(self) -> np.ndarray:
        span = min(_EDGE_SECONDS, self.stop - self.start)
        inner = np.interp([self.start + span, self.stop - span], self.first_times, self.second_times)
        return np.clip(np.abs(inner - self.second_times[[0, -1]]) / span, *_EDGE_PACES)


def _extrapolated(at: ArrayLike, xs: np.ndarray, ys: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    at = np.asarray(at)
    return (
        np.interp(at, xs, ys) + slopes[0] * np.minimum(at - xs[0], 0) + slopes[1] * np.maximum(at - xs[-1], 0)
    )
