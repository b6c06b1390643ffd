"""A file's packets to frames of sound, with silence wherever damage has lost some, so that time is kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import av

from midialign.errors import MidialignError
from midialign.limits import MAX_SECONDS

BLOCK = 1 << 16  # samples handled at a time
_UNTIMED = ("mp3", "aac")  # bare frames, whose timestamps FFmpeg only counts
_UNMEASURED = ("w64", "caf")  # FFmpeg gives the length that is there, and marks a last packet that breaks off
_TAGS = (b"ID3", b"TAG", b"APE")  # met where files were joined; they take no time
_JITTER_SECONDS = 0.04  # a larger jump in the timestamps is lost sound


@dataclass
class ReadLog:
    """What reading a file has shown so far, besides its sound."""

    seconds: float = 0.0  # yielded, the silence included
    lost_times: list[float] = field(default_factory=list)  # where each gap that was filled starts
    inexact_from: float | None = None  # the first gap whose length had to be guessed
    faults: list[str] = field(default_factory=list)
    video_offset: float | None = None

    @property
    def damage(self) -> tuple[str, ...]:
        lines = list(self.faults)
        if lost := self.lost_times:
            lines.append(f"{len(lost)} damaged place(s) became silence, the first at {lost[0]:.1f} s")
        if self.inexact_from is not None:
            lines.append(
                f"the length of the gap at {self.inexact_from:.1f} s is unknown, so later times may be off"
            )
        return tuple(lines)

    def guess_gap(self) -> None:
        self.inexact_from = self.seconds if self.inexact_from is None else self.inexact_from


def check_length(seconds: float, name: str) -> None:
    if seconds > MAX_SECONDS:
        raise MidialignError(f"{name} is longer than the limit of {MAX_SECONDS // 3600} hours")


def frames_of(container: Any, stream: Any, name: str, log: ReadLog) -> Iterator[av.AudioFrame]:
    """The frames of one sound track."""
    if stream.codec_context is None:
        raise MidialignError(f"{name} is in a sound format that FFmpeg cannot decode")
    tick, untimed = float(stream.time_base), container.format.name in _UNTIMED
    if (stream.duration or 0) * tick > MAX_SECONDS:
        _refuse_unless_overstated(container, stream, name, untimed)
    # A timestamp past the end of the file is damaged, or belongs to another clock, as in a broadcast.
    latest = ((container.start_time or 0) + (container.duration or MAX_SECONDS * av.time_base)) / av.time_base

    lost, due, usual_size, failed, started = 0.0, 0.0, 0.0, False, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, failed = [], True
        if packet.is_corrupt and container.format.name in _UNMEASURED:
            log.faults.append("it is cut short: its header promises more sound")
        if untimed and packet.size:
            if frames and memoryview(packet)[0] == 0xFF:
                usual_size += (packet.size - usual_size) * (0.3 if usual_size else 1)
            elif usual_size and not bytes(packet).startswith(_TAGS):  # broken frames join the next packet
                missing = max(round(packet.size / usual_size), 1) - len(frames)
                lost += missing * (packet.duration or 0) * tick
        for frame in frames:
            length, start = frame.samples / frame.sample_rate, due if frame.pts is None else frame.pts * tick
            if not started:  # time zero is the first sample that decodes
                log.video_offset, lost = _video_offset(container, start), 0.0
            elif not untimed and start - due > (0 if failed else _JITTER_SECONDS):
                lost = start - due if start < latest else 0.0
                if not lost:
                    log.guess_gap()
            if lost:
                if untimed:
                    log.guess_gap()
                log.lost_times.append(log.seconds)
                log.seconds += lost
                check_length(log.seconds, name)
                yield from _silence(frame, lost)
            log.seconds += length
            lost, due, failed, started = 0.0, start + length, False, True
            yield frame


def _video_offset(container: Any, sound_start: float) -> float | None:
    """Seconds by which the sound starts after the picture. Cover art is no picture."""
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic:
            return round(sound_start - float((stream.start_time or 0) * stream.time_base), 6)
    return None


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
