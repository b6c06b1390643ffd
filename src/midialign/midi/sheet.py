"""What a score that was read from notation has beside its MIDI file, in which every repeat is written out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Sheet:
    """Plain values, so that it can be stored as JSON."""

    mei: str  # the printed score
    bar_ticks: list[int]  # where each bar of the MIDI file starts, and where the last ends
    bar_places: list[int]  # for each of those, the place of its printed bar in the lists below
    labels: list[int]  # the printed numbers
    bar_ids: list[str]
    closes_repeat: list[bool]  # whether a repeat sign ends the bar
    note_ids: list[str]  # of the printed note, for each note-on of the MIDI file in the file's order
    ornamented: list[str]  # the ids of the notes with a trill, a mordent or a turn
    syllables: list[list[Any]]  # rows of tick, track, verse and text, with all verses in every repeat

    def sung_as_written(self) -> Iterator[tuple[int, int, str]]:
        """The tick, track and text of the syllables that are sung if every repeat is taken."""
        ticks, tracks, verses, texts = zip(*self.syllables, strict=True) if self.syllables else ((),) * 4
        bars = np.searchsorted(self.bar_ticks[1:-1], ticks, "right")
        for row in np.flatnonzero(in_their_verse(self.bar_places, bars, tracks, verses)):
            yield ticks[row], tracks[row], texts[row]


def in_their_verse(
    places: Sequence[int], bars: np.ndarray, tracks: Sequence[int], verses: Sequence[int]
) -> np.ndarray:
    """Which syllables are sung. `places` are printed bars as played, and `bars` has each syllable's among
    them.

    A bar's nth playing has verse n. If it has none, as in a refrain, it has the nearest verse before.
    """
    counts, playings = Counter[int](), []
    for place in places:
        counts[place] += 1
        playings.append(counts[place])
    printed = defaultdict(set)
    for bar, track, verse in zip(bars.tolist(), tracks, verses, strict=True):
        printed[bar, track].add(verse)
    sung = {
        key: max((n for n in each if n <= playings[key[0]]), default=min(each))
        for key, each in printed.items()
    }
    return np.array(
        [sung[bar, track] == verse for bar, track, verse in zip(bars.tolist(), tracks, verses, strict=True)],
        bool,
    )
