"""A time map while it is being worked on."""

from dataclasses import dataclass

import numpy as np

_SLOPE_SECONDS = 3.0


@dataclass(frozen=True, eq=False)
class Passage:
    """The MIDI from `start` to `stop`, played without a jump. Beyond its knots, the map keeps its tempo."""

    midi_times: np.ndarray
    audio_times: np.ndarray
    start: float
    stop: float

    def to_audio(self, midi_times: np.ndarray | float) -> np.ndarray:
        return _continued(np.asarray(midi_times), self.midi_times, self.audio_times)

    def to_midi(self, audio_times: np.ndarray | float) -> np.ndarray:
        return _continued(np.asarray(audio_times), self.audio_times, self.midi_times)


def _continued(at: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    span = min(_SLOPE_SECONDS, xs[-1] - xs[0])
    inner = np.interp([xs[0] + span, xs[-1] - span], xs, ys)
    first, last = np.clip([(inner[0] - ys[0]) / span, (ys[-1] - inner[1]) / span], 0.25, 4)
    return np.interp(at, xs, ys) + first * np.minimum(at - xs[0], 0) + last * np.maximum(at - xs[-1], 0)


def rising(times: np.ndarray, least_steps: np.ndarray | float) -> np.ndarray:
    """The nearest times, roughly, that each exceed the one before by `least_steps`."""
    ramp = np.r_[0, np.cumsum(np.broadcast_to(least_steps, len(times) - 1))]
    flat = times - ramp
    return (np.maximum.accumulate(flat) + np.minimum.accumulate(flat[::-1])[::-1]) / 2 + ramp


def smoothed(values: np.ndarray, width: float) -> np.ndarray:
    """Under a Gaussian with a deviation of `width` samples. The ends are mirrored."""
    reach = int(3 * width) + 1
    window = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.convolve(np.pad(values, reach, "symmetric"), window / window.sum(), "valid")
