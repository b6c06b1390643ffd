"""Whether the default aligner's confidence can be believed.

    python benchmarks/confidence.py CASES... [--plot OUT.png]

Each argument is a folder of cases, or several joined by +. A case has audio.*, score.mid and perhaps
truth.csv. Each recording also meets two wrong files of its group: the nearest in length, and the one
whose chords are most alike in any key.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

import midialign
from midialign.alignment import default
from midialign.audio.decode import decode
from midialign.features.activations import RATE, analyse


def area(high, low):
    return mannwhitneyu(high, low).statistic / len(high) / len(low)


def harmony(score):
    """How often each pitch class follows each, from one half bar to the next."""
    notes = score.notes[~score.notes["drum"]]
    halves = np.searchsorted(score.beats.times[::2], notes["start"] + 0.03)
    chroma = np.zeros((len(score.beats.times), 12))
    np.add.at(chroma, (halves, notes["pitch"] % 12), 1)
    chroma = np.sqrt(chroma) - np.sqrt(chroma).mean(axis=1, keepdims=True)
    moves = chroma[:-1].T @ chroma[1:]
    return moves / (np.linalg.norm(moves) + 1e-9)


def placed_notes(result, case):
    """The error and the confidence of each true onset that is placed."""
    midi, audio = np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1, ndmin=2).T
    errors, confidences = np.full(len(midi), np.inf), np.zeros(len(midi))
    for segment in result.segments:
        off = np.abs(segment.to_audio(midi) - audio)
        better = (segment.plays(midi) | segment.plays(midi + 1e-4)) & (off < errors)
        errors[better], confidences[better] = off[better], segment.confidence_at(midi[better])
    return np.stack([errors, confidences])[:, np.isfinite(errors)]


def study(name, cases):
    scores = [midialign.read_midi(case / "score.mid") for case in cases]
    harmonies, results, notes, gaps = [harmony(score) for score in scores], [], [np.zeros((2, 0))], []
    for index, case in enumerate(cases):
        others = [at for at, other in enumerate(cases) if other.name != case.name]
        turned = np.array([np.roll(harmonies[index], (key, key), (0, 1)) for key in range(12)])
        nearest = min(
            others, key=lambda at, own=scores[index].duration: abs(np.log(scores[at].duration / own))
        )
        alike = max(others, key=lambda at, turned=turned: (turned * harmonies[at]).sum(axis=(1, 2)).max())
        heard = analyse(decode(next(case.glob("audio.*")), RATE))
        results.append([default.align(heard, scores[at]) for at in (index, nearest, alike)])
        if (case / "truth.csv").exists():
            notes.append(placed_notes(results[-1][0], case))
            gaps.append(results[-1][0].confidence - np.mean(notes[-1][0] <= 0.05) if notes[-1].size else 0)

    print(f"{name}: {len(cases)} cases")
    confidences = np.array([[result.confidence for result in row] for row in results])
    for column, kind in enumerate(["right", "nearest length", "alike chords"]):
        verdicts = dict(Counter(row[column].verdict for row in results))
        ranking = f", area {area(confidences[:, 0], confidences[:, column]):.4f}" if column else ""
        print(f"  {kind}: mean confidence {confidences[:, column].mean():.3f}, {verdicts}{ranking}")
        for case, row in zip(cases, results, strict=True):
            if (result := row[column]).verdict == ("match" if column else "no-match"):
                print(f"    {case.name} against {Path(result.score.name).parent.name}: {result.verdict}")
    errors, chances = np.hstack(notes)
    if (errors > 0.1).any():
        print(f"  confidence is off by {np.abs(gaps).mean():.3f} on average")
        print(f"  area for the {np.mean(errors > 0.1):.2%} of notes over 100 ms off: ", end="")
        print(f"{area(chances[errors <= 0.1], chances[errors > 0.1]):.3f}", flush=True)
    return errors, chances


def plot(notes, path):
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for name, (errors, chances) in notes.items():
        bins = np.digitize(chances, [0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.97])
        full = [each for each in range(8) if np.sum(bins == each) >= 30]
        if full:
            shares = [np.mean(errors[bins == each] <= 0.05) for each in full]
            axes.plot([chances[bins == each].mean() for each in full], shares, "o-", label=name)
    axes.set(xlabel="confidence of a note", ylabel="share within 50 ms")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+")
    parser.add_argument("--plot")
    args = parser.parse_args()
    measured = {}
    for group in args.groups:
        roots = [Path(root) for root in group.split("+")]
        label = " + ".join(root.name for root in roots)
        measured[label] = study(
            label, [path.parent for root in roots for path in sorted(root.glob("*/score.mid"))]
        )
    if args.plot:
        plot(measured, args.plot)
