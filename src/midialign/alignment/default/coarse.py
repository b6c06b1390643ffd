"""The coarse pass: which passages of the MIDI are played, in what order, and roughly when."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.curves import rising, smoothed
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.guess import FRAMES, Guess, guesses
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
_CLEAR_GAIN, _CLEAR_SECONDS = 1.0, 12.0  # one passage that fits this well need only be searched this near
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

    def _heard_at(self, frames: int) -> np.ndarray:
        if frames not in self._heard:
            self._heard[frames] = heard_steps(self.evidence, frames, self.settings)
        return self._heard[frames]

    def rough_outlines(self, voices: Voices) -> list[Outline]:
        """One for each likely key and tempo."""
        likely = guesses(self.evidence, self._heard_at(FRAMES), voices, self.settings, self.steering)
        return [self.outline(voices, guess, FRAMES) for guess in likely]

    def outline(self, voices: Voices, guess: Guess, frames: int, rough: Outline | None = None) -> Outline:
        """The best path, in steps of `frames` of the network's frames. A clear `rough` one saves work."""
        settings, step, max_shift = self.settings, frames * FRAME_SECONDS, self.steering.max_shift
        roll = expected_roll(voices.transposed(guess.transposition), step * guess.speed, settings)
        heard, roll = standardized(self._heard_at(frames), roll, step, settings)
        times, columns = np.arange(len(heard)) * step, roll.shape[1]
        anchored = np.zeros(len(times), bool)
        for _, audio_time in self.steering.anchors:
            anchored |= np.abs(times - audio_time) < _ANCHORED_SECONDS
        levels = (settings.rest_level - _ANCHORED_GAIN * anchored).astype(np.float32)[:, None]
        guide, margin = self._confinement(voices, guess, frames, times, rough)
        lows, highs = (np.array([guide - margin, guide + margin]) / step / guess.speed).clip(0, columns - 1)

        def blocks() -> Iterator[tuple[int, np.ndarray]]:
            for first in range(0, len(times), _BLOCK_ROWS):
                block = slice(first, first + _BLOCK_ROWS)
                low, high = int(lows[block].min()), int(highs[block].max()) + 1
                gains = heard[block] @ roll[:, low:high]
                gains -= levels[block]
                if max_shift is not None:
                    here = np.arange(low, high)
                    gains[(here < lows[block, None]) | (here > highs[block, None])] = -np.inf
                yield low, np.maximum(gains, -settings.worst_fit, out=gains)

        path = best_path(blocks(), self._prices(voices, anchored, columns, step, guess.speed))
        fits = np.einsum("rk,kr->r", heard, roll[:, path.columns]) * (path.columns != NOWHERE)
        return Outline(
            guess, _passages(path, step, guess.speed), path.gain / len(fits) + guess.prior, step, fits
        )

    def _confinement(
        self, voices: Voices, guess: Guess, frames: int, times: np.ndarray, rough: Outline | None
    ) -> tuple[np.ndarray, float]:
        """For each of these recording `times`, a MIDI time, and how far from it the path may go."""
        step = frames * FRAME_SECONDS
        if self.steering.max_shift is not None:
            return times, self.steering.max_shift + step
        if rough and len(rough.passages) == 1 and rough.gain > _CLEAR_GAIN:
            return rough.passages[0].to_midi(times), _CLEAR_SECONDS
        length = voices.ends.max()
        cells = len(times) * length / guess.speed / step
        if cells > _MOST_CELLS and length > 4 * _CONFINED_SECONDS:
            coarser = self.outline(voices, guess, frames * int(np.sqrt(cells / _MOST_CELLS) + 1))
            if coarser.passages:
                knots = np.hstack([[each.audio_times, each.midi_times] for each in coarser.passages])
                return np.interp(times, *knots), _CONFINED_SECONDS
            return times * guess.speed, _CONFINED_SECONDS
        return times, np.inf

    def _prices(
        self, voices: Voices, anchored: np.ndarray, columns: int, step: float, speed: float
    ) -> Prices:
        settings, steering = self.settings, self.steering
        jump = settings.jump_price / step if steering.jumps and steering.max_shift is None else _FORBIDDEN
        pins = np.full(len(anchored), NOWHERE)
        for midi_time, audio_time in steering.anchors:
            row = min(round(audio_time / step), len(pins) - 1)
            pins[row] = min(round(midi_time / step / speed), columns - 1)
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
