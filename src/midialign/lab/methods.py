"""Aligners as the lab runs them: first a pair's features, which are costly, then any number of settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from midialign.alignment import default, paper
from midialign.alignment.methods import METHODS, method_named
from midialign.errors import MidialignError, import_extra
from midialign.features import activations
from midialign.lab.metrics import TimeMap, path_of
from midialign.lab.pairs import Pair, RecordedPair
from midialign.result import load_result

# Given (samples, rate) and a MIDI file's path, returns a Result or a list of (MIDI times, recording times).
Aligner = Callable[[tuple[np.ndarray, int], Path], Any]

# The paper's eight scores, as arguments of Warping.score. The last is the one that it chose.
NORMALIZATIONS = [
    dict(zip(("penalties", "per_step", "per_box"), choice, strict=True))
    for choice in product((False, True), repeat=3)
]


@dataclass(frozen=True, eq=False)
class Estimate:
    """What an aligner made of a pair."""

    time_map: TimeMap
    # MIDI times and recording times, along which the paper's error is taken.
    path: tuple[np.ndarray, np.ndarray]
    confidence: float | None
    paper_scores: tuple[float, ...] = ()  # one for each of NORMALIZATIONS
    answer: Any = None  # if it has a `performance`, that is held against any true notes

    @classmethod
    def of(cls, answer: Any) -> "Estimate":
        """From a Result, or a list of segments or of (MIDI times, recording times)."""
        time_map = []
        for each in getattr(answer, "segments", answer):
            times = np.array(
                (each.midi_times, each.audio_times) if hasattr(each, "midi_times") else each, float
            )
            if times.ndim != 2 or len(times) != 2 or not times.size:
                raise MidialignError("an aligner must return a list of (MIDI times, recording times)")
            if not np.isfinite(times).all() or (np.diff(times) < -1e-6).any():
                raise MidialignError("a segment's times are not finite and rising")
            time_map.append((times[0], times[1]))
        spans = np.array(sorted((times[0], times[-1]) for _, times in time_map)).reshape(-1, 2)
        if (spans[1:, 0] < spans[:-1, 1] - 1e-6).any():  # or covering everything many times would score well
            raise MidialignError("segments overlap in the recording")
        confidence = getattr(answer, "confidence", None)
        known = confidence is not None and np.isfinite(confidence)
        return cls(time_map, path_of(time_map), float(confidence) if known else None, (), answer)  # type: ignore[arg-type]


class Method(ABC):
    name: str
    metric, is_reproduction = "onset", False  # as in the table of methods
    settings_type: Any = type(None)
    features_type: Any = None

    def settings(self, given: object) -> Any:
        if given is not None:
            raise MidialignError(f"{given!r} cannot be the settings of the method {self.name}")

    def check(self, systems: Sequence[Any] | None) -> None:  # noqa: B027
        """Raise if something must be installed for these settings or, given None, for some."""

    @abstractmethod
    def features(self, pair: Pair, systems: Sequence[Any] | None) -> Any:
        """What these settings need from the pair or, given None, what any would."""

    @abstractmethod
    def estimates(self, pair: Pair, features: Any, systems: Sequence[Any]) -> Iterator[tuple[int, Estimate]]:
        """Each system's index and estimate, in any order."""


class _Listed(Method):
    def __init__(self, name: str) -> None:
        listed = METHODS[name]
        self.name, self.metric, self.is_reproduction = name, listed.metric, listed.is_reproduction
        self.settings_type = listed.settings_type

    def settings(self, given: object) -> Any:
        return METHODS[self.name].settings(given)


class _Paper(_Listed):
    features_type = paper.Spectra

    def check(self, systems: Sequence[Any] | None) -> None:
        if self._needs_beats(systems):
            import_extra("librosa", "lab", "beat tracking")

    def features(self, pair: Pair, systems: Sequence[Any] | None) -> paper.Spectra:
        return pair.spectra(beats=self._needs_beats(systems))

    def estimates(self, pair: Pair, features: Any, systems: Sequence[Any]) -> Iterator[tuple[int, Estimate]]:
        for index, warping in paper.warp_each(features, systems):
            time_map = [(each.midi_times, each.audio_times) for each in warping.segments]
            scores = tuple(warping.score(**each) for each in NORMALIZATIONS)
            yield index, Estimate(time_map, warping.path_times, warping.confidence, scores)

    @staticmethod
    def _needs_beats(systems: Sequence[Any] | None) -> bool:
        return systems is None or any(each.beat_synchronous for each in systems)


class _Default(_Listed):
    features_type = activations.Activations

    def features(self, pair: Pair, systems: Sequence[Any] | None) -> activations.Activations:
        return activations.analyse(pair.recording(activations.RATE))

    def estimates(self, pair: Pair, features: Any, systems: Sequence[Any]) -> Iterator[tuple[int, Estimate]]:
        score = pair.score()
        for index, settings in enumerate(systems):
            yield index, Estimate.of(default.align(features, score, settings))


class _Own(Method):
    def __init__(self, aligner: Aligner) -> None:
        self.name, self._aligner = getattr(aligner, "__name__", type(aligner).__name__), aligner

    def features(self, pair: Pair, systems: Sequence[Any] | None) -> tuple[np.ndarray, int]:
        recording = pair.recording()
        return recording.samples, recording.rate

    def estimates(self, pair: Pair, features: Any, systems: Sequence[Any]) -> Iterator[tuple[int, Estimate]]:
        yield 0, Estimate.of(self._aligner(features, pair.midi_path))


class Stored(Method):
    """What a batch made, in place of aligning again."""

    name = "batch"

    def features(self, pair: Pair, systems: Sequence[Any] | None) -> None:
        return None

    def estimates(self, pair: Pair, features: Any, systems: Sequence[Any]) -> Iterator[tuple[int, Estimate]]:
        assert isinstance(pair, RecordedPair) and pair.result_path
        yield 0, Estimate.of(load_result(pair.result_path))


def as_method(method: str | Aligner) -> Method:
    if callable(method):
        return _Own(method)
    return {"default": _Default, "paper": _Paper}[method_named(method).name](method)
