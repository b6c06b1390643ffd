"""Any recording to mono samples at a chosen rate, without holding it at its own rate."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import av
import numpy as np

from midialign.audio.packets import BLOCK, check_length, frames_of
from midialign.errors import MidialignError
from midialign.files import PathLike, open_input

_PROGRESS_SECONDS = 1200
_RESAMPLING = {"filter_size": "16"}  # half FFmpeg's default: twice as fast, with a softer top edge
# PyAV 18, the last for Python 3.11, refuses tags that are not UTF-8 unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_RATES = range(1000, 768_001)
_QUIET = 10 ** (-45 / 10)  # of the loud moments' power
_OPPOSED = 0.25  # sides whose sum has under this share of their difference's energy are wired in opposition


@dataclass(frozen=True, eq=False)
class Recording:
    """Mono sound. Time zero is the first sample that FFmpeg yields."""

    name: str  # what messages call it
    samples: np.ndarray  # float32
    rate: int
    damage: tuple[str, ...] = ()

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


def as_recording(audio: Any, rate: int) -> Recording:
    """A Recording at `rate`, from a path, a pair of samples and their rate, or a Recording."""
    if isinstance(audio, str | os.PathLike):
        return decode(audio, rate)
    if isinstance(audio, Recording):
        if audio.rate == rate:
            return audio
        return Recording(audio.name, from_array(audio.samples, audio.rate, rate).samples, rate, audio.damage)
    if not (isinstance(audio, tuple) and len(audio) == 2):
        raise MidialignError("the recording must be a path, or samples with their rate: (samples, 44100)")
    return from_array(audio[0], audio[1], rate)


@contextmanager
def open_frames(path: PathLike, lost_times: list[float]) -> Iterator[Iterator[av.AudioFrame]]:
    """Yield the main sound track in long frames. The times of damaged packets go into `lost_times`."""
    name = str(path)
    with open_input(path) as file:
        if file.peek(4).startswith(b"MThd"):
            raise MidialignError(f"{name} is a MIDI file, but it was given as the recording")
        try:
            # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
            with av.open(file, options={"protocol_whitelist": "none"}, **_ANY_TAGS) as container:
                yield _blocks(frames_of(container, name, lost_times))
        except av.FFmpegError as error:
            raise MidialignError(f"{name} is not a recording that can be read: {error.strerror}") from error


def decode(path: PathLike, rate: int) -> Recording:
    """Decode the main sound track of an audio or video file."""
    name = str(path)
    lost_times: list[float] = []
    with open_frames(path, lost_times) as frames:
        samples = _mono(frames, rate, name)
    if not lost_times:
        return Recording(name, samples, rate)
    damage = f"{len(lost_times)} damaged place(s) became silence, the first at {lost_times[0]:.1f} s"
    return Recording(name, samples, rate, (damage,))


def from_array(samples: Any, source_rate: Any, rate: int) -> Recording:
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
    channels = np.atleast_2d(samples)
    channels = channels.T if len(channels) > channels.shape[1] > 0 else channels
    check_length(channels.shape[1] / source_rate, name)
    scale, centre = 1.0, 0.0
    if samples.dtype.kind != "f":
        scale = 2.0 ** (8 * samples.itemsize - 1)
        centre = scale if samples.dtype.kind == "u" else 0.0

    def frames() -> Iterator[av.AudioFrame]:
        for start in range(0, channels.shape[1], BLOCK):
            block = (channels[:, start : start + BLOCK].astype(np.float32) - centre) / scale
            if not np.isfinite(block).all():
                raise MidialignError(f"{name} holds NaN or infinity")
            if len(block) > 2:
                block = np.stack([block[0::2].mean(axis=0), block[1::2].mean(axis=0)])
            layout = "mono" if len(block) == 1 else "stereo"
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), format="fltp", layout=layout)
            frame.sample_rate = int(source_rate)
            yield frame

    return Recording(name, _mono(frames(), rate, name), rate)


def _blocks(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Join short frames into long ones, which are far cheaper to resample."""
    queue, waiting = av.AudioFifo(), 0
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # the format changes, as where two files were joined
            yield from filter(None, [queue.read()])
            queue, waiting = av.AudioFifo(), 0
            queue.write(frame)
        waiting += frame.samples
        if waiting >= BLOCK:
            yield from filter(None, [queue.read()])
            waiting = 0
    yield from filter(None, [queue.read() if waiting else None])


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
    blocks, count, together, apart = [], 0, 0.0, 0.0
    for frame in resampled(frames, "fltp", None, rate, **_RESAMPLING):
        channels: np.ndarray = frame.to_ndarray()
        if not np.isfinite(channels.sum()):
            channels = np.nan_to_num(channels, posinf=0, neginf=0)
        block = channels[0]
        if len(channels) == 2:
            middle, side = (channels[0] + channels[1]) / 2, (channels[0] - channels[1]) / 2
            together, apart = together + float(middle @ middle), apart + float(side @ side)
            block = side if together < _OPPOSED * apart else middle
        blocks.append(block)
        count += len(block)
        check_length(count / rate, name)
        if count % (_PROGRESS_SECONDS * rate) < len(block):
            logging.getLogger("midialign").info("Read %d minutes of %s", count // rate // 60, name)
    if not count:
        raise MidialignError(f"{name} holds no sound")
    return np.concatenate(blocks)
