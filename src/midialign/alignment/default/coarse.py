"""The coarse pass: which passages of the MIDI are played, in what order, and roughly when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.guess import Guess
from midialign.alignment.default.passage import Passage, rising, smoothed
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering
from midialign.alignment.default.similarity import expected_roll
from midialign.alignment.default.viterbi import Path, Prices, best_path
from midialign.features.grid import FRAME_SECONDS, PITCHES
from midialign.features.roll import Voices

_BLOCK_ROWS = 128
_MOST_CELLS = 30e6  # past this, a coarser pass goes first and confines the path
_CONFINED_SECONDS = 60.0
_NEAR_SECONDS = 4.0
_ANCHORED_SECONDS, _ANCHORED_PRICE = 8.0, 4.0  # jumps near an anchor cost this many times more
_FORBIDDEN = 1e6
_SMOOTHING_SECONDS = 0.4
_SHORTEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    guess: Guess
    passages: list[Passage]
    gain: float  # comparable between guesses for one recording and one set of voices


class CoarsePass:
    """Follows a recording through a score. It keeps what several guesses can share."""

    def __init__(self, evidence: Evidence, settings: Settings, steering: Steering) -> None:
        self.evidence, self.settings, self.steering = evidence, settings, steering
        self._pooled: dict[int, np.ndarray] = {}

    def outline(self, voices: Voices, guess: Guess) -> Outline:
        frames = self.settings.coarse_frames
        path, spread = self._path(voices.transposed(guess.transposition), guess.speed, frames)
        step = frames * FRAME_SECONDS
        return Outline(guess, _passages(path, step, guess.speed), path.gain * step)

    def part_gains(self, voices: Voices, outline: Outline, part_count: int) -> np.ndarray:
        """From 0 to 1 for each part: how well the recording bears it out along this outline."""
        heard, step = self._heard(self.settings.coarse_frames), self.settings.coarse_frames * FRAME_SECONDS
        sums, counts = np.zeros(part_count), np.zeros(part_count)
        for passage in outline.passages:
            played = voices.between(passage.start, passage.stop).transposed(outline.guess.transposition)
            times = passage.to_audio(np.c_[played.starts, (played.starts + played.ends) / 2])
            rows, columns = np.clip(np.rint(times / step).astype(int), 0, len(heard) - 1), played.columns
            onsets = heard[rows[:, 0], PITCHES + columns]
            fits = np.where(played.drum, onsets, (onsets + heard[rows[:, 1], columns]) / 2)
            sums += np.bincount(played.parts, fits, part_count)
            counts += np.bincount(played.parts, minlength=part_count)
        typical = sums.sum() / max(counts.sum(), 1)
        means = (sums + 10 * typical) / (counts + 10)
        gains = 1 / (1 + np.exp(-(means - self.settings.part_threshold) / 0.15))
        return np.maximum(gains / gains[np.unique(voices.parts)].max(), 0.03).clip(max=1)

    def _heard(self, frames: int) -> np.ndarray:
        if frames not in self._pooled:
            self._pooled[frames] = np.ascontiguousarray(self.evidence.pooled(frames))
        return self._pooled[frames]

    def _path(self, voices: Voices, speed: float, frames: int) -> tuple[Path, float]:
        heard, step = self._heard(frames), frames * FRAME_SECONDS
        roll = expected_roll(voices, step * speed, self.settings)
        rows, columns = len(heard), roll.shape[1]
        sample = heard[:: rows // 150 + 1] @ roll[:, :: columns // 400 + 1]
        spread = float(sample.std()) + 1e-6
        roll /= spread
        guide, margin = None, int(_CONFINED_SECONDS / step)
        if rows * columns > _MOST_CELLS and columns > 4 * margin:
            factor = int(np.sqrt(rows * columns / _MOST_CELLS)) + 1
            rough = self._path(voices, speed, frames * factor)[0].columns
            placed = np.flatnonzero(rough >= 0)
            guide = np.interp(np.arange(rows) / factor, placed, rough[placed]) * factor if len(placed) else np.zeros(rows)

        def blocks() -> Iterator[tuple[int, np.ndarray]]:
            for first in range(0, rows, _BLOCK_ROWS):
                low, high = 0, columns
                if guide is not None:
                    near = guide[max(first - _BLOCK_ROWS, 0) : first + 2 * _BLOCK_ROWS]
                    low, high = max(int(near.min()) - margin, 0), int(near.max()) + margin
                yield low, heard[first : first + _BLOCK_ROWS] @ roll[:, low:high]

        prices = self._prices(voices, rows, columns, step, speed)
        return best_path(blocks(), replace(prices, rest=prices.rest + float(sample.mean()) / spread)), spread

    def _prices(self, voices: Voices, rows: int, columns: int, step: float, speed: float) -> Prices:
        settings, steering = self.settings, self.steering
        jumps = np.full(rows, settings.jump_price / step if steering.jumps else _FORBIDDEN)
        pins, anchored = np.full(rows, -1), np.zeros(rows, bool)
        for midi_time, audio_time in steering.anchors:
            pins[min(round(audio_time / step), rows - 1)] = min(round(midi_time / step / speed), columns - 1)
            anchored |= np.abs(np.arange(rows) * step - audio_time) < _ANCHORED_SECONDS
        jumps[anchored] *= _ANCHORED_PRICE
        times = np.arange(columns) * step * speed
        missed = np.stack([times - voices.starts[0], voices.starts[-1] - times])
        edges = settings.edge_price / step * np.clip(missed, 0, 1)
        near = int(_NEAR_SECONDS / step)
        return Prices(settings.bend_price, jumps, settings.near_jump_share, near, edges, settings.rest_level, pins)


def _passages(path: Path, step: float, speed: float) -> list[Passage]:
    passages = []
    for rows in np.split(np.arange(len(path.columns)), np.flatnonzero(path.entered)):
        rows = rows[path.columns[rows] >= 0]
        if len(rows) >= _SHORTEST_ROWS:
            columns = smoothed(path.columns[rows] - rows, _SMOOTHING_SECONDS / step) + rows
            midi_times = rising(columns, 0.01) * step * speed
            passages.append(Passage(midi_times, rows * step, midi_times[0] - step, midi_times[-1] + step))
    return passages
