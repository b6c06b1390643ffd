"""The check by ear: the retimed MIDI, or a click track, beside the recording."""

import numpy as np

from midialign._storage.files import PathLike
from midialign.audio.decode import as_recording
from midialign.audio.encode import write_audio
from midialign.audio.synth import synthesize
from midialign.export.retime import retime
from midialign.midi.score import Score
from midialign.timeline.alignment import Alignment

_RATE = 44100
_PEAK = 0.9
_CLICK_SECONDS = 0.05
_CLICK_HERTZ, _CLICK_GAINS = (1000, 1500), (0.5, 1.0)  # of a beat and of a downbeat


def write_listen(
    result: Alignment, path: PathLike, *, clicks: bool = False, soundfont: PathLike | None = None
) -> None:
    """Save the two `sides` as a stereo file."""
    write_audio(path, sides(result, _RATE, clicks=clicks, soundfont=soundfont), _RATE)


def sides(
    result: Alignment, rate: int, *, clicks: bool = False, soundfont: PathLike | None = None
) -> np.ndarray:
    """Shaped (2, frames): the MIDI in the recording's key and tuning, or clicks; and the recording.

    Where the MIDI plays, it is as loud as the recording.
    """
    recording = as_recording(result.audio, rate).samples
    both = np.zeros((2, len(recording)), np.float32)
    both[1] = recording
    del recording
    _scale_to_peak(both[1])
    if clicks:
        _add_clicks(both[0], result.beats, rate)
    elif len(result.notes):
        retimed = Score.of(retime(result.placement), result.score.name)
        played = synthesize(
            retimed, rate, soundfont=soundfont, cents=result.cents_at(retimed.notes["start"])
        )[: both.shape[1]]
        both[0, : len(played)] = played
        midi_energy, audio_energy = _energies(both, result, rate)
        if midi_energy and audio_energy:
            both[0] *= np.sqrt(audio_energy / midi_energy)
    _scale_to_peak(both)
    return both


def click(rate: int, *, downbeat: bool) -> np.ndarray:
    """One click, which is higher and louder on a downbeat."""
    times = np.arange(round(_CLICK_SECONDS * rate)) / rate
    wave = np.sin(2 * np.pi * _CLICK_HERTZ[downbeat] * times) * np.exp(-6 * times / _CLICK_SECONDS)
    return (_PEAK * _CLICK_GAINS[downbeat] * wave).astype(np.float32)


def _add_clicks(samples: np.ndarray, beats: np.ndarray, rate: int) -> None:
    sounds = click(rate, downbeat=False), click(rate, downbeat=True)
    for start, beat in beats[["start", "beat"]].tolist():
        room = samples[max(round(start * rate), 0) :][: len(sounds[0])]
        room += sounds[beat == 1][: len(room)]


def _energies(both: np.ndarray, result: Alignment, rate: int) -> np.ndarray:
    """Each side's energy within the segments, summed a second at a time to keep float32 precise."""
    energies = np.zeros(2)
    for segment in result.segments:
        start, stop = (segment.audio_times[[0, -1]].clip(0) * rate).astype(int)
        for at in range(start, stop, rate):
            block = both[:, at : min(at + rate, stop)]
            energies += np.einsum("ij,ij->i", block, block)
    return energies


def _scale_to_peak(samples: np.ndarray) -> None:
    if peak := max(samples.max(), -samples.min()):
        samples *= _PEAK / peak
