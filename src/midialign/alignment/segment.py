"""One passage of a time map."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of the MIDI that the recording plays without a jump.

    Both sets of times are seconds, rise strictly, and are linear between knots. The passage plays
    the notes that start at or after its first MIDI time and before its last.
    """

    midi_times: np.ndarray
    audio_times: np.ndarray
    confidences: np.ndarray  # at each knot, the chance that it is within 50 ms

    def plays(self, midi_times: np.ndarray) -> np.ndarray:
        """Which of these MIDI times lie in the passage."""
        return (midi_times >= self.midi_times[0]) & (midi_times < self.midi_times[-1])

    def to_audio(self, midi_times: np.ndarray) -> np.ndarray:
        """Recording times for MIDI times. Those outside the passage go to its nearer end."""
        return np.interp(midi_times, self.midi_times, self.audio_times)

    def to_midi(self, audio_times: np.ndarray) -> np.ndarray:
        """MIDI times for recording times. Those outside the passage go to its nearer end."""
        return np.interp(audio_times, self.audio_times, self.midi_times)

    def confidence_at(self, midi_times: np.ndarray) -> np.ndarray:
        """The chance that a note at each MIDI time is placed within 50 ms."""
        return np.interp(midi_times, self.midi_times, self.confidences)
