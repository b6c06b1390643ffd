"""Two recordings in time with each other, as plain data."""

from dataclasses import dataclass
from typing import Any

from midialign.audio.decode import Origin
from midialign.timeline.alignment import Verdict
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import gaps_between, main_transposition


@dataclass(frozen=True, eq=False, repr=False)
class Pairing:
    """A time map from a first recording to a second, and how far to trust it."""

    origins: tuple[Origin, Origin]
    durations: tuple[float, float]
    segments: tuple[Segment, ...]  # by their start in the second; they overlap where one side repeats
    confidence: float  # the estimated share of the onsets that are within 50 ms
    verdict: Verdict
    coverages: tuple[float, float]  # the share of each one's sounding time that has a counterpart
    tuning_cents: float = 0.0  # the second's, against the first's
    is_copy: bool = False  # they have the same waveform, so that each segment is a straight line

    @property
    def transposition(self) -> int:
        return main_transposition(self.segments)

    @property
    def speed(self) -> float | None:
        """Of a whole copy: the seconds of the first that pass in a second of the second."""
        return 1 / self.segments[0].pace if self.is_copy and len(self.segments) == 1 else None

    @property
    def offset(self) -> float | None:
        """Of a whole copy: the time in the second at which the first starts."""
        if self.speed is None:
            return None
        return float(self.segments[0].second_times[0] - self.segments[0].start / self.speed)

    def unmatched(self, side: int, least_seconds: float = 2.0) -> list[tuple[float, float]]:
        """The stretches of the first (0) or the second (1) recording that have no counterpart."""
        times = [(each.first_times, each.second_times)[side].round(3) for each in self.segments]
        return gaps_between(
            [(each[0], each[-1]) for each in times], round(self.durations[side], 3), least_seconds
        )

    def summary(self) -> dict[str, Any]:
        """What was found, as the object that `sync --json` prints."""
        return {
            "verdict": self.verdict,
            "confidence": self.confidence,
            "transposition": self.transposition,
            "tuning_cents": round(self.tuning_cents, 1),
            "same_recording": self.is_copy,
            "offset": self.offset,
            "speed": self.speed,
            **{f"{name}_coverage": self.coverages[at] for at, name in enumerate(("first", "second"))},
            **{f"only_in_{name}": self.unmatched(at) for at, name in enumerate(("first", "second"))},
            "damage": [f"{each.name}: {fault}" for each in self.origins for fault in each.damage],
            "segments": [
                {
                    "transposition": each.transposition,
                    "first_times": each.first_times.tolist(),
                    "second_times": each.second_times.tolist(),
                }
                for each in self.segments
            ],
        }
