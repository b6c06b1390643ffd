"""A recording's activations as a score, whose seconds are the recording's."""

import numpy as np

from midialign.arrays import nearest_indices
from midialign.compiled import kernel
from midialign.features.activations import Activations
from midialign.features.grid import (
    ANY_ONSET,
    FRAME_SECONDS,
    LOWEST_PITCH,
    ONSET_FRAME_SECONDS,
    PITCHES,
)
from midialign.midi.events import PROGRAM
from midialign.midi.score import Score
from midialign.midi.writer import file_of

_ONSET_LOGIT, _DRUM_LOGIT, _PULSE_LOGIT, _TONE_LOGIT = -2.0, -0.7, -1.5, -0.7  # the least that count
_PEAK_REACH = 3  # onset frames to each side, over which a peak is the highest
_CHORD_SECONDS = 0.025  # a note this near an onset of any kind starts with it
_SWELL_FRAMES = 4  # a tone that lasts this long is a note even if its onset is not heard
_DRUM_KEYS = np.array([36, 38, 45, 42, 49])  # General MIDI's, for the drum bins in order
_REGISTERS = [48, 64]  # the pitches at which parts divide, so that one that the other side lacks can fade out
_SUSTAINED_PROGRAM = 48
_TICKS_A_SECOND = 2000


def transcribed(heard: Activations) -> Score | None:
    """None if nothing is heard. A note's velocity is the probability that it is one."""
    floors = np.r_[np.full(PITCHES, _ONSET_LOGIT), np.full(len(_DRUM_KEYS), _DRUM_LOGIT), _PULSE_LOGIT]
    bins, frames, logits = _peaks(heard.onsets, floors)
    starts, is_pulse = frames * ONSET_FRAME_SECONDS, bins == ANY_ONSET
    pulses = np.r_[-np.inf, starts[is_pulse], np.inf]
    bins, starts, logits = bins[~is_pulse], starts[~is_pulse], logits[~is_pulse]
    nearest = pulses[nearest_indices(pulses, starts)] if len(pulses) > 2 else starts
    starts = np.where(np.abs(nearest - starts) < _CHORD_SECONDS, nearest, starts)

    bins, starts, ends, logits = _with_tones(heard.tones, bins, starts, logits).T
    if not len(bins):
        return None
    bins, is_drum = bins.astype(int), bins >= PITCHES
    keys = np.where(is_drum, _DRUM_KEYS[(bins - PITCHES).clip(0)], bins + LOWEST_PITCH)
    channels = np.where(is_drum, 9, np.searchsorted(_REGISTERS, keys, "right"))
    ticks = np.rint(np.c_[starts, ends].clip(0) * _TICKS_A_SECOND).astype(int)
    notes = np.c_[0 * keys, channels, keys, ticks, (1 + 126 / (1 + np.exp(-logits))).astype(int)]
    notes[:, 0] = is_drum
    sounds = [(0, 0, PROGRAM | channel, _SUSTAINED_PROGRAM, 0, b"") for channel in range(len(_REGISTERS) + 1)]
    return Score.of(file_of(sounds, notes, _TICKS_A_SECOND // 2), heard.origin.name)


def _peaks(logits: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bin, the onset frame with its fraction, and the height of each peak, by bin and then by time."""
    bins, frames = np.nonzero(logits > floors[:, None].astype(np.float32))
    near = (frames[:, None] + np.arange(-_PEAK_REACH, _PEAK_REACH + 1)).clip(0, logits.shape[1] - 1)
    values = logits[bins[:, None], near]
    is_peak = values.argmax(axis=1) == _PEAK_REACH
    before, top, after = values[is_peak, _PEAK_REACH - 1 : _PEAK_REACH + 2].T.astype(float)
    return bins[is_peak], frames[is_peak] + (after - before) / (2 * (2 * top - before - after) + 1e-6), top


@kernel
def _with_tones(tones: np.ndarray, bins: np.ndarray, starts: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Rows of bin, start, end and logit.

    A note lasts while its tone does, and a tone that swells is a note.
    """
    notes = np.empty((len(bins) + tones.size // _SWELL_FRAMES, 4))
    is_held, count, size = np.zeros(tones.shape, np.bool_), len(bins), tones.shape[1]
    for note in range(len(bins)):
        row, stop = bins[note], int(starts[note] / FRAME_SECONDS) + 2
        if row < PITCHES:
            again = note + 1 < len(bins) and bins[note + 1] == row
            limit = min(int(starts[note + 1] / FRAME_SECONDS), size) if again else size
            while stop < limit and tones[row, stop] > _TONE_LOGIT:
                stop += 1
            for frame in range(max(int(starts[note] / FRAME_SECONDS) - 1, 0), min(stop + 1, size)):
                is_held[row, frame] = True
        notes[note, 0], notes[note, 1], notes[note, 2], notes[note, 3] = (
            row,
            starts[note],
            stop * FRAME_SECONDS,
            logits[note],
        )
    for row in range(PITCHES):
        first, top = 0, -np.inf
        for frame in range(size + 1):
            if frame < size and tones[row, frame] > _TONE_LOGIT and not is_held[row, frame]:
                top = max(top, tones[row, frame])
                continue
            if frame - first >= _SWELL_FRAMES and top > 0:
                notes[count, 0], notes[count, 3] = row, _ONSET_LOGIT + min(top, 1.0)
                notes[count, 1], notes[count, 2] = (first - 0.5) * FRAME_SECONDS, frame * FRAME_SECONDS
                count += 1
            first, top = frame + 1, -np.inf
    return notes[:count]
