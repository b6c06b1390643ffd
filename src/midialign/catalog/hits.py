"""What a search finds."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from midialign.errors import MidialignError
from midialign.result import Result
from midialign.timeline.alignment import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Hit:
    """A MIDI file, aligned with the recording."""

    midi: Path
    confidence: float  # the result's, lowered by the chance that this is only the likest of the wrong songs
    verdict: Verdict  # likewise
    score: float  # the evidence that it is the song; or the paper's score, where lower is better
    result: Result

    @property
    def transposition(self) -> int:
        return self.result.transposition

    @property
    def position(self) -> float | None:
        """The MIDI time, in seconds, at which the recording starts to play it, if it does."""
        return max(float(self.result.segments[0].midi_times[0]), 0) if self.result.segments else None

    def summary(self) -> dict[str, Any]:
        """The object that `match --json` prints for it."""
        result, position = self.result, self.position
        return {
            "midi": str(self.midi),
            "confidence": round(float(self.confidence), 4),
            "verdict": self.verdict,
            "transposition": int(self.transposition),
            "position": None if position is None else round(position, 2),
            "bar": None if position is None else int(result.score.beats.locate(position)[0]),
            "audio_coverage": round(float(result.audio_coverage), 4),
            "midi_coverage": round(float(result.midi_coverage), 4),
            "score": round(float(self.score), 4),
        }

    def __repr__(self) -> str:
        return f"<Hit {self.verdict} {self.midi.name!r}: confidence {self.confidence:.2f}>"


def check_unread(errors: list[str], *, found: bool) -> None:
    """Without a match, a search that could not read some songs has no answer: it may be one of those."""
    if errors:
        message = f"{errors[0]}. If its drive is there, run midialign index to update the catalog"
        if not found:
            raise MidialignError(message)
        logging.getLogger("midialign").warning(f"{message}.")
