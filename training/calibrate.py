"""Fit the weights of alignment/default/confidence.py.

    python training/calibrate.py CASES... -o src/midialign/alignment/default/confidence.json

Each case is a folder with audio.*, score.mid and, where the times are known, truth.csv (midi_s,audio_s).
Renderings are cleaner than records, so each is also aligned with another song playing over it, and
against a single part of its score.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import midialign
from midialign.alignment.default import Settings, Steering
from midialign.alignment.default.aligner import follow
from midialign.alignment.default.clues import NEAR_SECONDS, clues_of
from midialign.alignment.default.confidence import chance
from midialign.alignment.default.evidence import Evidence
from midialign.audio.decode import Recording, decode
from midialign.features.activations import RATE, analyse

ONSETS_A_PAIR, RIVALS = 300, 12


def precision(midi_times, audio_times, truth):
    """For each onset, the share of its true notes that are near, and its distance from the nearest."""
    shares, distances = np.full(len(midi_times), np.nan), np.zeros(len(midi_times))
    for index, (midi_time, audio_time) in enumerate(zip(midi_times, audio_times, strict=True)):
        errors = np.abs(truth[np.abs(truth[:, 0] - midi_time) < 0.012, 1] - audio_time)
        if len(errors):
            shares[index], distances[index] = (
                np.mean(errors[errors < errors.min() + 1] <= NEAR_SECONDS),
                errors.min(),
            )
    return shares, distances


def example(evidence, score, parts, right, truth, rng):
    """Clues and labels for some onsets of one pair. A label that is not known is NaN."""
    outline, refined = follow(evidence, score, Settings(), Steering(parts=parts))
    if not refined:
        return None
    clues = clues_of(refined, evidence, outline)
    rows = np.sort(rng.permutation(len(clues.music))[:ONSETS_A_PAIR])
    music, timing = np.full(len(rows), float(right)), np.full(len(rows), np.nan)
    if right and truth is not None:
        times = np.hstack([[each.passage.midi_times, each.passage.audio_times] for each in refined])
        timing, distances = precision(*times[:, rows], truth)
        music[distances > 1] = np.nan  # perhaps the same music, from another place in the score
    return {"music": (clues.music[rows], music), "timing": (clues.timing[rows], timing)}


def profile(score):
    counts = np.bincount(score.notes["pitch"][~score.notes["drum"]] % 12, minlength=12) + 1e-3
    return counts / np.linalg.norm(counts)


def examples(cases, rng):
    """(case, kind, example) for right pairs and wrong ones."""
    scores, other_sound = [midialign.read_midi(case / "score.mid") for case in cases], np.ones(1, "f4")
    for case, score in zip(cases, scores, strict=True):
        sound, truth = decode(next(case.glob("audio.*")), RATE), None
        if (case / "truth.csv").exists():
            truth = np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1, ndmin=2)
        others = [other for other in scores if Path(other.name).parent.name != case.name]
        rivals = [others[index] for index in rng.permutation(len(others))[:RIVALS]]
        alike = max(rivals[1:], key=lambda rival: profile(rival) @ profile(score))
        noise = np.resize(other_sound, len(sound.samples)) * sound.samples.std() * rng.uniform(0.7, 2)
        clean = Evidence.of(analyse(sound), Settings())
        muddy = Evidence.of(analyse(Recording("", sound.samples + noise, RATE)), Settings())
        other_sound = sound.samples / (sound.samples.std() + 1e-9)

        def one_part(of):
            return (int(rng.choice(of.notes["part"])),)

        for kind, evidence, paired, parts in [
            ("right", clean, score, None),
            ("wrong", clean, alike, None),
            *[
                [("right, muddy", muddy, score, None), ("wrong, muddy", muddy, rivals[0], None)],
                [("right, muddy", muddy, score, None), ("wrong", clean, rivals[0], None)],
                [
                    ("right, one part", clean, score, one_part(score)),
                    ("wrong, one part", clean, alike, one_part(alike)),
                ],
            ][rng.integers(3)],
        ]:
            if kind == "right, one part" and truth is not None:
                starts = score.notes["start"][score.notes["part"] == parts[0]]
                if np.isin(starts.round(3), truth[:, 0].round(3)).mean() < 0.8:  # that part was not played
                    continue
            if found := example(evidence, paired, parts, paired is score, truth, rng):
                yield case, kind, found


def fit(pairs, ridge):
    """Logistic regression in which each pair weighs the same, however long it is."""
    clues, labels = (np.concatenate(column) for column in zip(*pairs, strict=True))
    weights = np.concatenate([np.full(len(each), 1 / max(len(each), 50)) for _, each in pairs])
    known = ~np.isnan(labels)
    clues, labels, weights = clues[known], labels[known], weights[known] / weights[known].sum()
    centre, scale = clues.mean(axis=0), clues.std(axis=0) + 1e-9
    clues = (clues - centre) / scale

    def loss(model):
        chances = chance(clues, model).clip(1e-9, 1 - 1e-9)
        misses = weights * (chances - labels)
        value = -weights @ (labels * np.log(chances) + (1 - labels) * np.log(1 - chances))
        return value + ridge * model[:-1] @ model[:-1], np.r_[
            misses @ clues + 2 * ridge * model[:-1], misses.sum()
        ]

    model = minimize(loss, np.zeros(clues.shape[1] + 1), jac=True, method="L-BFGS-B").x
    return np.r_[model[:-1] / scale, model[-1] - model[:-1] @ (centre / scale)].round(5).tolist()


def weights_of(found):
    return {
        name: fit([each[name] for each in found], ridge)
        for name, ridge in [("music", 3e-4), ("timing", 3e-4)]
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    folders = [path.parent for root in args.cases for path in sorted(root.rglob("score.mid"))]
    found = [each for _, _, each in examples(folders, np.random.default_rng(0))]
    args.out.write_text(json.dumps(weights_of(found), indent=1) + "\n")
