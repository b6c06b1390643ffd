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

_PEAK_TICKS = 5  # an attack is measured this far to each side of where it is believed to be
_PEAK_SPREAD = 2.2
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
        self.log_tones, self.log_onsets = np.log(evidence.tones), np.log(evidence.onsets)
        self.evidence, self.settings, self.steering = evidence, settings, steering

    def onsets(self, voices: Voices, passage: Passage, reach_seconds: float) -> Onsets:
        reach = max(round(reach_seconds / TICK_SECONDS), 1)
        return onsets_of(self.log_tones, self.log_onsets, voices, passage, reach, self.settings)

    def refine(
        self, voices: Voices, passage: Passage, reach_seconds: float, before: Refined | None
    ) -> Refined:
        """One round. `before` is the round before on this passage, which knows how stiff its tempo is."""
        settings = self.settings
        onsets = self.onsets(voices.between(passage.start, passage.stop), passage, reach_seconds)
        gaps = np.diff(onsets.audio_times, prepend=onsets.audio_times[0])
        spreads = settings.looseness * np.sqrt(gaps * (1 + gaps))
        if before:
            slips = np.interp(onsets.midi_times, before.onsets.midi_times, before.fit.slips)
            spreads = np.minimum(spreads, 0.3 * spreads + 1.5 * slips)
        rounding = onsets.audio_times / TICK_SECONDS - onsets.ticks
        belief = beliefs(
            settings.sharpness * (onsets.attacks + onsets.holds) + self._steered(onsets, passage),
            np.diff(onsets.ticks, prepend=0),
            np.diff(rounding, prepend=0),
            0.4 + spreads / TICK_SECONDS,
        )
        measured, variances = self._measure(onsets, belief)
        fit = fit_tempo(onsets.midi_times, measured, variances)
        share = settings.follow_share * fit.scatter / (fit.scatter + variances)
        times = fit.times + share * (measured - fit.times) + settings.lag_seconds
        times = rising(times, np.diff(onsets.midi_times) / _FASTEST)
        return Refined(replace(passage, midi_times=onsets.midi_times, audio_times=times), onsets, belief, fit)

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
        size = belief.shape[1]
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
        precision = np.maximum(1 / width - 1 / _PEAK_SPREAD**2, 0.03)
        variances = (self.settings.onset_noise * TICK_SECONDS) ** 2 / precision
        return (onsets.ticks + mean - size // 2) * TICK_SECONDS, variances
