"""Which sound of a file is read, and whether all that the file promises is there."""

import io
import mmap
import re
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import av

from midialign._storage.files import PathLike, open_input
from midialign.audio.packets import BLOCK, ReadLog, frames_of
from midialign.errors import MidialignError

# PyAV 18, the last for Python 3.11, refuses tags that are not UTF-8 unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_SHORTFALL_SECONDS = 0.5  # less can be an encoder's delay and padding
_OGG_FIRST_PAGE, _OGG_LAST_PAGE_FLAG, _OGG_LONGEST_PAGE = b"OggS\0\2" + bytes(8), 4, 65_307
_UNKNOWN_SIZE = 0x7FFF0000  # or more: what programs put in a WAV header that they cannot go back to


def read_frames(path: PathLike, log: ReadLog) -> Iterator[av.AudioFrame]:
    """The main sound track, in long frames."""
    name = str(path)
    with open_input(path) as file:
        if (magic := file.peek(4)[:4]) == b"MThd":
            raise MidialignError(f"{name} is a MIDI file, but it was given as the recording")
        options = _wav_options(file, log) if magic == b"RIFF" and file.seekable() else {}
        links = _ogg_links(file, log) if magic == b"OggS" and file.seekable() else [file]
        try:
            yield from _blocks(frame for link in links for frame in _main_track(link, options, name, log))
        except av.FFmpegError as error:
            raise MidialignError(f"{name} is not a recording that can be read: {error.strerror}") from error
    if not log.seconds:
        raise MidialignError(f"{name} holds no sound that can be decoded")


def _open(file: BinaryIO, options: dict[str, str]) -> Any:
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
    return av.open(file, options={"protocol_whitelist": "none", **options}, **_ANY_TAGS)


def _main_track(file: BinaryIO, options: dict[str, str], name: str, log: ReadLog) -> Iterator[av.AudioFrame]:
    with _open(file, options) as container:
        if not (streams := container.streams.audio):
            raise MidialignError(f"{name} has no sound track")
        stream, before = container.streams.best("audio") or streams[0], log.seconds
        if len(streams) > 1:
            stream = next((each for each in [stream, *streams] if _sounds(container, each)), stream)
            log.faults.append(
                f"it has {len(streams)} sound tracks; only track {streams.index(stream) + 1} was heard"
            )
        yield from frames_of(container, stream, name, log)
        if (stated := _stated_seconds(file, container, stream)) > log.seconds - before + _SHORTFALL_SECONDS:
            log.faults.append(f"it is cut short: {log.seconds:.1f} of its {stated:.1f} s are there")


def _sounds(container: Any, stream: Any) -> bool:
    """Whether a track holds anything but digital silence. The container is left at its start."""
    try:
        frames = container.decode(stream) if stream.codec_context else []
        return any(bytes(plane).strip(b"\0") for frame in frames for plane in frame.planes)
    except av.FFmpegError:
        return True
    finally:
        container.seek(container.start_time or 0)


def _stated_seconds(file: BinaryIO, container: Any, stream: Any) -> float:
    """The length that the file itself states, or 0 if FFmpeg can only estimate one."""
    if container.format.name == "aac" or (container.format.name == "mp3" and not _counts_frames(file)):
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Matroska's tag.
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
        start = float((stream.start_time or 0) * stream.time_base)
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - start
    return 0.0


def _counts_frames(mp3: BinaryIO) -> bool:
    """Whether the first frame, after any ID3 tag, is a header with the number of frames."""
    if not mp3.seekable():
        return False
    mp3.seek(0)
    tag = mp3.read(10)
    mp3.seek(10 + sum(byte << 7 * (3 - at) for at, byte in enumerate(tag[6:])) if tag[:3] == b"ID3" else 0)
    return bool(re.search(b"Xing|Info|VBRI", mp3.read(64)))


def _wav_options(file: BinaryIO, log: ReadLog) -> dict[str, str]:
    """FFmpeg is silent if a WAV file is shorter than its header states, and ignores the rest if longer."""
    size, at, bytes_a_second = file.seek(0, io.SEEK_END), 12, 0
    while at + 8 <= size:
        file.seek(at)
        kind, length, _, _, rate = struct.unpack("<4sIIII", file.read(20).ljust(20, b"\0"))
        bytes_a_second, end = rate if kind == b"fmt " else bytes_a_second, at + 8 + length
        if kind == b"data" and bytes_a_second and length < _UNKNOWN_SIZE:
            file.seek(min(end, size))
            more_chunks = re.match(rb"(?s)\0?([A-Za-z_][ -~]{3}....|ID3|TAG)", file.read(9))
            file.seek(0)
            if end - size > _SHORTFALL_SECONDS * bytes_a_second:
                there, stated = (size - at - 8) / bytes_a_second, length / bytes_a_second
                log.faults.append(f"it is cut short: {there:.1f} of its {stated:.1f} s are there")
            elif size - end > _SHORTFALL_SECONDS * bytes_a_second and not more_chunks:
                log.faults.append(
                    f"its header counts only {length / bytes_a_second:.1f} s; the rest was read too"
                )
                return {"ignore_length": "1"}
            return {}
        at = end + length % 2 if kind.isascii() and kind.decode().isprintable() else size
    file.seek(0)
    return {}


def _ogg_links(file: BinaryIO, log: ReadLog) -> Iterator[BinaryIO]:
    """Ogg files may be joined end to end, and FFmpeg stops at a link whose rate or channels differ."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        firsts = [page.start() for page in re.finditer(_OGG_FIRST_PAGE, data)]
        # The streams of one link put their first pages next to each other.
        starts = [0, *(at for before, at in pairwise(firsts) if data.find(b"OggS", before + 1) < at)]
        last_page = data.rfind(b"OggS\0", max(len(data) - _OGG_LONGEST_PAGE, 0))
        if not 0 <= last_page < len(data) - 5 or not data[last_page + 5] & _OGG_LAST_PAGE_FLAG:
            log.faults.append("it is cut short: its last page is missing")
        for start, stop in pairwise([*starts, len(data)]):
            yield io.BytesIO(data[start:stop]) if starts[1:] else file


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
