"""What the note networks see: values around one pitch at one moment, from the recording and from the score.

Every input is relative to that pitch and moment, so all notes share one set of weights. The score's own note
is never an input. Its neighbours are, since they explain overtones that could pass for it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import (
    ANY_ONSET,
    FRAME_SECONDS,
    ONSET_FRAME_SECONDS,
    OVERSAMPLING,
    PITCHES,
    bins_of,
)
from midialign.features.spectra import BANDS, LOWEST_BAND, Spectra

_HARMONICS = (0, 12, 19, 24, 28, 31, 34, 36)  # semitones above the fundamental
_OTHERS = [each for each in range(-28, 25) if each]
_REGISTERS = np.arange(24, 109, 12)
_LOGIT_FLOOR, _LOGIT_SCALE = -7.0, 4.0


def _taps(*blocks: tuple) -> np.ndarray:
    """Rows of (onset frames later, columns higher). Each block is some of the one by some of the other."""
    return np.array([tap for frames, columns in blocks for tap in product(frames, columns)])


_PARTIALS = [2 * each for each in _HARMONICS]
ONSET_TAPS = {
    "long": _taps(
        ((-8, 8), range(-40, 76)),
        ((20,), [each + step for each in (-24, *_PARTIALS) for step in (-2, -1, 0, 1, 2)]),
        ((-20, -13, -4, 0, 4, 13), (-38, -24, -2, 2, *_PARTIALS)),
    ),
    "short": _taps((range(-5, 6), (-12, -2, 2, *_HARMONICS)), ((-8, 8, 12), _HARMONICS)),
    "onsets": _taps(
        (range(-10, 11), (0,)), ((-4, -2, 0, 2, 4), (-19, -12, -2, -1, 1, 2, 12, 19)), ((0,), _OTHERS)
    ),
    "tones": _taps(((-16, -8, -4, 4, 8, 16), (-12, -1, 0, 1, 12)), ((8,), _OTHERS)),
    "written_onsets": _taps(((0,), _OTHERS), ((-10, 10), (-19, -12, -2, -1, 1, 2, 12))),
    "written_tones": _taps(((-6,), _OTHERS)),
    "overall": _taps((range(-6, 7), range(1, 5)), ((-16, 0, 16), (0,))),
}
RELEASE_TAPS = {
    "long": _taps(
        ((-16, -9, -4, 0, 4, 8, 13, 20, 30), (-24, *_PARTIALS)),
        ((-6, 12), [each + step for each in _PARTIALS[:5] for step in (-2, 2)]),
    ),
    "short": _taps(((-6, -4, -2, 0, 2, 4, 6, 8, 11), _HARMONICS)),
    "onsets": _taps((range(-6, 12, 2), (-12, 0, 12, 19))),
    "tones": _taps(((-12, -8, -4, 0, 4, 8, 12, 20), (-12, 0, 12))),
    "overall": _taps((range(-4, 9, 2), (1, 4))),
}
_AT_ONSET_TAPS = {"long": _taps(((-10, 6), _PARTIALS))}
_AGES = np.log([0.03, 0.06, 0.12, 0.25, 0.5, 1, 2, 4])
ONSET_INPUTS = sum(map(len, ONSET_TAPS.values())) + len(_REGISTERS)
RELEASE_INPUTS = sum(map(len, [*RELEASE_TAPS.values(), *_AT_ONSET_TAPS.values(), _REGISTERS, _AGES])) + 1


@dataclass(frozen=True, eq=False)
class Planes:
    """Arrays of (time, columns), in which zero is silence.

    Some have a row a frame, some one an onset frame.
    """

    long: np.ndarray
    short: np.ndarray
    onsets: np.ndarray
    tones: np.ndarray
    written_onsets: np.ndarray  # by MIDI pitch
    written_tones: np.ndarray
    overall: np.ndarray  # the level, an onset of any kind, and the rise of power in three registers

    @classmethod
    def of(cls, spectra: Spectra, tones: np.ndarray, onsets: np.ndarray, written: np.ndarray) -> "Planes":
        """`tones` and `onsets` are the first network's logits. `written` has rows of start, end and pitch."""
        tones, onsets = (
            np.ascontiguousarray(np.maximum(each.T - _LOGIT_FLOOR, 0) / _LOGIT_SCALE)
            for each in (tones, onsets)
        )
        rises = np.maximum(np.diff(spectra.short, axis=0, prepend=spectra.short[:1]), 0)
        registers = 6 * np.add.reduceat(rises, [0, BANDS // 2, 3 * BANDS // 4], axis=1) / (BANDS // 4)
        overall = np.c_[np.repeat(spectra.level, OVERSAMPLING) / 2, onsets[:, ANY_ONSET], registers]
        rolls = np.zeros((2, len(tones), 128), np.float32)
        _draw(written[:, 0] / FRAME_SECONDS, written[:, 1] / FRAME_SECONDS, written[:, 2].astype(int), rolls)
        return cls(
            spectra.long,
            spectra.short,
            onsets[:, :PITCHES].copy(),
            tones,
            rolls[0],
            rolls[1],
            overall.astype("f4"),
        )

    def onset_inputs(self, pitches: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """(notes, ONSET_INPUTS) around these onset frames."""
        out = np.empty((len(pitches), ONSET_INPUTS), np.float32)
        out[:, self._fill(ONSET_TAPS, pitches, frames, out, 0) :] = _triangles(pitches, _REGISTERS)
        return out

    def release_inputs(self, pitches: np.ndarray, frames: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """(notes, RELEASE_INPUTS) around these onset frames, for notes that began at the frames `starts`."""
        out = np.empty((len(pitches), RELEASE_INPUTS), np.float32)
        done = self._fill(
            _AT_ONSET_TAPS, pitches, starts, out, self._fill(RELEASE_TAPS, pitches, frames, out, 0)
        )
        ages = np.log((frames - starts + 1) * ONSET_FRAME_SECONDS)
        level = self.overall[:, 0]
        fall = level[frames.clip(0, len(level) - 1)] - level[starts.clip(0, len(level) - 1)]
        out[:, done:] = np.c_[_triangles(pitches, _REGISTERS), _triangles(ages, _AGES), fall]
        return out

    def log_powers(self, pitches: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Of the first four partials, just after notes that start at these seconds."""
        frames = np.rint(starts / FRAME_SECONDS + 1).astype(int).clip(0, len(self.long) - 1)
        columns = 2 * (pitches[:, None] - LOWEST_BAND + np.array(_HARMONICS[:4]))
        powers = np.exp(4 * self.long[frames[:, None], columns.clip(0, 2 * BANDS - 1)]) * (
            columns < 2 * BANDS
        )
        return np.log(powers.sum(axis=1) + 1) + 2 * self.overall[frames * OVERSAMPLING, 0]

    def _fill(
        self, taps: dict[str, np.ndarray], pitches: np.ndarray, frames: np.ndarray, out: np.ndarray, done: int
    ) -> int:
        bins = bins_of(pitches, np.zeros(len(pitches), bool))
        bands = pitches - LOWEST_BAND
        columns = {"long": 2 * bands, "short": bands, "onsets": bins, "tones": bins, "overall": 0 * bins}
        for name, each in taps.items():
            plane = getattr(self, name)
            _gather(plane, len(self.short) // len(plane), frames, columns.get(name, pitches), each, out, done)
            done += len(each)
        return done


def _triangles(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(values, centres): each value shared between the two centres around it."""
    places = np.interp(values, centres, np.arange(len(centres)))
    return np.maximum(1 - np.abs(places[:, None] - np.arange(len(centres))), 0)


@kernel
def _gather(
    plane: np.ndarray,
    hop: int,
    frames: np.ndarray,
    columns: np.ndarray,
    taps: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    """A row of `plane` is `hop` onset frames after the last, and values between rows are interpolated."""
    for note in range(len(frames)):
        target, later, row, share = out[note, first:], taps[0, 0] - 1, 0, np.float32(0)
        for tap in range(len(taps)):
            if taps[tap, 0] != later:
                later = taps[tap, 0]
                row, share = (frames[note] + later) // hop, np.float32((frames[note] + later) % hop / hop)
            column = columns[note] + taps[tap, 1]
            if 0 <= row < len(plane) - 1 and 0 <= column < plane.shape[1]:
                target[tap] = plane[row, column] + share * (plane[row + 1, column] - plane[row, column])
            else:
                target[tap] = 0


@kernel
def _draw(starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, rolls: np.ndarray) -> None:
    """Onsets as triangles that reach two frames to each side, and tones as ones."""
    for note in range(len(starts)):
        start, pitch = starts[note], pitches[note]
        for frame in range(max(int(start) - 1, 0), min(int(start) + 3, rolls.shape[1])):
            rolls[0, frame, pitch] = max(rolls[0, frame, pitch], 1 - abs(frame - start) / 2)
        for frame in range(max(int(start) + 1, 0), min(int(ends[note]) + 1, rolls.shape[1])):
            rolls[1, frame, pitch] = 1
