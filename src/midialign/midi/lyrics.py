"""The words of a MIDI file, from its lyric events or from the text events of a karaoke file."""

import re
from dataclasses import dataclass

import numpy as np

from midialign.errors import printable
from midialign.midi.events import LYRIC, TEXT, MidiFile

_FEWEST_SYLLABLES = 8  # fewer text events than this are only remarks


@dataclass(frozen=True, eq=False)
class Lyrics:
    """Syllables in the order sung."""

    times: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, file: MidiFile, times: np.ndarray) -> "Lyrics":
        """`times` has each event's time."""
        for kind in (LYRIC, TEXT):
            rows = file.metas(kind, min_size=1)
            rows = rows[np.argsort(times[rows], kind="stable")]
            texts = [printable(re.sub(r"^[@%].*|^[\\/]", "", file.text(row))).strip() for row in rows]
            rows = rows[np.array([bool(text) for text in texts], bool)]
            if len(np.unique(times[rows])) >= (1 if kind == LYRIC else _FEWEST_SYLLABLES):
                return cls(times[rows], list(filter(None, texts)))
        return cls(np.zeros(0), [])
