"""The coarse pass: which passages of the MIDI are played, in what order, and roughly when."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.curves import rising, smoothed
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.guess import Guess
from midialign.alignment.default.passage import Passage
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.similarity import expected_roll, heard_steps, standardized
from midialign.alignment.default.steering import Steering
from midialign.alignment.default.viterbi import NOWHERE, Path, Prices, best_path
from midialign.features.grid import FRAME_SECONDS
from midialign.features.roll import Voices

_BLOCK_ROWS = 128
_MOST_CELLS = 25e6  # past this, a coarser pass goes first and confines the path
_CONFINED_SECONDS = 45.0
_NEAR_SECONDS = 4.0
_ANCHORED_SECONDS = 6.0  # this near an anchor, the path is kept from resting or jumping
_ANCHORED_JUMPS, _ANCHORED_GAIN = 4.0, 1.0
_FORBIDDEN = 1e5
_SMOOTHING_SECONDS = 0.4
_SHORTEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    guess: Guess
    passages: list[Passage]
    gain: float  # the mean over the recording, with the guess's prior
    step: float
    fits: np.ndarray  # at each step of the recording, in deviations above other places in the score


class CoarsePass:
    """Follows a recording through a score. It keeps what several guesses can share."""

    def __init__(self, evidence: Evidence, settings: Settings, steering: Steering) -> None:
        self.evidence, self.settings, self.steering = evidence, settings, steering
        self._heard: dict[int, np.ndarray] = {}

    def heard(self, frames: int) -> np.ndarray:
        if frames not in self._heard:
            self._heard[frames] = heard_steps(self.evidence, frames, self.settings)
        return self._heard[frames]

    def outline(self, voices: Voices, guess: Guess, frames: int) -> Outline:
        """The best path, in steps of `frames` of the network's frames."""
        path, fits = self._path(voices.transposed(guess.transposition), guess.speed, frames)
        step = frames * FRAME_SECONDS
        return Outline(guess, _passages(path, step, guess.speed), path.gain / len(fits) + guess.prior, step, fits)

    def _path(self, voices: Voices, speed: float, frames: int) -> tuple[Path, np.ndarray]:
        settings, step = self.settings, frames * FRAME_SECONDS
        heard, roll = standardized(
            self.heard(frames), expected_roll(voices, step * speed, settings), step, settings
        )
        rows, columns = len(heard), roll.shape[1]
        anchored = np.zeros(rows, bool)
        for _, audio_time in self.steering.anchors:
            anchored |= np.abs(np.arange(rows) * step - audio_time) < _ANCHORED_SECONDS
        levels = (settings.rest_level - _ANCHORED_GAIN * anchored).astype(np.float32)[:, None]
        lows, highs = self._bounds(voices, speed, frames, rows, columns)

        def blocks() -> Iterator[tuple[int, np.ndarray]]:
            for first in range(0, rows, _BLOCK_ROWS):
                block = slice(first, first + _BLOCK_ROWS)
                low, high = int(lows[block].min()), int(highs[block].max())
                gains = heard[block] @ roll[:, low:high]
                gains -= levels[block]
                np.maximum(gains, -settings.worst_fit, out=gains)
                if self.steering.max_shift is not None:
                    allowed = np.arange(low, high)
                    gains[
                        (allowed < lows[block, None]) | (allowed >= highs[block, None])
                    ] = -settings.worst_fit
                yield low, gains

        path = best_path(blocks(), self._prices(voices, anchored, columns, step, speed))
        return path, np.einsum("rk,kr->r", heard, roll[:, path.columns]) * (path.columns != NOWHERE)

    def _bounds(
        self, voices: Voices, speed: float, frames: int, rows: int, columns: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first column that the path may use, and the one after the last."""
        step = frames * FRAME_SECONDS
        guide, margin = np.zeros(rows), float(columns)
        if self.steering.max_shift is not None:
            guide, margin = np.arange(rows) / speed, self.steering.max_shift / step + 1
        elif rows * columns > _MOST_CELLS and columns * step > 4 * _CONFINED_SECONDS:
            factor = int(np.sqrt(rows * columns / _MOST_CELLS)) + 1
            rough, margin = self._path(voices, speed, frames * factor)[0].columns, _CONFINED_SECONDS / step
            placed = np.flatnonzero(rough != NOWHERE)
            guide = factor * np.interp(np.arange(rows) / factor, placed, rough[placed])
        return np.clip(guide - margin, 0, columns - 1).astype(int), np.clip(
            guide + margin + 1, 1, columns
        ).astype(int)

    def _prices(
        self, voices: Voices, anchored: np.ndarray, columns: int, step: float, speed: float
    ) -> Prices:
        settings, steering = self.settings, self.steering
        jump = settings.jump_price / step if steering.jumps and steering.max_shift is None else _FORBIDDEN
        pins = np.full(len(anchored), NOWHERE)
        for midi_time, audio_time in steering.anchors:
            pins[min(round(audio_time / step), len(pins) - 1)] = min(
                round(midi_time / step / speed), columns - 1
            )
        times = np.arange(columns) * step * speed
        starts, stops = (
            np.clip([times - voices.starts[0], voices.starts[-1] - times], 0, 1) * settings.edge_price / step
        )
        return Prices(
            bend=settings.bend_price,
            jumps=jump * np.where(anchored, _ANCHORED_JUMPS, 1.0),
            near_share=settings.near_jump_share * settings.jump_price / step / jump,
            near=_NEAR_SECONDS / step,
            rewind=settings.rewind_price,
            starts=starts,
            stops=stops,
            pins=pins,
        )


def _passages(path: Path, step: float, speed: float) -> list[Passage]:
    passages = []
    for rows in np.split(np.arange(len(path.columns)), np.flatnonzero(path.entered)):
        rows = rows[path.columns[rows] != NOWHERE]
        if len(rows) >= _SHORTEST_ROWS:
            columns = smoothed(path.columns[rows] - rows, _SMOOTHING_SECONDS / step) + rows
            midi_times = rising(columns, 0.01) * step * speed
            passages.append(Passage(midi_times, rows * step, midi_times[0] - step, midi_times[-1] + step))
    return passages
