"""Labels of a recording, in the files of Audacity and Sonic Visualiser, as SRT, or as LRC."""

import csv
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from midialign._storage.files import PathLike, write_bytes
from midialign._storage.tables import decoded_text, write_table
from midialign.errors import MidialignError
from midialign.export.clocks import lrc_time, subtitle_time
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap

SUFFIXES = (".txt", ".csv", ".srt", ".lrc")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_LRC_HUNDREDTHS = re.compile(r"(?<=[\[<])(\d+:\d\d):(\d\d)(?=[\]>])")  # some editors write mm:ss:xx
_CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_OVERHANG_SECONDS = 0.25  # a label this near a passage still belongs to it, unless another holds it
_LAST_SECONDS = 3.0  # for which a label without an end is shown as a subtitle, at most


@dataclass(frozen=True)
class Label:
    start: float
    end: float  # the same for an instant
    text: str
    value: str = ""  # Sonic Visualiser's, if its layer has values


def check_suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise MidialignError(f"{path} must end in .txt (Audacity), .csv (Sonic Visualiser), .srt or .lrc")
    return suffix


def read_labels(path: PathLike) -> list[Label]:
    read = {".srt": _from_srt, ".lrc": _from_lrc}.get(check_suffix(path), _from_cells)
    if not (labels := list(read(decoded_text(path), path))):
        raise MidialignError(f"{path} holds no labels")
    return labels


def moved(labels: list[Label], segments: TimeMap) -> tuple[list[Label], list[Label]]:
    """Each label once for each time that it is played, in order; and those that never are."""
    found, lost = [], []
    for label in labels:
        holders = [each for each in segments if each.start <= label.start < each.stop]
        holders = (
            holders
            or [
                each
                for each in segments
                if each.start - _OVERHANG_SECONDS <= label.start < each.stop + _OVERHANG_SECONDS
            ][:1]
        )
        holders = holders or [each for each in segments if label.start < each.start < label.end][:1]
        lost += [label] * (not holders)
        for segment in holders:
            start = max(float(segment.to_second(max(label.start, segment.start - _OVERHANG_SECONDS))), 0)
            end = max(_moved_end(label, segment, segments), start)
            text = _with_word_times(label.text, segment.to_second)
            found.append(replace(label, start=start, end=end, text=text))
    return sorted(found, key=lambda each: each.start), lost


def _moved_end(label: Label, segment: Segment, segments: TimeMap) -> float:
    """A label goes on over a cut, and ends with its passage where the music goes back or is over."""
    if label.end < segment.stop + _OVERHANG_SECONDS:
        return float(segment.to_second(max(label.end, segment.start - _OVERHANG_SECONDS)))
    for each in segments:
        if each.second_times[0] > segment.second_times[0]:
            if not segment.stop - _OVERHANG_SECONDS <= each.start < label.end:
                break
            segment = each
    return float(segment.to_second(min(label.end, segment.stop)))


def write_labels(path: PathLike, labels: list[Label]) -> None:
    suffix, has_ends = check_suffix(path), any(each.end > each.start for each in labels)
    if suffix == ".csv":  # time, value, duration and label, of which each kind of layer has some
        has_values = has_ends or any(each.value for each in labels)
        rows = (
            [
                round(each.start, 6),
                *[float(each.value or 0)] * has_values,
                *[round(each.end - each.start, 6)] * has_ends,
                each.text,
            ]
            for each in labels
        )
        return write_table(path, (), rows)
    if suffix == ".srt":  # an empty line of an LRC file only ends the one before
        starts = [each.start for each in labels]
        labels = [replace(each, end=_shown_until(each, starts)) for each in labels if each.text.strip()]
    lines = []
    for number, label in enumerate(labels, 1):
        plain = re.sub(rf"<{_CLOCK}>", "", label.text).strip()
        if suffix == ".srt":
            start, end = (subtitle_time(each, ",") for each in (label.start, label.end))
            lines.append(f"{number}\n{start} --> {end}\n{plain}\n\n")
        elif suffix == ".lrc":
            lines.append(f"[{lrc_time(label.start)}]{' '.join(label.text.splitlines())}\n")
        else:
            lines.append(f"{label.start:.6f}\t{label.end:.6f}\t{' '.join(plain.splitlines())}\n")
    return write_bytes(path, "".join(lines).encode())


def _shown_until(label: Label, starts: list[float]) -> float:
    following = bisect_right(starts, label.start)
    return (
        label.end
        if label.end > label.start
        else min([label.start + _LAST_SECONDS, *starts[following : following + 1]])
    )


def _with_word_times(text: str, move: Callable[[float], Any]) -> str:
    return re.sub(rf"<({_CLOCK})>", lambda time: f"<{lrc_time(float(move(_seconds(time[1]))))}>", text)


def _seconds(clock: str) -> float:
    return sum(float(each.replace(",", ".")) * 60**at for at, each in enumerate(reversed(clock.split(":"))))


def _from_cells(text: str, path: PathLike) -> Iterator[Label]:
    """Audacity has start, end and text.

    Sonic Visualiser has a time, perhaps a value and a duration, and text.
    """
    is_audacity, lines = Path(path).suffix.lower() != ".csv", text.splitlines(keepends=True)
    starts = (re.match(r'[\s"]*[\d.,+eE]+["\s]*?([\t;|])|[\s"]*[\d.+eE]+["\s]*(,)', line) for line in lines)
    delimiter = next((each[1] or each[2] for each in starts if each), "\t")
    is_plain = is_audacity and delimiter == "\t"  # Audacity quotes nothing
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
    )
    has_begun = False
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            count = next(
                (at for at, cell in enumerate(cells) if not _NUMBER.fullmatch(cell.removeprefix("-"))),
                len(cells),
            )
            is_data = has_begun or any(map(_NUMBER.fullmatch, cells[1:2]))  # or else it is a header
            if not count and is_data and any(cells) and cells[0] != "\\":  # that is a range of frequencies
                raise csv.Error(f"{cells[0]!r:.40} is not a time in seconds")
            if count:
                count = min(count, 2) if is_audacity else min(count, 3, max(len(cells) - 1, 1))
                start, *more = (float(cell.replace(",", ".")) for cell in cells[:count])
                end = (more or [start])[0] if is_audacity else start + sum(more[1:])
                has_begun, value = True, "" if is_audacity or not more else str(more[0])
                yield Label(max(start, 0), max(end, start, 0), " ".join(filter(None, cells[count:])), value)
    except csv.Error as error:
        raise MidialignError(f"{path}, row {reader.line_num}: {error}") from None


def _from_srt(text: str, path: PathLike) -> Iterator[Label]:
    pieces = re.split(
        rf"(?m)^(?:\d+ *\n)?[ \t]*({_CLOCK}) *--> *({_CLOCK}).*\n?", "\n".join(text.splitlines())
    )
    if any("-->" in each for each in pieces):
        raise MidialignError(f"{path} has a line with --> whose times cannot be read")
    for start, end, words in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield Label(_seconds(start), _seconds(end), words.strip())


def _from_lrc(text: str, path: PathLike) -> Iterator[Label]:
    """A line may have several times. A positive offset, in milliseconds, makes all of them earlier."""
    text = _LRC_HUNDREDTHS.sub(r"\1.\2", text)
    offset = next((int(each) / 1000 for each in re.findall(r"(?i)\[offset: *([+-]?\d+)\]", text)), 0.0)
    for times, words in re.findall(rf"(?m)^\s*((?:\[{_CLOCK}\])+)(.*?)\r?$", text):
        words = _with_word_times(words, lambda time: time - offset)
        for time in re.findall(_CLOCK, times):
            yield Label(max(_seconds(time) - offset, 0), max(_seconds(time) - offset, 0), words)
