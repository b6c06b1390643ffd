"""When events happen: ticks to seconds, and the grid of beats and bars."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from midialign.midi.events import END_OF_TRACK, TEMPO, TIME_SIGNATURE, MidiFile
from midialign.midi.sheet import Sheet

_DEFAULT_QUARTER_SECONDS = 0.5


def play_ticks(file: MidiFile) -> np.ndarray:
    """Each event's tick from the start of the file. The tracks of a type 2 file follow one another."""
    ticks = file.events["tick"].copy()
    if file.format == 2:
        lengths = ticks[file.metas(END_OF_TRACK)]
        ticks += (np.cumsum(lengths) - lengths)[file.events["track"]]
    return ticks


def _changes(file: MidiFile, ticks: np.ndarray, kind: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The ticks and first `size` bytes of one kind of meta event, in the order played."""
    found = file.metas(kind, min_size=size)
    found = found[np.argsort(ticks[found], kind="stable")]
    places = file.events["offset"][found, None] + np.arange(size)
    return ticks[found], np.frombuffer(file.payloads, np.uint8)[places].astype(np.int64)


def _last_at_each(ticks: np.ndarray) -> np.ndarray:
    return np.r_[np.diff(ticks) > 0, True]


@dataclass(frozen=True, eq=False)
class TempoMap:
    """Stretches of constant tempo. The first reaches back before zero, and the last never ends."""

    ticks_per_quarter: float  # an SMPTE file counts as 120 quarter notes a minute
    start_ticks: np.ndarray
    start_times: np.ndarray
    tick_seconds: np.ndarray

    @classmethod
    def of(cls, file: MidiFile, ticks: np.ndarray) -> "TempoMap":
        if file.division & 0x8000:
            frames = 256 - (file.division >> 8)
            rate = (30000 / 1001 if frames == 29 else frames) * (file.division & 0xFF)
            return cls(rate * _DEFAULT_QUARTER_SECONDS, np.zeros(1), np.zeros(1), np.array([1 / rate]))
        at, data = _changes(file, ticks, TEMPO, 3)
        quarters = data @ [1 << 16, 1 << 8, 1] / 1e6
        at, quarters = np.r_[0, at[quarters > 0]], np.r_[_DEFAULT_QUARTER_SECONDS, quarters[quarters > 0]]
        keep = _last_at_each(at)
        at, tick_seconds = at[keep], quarters[keep] / file.division
        times = np.r_[0, np.cumsum(np.diff(at) * tick_seconds[:-1])]
        return cls(file.division, at.astype(float), times, tick_seconds)

    def seconds(self, ticks: ArrayLike) -> np.ndarray:
        """The time of each tick."""
        stretch = np.searchsorted(self.start_ticks[1:], ticks, "right")
        elapsed = np.asarray(ticks) - self.start_ticks[stretch]
        return self.start_times[stretch] + elapsed * self.tick_seconds[stretch]

    def ticks(self, seconds: ArrayLike) -> np.ndarray:
        """The tick, with its fraction, at each time."""
        stretch = np.searchsorted(self.start_times[1:], seconds, "right")
        elapsed = np.asarray(seconds) - self.start_times[stretch]
        return self.start_ticks[stretch] + elapsed / self.tick_seconds[stretch]


@dataclass(frozen=True, eq=False)
class Beats:
    """One row a beat, through the downbeat after the last note. A beat is the time signature's lower note."""

    ticks: np.ndarray
    times: np.ndarray
    quarters: np.ndarray  # quarter notes from the start
    bars: np.ndarray  # the label of each beat's bar, which in a MIDI file counts from 1
    numbers: np.ndarray  # within the bar, from 1
    numerators: np.ndarray
    denominators: np.ndarray
    bar_times: np.ndarray  # when each bar starts, and when the last one ends
    bar_labels: np.ndarray  # for each of those times
    bar_places: np.ndarray  # for each bar, which printed bar it is; they differ where a repeat is written out

    @classmethod
    def of(cls, file: MidiFile, ticks: np.ndarray, tempo: TempoMap, end_tick: float) -> "Beats":
        """The grid up to `end_tick`. A time signature in the middle of a bar begins a new bar."""
        at, data = _changes(file, ticks, TIME_SIGNATURE, 2)
        valid = (data[:, 0] > 0) & (data[:, 1] <= 6) & (at < end_tick)
        at, data = np.r_[0, at[valid]], np.vstack([[4, 2], data[valid]])
        keep = _last_at_each(at)
        at, tops, bottoms = at[keep], data[keep, 0], 1 << data[keep, 1]
        lengths = tempo.ticks_per_quarter * 4 / bottoms
        counts = np.ceil(np.diff(np.r_[at, end_tick]) / lengths - 1e-9).astype(int)
        counts[-1] = max(1, -(-counts[-1] // tops[-1])) * tops[-1] + 1
        metre = np.repeat(np.arange(len(at)), counts)
        index = np.arange(len(metre)) - (np.cumsum(counts) - counts)[metre]
        beat_ticks, numbers = at[metre] + index * lengths[metre], index % tops[metre] + 1
        bars = np.cumsum(numbers == 1)
        return cls(
            beat_ticks,
            tempo.seconds(beat_ticks),
            beat_ticks / tempo.ticks_per_quarter,
            bars,
            numbers,
            tops[metre],
            bottoms[metre],
            tempo.seconds(beat_ticks[numbers == 1]),
            bars[numbers == 1],
            np.arange(bars[-1] - 1),
        )

    def in_bars_of(self, sheet: Sheet, tempo: TempoMap) -> "Beats":
        """With printed bars, of which a pickup and the two sides of a repeat sign are only parts of a bar."""
        labels = np.array(sheet.labels)[sheet.bar_places]
        labels, times = (
            np.r_[labels, labels[-1] + 1],
            np.r_[tempo.seconds(sheet.bar_ticks[:-1]), self.times[-1]],
        )
        bars = labels[np.searchsorted(times[1:], self.times + 1e-7, "right")]
        return replace(
            self, bars=bars, bar_times=times, bar_labels=labels, bar_places=np.array(sheet.bar_places)
        )

    @cached_property
    def bar_rows(self) -> np.ndarray:
        """The rows of the downbeats."""
        return np.flatnonzero(self.numbers == 1)

    def bar_indices(self, times: np.ndarray) -> np.ndarray:
        """The place in `bar_times` of the bar that holds each time."""
        return np.searchsorted(self.bar_times[1:-1], times + 1e-7, "right")

    def locate(self, times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The bar, and the beat within it with its fraction, at each MIDI time."""
        position = np.round(np.interp(np.asarray(times), self.times, np.arange(len(self.times))), 6)
        beat = position.astype(int)
        bars = np.searchsorted(self.bar_times[1:], np.asarray(times) + 1e-6, "right")
        return self.bar_labels[bars], self.numbers[beat] + position - beat

    def time_of(self, bar: int, beat: float | None = None, *, after: float = -1.0) -> float | None:
        """The MIDI time of a bar's start or of a beat in it, or None if there is no such place.

        Of a bar that is written out again, this is the first `after` that time, or else the first.
        """
        found = []
        for index in np.flatnonzero(self.bar_labels == bar).tolist():
            start, stop = np.r_[self.bar_times, self.times[-1] + 1e-3][index : index + 2]
            downbeat, last = np.r_[self.bar_rows, len(self.times)][
                np.searchsorted(self.times[self.bar_rows], start + 1e-6) - 1 :
            ][:2]
            time = (
                start
                if beat is None
                else np.interp(downbeat + beat - 1, np.arange(len(self.times)), self.times)
            )
            if beat is None or (
                1 <= beat < last - downbeat + 1 and start * bool(index) - 1e-6 <= time < stop
            ):
                found.append(float(time))
        return next((time for time in found if time > after), found[0] if found else None)
