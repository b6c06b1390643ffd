"""A result in plain words, for the terminal, the page and the notebook."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from midialign.errors import printable
from midialign.midi.score import Part
from midialign.timeline import summary
from midialign.timeline.alignment import Alignment
from midialign.timeline.performed import are_slips, counts_of
from midialign.timeline.repeats import written_repeats

_MOST_LISTED = 8
NAMING = ("Not heard", "Damage")  # the lines that quote names
_LABEL_WIDTH = 11
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def findings(result: Alignment, *, written: bool = False, keep_key: bool = False) -> list[tuple[str, str]]:
    """(label, text) for each thing worth saying.

    The details of a no-match mean little, so they are given only if the retimed file was `written` anyway.
    """
    confidence = ": ".join(filter(None, [f"{result.confidence:.2f}", confidence_meaning(result)]))
    lines = [("Verdict", f"{result.verdict}: {meaning(result)}"), ("Confidence", confidence)]
    if result.segments and (written or result.verdict != "no-match"):
        done = "the notes keep the MIDI's key" if keep_key else "the notes were transposed to it"
        lines += [("Key", _key(result, done if written else "")), ("Key change", _key_changes(result))]
        lines.append(("Tuning", _tuning(result)))
        lines += [("Tempo", _tempo(result)), ("Coverage", _coverage(result)), *_structure(result)]
        if result.score.played_freely:
            lines.append(("Note", "the MIDI was played in freely, so its bars and beats are not the music's"))
    if offset := round(result.video_offset or 0, 2):
        relation = f"{abs(offset):.2f} s {'after' if offset > 0 else 'before'} the picture"
        lines.append(("Video", f"times count from the sound, which starts {relation}"))
    lines += [("Damage", fault) for fault in result.damage]
    return [(label, text if label in NAMING else _for(result, text)) for label, text in lines if text]


def _for(result: Alignment, text: str) -> str:
    """Someone who gave notation knows of no MIDI."""
    return text.replace("MIDI", "score") if result.score.sheet else text


def as_text(lines: Iterable[tuple[str, str]]) -> str:
    """Two columns. Names from a file cannot move the cursor or start a line of their own."""
    return "\n".join(f"{label:<{_LABEL_WIDTH}} {printable(text)}" for label, text in lines)


def meaning(result: Alignment) -> str:
    """The verdict, for someone who has not read the manual."""
    meanings = {
        "match": "the recording plays this MIDI",
        "unsure": "this may be the same music; listen before you rely on it",
        "no-match": "the recording does not seem to play this MIDI",
    }
    return _for(result, meanings[result.verdict])


def confidence_meaning(result: Alignment) -> str:
    """What the confidence stands for."""
    if result.paper_score is not None:
        return f"the paper's score is {result.paper_score:.3f}, where lower is better"
    share = f"about {result.confidence:.0%} of the notes should be within 50 ms"
    return "" if result.verdict == "no-match" else share


def clock(seconds: float) -> str:
    """A time like 1:05 or 1:02:05."""
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def span(start: float, end: float) -> str:
    return f"{clock(start)}-{clock(max(round(end), start + 1))}"


def bar_range(first: int, last: int) -> str:
    return f"bar {first}" if first == last else f"bars {first}-{last}"


def part_name(part: Part, parts: Sequence[Part]) -> str:
    """What to call a part, so that it differs from the others."""
    name = part.name or f"track {part.track + 1}"
    twins = [
        other
        for other in parts
        if other is not part and (other.name or other.track) == (part.name or part.track)
    ]
    if any(other.channel == part.channel for other in twins):
        return f"{name} (track {part.track + 1})"
    return f"{name} (channel {part.channel + 1})" if twins else name


def _key(result: Alignment, retiming: str) -> str:
    name, steps = result.score.key_name(result.transposition), result.transposition
    if not steps:
        return f"{name}, as in the MIDI" if name else "as in the MIDI"
    distance = interval(steps)
    return "; ".join(filter(None, [f"{name}, {distance}" if name else distance, retiming]))


def interval(steps: int, other: str = "the MIDI") -> str:
    return f"{abs(steps)} semitone{'s' * (abs(steps) > 1)} {'above' if steps > 0 else 'below'} {other}"


def _key_changes(result: Alignment) -> str:
    return _listed(
        [
            f"from bar {each.bar} ({clock(each.audio_start)}) "
            + (interval(each.transposition) if each.transposition else "as in the MIDI")
            for each in summary.key_changes(result)
        ]
    )


def _tuning(result: Alignment) -> str:
    def offset(cents: float) -> str:
        whole = round(cents)
        return (
            f"{abs(whole)} cent{'s' * (abs(whole) > 1)} {'sharp' if whole > 0 else 'flat'}"
            if whole
            else "in tune"
        )

    cents, curve = result.tuning_cents, result.tuning_curve
    median = f"A = {440 * 2 ** (cents / 1200):.1f} Hz, {offset(cents)}" if round(cents) else "A = 440 Hz"
    return f"{median}; it drifts from {offset(curve[0])} to {offset(curve[-1])}" if curve else median


def _tempo(result: Alignment) -> str:
    if (tempo := summary.typical_tempo(result)) is None:
        return ""
    change = round(100 * (tempo[1] - 1))
    relation = (
        f"{abs(change)}% {'faster' if change > 0 else 'slower'} than the MIDI" if change else "as in the MIDI"
    )
    return relation if result.score.played_freely else f"about {tempo[0]:.0f} BPM, {relation}"


def _coverage(result: Alignment) -> str:
    return f"{result.audio_coverage:.0%} of the recording, {result.midi_coverage:.0%} of the MIDI"


def _structure(result: Alignment) -> list[tuple[str, str]]:
    uneven, parts = summary.not_played_once(result), result.score.parts
    times = {bars: "twice" if bars.times_played == 2 else f"{bars.times_played} times" for bars in uneven}
    order = summary.form(result)
    goes_back = any(after.first_bar < before.last_bar for before, after in pairwise(order))
    doubts = [
        f"{span(each.audio_start, each.audio_end)} ({bar_range(each.first_bar, each.last_bar)})"
        for each in summary.doubtful(result)
    ]
    return [
        ("Repeats", _repeats(result)),
        (
            "Repeated",
            _listed(
                [f"{_place(bars)} (played {times[bars]})" for bars in uneven if _is_unwritten(bars, result)]
            ),
        ),
        ("Left out", _listed([_place(bars) for bars in uneven if not bars.times_played])),
        ("Order", ", ".join(bar_range(each.first_bar, each.last_bar) for each in order) if goes_back else ""),
        (
            "Also fits",
            _listed([bar_range(each.first_bar, each.last_bar) for each in summary.other_places(result)]),
        ),
        ("No MIDI", _listed([span(start, end) for start, end in summary.gaps(result)])),
        ("Doubtful", _listed(doubts)),
        ("Not heard", _listed([part_name(parts[index], parts) for index in result.absent_parts])),
    ]


def _repeats(result: Alignment) -> str:
    """Such as "first repeat (bars 1-8) taken, second (bars 9-24) not"."""
    texts, number, repeats = list[str](), 0, written_repeats(result.placement)
    for each in repeats:
        name = f"{each.kind} (at bar {each.last_bar})"
        if each.kind == "repeat":
            ordinal = _ORDINALS[number] if number < len(_ORDINALS) else "next"
            alone = sum(other.kind == "repeat" for other in repeats) == 1
            name = "repeat" if alone else ordinal if number else f"{ordinal} repeat"
            name, number = f"{name} ({bar_range(each.first_bar, each.last_bar)})", number + 1
        texts.append(f"{name} {'taken' if each.taken else 'not' if texts else 'not taken'}")
    return ", ".join(texts)


def _is_unwritten(bars: summary.Bars, result: Alignment) -> bool:
    """Whether bars are played more often than the score asks."""
    grid = result.score.beats
    places = grid.bar_places[grid.bar_labels[:-1] == bars.first_bar]
    return bars.times_played > np.bincount(places).max(initial=1)


def slips(rows: np.ndarray) -> list[tuple[str, str]]:
    """Lines about the missing and extra notes among PERFORMED `rows`, with the bars that have the most."""
    counts, wrong = counts_of(rows), rows[are_slips(rows)]
    ornaments = np.count_nonzero(rows["ornament"])
    bars, sizes = np.unique(wrong["bar"][wrong["passage"] >= 0], return_counts=True)
    worst = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LISTED])
    text = f"{counts['played']:,} played, {counts['missing']:,} missing, {counts['extra']:,} extra"
    where = ", ".join(f"bar {bars[at]} ({sizes[at]})" for at in worst)
    lines = [("Notes", text + f" ({ornaments:,} of those in ornaments)" * bool(ornaments))]
    return lines + [("Slips", ("most in " if len(bars) > _MOST_LISTED else "") + where)] * bool(where)


def _place(bars: summary.Bars) -> str:
    if not (bars.first_beat or bars.last_beat):
        return bar_range(bars.first_bar, bars.last_bar)
    ends = [(bars.first_bar, bars.first_beat), (bars.last_bar, bars.last_beat)]
    return " to ".join(
        dict.fromkeys(f"bar {bar} beat {beat}" if beat else f"bar {bar}" for bar, beat in ends)
    )


def _listed(items: list[str]) -> str:
    more = f", and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more
