"""The corruptions that a MIDI file cannot hold: tuning, another SoundFont, a room and noise."""

from dataclasses import dataclass

import numpy as np

from midialign.audio.decode import Origin, Recording, as_recording
from midialign.audio.synth import synthesize
from midialign.features.cqt import RATE
from midialign.midi.score import Score

_FIRST_ECHO_SECONDS = 0.015
_REVERB_LEVEL = 0.6  # against the direct sound
_NOISE_FLAT_BELOW_HERTZ = 40


@dataclass(frozen=True)
class Sound:
    """How a performance is turned into its recording. The same fields always give the same samples."""

    cents: float = 0.0
    soundfont: str | None = None
    reverb_seconds: float = 0.0
    noise: float = 0.0
    seed: int = 0
    drift_cents: float = 0.0
    attack_seconds: float = 0.0

    def render(self, performance: Score, rate: int = RATE) -> Recording:
        """Play at 22,050 Hz, and resample if asked, so that every aligner hears the same sound."""
        cents = self.cents + self.drift_cents * performance.notes["start"] / max(performance.duration, 0.01)
        samples = synthesize(
            performance, RATE, soundfont=self.soundfont, cents=cents, attack=self.attack_seconds
        )
        if self.reverb_seconds or self.noise:
            room_rng, noise_rng = np.random.default_rng(self.seed).spawn(2)
            samples = _in_room(samples, self.reverb_seconds, room_rng) if self.reverb_seconds else samples
            if self.noise:
                samples += self.noise * samples.std() * _pink_noise(len(samples), noise_rng)
            samples *= 0.9 / (np.abs(samples).max() or 1)
        return as_recording(Recording(Origin(performance.name), samples, RATE), rate)


def _in_room(samples: np.ndarray, seconds: float, rng: np.random.Generator) -> np.ndarray:
    from scipy.signal import oaconvolve

    size = max(round(seconds * RATE), 1)
    echoes = rng.standard_normal(size) * np.logspace(0, -3, size)
    response = np.r_[
        1, np.zeros(round(_FIRST_ECHO_SECONDS * RATE)), _REVERB_LEVEL * echoes / np.linalg.norm(echoes)
    ]
    return oaconvolve(samples, response.astype(np.float32))[: len(samples)]


def _pink_noise(count: int, rng: np.random.Generator) -> np.ndarray:
    from scipy import fft

    size = fft.next_fast_len(count, real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    spectrum /= np.sqrt(np.maximum(fft.rfftfreq(size, 1 / RATE), _NOISE_FLAT_BELOW_HERTZ))
    noise = fft.irfft(spectrum, size)[:count]
    return noise / noise.std()
