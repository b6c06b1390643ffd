"""What the network sees of the spectra.

Each pitch sees its own harmonics and the pitches that it could be a harmonic of. All pitches then share
one set of weights, which keeps the network too small to learn any one instrument's sound by heart.
"""

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import LOWEST_PITCH, OVERSAMPLING, PITCHES
from midialign.features.spectra import BANDS, LOWEST_BAND

MARGIN = 3  # frames of the spectra, on each side, that the inputs of one frame depend on

# Views of one frame, each over the bands. ATTACK and OVERTONE_ATTACK have one view a subframe.
_PEAK, _LEVEL, _QUARTER, _RISE, _SWELL, _SHORT_LEVEL, _ATTACK = range(7)
_OVERTONE_ATTACK = _ATTACK + OVERSAMPLING
_VIEWS = _OVERTONE_ATTACK + OVERSAMPLING
_OFFSETS = {
    _PEAK: (-19, -12, -1, 0, 1, 12, 19, 24, 28, 31, 36),
    _LEVEL: (-12, 0, 12, 19),
    _QUARTER: (-1, 0, 11, 12),
    _RISE: (-12, -1, 0, 1, 12, 19, 24),
    _SWELL: (0, 12, 19),
    _SHORT_LEVEL: (0, 12, 19),
    **{_ATTACK + subframe: (0, 12, 19) for subframe in range(OVERSAMPLING)},
    **{_OVERTONE_ATTACK + subframe: (0,) for subframe in range(OVERSAMPLING)},
}
_PAD = 48  # empty bands on each side, for harmonics out of range
_TAPS = np.array(
    [(view, _PAD + LOWEST_PITCH - LOWEST_BAND + step) for view, steps in _OFFSETS.items() for step in steps]
)
_POOL = 4  # bands to one input of the frame network
_POOLED_VIEWS = (_SHORT_LEVEL, _RISE, *range(_ATTACK, _ATTACK + OVERSAMPLING))
PITCH_INPUTS, FRAME_INPUTS = len(_TAPS), len(_POOLED_VIEWS) * BANDS // _POOL


def inputs_of(long: np.ndarray, short: np.ndarray, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Inputs for `count` frames from `first`: (PITCH_INPUTS, count, PITCHES) and (count, FRAME_INPUTS).

    Frames beyond either end of the spectra are silent.
    """
    rows = np.arange(first - MARGIN, first + count + MARGIN)
    present = ((rows >= 0) & (rows < len(long))).astype(np.float32)[:, None]
    long = long.take(rows, axis=0, mode="clip") * present
    short = short.reshape(-1, OVERSAMPLING * BANDS).take(rows, axis=0, mode="clip") * present
    by_pitch = np.empty((PITCH_INPUTS, count, PITCHES), np.float32)
    by_frame = np.empty((count, len(_POOLED_VIEWS), BANDS // _POOL), np.float32)
    _gather(long, short.reshape(-1, BANDS), _TAPS, by_pitch, by_frame)
    return by_pitch, by_frame.reshape(count, -1)


@kernel
def _gather(
    long: np.ndarray, short: np.ndarray, taps: np.ndarray, by_pitch: np.ndarray, by_frame: np.ndarray
) -> None:
    views, half = np.zeros((_VIEWS, BANDS + 2 * _PAD), np.float32), np.float32(0.5)
    for frame in range(len(by_frame)):
        at = frame + MARGIN
        for band in range(BANDS):
            slot, here = _PAD + band, long[at, 2 * band]
            views[_LEVEL, slot] = here - np.float32(1)
            views[_QUARTER, slot] = long[at, 2 * band + 1] - here
            views[_RISE, slot] = long[at + 1, 2 * band] - long[at - 1, 2 * band]
            views[_SWELL, slot] = long[at + 3, 2 * band] - long[at - 3, 2 * band]
            views[_SHORT_LEVEL, slot] = short[OVERSAMPLING * at + 2, band] - here
        for band in range(2, BANDS - 2):
            around = np.float32(0)
            for step in range(2, 5):
                around += long[at, 2 * band - step] + long[at, 2 * band + step]
            views[_PEAK, _PAD + band] = long[at, 2 * band] - around * np.float32(1 / 6)
        for subframe in range(OVERSAMPLING):
            attack, overtones = views[_ATTACK + subframe, _PAD:], views[_OVERTONE_ATTACK + subframe, _PAD:]
            after, before = short[OVERSAMPLING * at + subframe], short[OVERSAMPLING * at + subframe - 2]
            for band in range(BANDS):
                attack[band] = after[band] - before[band]
            for band in range(BANDS):
                overtones[band] = half * (
                    attack[band + 24] + attack[band + 28] + attack[band + 31] + attack[band + 36]
                )
        for tap in range(len(taps)):
            source, target = views[taps[tap, 0], taps[tap, 1] :], by_pitch[tap, frame]
            for pitch in range(PITCHES):
                target[pitch] = source[pitch]
        for index in range(len(_POOLED_VIEWS)):
            source = views[_POOLED_VIEWS[index], _PAD:]
            for group in range(BANDS // _POOL):
                total = np.float32(0)
                for band in range(_POOL):
                    total += source[_POOL * group + band]
                by_frame[frame, index, group] = half * total
