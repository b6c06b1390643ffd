"""A file's packets to frames of sound, with silence wherever damage has lost some, so that time is kept."""

from collections.abc import Iterator
from typing import Any

import av

from midialign.errors import MidialignError
from midialign.limits import MAX_SECONDS

BLOCK = 1 << 16  # samples handled at a time
_UNTIMED = ("mp3", "aac")  # bare frames, whose timestamps FFmpeg only counts
_TAGS = (b"ID3", b"TAG", b"APE")  # met where files were joined; they take no time
_JITTER_SECONDS, _LONGEST_GAP_SECONDS = 0.04, 60.0  # a jump in the timestamps between these is lost sound


def check_length(seconds: float, name: str) -> None:
    if seconds > MAX_SECONDS:
        raise MidialignError(f"{name} is longer than the limit of {MAX_SECONDS // 3600} hours")


def frames_of(container: Any, name: str, lost_times: list[float]) -> Iterator[av.AudioFrame]:
    """The main sound track. The time of each gap that was filled goes into `lost_times`."""
    if not container.streams.audio:
        raise MidialignError(f"{name} has no sound track")
    stream = container.streams.best("audio") or container.streams.audio[0]
    if stream.codec_context is None:
        raise MidialignError(f"{name} is in a sound format that FFmpeg cannot decode")
    tick, untimed = float(stream.time_base), container.format.name in _UNTIMED
    if (stream.duration or 0) * tick > MAX_SECONDS:
        _refuse_unless_overstated(container, stream, name, untimed)

    frame, seconds, lost, due, usual_size, failed = None, 0.0, 0.0, 0.0, 0.0, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, failed = [], True
        if untimed and packet.size:
            if frames and memoryview(packet)[0] == 0xFF:
                usual_size += (packet.size - usual_size) * (0.3 if usual_size else 1)
            elif usual_size and not bytes(packet).startswith(_TAGS):  # broken frames join the next packet
                missing = max(round(packet.size / usual_size), 1) - len(frames)
                lost += missing * (packet.duration or 0) * tick
        for frame in frames:
            length = frame.samples / frame.sample_rate
            if not untimed:
                start = due if frame.pts is None else frame.pts * tick
                if (0 if failed else _JITTER_SECONDS) < start - due < _LONGEST_GAP_SECONDS:
                    lost = start - due
                due, failed = start + length, False
            if lost and seconds:  # time zero is the first sample that decodes
                lost_times.append(seconds)
                check_length(seconds := seconds + lost, name)
                yield from _silence(frame, lost)
            seconds, lost = seconds + length, 0.0
            yield frame
    if frame is None:
        raise MidialignError(f"{name} holds no sound that can be decoded")


def _refuse_unless_overstated(container: Any, stream: Any, name: str, untimed: bool) -> None:
    """Bare frames have a length that is guessed from the first few, so count them, which is quick."""
    ticks = 0 if untimed else stream.duration
    for packet in container.demux(stream):
        ticks += packet.duration or 0
        check_length(ticks * stream.time_base.numerator / stream.time_base.denominator, name)
    container.seek(0)


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    count = round(seconds * like.sample_rate)
    for start in range(0, count, BLOCK):
        frame = av.AudioFrame(like.format.name, like.layout.name, min(BLOCK, count - start))
        frame.sample_rate = like.sample_rate
        for plane in frame.planes:
            plane.update((b"\x80" if like.format.name.startswith("u8") else b"\0") * plane.buffer_size)
        yield frame
