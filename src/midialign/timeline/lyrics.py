"""A score's words as they are sung in the recording, each playing of a bar with its own verse."""

from dataclasses import dataclass

import numpy as np

from midialign.midi.sheet import in_their_verse
from midialign.timeline.placement import Placement

_NOTE_SECONDS = 0.03  # a note that starts this near a syllable may be the one that it is sung to
_WORD_SECONDS = 0.8  # where one event holds a whole line
_SHORTEST, _LONGEST = 0.4, 4.0  # seconds of the score, for a syllable before a rest


@dataclass(frozen=True, eq=False)
class Sung:
    """Syllables in the order sung. Their texts are as in Lyrics."""

    starts: np.ndarray
    ends: np.ndarray
    texts: list[str]


def sung(placement: Placement) -> Sung:
    score, lyrics = placement.score, placement.score.lyrics
    first, stop = np.searchsorted(
        score.notes["start"], [lyrics.times - _NOTE_SECONDS, lyrics.times + _NOTE_SECONDS]
    )
    tunes = [score.notes[a:b][score.notes["pitched"][a:b]] for a, b in zip(first, stop, strict=True)]
    lengths = np.array(
        [np.ptp(each[each["pitch"].argmax()][["start", "end"]].item()) if len(each) else 0 for each in tunes]
    )
    more_words = np.array([max(len(text.split()) - 1, 0) for text in lyrics.texts])
    lengths = lengths.clip(_SHORTEST, _LONGEST) + _WORD_SECONDS * more_words
    placed, rows = placement.place(lyrics.times, lyrics.times + lengths)
    if len(rows) and lyrics.verses.max(initial=1) > 1:
        bars = np.searchsorted(placement.bars["start"], placed["start"] + 1e-6) - 1
        starts_anew = np.r_[
            True, (np.diff(placement.bar_places) != 0) | (np.diff(placement.bars["beat"]) <= 0)
        ]
        playing = (np.cumsum(starts_anew) - 1)[bars.clip(0)]
        kept = in_their_verse(
            placement.bar_places[starts_anew].tolist(), playing, [0] * len(rows), lyrics.verses[rows].tolist()
        )
        placed, rows = placed[kept], rows[kept]
    ends = np.minimum(placed["end"], np.r_[placed["start"][1:], np.inf])
    return Sung(placed["start"], ends, [lyrics.texts[row] for row in rows])
