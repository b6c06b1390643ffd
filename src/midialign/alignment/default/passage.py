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

    @property
    def pace(self) -> float:
        """Seconds of the recording in a second of the MIDI."""
        return float(np.ptp(self.audio_times) / np.ptp(self.midi_times))

    def gap_to(self, after: "Passage") -> tuple[float, float]:
        """Seconds of the MIDI, and of the recording, from the last knot to the first of `after`."""
        return after.midi_times[0] - self.midi_times[-1], after.audio_times[0] - self.audio_times[-1]

    def passes(self, anchor: tuple[float, float]) -> bool:
        """Whether an anchor belongs to this passage, and not to another that plays the same bars."""
        return (
            self.start - 1 <= anchor[0] <= self.stop + 1
            and abs(float(self.to_audio(anchor[0])) - anchor[1]) < 2
        )


def _continued(at: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    span = min(_SLOPE_SECONDS, xs[-1] - xs[0])
    inner = np.interp([xs[0] + span, xs[-1] - span], xs, ys)
    first, last = np.clip([(inner[0] - ys[0]) / span, (ys[-1] - inner[1]) / span], 0.25, 4)
    return np.interp(at, xs, ys) + first * np.minimum(at - xs[0], 0) + last * np.maximum(at - xs[-1], 0)
