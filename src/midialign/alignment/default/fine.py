"""The fine pass: each onset onto its attack, as far as a steady tempo allows."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.default.chain import beliefs
from midialign.alignment.default.curves import rising
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.onsets import Onsets, onsets_of
from midialign.alignment.default.passage import Passage
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering
from midialign.alignment.default.tempo import Fit, fit_tempo
from midialign.features.grid import TICK_SECONDS
from midialign.features.roll import Voices

_PEAK_TICKS, _PEAK_SPREAD = (
    5,
    2.2,
)  # an attack is measured under this window around where it is believed to be
_VAGUE_TICKS = 3.0  # a belief that is wider than this says little about the time
_ANCHOR_SECONDS = 0.05  # how exactly people place an anchor
_FASTEST = 8.0  # MIDI seconds in a second of the recording, between two onsets


@dataclass(frozen=True, eq=False)
class Refined:
    """A passage whose knots are its onsets, and the workings that say how sure each is."""

    passage: Passage
    onsets: Onsets
    beliefs: np.ndarray  # over the onsets' offsets
    fit: Fit


class FinePass:
    def __init__(self, evidence: Evidence, settings: Settings, steering: Steering) -> None:
        self.evidence, self.settings, self.steering = evidence, settings, steering
        self._logs = np.log(evidence.tones), np.log(evidence.onsets)

    def onsets(self, voices: Voices, passage: Passage, reach_seconds: float) -> Onsets:
        reach = max(round(reach_seconds / TICK_SECONDS), 1)
        return onsets_of(*self._logs, voices, passage, reach, self.settings)

    def straightened(self, refined: Refined) -> Passage:
        """In a steady piece a sudden slip is likely our own, so the next round must find it anew."""
        if refined.fit.looseness > self.settings.steady_looseness:
            return refined.passage
        return replace(refined.passage, audio_times=rising(refined.fit.unbroken_times, 1e-4))

    def refine(
        self, voices: Voices, passage: Passage, reach_seconds: float, before: Refined | None
    ) -> Refined:
        """One round. `before` is the round before on this passage, which knows how stiff its tempo is."""
        settings = self.settings
        onsets = self.onsets(voices.between(passage.start, passage.stop), passage, reach_seconds)
        rounding = onsets.audio_times / TICK_SECONDS - onsets.ticks
        belief = beliefs(
            settings.sharpness * (onsets.attacks + onsets.holds) + self._steered(onsets, passage),
            np.diff(onsets.ticks, prepend=0),
            np.diff(rounding, prepend=0),
            0.4 + self._spreads(onsets, before) / TICK_SECONDS,
        )
        measured, variances = self._measure(onsets, belief)
        fit = fit_tempo(onsets.midi_times, measured, variances, before.fit if before else None)
        followed = settings.follow_share * fit.scatter / (fit.scatter + variances)
        times = rising(fit.times + followed * (measured - fit.times), np.diff(onsets.midi_times) / _FASTEST)
        return Refined(replace(passage, midi_times=onsets.midi_times, audio_times=times), onsets, belief, fit)

    def _spreads(self, onsets: Onsets, before: Refined | None) -> np.ndarray:
        """Seconds by which each onset's offset may well differ from the one before."""
        settings, gaps = self.settings, np.diff(onsets.audio_times, prepend=onsets.audio_times[0])
        loose = settings.looseness * np.sqrt(gaps * (1 + gaps))
        if before is None:
            return loose
        if before.fit.looseness <= settings.steady_looseness:
            return settings.settled_share * loose
        slips = np.interp(onsets.midi_times, before.onsets.midi_times, before.fit.slips)
        return 1.5 * np.minimum(loose, settings.settled_share * loose + slips)

    def _steered(self, onsets: Onsets, passage: Passage) -> np.ndarray | float:
        """Log evidence against the offsets that the user has ruled out."""
        anchors, max_shift = list(filter(passage.passes, self.steering.anchors)), self.steering.max_shift
        if not anchors and max_shift is None:
            return 0.0
        times = (onsets.ticks[:, None] + onsets.offsets) * TICK_SECONDS
        excess = (
            np.maximum(np.abs(times - onsets.midi_times[:, None]) - (max_shift or np.inf), 0) / TICK_SECONDS
        )
        for midi_time, audio_time in anchors:
            nearest = np.abs(onsets.midi_times - midi_time).argmin()
            lead = onsets.audio_times[nearest] - passage.to_audio(midi_time)
            excess[nearest] += np.abs(times[nearest] - lead - audio_time) / (_ANCHOR_SECONDS + abs(lead) / 4)
        return -(excess**2)

    def _measure(self, onsets: Onsets, belief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each onset's time and its variance, from its own attack alone, near where it is believed to be."""
        size, offsets = belief.shape[1], onsets.offsets.astype(float)
        median = (np.cumsum(belief, axis=1) < 0.5).sum(axis=1)
        near = np.clip(median[:, None] + np.arange(-_PEAK_TICKS, _PEAK_TICKS + 1), 0, size - 1)
        local = np.take_along_axis(belief, near, axis=1)
        centre = (local * near).sum(axis=1) / local.sum(axis=1)
        logs = self.settings.sharpness * np.take_along_axis(onsets.attacks, near, axis=1)
        logs = logs - 0.5 * ((near - centre[:, None]) / _PEAK_SPREAD) ** 2
        shape = np.exp(logs - logs.max(axis=1, keepdims=True))
        shape /= shape.sum(axis=1, keepdims=True)
        mean = (shape * near).sum(axis=1)
        width = (shape * (near - mean[:, None]) ** 2).sum(axis=1) + 0.05
        precision = np.maximum(1 / width - 1 / _PEAK_SPREAD**2, 0.03)  # beyond what the window itself gave
        precision /= 1 + (belief @ offsets**2 - (belief @ offsets) ** 2) / _VAGUE_TICKS**2
        variances = (self.settings.onset_noise * TICK_SECONDS) ** 2 / precision
        return (onsets.ticks + mean - size // 2) * TICK_SECONDS, variances
