"""Running aligners on pairs, and holding what they say against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from midialign import jobs
from midialign.alignment.paper.frames import TooLongError
from midialign.errors import MidialignError
from midialign.lab.methods import Estimate, Method
from midialign.lab.metrics import CLIP_SECONDS, TOLERANCES_MS, invented_onsets, onset_errors, path_error
from midialign.lab.note_metrics import note_figures
from midialign.lab.pairs import Pair, load_arrays
from midialign.lab.truth import Truth


@dataclass(frozen=True)
class Measurement:
    """One system on one pair. Errors are seconds, and the defaults are those of a failure."""

    onset_error: float = CLIP_SECONDS
    path_error: float = CLIP_SECONDS
    within: tuple[float, ...] = (0.0,) * len(TOLERANCES_MS)  # the share of onsets inside each tolerance
    confidence: float | None = None
    paper_scores: tuple[float, ...] = ()
    failure: str | None = None
    invented: float = 0.0  # the share of the onsets measured that were placed on other music
    notes: dict[str, float] = field(default_factory=dict)  # the FIGURES of note_metrics.py

    @classmethod
    def of(cls, estimate: Estimate, truth: Truth, true_notes: np.ndarray | None = None) -> "Measurement":
        invented = invented_onsets(estimate.time_map, truth)
        errors = np.r_[onset_errors(estimate.time_map, truth), np.full(invented, CLIP_SECONDS)]
        within = tuple(float(np.mean(errors <= limit / 1000)) for limit in TOLERANCES_MS)
        along_path = path_error(*estimate.path, truth)
        found = None if true_notes is None else getattr(estimate.answer, "performance", None)
        return cls(
            float(errors.mean()),
            along_path,
            within,
            estimate.confidence,
            estimate.paper_scores,
            invented=invented / len(errors),
            notes={} if found is None or true_notes is None else note_figures(found, true_notes),
        )

    def error(self, metric: str) -> float:
        return self.path_error if metric == "path" else self.onset_error


def measure(
    pair: Pair, method: Method, systems: Sequence[Any], stored: Path | None = None
) -> list[Measurement]:
    """Each system on one pair. `stored` is a file of the pair's features.

    Whatever an aligner raises is its failure. A pair that cannot be read is bad input, and raises.
    """
    truth, true_notes = pair.truth(), None if stored or len(systems) > 1 else pair.true_notes()
    features = load_arrays(stored, method.features_type) if stored else method.features(pair, systems)
    found = {}
    try:
        for index, estimate in method.estimates(pair, features, systems):
            found[index] = Measurement.of(estimate, truth, true_notes)
    except Exception as error:
        if len(systems) > 1:  # the others may be sound
            return [
                found.get(at) or measure(pair, method, [each], stored)[0] for at, each in enumerate(systems)
            ]
        cause = str(error) if isinstance(error, MidialignError) else f"{type(error).__name__}: {error}"
        return [Measurement(failure=" ".join(cause.split()))]
    return [found[index] for index in range(len(systems))]


def measure_all(
    pool: jobs.Pool, pairs: Sequence[Pair], method: Method, systems: Sequence[Any], progress: jobs.Progress
) -> list[list[Measurement]]:
    """For each system, its measurement on each pair."""
    method.check(systems)
    rows: dict[int, list[Measurement]] = {}
    for outcome in pool.run(
        partial(_measure_or_refuse, method=method, systems=systems), pairs, progress=progress
    ):
        if isinstance(outcome.value, MidialignError):
            raise outcome.value
        rows[outcome.index] = outcome.value or [Measurement(failure=outcome.error)] * len(systems)
    return [[rows[index][at] for index in range(len(pairs))] for at in range(len(systems))]


def _measure_or_refuse(
    pair: Pair, *, method: Method, systems: Sequence[Any]
) -> list[Measurement] | MidialignError:
    """Bad input comes back as a value, since an error stands for an aligner that crashed."""
    try:
        return measure(pair, method, systems)
    except TooLongError as error:
        return [Measurement(failure=str(error))] * len(systems)
    except MidialignError as error:
        return error
