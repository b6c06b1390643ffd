"""How well `sync` and `warp` do on real recordings.

    python benchmarks/recordings.py CASES...

A case is a folder with audio.*, score.mid and meta.json, whose `piece` is the same for recordings of one
work. Those are held against the route through their score. Each recording is also paired with its two
neighbours in length among the other pieces, and warped onto its score and aligned again.
"""

import json
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

import midialign
from midialign.audio.decode import decode
from midialign.features.grid import RATE


def through_the_score(one, other, pair):
    """The distances between `pair` and two results for one score, at the notes that both are sure of."""
    sure = [each.notes[each.notes["confidence"] > 0.5] for each in (one, other)]
    shared = sure[0][np.isin(sure[0]["note"], sure[1]["note"])]
    routes = [other.to_audio(shared["midi_start"], occurrence=at) for at in (0, -1)]
    synced = [pair.to_second(shared["start"], occurrence=at) for at in (0, -1)]
    misses = np.fmin.reduce([np.abs(a - b) for a in routes for b in synced], initial=0.5)
    # A clip is only in one playing.
    return misses[~np.isnan(synced[0])] if pair.coverages[0] < 0.5 else misses


def warped_again(recording, score, result):
    """How far the warped recording's notes are from the score's, and its tuning from its own."""
    with tempfile.TemporaryDirectory() as folder:
        midialign.warp(recording.origin.audio, score, path := Path(folder, "warped.wav"))
        again = midialign.align(path, score)
    misses = np.abs(again.notes["start"] - again.notes["midi_start"]).clip(max=0.5)
    cents = [100 * each.transposition + each.tuning_cents for each in (again, result)]
    return 1000 * misses.mean(), abs(cents[0] - cents[1])


if __name__ == "__main__":
    cases = [path.parent for each in sys.argv[1:] for path in sorted(Path(each).rglob("score.mid"))]
    pieces = [json.loads((case / "meta.json").read_text()).get("piece", case.name) for case in cases]
    recordings = [decode(next(case.glob("audio.*")), RATE) for case in cases]
    for first, second in combinations(range(len(cases)), 2):
        if pieces[first] == pieces[second] and recordings[first].duration != recordings[second].duration:
            results = [midialign.align(recordings[at], cases[first] / "score.mid") for at in (first, second)]
            pair = midialign.sync(recordings[first], recordings[second])
            if len(misses := through_the_score(*results, pair)) > 20:
                print(
                    f"{cases[first].name} and {cases[second].name}: {pair.verdict}, {pair.confidence:.2f};"
                    f" median {1000 * np.median(misses):.0f} ms, {np.mean(misses < 0.05):.0%} within 50 ms"
                )

    order = np.argsort([each.duration for each in recordings])
    wrong = [
        (a, b) for step in (1, 2) for a, b in zip(order, order[step:], strict=False) if pieces[a] != pieces[b]
    ]
    verdicts = [midialign.sync(recordings[a], recordings[b]).verdict for a, b in wrong]
    print("wrong pairs:", {name: verdicts.count(name) for name in ("match", "unsure", "no-match")})

    results = [
        midialign.align(each, case / "score.mid") for each, case in zip(recordings, cases, strict=True)
    ]
    warps = [
        warped_again(each, result.score, result)
        for each, result in zip(recordings, results, strict=True)
        if result.verdict == "match" and result.midi_coverage > 0.5
    ]
    milliseconds, cents = np.quantile(warps, [0.5, 0.9], axis=0).T.round(1)
    print(f"{len(warps)} warped, median and ninth decile: {milliseconds} ms, {cents} cents")
