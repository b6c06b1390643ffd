"""Fit the weights of alignment/default/confidence.py.

    python training/calibrate.py CASES... -o src/midialign/alignment/default/confidence.json

Each case is a folder with audio.*, score.mid and, where the times are known, truth.csv (midi_s,audio_s).
Renderings are cleaner than records, so each is also aligned with another song playing over it or cut
into it, as a short clip, and against a single part of its score. Wrong files come
from the same folder of cases.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import midialign
from midialign.alignment.default import Constraints, Settings
from midialign.alignment.default.aligner import follow
from midialign.alignment.default.confidence import chance
from midialign.alignment.default.confidence_features import NEAR_SECONDS, clues_of
from midialign.alignment.default.likelihoods import Evidence
from midialign.audio.decode import Recording, decode
from midialign.features.activations import RATE, analyse
from midialign.features.grid import FRAME_SECONDS, OVERSAMPLING

ONSETS_A_PAIR, RIVALS, RIDGE = 300, 12, 2e-4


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


def example(heard, score, rng, *, right=None, truth=None, parts=None):
    """Clues and labels for some onsets of one pair. A label that is not known is NaN.

    `right` says, for each frame of the recording, whether it plays this score. None means nowhere.
    """
    evidence = Evidence.of(heard, Settings())
    outline, refined = follow(evidence, score, Settings(), Constraints(parts=parts))
    if not refined:
        return None
    clues = clues_of(refined, evidence, outline)
    rows = np.sort(rng.choice(len(clues.shares), min(len(clues.shares), ONSETS_A_PAIR), p=clues.shares))
    times = np.hstack([[each.passage.midi_times, each.passage.audio_times] for each in refined])[:, rows]
    music, timing = np.zeros(len(rows)), np.full(len(rows), np.nan)
    if right is not None:
        music[:] = right.take((times[1] / FRAME_SECONDS).astype(int), mode="clip")
    if truth is not None:
        timing, distances = precision(*times, truth)
        timing[music == 0] = np.nan
        music[(distances > 1) & (music == 1)] = np.nan  # perhaps the same music, from another place
    return {"music": (clues.music[rows], music), "timing": (clues.timing[rows], timing)}


def profile(score):
    counts = np.bincount(score.notes["pitch"][~score.notes["drum"]] % 12, minlength=12) + 1e-3
    return counts / np.linalg.norm(counts)


def recomposed(score, rng):
    """Another piece with the same rhythm, drums, tempo and scale: its harmony wanders along the scale."""
    notes, scale = score.notes.copy(), np.sort(np.argsort(profile(score))[-7:])
    ladder = (12 * np.arange(11)[:, None] + scale).ravel()
    steps = rng.choice([-3, -2, -1, 1, 2, 3], int(score.duration) + 1)[(notes["start"] / 1.5).astype(int)]
    moved = ladder.take(np.searchsorted(ladder, notes["pitch"]) + steps, mode="clip")
    notes["pitch"] = np.where(notes["drum"], notes["pitch"], moved)
    return replace(score, notes=notes)


def frames_of(heard, frames):
    ticks = (OVERSAMPLING * frames[:, None] + np.arange(OVERSAMPLING)).ravel()
    return replace(heard, tones=heard.tones.take(frames, axis=1), onsets=heard.onsets.take(ticks, axis=1))


def spliced(heard, other, keep):
    other = frames_of(other, np.arange(len(keep)) % other.tones.shape[1])
    onsets = np.where(np.repeat(keep, OVERSAMPLING), heard.onsets, other.onsets)
    return replace(heard, tones=np.where(keep, heard.tones, other.tones), onsets=onsets)


def variants(sound, heard, score, truth, other, rivals, rng):
    """The arguments of `example` for one case. `other` is another case's sound and activations."""
    count, alike = heard.tones.shape[1], max(rivals[1:], key=lambda rival: profile(rival) @ profile(score))
    right = {"right": np.ones(count, bool), "truth": truth}
    yield "right", heard, score, right
    if rng.random() < 0.5 or score.notes["drum"].mean() > 0.8:
        yield "wrong", heard, alike, {}
    else:
        yield "wrong, same style", heard, recomposed(score, rng), {}

    length = min(count, int(rng.uniform(8, 35) / FRAME_SECONDS))
    first = rng.integers(count - length + 1)
    clip = frames_of(heard, first + np.arange(length))
    yield "right, clip", clip, score, {"right": np.ones(length, bool)}
    yield "wrong, clip", clip, alike, {}
    yield "wrong, clip", clip, rivals[0], {}

    turns = np.cumsum(rng.uniform(4, 14, 500)) / FRAME_SECONDS
    keep = (rng.random(501) < rng.choice([0.2, 0.7]))[np.searchsorted(turns, np.arange(count))]
    yield "spliced", spliced(heard, other[1], keep), score, {**right, "right": keep}

    if rng.random() < 0.6:
        noise = np.resize(other[0], len(sound)) * sound.std() / other[0].std() * rng.uniform(0.7, 2)
        muddy = analyse(Recording("", (sound + noise).astype("f4"), RATE))
        yield "right, muddy", muddy, score, right
        if rng.random() < 0.4:
            yield "wrong, muddy", muddy, rivals[0], {}
    else:
        part = int(rng.choice(score.notes["part"]))
        starts = score.notes["start"][score.notes["part"] == part]
        if truth is not None and np.isin(starts.round(3), truth[:, 0].round(3)).mean() > 0.8:  # it was played
            yield "right, one part", heard, score, {**right, "parts": (part,)}
        yield "wrong, one part", heard, alike, {"parts": (int(rng.choice(alike.notes["part"])),)}


def examples(cases, rng):
    """(case, kind, example) for right pairs and wrong ones."""

    def hear(case):
        recording = decode(next(case.glob("audio.*")), RATE)
        return recording.samples, analyse(recording)

    scores, other = [midialign.read_midi(case / "score.mid") for case in cases], hear(cases[-1])
    for index, (case, score) in enumerate(zip(cases, scores, strict=True)):
        (sound, heard), truth = hear(case), None
        if (case / "truth.csv").exists():
            truth = np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1, ndmin=2)
        strangers = [each for each in scores if each is not score and each is not scores[index - 1]]
        rivals = [strangers[at] for at in rng.permutation(len(strangers))[:RIVALS]]
        for kind, activations, paired, options in variants(sound, heard, score, truth, other, rivals, rng):
            if found := example(activations, paired, rng, **options):
                yield case, kind, found
        other = sound, heard


def fit(pairs):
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
        return value + RIDGE * model[:-1] @ model[:-1], np.r_[
            misses @ clues + 2 * RIDGE * model[:-1], misses.sum()
        ]

    model = minimize(loss, np.zeros(clues.shape[1] + 1), jac=True, method="L-BFGS-B").x
    return np.r_[model[:-1] / scale, model[-1] - model[:-1] @ (centre / scale)].round(5).tolist()


def weights_of(found):
    """Each model answers its question only where the one before it says yes."""
    wrong = [each["music"] for kind, each in found if kind.startswith("wrong")]
    right = [each["music"] for kind, each in found if not kind.startswith("wrong")]
    played = [(clues, np.where(labels == 1, 1, np.nan)) for clues, labels in right]
    timed = [each["timing"] for _, each in found]
    return {"piece": fit(wrong + played), "passage": fit(right), "timing": fit(timed)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    groups = [[path.parent for path in sorted(root.glob("*/score.mid"))] for root in args.cases]
    found = [(kind, each) for group in groups for _, kind, each in examples(group, np.random.default_rng(0))]
    args.out.write_text(json.dumps(weights_of(found), indent=1) + "\n")
