"""Any recording to mono samples at a chosen rate, without holding it at its own rate."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import av
import numpy as np
from numpy.typing import ArrayLike

from midialign._storage.files import PathLike
from midialign._storage.folders import is_midi
from midialign.audio.containers import read_frames
from midialign.audio.packets import BLOCK, ReadLog, check_length
from midialign.errors import MidialignError

if TYPE_CHECKING:  # it would import numba, which decoding can do without
    from midialign.midi.score import Score

_PROGRESS_SECONDS = 1200
_RESAMPLING = {"filter_size": "16"}  # half FFmpeg's default: twice as fast, with a softer top edge
_SYNTHESIS_RATE = 44100
_RATES = range(1000, 768_001)
_QUIET = 10 ** (-45 / 10)  # of the loud moments' power
_OPPOSED = (
    0.25  # channels whose sum has under this share of their difference's energy are wired in opposition
)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where sound came from, and what reading it showed."""

    name: str  # what messages call it
    audio: "Audio | None" = None  # from which it can be read again
    damage: tuple[str, ...] = ()
    video_offset: float | None = None  # seconds by which the sound starts after the picture, if there is one


@dataclass(frozen=True, eq=False)
class Recording:
    """Mono sound. Time zero is the first sample that FFmpeg yields."""

    origin: Origin
    samples: np.ndarray  # float32
    rate: int

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    def sounding_times(self) -> np.ndarray:
        """The centres of the tenths of a second that are not silent."""
        size = self.rate // 10
        frames = self.samples[: len(self.samples) // size * size].reshape(-1, size)
        power = np.einsum("ij,ij->i", frames, frames)
        loud = np.quantile(power, 0.99) if len(power) else 0
        return (np.flatnonzero(power > _QUIET * loud) + 0.5) * size / self.rate


# The tuple is samples with their rate. A Score, or the path of a MIDI file, is a performance.
Audio: TypeAlias = "PathLike | tuple[ArrayLike, float] | Recording | Score"


def performed_score(audio: Audio) -> "Score | None":
    """The notes of a MIDI performance, or None for sound."""
    from midialign.midi.score import Score

    if isinstance(audio, str | os.PathLike) and is_midi(Path(audio)):
        return Score.read(audio)
    return audio if isinstance(audio, Score) else None


def origin_of(take: "Score", audio: Audio) -> Origin:
    return Origin(take.name, take.path or audio, take.damage)


def as_recording(audio: Audio, rate: int) -> Recording:
    """A Recording at `rate`. A MIDI performance is synthesized."""
    if take := performed_score(audio):
        from midialign.audio.synth import synthesize

        return Recording(origin_of(take, audio), synthesize(take, rate), rate)
    if isinstance(audio, str | os.PathLike):
        return decode(audio, rate)
    if isinstance(audio, Recording):
        samples = audio.samples if audio.rate == rate else from_array(audio.samples, audio.rate, rate).samples
        return Recording(replace(audio.origin, audio=audio.origin.audio or audio), samples, rate)
    if not (isinstance(audio, tuple) and len(audio) == 2):
        raise MidialignError("the recording must be a path, or samples with their rate: (samples, 44100)")
    return from_array(audio[0], audio[1], rate)


def decode(path: PathLike, rate: int) -> Recording:
    """Decode the main sound track of an audio or video file."""
    log = ReadLog()
    samples = _mono(map(_two_channels_at_most, read_frames(path, log)), rate, str(path))
    return Recording(Origin(str(path), Path(path).absolute(), log.damage, log.video_offset), samples, rate)


def decode_channels(audio: Audio) -> tuple[np.ndarray, int]:
    """A recording as it is: samples shaped (channels, frames), and their rate."""
    if isinstance(audio, tuple):
        return as_floats(_channels(np.asarray(audio[0]))), int(audio[1])
    if isinstance(audio, Recording) or performed_score(audio):
        recording = as_recording(audio, audio.rate if isinstance(audio, Recording) else _SYNTHESIS_RATE)
        return recording.samples[None], recording.rate
    frames = read_frames(cast(PathLike, audio), ReadLog())
    first = next(frames)
    blocks = resampled(chain([first], frames), "flt", first.layout.name, first.sample_rate)
    return np.concatenate(
        [each.to_ndarray().reshape(-1, first.layout.nb_channels) for each in blocks]
    ).T, first.sample_rate


def _channels(samples: np.ndarray) -> np.ndarray:
    channels = np.atleast_2d(samples)
    return channels.T if len(channels) > channels.shape[1] > 0 else channels


def from_array(samples: ArrayLike, source_rate: float, rate: int) -> Recording:
    """Mix down and resample an array. With two axes, the shorter one is the channels."""
    name, samples = "the audio array", np.asarray(samples)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise MidialignError(
            f"{name} must hold numbers on one or two axes, not {samples.dtype} {samples.shape}"
        )
    if not isinstance(source_rate, int | float | np.number) or source_rate not in _RATES:
        raise MidialignError(
            f"the sample rate must be a whole number from 1,000 to 768,000, not {source_rate!r}"
        )
    channels = _channels(samples)
    check_length(channels.shape[1] / source_rate, name)

    def frames() -> Iterator[av.AudioFrame]:
        for start in range(0, channels.shape[1], BLOCK):
            block = as_floats(channels[:, start : start + BLOCK])
            if not np.isfinite(block).all():
                raise MidialignError(f"{name} holds NaN or infinity")
            yield _frame(block, int(source_rate))

    return Recording(Origin(name, (samples, source_rate)), _mono(frames(), rate, name), rate)


def _frame(channels: np.ndarray, rate: int) -> av.AudioFrame:
    """A mono or stereo frame, in which every one of the `channels` is heard."""
    if len(channels) > 2:
        channels = np.stack([channels[0::2].mean(axis=0), channels[1::2].mean(axis=0)])
    layout = "mono" if len(channels) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(
        np.ascontiguousarray(channels, np.float32), format="fltp", layout=layout
    )
    frame.sample_rate = rate
    return frame


def _two_channels_at_most(frame: av.AudioFrame) -> av.AudioFrame:
    """FFmpeg's own downmix takes a desk's channels for loudspeakers, and leaves some of them out."""
    if (count := frame.layout.nb_channels) <= 2:
        return frame
    if frame.format.is_planar:  # PyAV cannot hand over more than seven planes
        (frame,) = resampled([frame], "flt", frame.layout.name, frame.sample_rate)
    return _frame(as_floats(frame.to_ndarray().reshape(-1, count).T), frame.sample_rate)


def as_floats(samples: np.ndarray) -> np.ndarray:
    """Integers are scaled to lie from -1 to 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    return samples.astype(np.float32) / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")


def resampled(
    frames: Iterable[av.AudioFrame], sample_format: str, layout: str | None, rate: int, **options: str
) -> Iterator[av.AudioFrame]:
    """Frames in one format and rate. With no `layout`, mono stays mono and all else becomes stereo."""
    resampler, form = None, None
    for frame in frames:
        frame.pts = None
        if resampler is None or form != (frame.format.name, frame.layout.name, frame.sample_rate):
            yield from resampler.resample(None) if resampler else []
            form = (frame.format.name, frame.layout.name, frame.sample_rate)
            channels = layout or ("mono" if frame.layout.nb_channels == 1 else "stereo")
            resampler = av.AudioResampler(sample_format, channels, rate, options=options, threads=1)
        yield from resampler.resample(frame)
    yield from resampler.resample(None) if resampler else []


def _mono(frames: Iterable[av.AudioFrame], rate: int, name: str) -> np.ndarray:
    samples, count, together, apart = bytearray(), 0, 0.0, 0.0
    for frame in resampled(frames, "fltp", None, rate, **_RESAMPLING):
        channels: np.ndarray = frame.to_ndarray()
        if not np.isfinite(channels.sum()):
            channels = np.nan_to_num(channels, posinf=0, neginf=0)
        block = channels[0]
        if len(channels) == 2:
            middle, side = (channels[0] + channels[1]) / 2, (channels[0] - channels[1]) / 2
            together, apart = together + float(middle @ middle), apart + float(side @ side)
            block = side if together < _OPPOSED * apart else middle
        samples += block.tobytes()  # grows in place, where joining blocks would need twice the memory
        count += len(block)
        check_length(count / rate, name)
        if count % (_PROGRESS_SECONDS * rate) < len(block):
            logging.getLogger("midialign").info("Read %d minutes of %s", count // rate // 60, name)
    if not count:
        raise MidialignError(f"{name} holds no sound")
    return np.frombuffer(samples, np.float32)
