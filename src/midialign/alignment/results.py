"""The one place where an aligner's findings become a result."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.methods import AnySettings
from midialign.audio.decode import Origin
from midialign.midi.score import Score
from midialign.result import Result
from midialign.timeline.alignment import Verdict
from midialign.timeline.placement import Placement
from midialign.timeline.repeats import in_written_order
from midialign.timeline.time_map import TimeMap, second_coverage


def build_result(
    score: Score,
    origin: Origin,
    sounding_times: np.ndarray,
    segments: TimeMap,
    settings: AnySettings,
    constraints: Constraints,
    *,
    confidence: float,
    verdict_for: Callable[[float, float], Verdict],
    **findings: Any,
) -> Result:
    """`verdict_for` takes the coverage of the recording and of the score. `findings` are further fields."""
    segments = in_written_order(segments, score)
    coverages = second_coverage(segments, sounding_times), Placement(score, segments, np.inf).coverage
    values = asdict(settings)
    changed = [name for name, value in values.items() if value != getattr(type(settings), name)]
    files = ((origin.name, origin.damage), (score.name, score.damage))
    return Result(
        score=score,
        segments=tuple(segments),
        confidence=confidence if min(coverages) else 0.0,
        verdict=verdict_for(*coverages) if min(coverages) else "no-match",
        audio_coverage=coverages[0],
        midi_coverage=coverages[1],
        damage=tuple(f"{name}: {fault}" for name, faults in files for fault in faults),
        recording=origin.audio,
        video_offset=origin.video_offset,
        options={"settings": values, "changed_settings": changed, **constraints.as_options(score)},
        **findings,
    )
