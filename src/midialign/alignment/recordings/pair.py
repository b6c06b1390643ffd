"""What `sync` returns. The methods import what they need when called."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from midialign._storage.files import PathLike, refuse_inputs
from midialign._storage.formats import SOUND_SUFFIXES, check_name
from midialign.export.labels import Label, moved, read_labels, write_labels
from midialign.report import pair_words, words
from midialign.timeline import time_map
from midialign.timeline.pairing import Pairing


class Pair(Pairing):
    """Two recordings in time with each other, with the ways to use and show that."""

    def to_second(self, first_times: ArrayLike, *, occurrence: int = 0) -> np.ndarray:
        """NaN where there is no counterpart. `occurrence` chooses among repeats, and -1 is the last."""
        return time_map.to_second(self.segments, first_times, occurrence)

    def to_first(self, second_times: ArrayLike, *, occurrence: int = 0) -> np.ndarray:
        """Likewise."""
        inverted = sorted((each.inverted() for each in self.segments), key=lambda each: each.second_times[0])
        return time_map.to_second(inverted, second_times, occurrence)

    def move_labels(self, source: PathLike, path: PathLike) -> list[Label]:
        """Save the first's labels in the second's times. Returns those that have no counterpart."""
        refuse_inputs(path, [source])
        kept, lost = moved(read_labels(source), self.segments)
        write_labels(self._checked(path, None), kept)
        return lost

    def write_listen(self, path: PathLike) -> None:
        """Save a stereo check: the first left, stretched onto the second, which is right."""
        from midialign.export.warp import write_side_by_side

        write_side_by_side(self, self._checked(path, SOUND_SUFFIXES))

    def write_report(self, path: PathLike) -> None:
        """Save one HTML page on which to switch between the two at the same place."""
        from midialign.report.takes import write_pair_page

        write_pair_page(self, self._checked(path, (".html", ".htm")))

    def __str__(self) -> str:
        return words.as_text(pair_words.findings(self))

    def __repr__(self) -> str:
        return f"<Pair {self.verdict}: confidence {self.confidence:.2f}, {len(self.segments)} segment(s)>"

    def _checked(self, path: PathLike, suffixes: tuple[str, ...] | None) -> PathLike:
        refuse_inputs(path, [each.audio for each in self.origins if isinstance(each.audio, Path)])
        if suffixes:
            check_name(path, suffixes)
        return path
