"""The fine pass's emissions: each onset's log-likelihood ratio, at each offset from a segment's time."""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.settings import Settings
from midialign.arrays import nearest_indices
from midialign.compiled import kernel
from midialign.features.grid import ANY_ONSET, ONSET_FRAME_SECONDS, OVERSAMPLING, PITCHES
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

_CHORD_SECONDS = 0.012  # notes that start closer than this are one onset
_SHORTEST_SECONDS = 0.1  # between the two onsets that make a tempo


@dataclass(frozen=True, eq=False)
class Onsets:
    """Notes that start together count as one onset. Axis 1 runs over offsets, in onset frames."""

    notes: Templates
    of_note: np.ndarray  # each note's onset
    midi_times: np.ndarray
    audio_times: np.ndarray  # where the segment puts them
    frames: np.ndarray  # the nearest onset frame to that, which is offset zero
    attacks: np.ndarray  # the log-likelihood ratio that the notes start there
    holds: np.ndarray  # that of the held notes, as a running sum: a note adds its end's less its start's
    sizes: np.ndarray  # the total weight of the attacks

    @property
    def offsets(self) -> np.ndarray:
        return np.arange(self.attacks.shape[1]) - self.attacks.shape[1] // 2

    def attacks_at(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Of these onsets, at these times of the recording."""
        return self.attacks[rows, self._columns(rows, times)]

    def emissions_at(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The same, with the held notes."""
        return self.attacks_at(rows, times) + self.holds[rows, self._columns(rows, times)]

    def _columns(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        offsets = np.rint(times / ONSET_FRAME_SECONDS).astype(int) - self.frames[rows] - self.offsets[0]
        return offsets.clip(0, self.attacks.shape[1] - 1)


def played_notes(templates: Templates, segment: Segment) -> Templates:
    """The notes of a segment, in its key."""
    return templates.between(segment.start, segment.stop).transposed(segment.transposition)


def has_onsets(segment: Segment, templates: Templates) -> bool:
    """Whether it has the two onsets that make a tempo."""
    starts = templates.between(segment.start, segment.stop).starts
    return len(starts) > 1 and starts[-1] - starts[0] > _SHORTEST_SECONDS


def onsets_of(
    log_tones: np.ndarray,
    log_onsets: np.ndarray,
    notes: Templates,
    segment: Segment,
    reach: int,
    settings: Settings,
) -> Onsets:
    """For `notes`, of which there must be some, up to `reach` onset frames either way."""
    of_note, bins = _chords(notes.starts), notes.bins
    count = of_note[-1] + 1
    midi_times = np.bincount(of_note, notes.starts) / np.bincount(of_note)
    audio_times = segment.to_second(midi_times)
    frames = np.rint(audio_times / ONSET_FRAME_SECONDS).astype(np.int64)

    _, same, doubles = np.unique(of_note * 128 + bins, return_inverse=True, return_counts=True)
    weights = notes.weights / np.sqrt(doubles[same])
    sizes = np.bincount(of_note, weights)
    weights = weights * (1 + sizes[of_note]) ** -settings.chord_power
    any_weights = settings.fine_pulse_weight * np.minimum(sizes, 1)
    attacks = np.zeros((count, 2 * reach + 1), np.float32)
    _add_attacks(log_onsets, bins, of_note, weights, frames, attacks)
    _add_attacks(log_onsets, np.full(count, ANY_ONSET), np.arange(count), any_weights, frames, attacks)

    # A note is held from its own onset to the one nearest its end.
    until = nearest_indices(midi_times, notes.ends)
    until = np.minimum(np.maximum(until, of_note + 1), count - 1)
    filled = np.minimum((notes.ends - notes.starts) / (midi_times[until] - midi_times[of_note] + 1e-3), 1)
    held = np.where((bins < PITCHES) & (until > of_note), settings.tone_weight * weights * filled, 0)
    holds = np.zeros_like(attacks)
    _add_holds(log_tones, bins, of_note, -held, frames, holds)
    _add_holds(log_tones, bins, until, held, frames, holds)
    totals = np.bincount(of_note, weights) + any_weights
    return Onsets(notes, of_note, midi_times, audio_times, frames, attacks, np.cumsum(holds, axis=1), totals)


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
    bins: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    frames: np.ndarray,
    out: np.ndarray,
) -> None:
    """Beyond the ends of the recording, nothing is added."""
    size = out.shape[1]
    for note in range(len(bins)):
        first, weight = frames[rows[note]] - size // 2, np.float32(weights[note])
        low, high = max(-first, 0), min(size, logs.shape[1] - first)
        source, target = logs[bins[note], first + low :], out[rows[note], low:]
        for offset in range(high - low):
            target[offset] += weight * source[offset]


@kernel
def _add_holds(
    logs: np.ndarray,
    bins: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    frames: np.ndarray,
    out: np.ndarray,
) -> None:
    size, last = out.shape[1], logs.shape[1] - 1
    for note in range(len(bins)):
        if weights[note] != 0:
            first, weight = frames[rows[note]] - size // 2 + OVERSAMPLING // 2 - 1, np.float32(weights[note])
            source, target = logs[bins[note]], out[rows[note]]
            for offset in range(size):
                target[offset] += weight * source[min(max(first + offset, 0) // OVERSAMPLING, last)]
