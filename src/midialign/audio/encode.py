"""Samples to sound files, in the format that the extension names."""

import errno
import io
import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from midialign._storage.files import PathLike, atomic
from midialign._storage.formats import SOUND_SUFFIXES, check_name
from midialign.audio.containers import read_frames
from midialign.audio.decode import Audio, as_floats, decode_channels, performed_score, resampled
from midialign.audio.packets import ReadLog
from midialign.errors import MidialignError

_BLOCK = 1 << 16  # samples handed to the encoder at a time
_BITS_PER_CHANNEL = 96_000  # a second, in the lossy formats
_FORMATS = {  # extension: (container, codec)
    ".wav": ("wav", "pcm_s16le"),
    ".flac": ("flac", "flac"),
    ".aif": ("aiff", "pcm_s16be"),
    ".aiff": ("aiff", "pcm_s16be"),
    ".mp3": ("mp3", "libmp3lame"),
    ".ogg": ("ogg", "libopus"),
    ".opus": ("ogg", "libopus"),
    ".m4a": ("ipod", "aac"),
}
# The two sides may hold different things, which joint stereo would leak into each other.
_CODEC_OPTIONS = {
    "libmp3lame": {"joint_stereo": "0", "compression_level": "7"},
    "aac": {"aac_coder": "fast", "aac_ms": "0", "aac_is": "0"},
    "libopus": {"compression_level": "3"},
}


def _audio_format(path: PathLike) -> tuple[str, str]:
    """The container and codec that a file's extension names."""
    check_name(path, SOUND_SUFFIXES)
    return _FORMATS[Path(path).suffix.lower()]


def write_audio(path: PathLike, samples: np.ndarray, rate: int) -> None:
    """Save integers, or floats from -1 to 1, shaped (frames,) or (channels, frames)."""
    _write(path, *_audio_format(path), _frames(samples, rate))


def write_decoded(path: PathLike, recording: Audio) -> None:
    """Save a recording at its own rate and channels, from the sample that alignments call time zero."""
    container, codec = _audio_format(path)
    is_file = isinstance(recording, str | os.PathLike) and not performed_score(recording)
    frames = read_frames(recording, ReadLog()) if is_file else _frames(*decode_channels(recording))  # type: ignore[arg-type]
    _write(path, container, codec.replace("s16", "s24"), frames)


def bare_mp3(samples: np.ndarray, rate: int, bit_rate: int) -> bytes:
    """Mono MP3 frames without tags. They start with the encoder's delay, which nothing declares."""
    data = io.BytesIO()
    with av.open(data, "w", "mp3", options={"write_xing": "0", "id3v2_version": "0"}) as file:
        _encode(file, "libmp3lame", _frames(samples, rate), bit_rate)
    return data.getvalue()


def _frames(samples: np.ndarray, rate: int) -> Iterable[av.AudioFrame]:
    channels = np.atleast_2d(samples)
    for start in range(0, max(channels.shape[1], 1), _BLOCK):
        block = as_floats(channels[:, start : start + _BLOCK])
        block = block if block.size else np.zeros((len(channels), 1), np.float32)
        layout = {1: "mono", 2: "stereo"}.get(len(block), f"{len(block)}c")
        frame = av.AudioFrame.from_ndarray(block.T.reshape(1, -1).copy(), format="flt", layout=layout)
        frame.sample_rate = rate
        yield frame


def _write(path: PathLike, container: str, codec: str, frames: Iterable[av.AudioFrame]) -> None:
    options = {"rf64": "auto"} if container == "wav" else {}
    with atomic(path) as scratch:
        try:  # FFmpeg opens the file itself, since PyAV prints a traceback when Python's `write` raises
            with av.open(f"file:{scratch}", "w", container, options=options) as file:
                _encode(file, codec, frames, _BITS_PER_CHANNEL)
        except av.FFmpegError as error:
            raise MidialignError(f"{path} cannot be written: {error.strerror}") from error


def _encode(file: Any, codec: str, frames: Iterable[av.AudioFrame], bits_per_channel: int) -> None:
    frames = iter(frames)
    first = next(frames)
    if codec == "libmp3lame" and first.layout.nb_channels > 2:
        raise av.ArgumentError(
            errno.EINVAL, f"MP3 holds two channels, and the sound has {first.layout.nb_channels}"
        )
    rates = av.Codec(codec, "w").audio_rates or [first.sample_rate]
    rate = min((each for each in rates if each >= first.sample_rate), default=max(rates))
    layout = {1: "mono", 2: "stereo"}.get(first.layout.nb_channels, first.layout.name)
    options = _CODEC_OPTIONS.get(codec, {})
    # In PyAV 19.2, it fails to finish at a constant bit rate.
    if codec == "libmp3lame" and layout == "stereo":
        options = options | {"abr": "1"}
    stream = file.add_stream(codec, rate=rate, layout=layout, options=options)
    stream.codec_context.bit_rate = bits_per_channel * first.layout.nb_channels
    count = 0
    for frame in resampled(chain([first], frames), stream.codec_context.format.name, layout, rate):
        frame.pts, frame.time_base, count = count, Fraction(1, rate), count + frame.samples
        file.mux(stream.encode(frame))
    file.mux(stream.encode(None))
