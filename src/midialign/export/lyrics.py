"""The words with their times: as LRC with word times, as SRT or WebVTT, or as ASS with karaoke tags."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from midialign._storage.files import PathLike, write_bytes
from midialign.errors import MidialignError
from midialign.export.clocks import lrc_time, subtitle_time
from midialign.timeline.alignment import Alignment
from midialign.timeline.lyrics import Sung, sung

_LONGEST_LINE, _LONGEST_REST = 44, 2.0  # characters, and seconds
_SHOWN_EARLY = 1.0  # seconds by which a karaoke line comes before its first syllable
_ASS_HEADER = """[Script Info]
ScriptType: v4.00+
PlayResX: 1280
PlayResY: 720

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, \
MarginR, MarginV, Encoding
Style: Default,Arial,52,&H0000D7FF,&H00FFFFFF,&H00000000,&H00000000,-1,0,0,0,100,100,0,0,1,3,0,2,40,40,60,1

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
# These formats have no escapes, so what would begin a tag becomes a character that looks like it.
_NO_TAGS = str.maketrans("<>{}[]\\", "\u2039\u203a()()\u2216")


def write_lyrics(result: Alignment, path: PathLike) -> None:
    if not result.score.lyrics.texts:
        raise MidialignError(f"{result.score.name} has no lyrics")
    words = sung(result.placement)
    write = {".srt": _srt, ".vtt": _vtt, ".ass": _ass}.get(Path(path).suffix.lower(), _lrc)
    write_bytes(path, "".join(write(words, _lines(words))).encode())


def _lines(words: Sung) -> list[range]:
    """Lines end where the file says and at long rests. One that is too long is split where it best pauses."""
    rests = np.r_[words.starts[1:] - words.ends[:-1], np.inf][: len(words.texts)]
    pauses = np.diff(words.starts, append=np.inf)
    stops = [
        at + 1 for at, text in enumerate(words.texts) if text.endswith("\n") or rests[at] > _LONGEST_REST
    ]
    lines, waiting = [], [range(*each) for each in pairwise([0, *stops])][::-1]
    while waiting:
        line = waiting.pop()
        if len(line) < 2 or sum(len(words.texts[at]) for at in line) <= _LONGEST_LINE:
            lines.append(line)
            continue
        merits = [
            (
                text.endswith(" "),
                pauses[at]
                * (1 + bool(re.search(r"[,.;:!?]\W*$", text)))
                * min(at + 1 - line.start, line.stop - at - 1, 5),
            )
            for at in line[:-1]
            for text in [words.texts[at]]
        ]
        split = line.start + merits.index(max(merits)) + 1
        waiting += [range(split, line.stop), range(line.start, split)]
    return lines


def _text(words: Sung, line: range) -> str:
    return "".join(words.texts[at] for at in line).strip()


def _lrc(words: Sung, lines: list[range]) -> Iterator[str]:
    for line in lines:
        yield f"[{lrc_time(words.starts[line[0]])}]"
        for at in line:
            is_first = at == line[0] or words.texts[at - 1].endswith(" ") or " " not in _text(words, line)
            yield f"<{lrc_time(words.starts[at])}>" * is_first + words.texts[at].translate(_NO_TAGS).replace(
                "\n", " "
            )
        yield f"<{lrc_time(words.ends[line[-1]])}>\n"


def _srt(words: Sung, lines: list[range]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        start, end = (subtitle_time(each, ",") for each in (words.starts[line[0]], words.ends[line[-1]]))
        yield f"{number}\n{start} --> {end}\n{_text(words, line).translate(_NO_TAGS)}\n\n"


def _vtt(words: Sung, lines: list[range]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for line in lines:
        start, end = (subtitle_time(each, ".") for each in (words.starts[line[0]], words.ends[line[-1]]))
        yield f"{start} --> {end}\n{html.escape(_text(words, line), quote=False)}\n\n"


def _ass(words: Sung, lines: list[range]) -> Iterator[str]:
    """Times are in hundredths of a second, and each `\\k` is the time from its syllable to the next."""
    yield _ASS_HEADER
    starts, ends = (np.rint(100 * each).astype(int).tolist() for each in (words.starts, words.ends))
    shown = 0
    for line in lines:
        start, shown = (
            min(max(starts[line[0]] - round(100 * _SHOWN_EARLY), shown), starts[line[0]]),
            ends[line[-1]],
        )
        marks = [start, *starts[line.start : line.stop], shown]
        texts = ["", *(words.texts[at].translate(_NO_TAGS).replace("\n", "") for at in line)]
        tags = "".join(
            f"{{\\k{stop - at}}}{text}" for (at, stop), text in zip(pairwise(marks), texts, strict=True)
        )
        first, last = (subtitle_time(each / 100, ".")[1:-1] for each in (start, shown))
        yield f"Dialogue: 0,{first},{last},Default,,0,0,0,,{tags.rstrip()}\n"
