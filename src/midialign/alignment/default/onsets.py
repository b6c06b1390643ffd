"""The evidence for each onset of a passage, at each offset from where the passage puts it."""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.passage import Passage
from midialign.alignment.default.settings import Settings
from midialign.compiled import kernel
from midialign.features.grid import ANY_ONSET, PITCHES, TICK_SECONDS, TICKS
from midialign.features.roll import Voices

_CHORD_SECONDS = 0.012


@dataclass(frozen=True, eq=False)
class Onsets:
    """Notes that start together count as one onset. Axis 1 of the evidence runs over offsets in ticks."""

    voices: Voices
    of_note: np.ndarray  # each note's onset
    midi_times: np.ndarray
    audio_times: np.ndarray  # where the passage puts them
    ticks: np.ndarray  # the nearest tick to that, which is offset zero
    attacks: np.ndarray  # log evidence that the notes start there
    holds: np.ndarray  # log evidence from held notes, which means something only summed along a path
    sizes: np.ndarray  # the evidence's total weight

    @property
    def offsets(self) -> np.ndarray:
        return np.arange(self.attacks.shape[1]) - self.attacks.shape[1] // 2


def onsets_of(
    log_tones: np.ndarray,
    log_onsets: np.ndarray,
    voices: Voices,
    passage: Passage,
    reach: int,
    settings: Settings,
) -> Onsets:
    """For `voices`, of which there must be some, up to `reach` ticks either way."""
    of_note, columns = _chords(voices.starts), voices.columns
    count = of_note[-1] + 1
    midi_times = np.bincount(of_note, voices.starts) / np.bincount(of_note)
    audio_times = passage.to_audio(midi_times)
    ticks = np.rint(audio_times / TICK_SECONDS).astype(np.int64)

    _, same, doubles = np.unique(of_note * 128 + columns, return_inverse=True, return_counts=True)
    weights = voices.weights / np.sqrt(doubles[same])
    sizes = np.bincount(of_note, weights)
    weights = weights * (1 + sizes[of_note]) ** -settings.chord_power
    pulses = settings.fine_pulse_weight * np.minimum(sizes, 1)
    attacks = np.zeros((count, 2 * reach + 1), np.float32)
    _add_attacks(log_onsets, columns, of_note, weights, ticks, attacks)
    _add_attacks(log_onsets, np.full(count, ANY_ONSET), np.arange(count), pulses, ticks, attacks)

    # A note is held from its own onset to the one nearest its end.
    until = np.searchsorted((midi_times[1:] + midi_times[:-1]) / 2, voices.ends)
    until = np.minimum(np.maximum(until, of_note + 1), count - 1)
    filled = np.minimum((voices.ends - voices.starts) / (midi_times[until] - midi_times[of_note] + 1e-3), 1)
    held = np.where((columns < PITCHES) & (until > of_note), settings.tone_weight * weights * filled, 0)
    holds = np.zeros_like(attacks)
    _add_holds(log_tones, columns, of_note, -held, ticks, holds)
    _add_holds(log_tones, columns, until, held, ticks, holds)
    totals = np.bincount(of_note, weights) + pulses
    return Onsets(voices, of_note, midi_times, audio_times, ticks, attacks, np.cumsum(holds, axis=1), totals)


@kernel
def _chords(starts: np.ndarray) -> np.ndarray:
    groups, first = np.zeros(len(starts), np.int64), starts[0]
    for note in range(1, len(starts)):
        apart = starts[note] - first > _CHORD_SECONDS
        groups[note], first = groups[note - 1] + apart, starts[note] if apart else first
    return groups


@kernel
def _add_attacks(
    logs: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ticks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Beyond the ends of the recording, nothing is added."""
    size = out.shape[1]
    for note in range(len(columns)):
        first, weight = ticks[rows[note]] - size // 2, np.float32(weights[note])
        low, high = max(-first, 0), min(size, logs.shape[1] - first)
        source, target = logs[columns[note], first + low :], out[rows[note], low:]
        for offset in range(high - low):
            target[offset] += weight * source[offset]


@kernel
def _add_holds(
    logs: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ticks: np.ndarray,
    out: np.ndarray,
) -> None:
    size, last = out.shape[1], logs.shape[1] - 1
    for note in range(len(columns)):
        if weights[note] != 0:
            first, weight = ticks[rows[note]] - size // 2 + TICKS // 2 - 1, np.float32(weights[note])
            source, target = logs[columns[note]], out[rows[note]]
            for offset in range(size):
                target[offset] += weight * source[min(max(first + offset, 0) // TICKS, last)]
