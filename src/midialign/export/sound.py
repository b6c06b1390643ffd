"""Sound: a click track, and the check by ear that has the retimed MIDI or clicks beside the recording."""

import numpy as np

from midialign._storage.files import PathLike
from midialign.audio.decode import as_recording
from midialign.audio.encode import write_audio
from midialign.audio.synth import synthesize
from midialign.errors import MidialignError
from midialign.export.retime import retime
from midialign.export.retime.bars import written_bars
from midialign.midi.score import Score
from midialign.timeline.alignment import Alignment
from midialign.timeline.time_map import to_first

_RATE = 44100
_LONG_SECONDS = 20 * 60  # a longer check by ear has half the rate, to fit in memory
_PEAK = 0.9
_MOST_COUNT_IN = 16
_CLICK_SECONDS = 0.05
_CLICK_HERTZ, _CLICK_GAINS = (1000, 1500), (0.5, 1.0)  # of a beat and of a downbeat


def write_listen(
    result: Alignment, path: PathLike, *, clicks: bool = False, soundfont: PathLike | None = None
) -> None:
    """Save the two `sides` as a stereo file."""
    rate = _RATE if result.audio_duration < _LONG_SECONDS else _RATE // 2
    write_audio(path, sides(result, rate, clicks=clicks, soundfont=soundfont), rate)


def write_click(result: Alignment, path: PathLike, count_in: int) -> float:
    """Save the clicks alone.

    Returns the seconds by which `count_in` bars make them start before the recording.
    """
    if count_in not in range(_MOST_COUNT_IN + 1):
        raise MidialignError(
            f"the count-in must be a whole number of bars up to {_MOST_COUNT_IN}, not {count_in!r}"
        )
    times, downbeats = click_times(result)
    if count_in and len(result.beats):
        first, grid = result.beats[0], result.score.beats
        top = int(grid.numerators[np.searchsorted(grid.times, first["midi_start"])])
        period = float(np.median((result.beats["end"] - result.beats["start"])[: 2 * top]))
        origin, number = (times[0], 1 + (-int(np.argmax(downbeats))) % top) if len(times) else (0.0, 1)
        sounding = np.searchsorted(times, result.notes["start"][0] - 1e-3) if len(result.notes) else 0
        # Clicks that come before the first note are part of the count already.
        counts = np.arange(min(sounding - count_in * top - (number - 1 + sounding) % top, 0), 0)
        times, downbeats = (
            np.r_[origin + period * counts, times],
            np.r_[(counts + number - 1) % top == 0, downbeats],
        )
    lead = max(-times.min(initial=0), 0.0)
    samples = np.zeros(round((lead + result.audio_duration) * _RATE), np.float32)
    _add_clicks(samples, times + lead, downbeats, _RATE)
    write_audio(path, samples, _RATE)
    return float(lead)


def click_times(result: Alignment) -> tuple[np.ndarray, np.ndarray]:
    """The beats, with those of steady music that the score lacks, and which of them are downbeats."""
    if not result.segments:
        return np.zeros(0), np.zeros(0, bool)
    grid, beats = written_bars(result.placement), result.beats
    added = grid.is_pulse & (grid.times < result.audio_duration)
    added &= np.diff(np.searchsorted(beats["start"], [grid.times - 0.1, grid.times + 0.1]), axis=0)[0] == 0
    added &= np.isnan(to_first(result.segments, grid.times)) & (
        grid.times < result.segments[-1].second_times[0]
    )
    times, downbeats = (
        np.r_[beats["start"], grid.times[added]],
        np.r_[beats["beat"] == 1, grid.is_downbeat[added]],
    )
    return np.sort(times), downbeats[np.argsort(times)]


def sides(
    result: Alignment, rate: int, *, clicks: bool = False, soundfont: PathLike | None = None
) -> np.ndarray:
    """Shaped (2, frames): the MIDI in the recording's key and tuning, or clicks; and the recording.

    Where the MIDI plays, it is as loud as the recording. They are 16-bit, so that long ones fit in memory.
    """
    recording = _in_16_bits(as_recording(result.audio, rate).samples)
    if clicks or not len(result.notes):
        played = np.zeros(len(recording), np.float32)
        _add_clicks(played, *click_times(result), rate)
    else:
        retimed = Score.of(retime(result.placement), result.score.name)
        played = synthesize(retimed, rate, soundfont=soundfont, cents=result.cents_at(retimed.notes["start"]))
    played = _in_16_bits(played[: len(recording)])
    both = np.zeros((2, len(recording)), np.int16)
    both[0, : len(played)], both[1] = played, recording
    if not clicks and (energies := _energies(both, result, rate)).all():
        louder = both[energies.argmax()]
        np.multiply(louder, np.sqrt(energies.min() / energies.max()), out=louder, casting="unsafe")
    return both


def click(rate: int, *, downbeat: bool) -> np.ndarray:
    """One click, which is higher and louder on a downbeat."""
    times = np.arange(round(_CLICK_SECONDS * rate)) / rate
    wave = np.sin(2 * np.pi * _CLICK_HERTZ[downbeat] * times) * np.exp(-6 * times / _CLICK_SECONDS)
    return (_PEAK * _CLICK_GAINS[downbeat] * wave).astype(np.float32)


def _add_clicks(samples: np.ndarray, times: np.ndarray, downbeats: np.ndarray, rate: int) -> None:
    sounds = click(rate, downbeat=False), click(rate, downbeat=True)
    for start, downbeat in zip(times.tolist(), downbeats.tolist(), strict=True):
        room = samples[max(round(start * rate), 0) :][: len(sounds[0])]
        room += sounds[downbeat][: len(room)]


def _energies(both: np.ndarray, result: Alignment, rate: int) -> np.ndarray:
    """Each side's energy within the segments, summed a second at a time."""
    energies = np.zeros(2)
    for segment in result.segments:
        start, stop = (segment.audio_times[[0, -1]].clip(0) * rate).astype(int)
        for at in range(start, stop, rate):
            block = both[:, at : min(at + rate, stop)].astype(float)
            energies += np.einsum("ij,ij->i", block, block)
    return energies


def _in_16_bits(samples: np.ndarray) -> np.ndarray:
    """Scaled to _PEAK."""
    gain = _PEAK * 2**15 / (max(samples.max(initial=0), -samples.min(initial=0)) or 1)
    return np.multiply(samples, np.float32(gain), out=np.empty(len(samples), np.int16), casting="unsafe")
