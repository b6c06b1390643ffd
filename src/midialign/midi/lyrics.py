"""The words of a score: its verses, its lyric events, or the text events of a karaoke file."""

import re
from dataclasses import dataclass

import numpy as np

from midialign.errors import printable
from midialign.midi.events import LYRIC, TEXT, MidiFile
from midialign.midi.sheet import Sheet
from midialign.midi.timing import TempoMap

_FEWEST_SYLLABLES = 8  # fewer text events than this are only remarks
_SOLO_SECONDS = 2.0  # another track's words count only this far from those of the track with the most
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]")  # scripts with no spaces between words


@dataclass(frozen=True, eq=False)
class Lyrics:
    """Syllables by time. A text that ends a word ends in a space, and one that ends a line in a newline."""

    times: np.ndarray
    texts: list[str]
    verses: np.ndarray  # from 1

    @classmethod
    def of(cls, file: MidiFile, times: np.ndarray) -> "Lyrics":
        """`times` has each event's time."""
        for kind in (LYRIC, TEXT):
            rows = file.metas(kind, min_size=1)
            rows = rows[np.argsort(times[rows], kind="stable")]
            rows = rows[np.array([not file.payload(row).startswith((b"@", b"%")) for row in rows], bool)]
            rows = rows[_one_voice(times[rows], file.events["track"][rows])]
            kept, texts = _marked([file.text(row) for row in rows])
            if len(np.unique(times[rows[kept]])) >= (1 if kind == LYRIC else _FEWEST_SYLLABLES):
                return cls(times[rows[kept]], texts, np.ones(len(texts), int))
        return cls(np.zeros(0), [], np.zeros(0, int))

    @classmethod
    def of_sheet(cls, sheet: Sheet, tempo: TempoMap) -> "Lyrics":
        ticks, tracks, verses = np.array([row[:3] for row in sheet.syllables], int).reshape(-1, 3).T
        rows = np.flatnonzero(_one_voice(tempo.seconds(ticks), tracks))
        return cls(
            tempo.seconds(ticks[rows]), [printable(sheet.syllables[row][3]) for row in rows], verses[rows]
        )


def _one_voice(times: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Of a choir's words, those of the voice with the most, and the others' where it rests."""
    kept = np.zeros(len(times), bool)
    numbers, counts = np.unique(tracks, return_counts=True)
    for track in numbers[np.argsort(-counts, kind="stable")]:
        first, stop = np.searchsorted(times[kept], [times - _SOLO_SECONDS, times + _SOLO_SECONDS])
        kept |= (tracks == track) & (first == stop)
    return kept


def _marked(raw: list[str]) -> tuple[list[int], list[str]]:
    """The events that hold a syllable, and its text with the end of its word or line.

    Karaoke files mark a new line with a slash or a < before it, and others with a return after it. Some put
    spaces between words, and the rest put hyphens inside them.
    """
    has_spaces = sum(each.strip() != each.strip("\r\n") for each in raw) > len(raw) / 10
    kept: list[int] = []
    texts: list[str] = []
    for row, each in enumerate(raw):
        lead, text, trail = re.fullmatch(r"((?:[\s/\\]|<(?!.*>))*)(.*?)([\s/\\]*)", each, re.DOTALL).groups()  # type: ignore[union-attr]
        if texts and lead:
            texts[-1] = texts[-1].rstrip() + ("\n" if lead.strip(" ") or texts[-1].endswith("\n") else " ")
        if text.strip("-_"):
            ends_word = not text.endswith("-") and (trail or not (has_spaces or _UNSPACED.match(text[-1])))
            kept.append(row)
            texts.append(
                printable(text.removesuffix("-")) + ("\n" if trail.strip(" ") else " " * bool(ends_word))
            )
    return kept, texts
