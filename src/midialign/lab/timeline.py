"""The corruptions of time: which spans of the score are played, and when."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from midialign.audio.synth import TAIL_SECONDS
from midialign.lab.presets import Corruption
from midialign.midi.score import Score
from midialign.timeline.segment import Segment

_EDGE_CROP, _MIDDLE_CROP = 0.1, 0.01  # shares of the score
_WARP_TERMS = 12
_KNOT_SECONDS = 0.25
_LEAST_PACE = 0.1  # a strong warp of a short file would otherwise run time backwards
_PHRASE_SECONDS, _PHRASE_MEMORY = 2.0, 0.8
_SECTION = (0.1, 0.2)  # the share of the score that is repeated or cut


@dataclass(frozen=True)
class Span:
    """Seconds of the score that are played in one go."""

    start: float
    stop: float
    after_crop: bool  # reached by the paper's crop, which cuts through notes, and not by a player's jump
    wait: float = 0.0  # seconds of other music before it


@dataclass(frozen=True, eq=False)
class Timeline:
    spans: tuple[Span, ...]
    passages: tuple[Segment, ...]  # one a span, less any start of it that would come too early
    curves: tuple[np.ndarray, ...]  # see Truth.curves
    record: dict[str, Any]
    inserted: Segment | None  # the span whose notes, mirrored, are played as other music


def plan_timeline(score: Score, corruption: Corruption, rng: np.random.Generator) -> Timeline:
    """Draw the warp, tempo, crops and jumps."""
    # Apart, so that adjusting one leaves the others.
    warp_rng, tempo_rng, span_rng, swing_rng, insert_rng = rng.spawn(5)
    length, end = max(score.duration, 0.01), float(score.notes["release"].max()) + 0.01
    grid = np.arange(0, end + TAIL_SECONDS + 1, min(_KNOT_SECONDS, max(length / 100, 0.01)))
    halves = np.interp(
        np.arange(0, len(score.beats.times) - 0.5, 0.5), np.arange(len(score.beats.times)), score.beats.times
    )
    if swung := bool(swing_rng.random() < corruption.swing):
        grid = np.union1d(grid.round(3), halves[halves < grid[-1]].round(3))
    delays = swung * np.interp(grid, halves[:-1], np.diff(halves) / 3 * (np.arange(len(halves) - 1) % 2))
    weights = corruption.warp_std * warp_rng.standard_normal(_WARP_TERMS)
    orders = np.arange(_WARP_TERMS)
    warp = np.cos(np.pi * np.outer(grid / length, orders)) @ (weights * np.r_[0.5, np.exp(-orders[1:])])
    pace = float(np.exp(corruption.tempo_std * tempo_rng.standard_normal()))
    unwarped = _integral(pace * _rubato(grid, corruption.rubato, tempo_rng)[1:] * np.diff(grid + delays))
    clock = warp[0] + _integral(np.maximum(np.diff(unwarped + warp), _LEAST_PACE * np.diff(grid)))

    spans, record = _spans(score, length, end, corruption, span_rng)
    source = _section(score, insert_rng.uniform(0.1, 0.7), insert_rng)
    if insert_rng.random() < corruption.insert:
        spans = _interrupted(spans, _section(score, 0.5, insert_rng)[0], pace * (source[1] - source[0]))
    kept, curves, inserted = [], [], None
    passages: list[Segment] = []
    removed, previous = 0.0, 0.0  # seconds taken out so far, and where in the score the last span stopped
    for span in [*spans, Span(end, grid[-1], after_crop=True)]:
        before, after = np.interp([previous, span.start], grid, unwarped if span.after_crop else clock)
        if span.wait:
            inserted = Segment.through(
                source, float(np.interp(previous, grid, clock)) - removed + np.array([0, span.wait])
            )
        removed += after - before - span.wait
        times = _knots(grid, previous if span.after_crop else span.start, span.stop)
        curves.append(np.stack([times, np.interp(times, grid, clock) - removed]))
        free_from = passages[-1].audio_times[-1] if passages else 0.0
        start = float(np.interp(free_from + removed, clock, grid))
        start = start if start > span.start + 1e-6 else span.start
        if start < min(span.stop, end) - 1e-3:
            times = _knots(grid, start, span.stop)
            played = np.maximum(np.interp(times, grid, clock) - removed, free_from)
            kept.append(span)
            passages.append(Segment.through(times, played))
        previous = span.stop
    record |= {"warp_weights": weights.tolist(), "tempo_ratio": 1 / pace, "swing": swung}
    record["insert"] = inserted and inserted.second_times.tolist()
    return Timeline(tuple(kept), tuple(passages), tuple(curves), record, inserted)


def _interrupted(spans: list[Span], at: float, wait: float) -> list[Span]:
    """With a wait at this time in the score, the first time that it is played."""
    for index, span in enumerate(spans):
        if span.start < at < span.stop:
            return [
                *spans[:index],
                replace(span, stop=at),
                Span(at, span.stop, False, wait),
                *spans[index + 1 :],
            ]
    return spans


def _integral(steps: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(steps)]


def _knots(grid: np.ndarray, start: float, stop: float) -> np.ndarray:
    return np.r_[start, grid[(grid > start + 1e-4) & (grid < stop - 1e-4)], stop]


def _rubato(grid: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """A factor on the length of each step, which wanders and keeps returning to 1."""
    wander = rng.standard_normal(int(grid[-1] / _PHRASE_SECONDS) + 2)
    for index in range(1, len(wander)):
        wander[index] = _PHRASE_MEMORY * wander[index - 1] + np.sqrt(1 - _PHRASE_MEMORY**2) * wander[index]
    return np.exp(spread * np.interp(grid / _PHRASE_SECONDS, np.arange(len(wander)), wander))


def _spans(
    score: Score, length: float, end: float, corruption: Corruption, rng: np.random.Generator
) -> tuple[list[Span], dict[str, Any]]:
    """The spans in the order played, and the stretch of the score that each corruption took, or None."""
    middle = rng.uniform(_EDGE_CROP, 1 - _EDGE_CROP) * length
    candidates = {
        "repeat": _section(score, rng.uniform(0.12, 0.3), rng),
        "cut": _section(score, rng.uniform(0.52, 0.68), rng),
        "crop_start": (0.0, _EDGE_CROP * length),
        "crop_middle": (middle, middle + _MIDDLE_CROP * length),
        "crop_end": ((1 - _EDGE_CROP) * length, end),
    }
    record: dict[str, Any] = dict.fromkeys(candidates)
    spans = [Span(0.0, end, after_crop=True)]
    for (name, (start, stop)), draw in zip(candidates.items(), rng.random(len(candidates)), strict=True):
        if draw >= getattr(corruption, name) or start >= stop:
            continue
        record[name] = [start, stop]
        if name == "repeat":
            spans = [Span(0.0, stop, after_crop=True), Span(start, end, after_crop=False)]
        else:
            spans = [piece for span in spans for piece in _without(span, start, stop, crop=name != "cut")]
    return spans, record


def _section(score: Score, share: float, rng: np.random.Generator) -> tuple[float, float]:
    """Whole bars from about this share of the way through. A very short score may have none there."""
    bars = score.beats.bar_times[:-1]
    wanted = score.duration * np.array([share, share + rng.uniform(*_SECTION)])
    start, stop = bars[np.abs(bars[:, None] - wanted).argmin(axis=0)]
    return float(start), float(stop)


def _without(span: Span, start: float, stop: float, *, crop: bool) -> list[Span]:
    before = Span(span.start, min(span.stop, start), span.after_crop)
    after = Span(max(span.start, stop), span.stop, crop if span.start < start else span.after_crop)
    return [piece for piece in (before, after) if piece.start < piece.stop]
