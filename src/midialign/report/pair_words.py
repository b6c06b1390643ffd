"""Two recordings' relation in plain words."""

import numpy as np

from midialign.report.words import interval, span
from midialign.timeline.pairing import Pairing

MEANINGS = {
    "match": "the two play the same music",
    "unsure": "this may be the same music; listen before you rely on it",
    "no-match": "the two do not seem to play the same music",
}


def findings(pair: Pairing) -> list[tuple[str, str]]:
    """(label, text) for each thing worth saying."""
    lines = [
        ("Verdict", f"{pair.verdict}: {MEANINGS[pair.verdict]}"),
        ("Confidence", f"{pair.confidence:.2f}"),
    ]
    if pair.verdict != "no-match":
        lines += [("Copy", _copy(pair))] if pair.is_copy else [("Key", _key(pair)), ("Tempo", _tempo(pair))]
        lines.append(
            ("Coverage", f"{pair.coverages[0]:.0%} of the first, {pair.coverages[1]:.0%} of the second")
        )
        passages = [
            f"{span(each.start, each.stop)} at {span(*each.second_times[[0, -1]])}" for each in pair.segments
        ]
        lines.append(("Passages", ", ".join(passages) * (len(passages) > 1)))
        for side, label in enumerate(("Only first", "Only second")):
            lines.append((label, ", ".join(span(*each) for each in pair.unmatched(side))))
    lines += [("Damage", f"{each.name}: {fault}") for each in pair.origins for fault in each.damage]
    return [(label, text) for label, text in lines if text]


def _copy(pair: Pairing) -> str:
    if pair.offset is None or pair.speed is None:
        return "they are edits of the same recording"
    return f"they are the same recording: offset {pair.offset:+.4f} s, speed {pair.speed:.6f}"


def _key(pair: Pairing) -> str:
    key, cents = pair.transposition, round(pair.tuning_cents)
    tuning = f", and tuned {abs(cents)} cents {'higher' if cents > 0 else 'lower'}" * (abs(cents) >= 3)
    return f"the second is {interval(key, 'the first') if key else 'in the key of the first'}{tuning}"


def _tempo(pair: Pairing) -> str:
    lengths = np.sum(
        [(np.ptp(each.first_times), np.ptp(each.second_times)) for each in pair.segments], axis=0
    )
    change = round(100 * (lengths[0] / lengths[1] - 1))
    return (
        f"the second is {abs(change)}% {'faster' if change > 0 else 'slower'}"
        if change
        else "the same on the whole"
    )
