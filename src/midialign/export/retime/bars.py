"""The bars of the retimed file: the original's beats where the map puts them, and filler between."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from midialign.export.retime.filler import filler_times, steady_period
from midialign.midi.timing import Beats
from midialign.timeline.placement import Placement

SHORTEST_QUARTER, LONGEST_QUARTER = 0.2, 2.0  # seconds: 300 and 30 BPM, which every DAW takes
_FINEST_NOTE = 32  # the largest lower number that a time signature is given
_SHORTEST_BEAT = SHORTEST_QUARTER * 4 / _FINEST_NOTE + 1e-4
_SIXTEENTH = SHORTEST_QUARTER / 4 + 1e-3  # the shortest bar that every DAW takes: 1/16 at the fastest tempo
_LONGEST_BEAT = LONGEST_QUARTER * 4 - 0.1
_SLACK = 0.013  # how far a beat may lie from the map; over half of _SHORTEST_BEAT, so that any beats fit
_EXACT = 0.0002  # the same, for a beat that must share its tick with the notes on it
_PAUSE_RATIO = 3  # a beat this much longer than its neighbours holds a pause
_LONGEST_WRITTEN_QUARTER = 16.0  # seconds; a tempo event holds little more

_BEAT = np.dtype(
    [
        ("time", "f8"),
        ("length", "f8"),  # in seconds, were nothing to follow it
        ("usual", "f8"),  # the length of the beats around it
        ("row", "i8"),  # in Score.beats, or -1 for filler
        ("passage", "i8"),
        ("steady", "?"),  # of filler: it continues the music's own beat
        ("number", "i8"),  # within its bar
        ("top", "i8"),
        ("bottom", "i8"),
        ("first", "?"),  # of a passage, or after a pause
        ("last", "?"),  # of a passage
        ("exact", "?"),
    ]
)


@dataclass(frozen=True, eq=False)
class Grid:
    """One row a beat of the retimed file. The last row only closes the last bar."""

    times: np.ndarray  # where the beat belongs; any tempo that hits these is within the DAW's range
    earliest: np.ndarray
    latest: np.ndarray
    denominators: np.ndarray
    bar_starts: np.ndarray  # the rows that begin a bar, without the last row
    original_rows: np.ndarray  # in Score.beats, or -1 for filler
    passages: np.ndarray  # of the rows that are not filler
    is_pulse: np.ndarray  # whether a click belongs there: on the music's beats, and on steady filler
    is_downbeat: np.ndarray
    markers: list[tuple[int, str]]  # (row, text)

    @property
    def quarters(self) -> np.ndarray:
        """Each beat's place, in quarter notes from the start."""
        return np.r_[0, np.cumsum(4 / self.denominators[:-1])]


def lay_out_bars(placement: Placement, *, exact_times: np.ndarray) -> Grid:
    """Bars from the start of the recording to the end of the last passage.

    Beats at the MIDI's `exact_times`, like the first of each passage, get no slack.
    """
    score, beats = placement.score, _played_beats(placement)
    beats["exact"] = beats["first"] | np.isin(score.beats.times[beats["row"]], exact_times)
    beats = _without_slivers(beats)
    slowest = np.maximum(LONGEST_QUARTER * 4 / beats["bottom"], LONGEST_QUARTER)
    pause = np.minimum(np.maximum(slowest, _PAUSE_RATIO * beats["usual"]), _LONGEST_BEAT)
    beats, earliest, latest = _spaced(_with_filler(beats, pause))
    opens = _opens_bar(beats)
    denominators = _denominators(beats, opens)
    opens[1:] |= np.diff(denominators) != 0
    bar_starts = _without_false_compounds(beats, np.flatnonzero(opens[:-1]))
    return _grid(beats, earliest, latest, denominators, bar_starts, score.beats)


def written_bars(placement: Placement) -> Grid:
    """The same, but every beat keeps its place and its note value, however fast or slow that makes it."""
    beats = _played_beats(placement, as_written=True)
    beats = _with_filler(beats, _LONGEST_WRITTEN_QUARTER * 4 / beats["bottom"])
    bar_starts = _without_false_compounds(beats, np.flatnonzero(_opens_bar(beats)[:-1]))
    times = beats["time"]
    return _grid(beats, times - _SLACK, times + _SLACK, beats["bottom"], bar_starts, placement.score.beats)


def _grid(
    beats: np.ndarray,
    earliest: np.ndarray,
    latest: np.ndarray,
    denominators: np.ndarray,
    bar_starts: np.ndarray,
    original: Beats,
) -> Grid:
    is_pulse = np.r_[((beats["row"] >= 0) | beats["steady"])[:-1], False]
    return Grid(
        beats["time"],
        earliest,
        latest,
        denominators,
        bar_starts,
        beats["row"],
        beats["passage"],
        is_pulse,
        beats["number"] == 1,
        _markers(beats[:-1], original),
    )


def _played_beats(placement: Placement, *, as_written: bool = False) -> np.ndarray:
    """The beats of each passage. The first and last bars are made whole where there is room."""
    grid, passages = placement.score.beats, placement.segments
    downbeats, count = np.flatnonzero(grid.numbers == 1), len(grid.times) - 1
    played: list[np.ndarray] = []
    for index, passage in enumerate(passages):
        inside, stop = np.minimum(np.searchsorted(grid.times, [passage.start, passage.stop - 1e-6]), count)
        begun = np.clip(np.searchsorted(grid.times, passage.start, "right") - 1, 0, count - 1)
        if not played:
            begun = downbeats[downbeats <= begun][-1]
        elif placement.resumes(index):
            begun = inside
        if passage is passages[-1]:
            stop = downbeats[np.searchsorted(downbeats, max(stop, 1))]
        rows = np.arange(begun, stop)
        times = passage.to_second(grid.times[begun : stop + 1])
        beats = np.zeros(len(rows), _BEAT)
        beats["time"], beats["length"], beats["row"] = times[:-1], np.diff(times), rows
        beats["number"], beats["top"] = grid.numbers[rows], grid.numerators[rows]
        beats["bottom"], beats["passage"] = (
            np.minimum(grid.denominators[rows], _FINEST_NOTE << as_written),
            index,
        )
        if not len(beats):
            continue
        nearby = sliding_window_view(np.pad(beats["length"], 4, "reflect"), 9)
        beats["usual"] = np.clip(np.median(nearby, axis=1), _SHORTEST_BEAT, _LONGEST_BEAT)

        # Beats before the passage's start are only a guess, so they give way.
        guessed = grid.times[rows] < passage.start - _SLACK
        previous = played[-1]["time"][-1] if played else -beats["usual"][0]
        fits = ~guessed | (beats["time"] > previous + 0.6 * beats["usual"])
        if as_written and (opening := _phase(placement, index, 0)) is not None:
            # The beat of the first note must be there, unless the passage before ends early in its own.
            before = _phase(placement, index - 1, -1) if played else None
            fits |= (rows >= int(opening)) & (before is None or before % 1 >= opening % 1)
        beats, guessed = beats[fits], guessed[fits]
        if not len(beats):
            continue
        if not played and guessed[0] and beats["time"][0] < beats["usual"][0] / 2:
            beats["time"][0] = 0
        beats["first"][0] = beats["last"][-1] = True
        played.append(beats)
    if not played:  # the map is shorter than a beat, or lies outside the music
        return np.array([(0, 0.5, 0.5, 0, 0, False, 1, 4, 4, True, True, True)], _BEAT)
    beats = np.concatenate(played)
    beats["time"] = np.maximum.accumulate(np.maximum(beats["time"], 0))
    return beats


def _phase(placement: Placement, index: int, which: int) -> float | None:
    """The row in Score.beats, with its fraction, of a passage's first or last note."""
    starts, times = (
        placement.notes["midi_start"][placement.notes["passage"] == index],
        placement.score.beats.times,
    )
    return round(float(np.interp(starts[which], times, np.arange(len(times)))), 6) if len(starts) else None


def _without_slivers(beats: np.ndarray) -> np.ndarray:
    """Leave no lead-in, and no last beat before a jump, too short to be a bar of 1/16."""
    if beats["time"][0] < _SIXTEENTH:
        beats["time"][0] = round(beats["time"][0] / _SIXTEENTH) * _SIXTEENTH
        beats["time"] = np.maximum.accumulate(beats["time"])
    sliver = beats["last"] & ~beats["first"] & (np.diff(beats["time"], append=np.inf) < _SIXTEENTH)
    beats["last"] |= np.roll(sliver, -1)
    return beats[~sliver]


def _with_filler(beats: np.ndarray, pause: np.ndarray) -> np.ndarray:
    """Fill the lead-in, the beats that are longer than `pause` and the gaps between passages, and close the
    last bar.
    """
    end = beats[-1:].copy()
    end["time"] += np.clip(end["length"], _SHORTEST_BEAT, _LONGEST_BEAT)
    end["number"], end["first"], end["exact"] = 1, False, False
    spans = np.diff(np.r_[beats["time"], end["time"]])
    lengths = np.where(beats["length"] > pause, beats["usual"], beats["length"])
    gaps = np.where(beats["last"], spans - lengths > beats["usual"] / 2, False) | (spans > pause)
    lengths = np.minimum(lengths, spans - beats["usual"] / 2)

    pieces, done = [], 0
    if beats["time"][0] > _SLACK:
        pieces.append(_filler(0, beats["time"][0], beats))
    for row in np.flatnonzero(gaps[:-1]).tolist():
        start = beats["time"][row] + lengths[row]
        pieces += [beats[done : row + 1], _filler(start, beats["time"][row + 1], beats[row + 1 :])]
        beats["first"][row + 1] = beats["exact"][row + 1] = True
        done = row + 1
    return np.concatenate([*pieces, beats[done:], end])


def _filler(start: float, stop: float, music: np.ndarray) -> np.ndarray:
    """Empty bars in the tempo and metre of the `music` that follows. Only the first may be short."""
    like, top = music[0], int(music["top"][0])
    period = steady_period(music["time"][: np.argmax(music["last"]) + 1])
    period = period if period and period < _LONGEST_BEAT / 2 else None
    times = filler_times(start, stop, min(like["usual"], _LONGEST_BEAT / 2), top, period)
    count = len(times)
    filler = np.zeros(count, _BEAT)
    filler["time"], filler["row"] = times, -1
    filler["steady"] = period is not None and np.abs(np.diff(times, append=stop) / period - 1) < 0.1
    filler["number"], filler["top"], filler["bottom"] = np.arange(-count, 0) % top + 1, top, like["bottom"]
    filler["first"][0] = True
    return filler


def _spaced(beats: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge beats that nearly coincide, and nudge apart those that would be too fast for their metre.

    Returns the beats that remain, and the earliest and latest time for each.
    """
    times = beats["time"].tolist()
    shortest = (SHORTEST_QUARTER * 4 / beats["bottom"]).tolist()
    kept: list[tuple[int, float, float, float]] = []
    first = 0
    while first < len(times):
        last, latest = first, times[first] + _SLACK if kept else 0.0
        while last + 1 < len(times) and times[last + 1] - _SLACK <= latest:
            last += 1
        time = min((times[first] + times[last]) / 2, latest)
        if kept:
            row, previous = kept[-1][:2]
            wanted = previous + shortest[row]
            time = max(time, previous + _SHORTEST_BEAT, wanted if wanted <= latest else 0)
        if last > first:
            merged = beats[first : last + 1]
            beats["first"][last], beats["number"][last] = merged["first"].any(), merged["number"].min()
        kept.append((last, time, times[last] - _SLACK, latest))
        first = last + 1
    rows, placed, earliest_times, latest_times = map(np.array, zip(*kept, strict=True))
    beats = beats[rows]
    beats["time"] = placed
    earliest_times = np.where(beats["exact"], placed - _EXACT, earliest_times)
    return beats, earliest_times, np.where(beats["exact"], placed + _EXACT, latest_times)


def _opens_bar(beats: np.ndarray) -> np.ndarray:
    """Which beats begin a bar. A jump that keeps the count going leaves its bar whole."""
    before, after = beats[:-1], beats[1:]
    counts_on = (after["number"] == before["number"] + 1) & ((after["row"] < 0) == (before["row"] < 0))
    return np.r_[True, ~counts_on | (after["top"] != before["top"]) | (after["bottom"] != before["bottom"])]


def _denominators(beats: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """Each beat's note value: its own if that gives a tempo in range, or else the nearest that does.

    A bar changes as a whole, unless its beats are too unequal for that.
    """
    spans = np.diff(beats["time"])
    lowest = np.ceil(np.log2(SHORTEST_QUARTER * 4 / spans) - 1e-6).clip(0)
    highest = np.floor(np.log2(LONGEST_QUARTER * 4 / spans) + 1e-6)
    starts, bar = np.flatnonzero(opens[:-1]), np.cumsum(opens[:-1]) - 1
    bar_lowest = np.maximum.reduceat(lowest, starts)[bar]
    bar_highest = np.minimum.reduceat(highest, starts)[bar]
    whole = bar_lowest <= bar_highest
    lowest, highest = np.where(whole, bar_lowest, lowest), np.where(whole, bar_highest, highest)
    return np.r_[2 ** np.clip(np.log2(beats["bottom"][:-1]), lowest, highest), 4].astype(int)


def _without_false_compounds(beats: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Split a short bar of 6, 9 or 12 beats, which would be counted in threes where the music is not."""
    counts, first = np.diff(np.r_[starts, len(beats) - 1]), beats[starts]
    in_threes = (first["top"] % 3 == 0) & (first["number"] % 3 == 1)
    return np.union1d(starts, starts[(counts > 3) & (counts % 3 == 0) & ~in_threes] + 2)


def _markers(beats: np.ndarray, original: Beats) -> list[tuple[int, str]]:
    """Name the filler, and say where in the original the music goes on."""
    markers = []
    for index in np.flatnonzero(beats["first"]).tolist():
        row = beats["row"][index]
        if row < 0:
            markers.append((index, "Filler: not in the MIDI" if index else "Filler: lead-in"))
        elif index or row:
            beat = f", beat {original.numbers[row]}" if original.numbers[row] > 1 else ""
            markers.append((index, f"Original bar {original.bars[row]}{beat}"))
    return markers
