"""Fit the weights of alignment/default/confidence.py, and write them into the model's manifest.

    python training/calibrate.py RENDERED... --real FOLDER... -o src/midialign/features/bundle/model.json

Each folder holds cases: folders with audio.*, score.mid, meta.json and, where the times are known, truth.csv
(midi_s,audio_s) or beats.csv (audio_s first). Of the real ones only every second piece is used, so that the
others can be measured. Each recording is also aligned as a clip, with another cut into it or playing over
it, and against one part of its score. Wrong scores come from the same folder, or are recomposed, or
get noise.
"""

import argparse
import json
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import midialign
from midialign.alignment.constraints import Constraints
from midialign.alignment.default import Settings
from midialign.alignment.default.confidence_features import NEAR_SECONDS, features_of
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.passes import places
from midialign.audio.decode import decode, from_array
from midialign.compiled import one_thread
from midialign.features.activations import RATE, analyse
from midialign.features.grid import FRAME_SECONDS, OVERSAMPLING

ONSETS_A_PAIR, RIVALS, RIDGE, REAL_ROUNDS = 200, 8, 3e-4, 4
SLIP_SECONDS = (0.2, 1.0)  # an onset this far off is in the wrong place; further, it may be the same music


def errors_of(case, score, place):
    """For each onset of a place, the seconds by which it misses the truth, or NaN."""
    segments = [each.with_confidences(np.ones(len(each.times))) for each in place.refined]
    errors = []
    for refined, segment in zip(place.refined, segments, strict=True):
        segment = place.swing.undone(segment) if place.swing else segment
        if (case / "truth.csv").exists():
            written, played = np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1, ndmin=2).T
            misses = np.abs(segment.to_second(written) - played)
        elif (case / "beats.csv").exists():
            played = np.genfromtxt(case / "beats.csv", delimiter=",", skip_header=1)[:, 0]
            quarters = np.arange(0, score.beats.quarters[-1], 1 / score.beats.denominators.max().clip(4) * 4)
            beats = segment.to_second(np.interp(quarters, score.beats.quarters, score.beats.times))
            misses = np.abs(beats - played[:, None]).min(axis=1)
        else:
            played, misses = np.zeros(1), np.full(1, np.nan)
        distances = np.abs(refined.times[:, None] - played)
        errors.append(np.where(distances.min(axis=1) < 1, misses[distances.argmin(axis=1)], np.nan))
    return np.concatenate(errors)


def example(heard, score, rng, *, right=None, case=None, parts=None):
    """Features and labels of some onsets of one pair, for each model. A label that is not known is NaN.

    `right` says, for each frame of the recording, whether it plays this score. None means nowhere.
    """
    likelihoods = Likelihoods.of(heard, Settings())
    place = next(places(likelihoods, score, Settings(), Constraints(parts=parts)))
    if not (features := features_of(place.refined, likelihoods, place.path)):
        return None
    rows = np.sort(rng.choice(len(features.shares), ONSETS_A_PAIR, p=features.shares))
    times = np.concatenate([each.times for each in place.refined])[rows]
    errors = errors_of(case, score, place)[rows] if case else np.full(len(rows), np.nan)
    unknown = np.full(len(rows), np.nan)
    if right is None:
        labels = {"piece": np.zeros(len(rows)), "passage": unknown, "timing": unknown}
    else:
        there = right.take((times / FRAME_SECONDS).astype(int), mode="clip")
        passage = np.where(there & (errors > SLIP_SECONDS[1]), np.nan, there & ~(errors > SLIP_SECONDS[0]))
        timing = np.where(there & (errors <= SLIP_SECONDS[0]), errors <= NEAR_SECONDS, np.nan)
        labels = {"piece": np.where(there, 1, np.nan), "passage": passage, "timing": timing}
    named = {"piece": features.music, "passage": features.music, "timing": features.timing}
    return {
        model: ({name: each[rows].astype("f4") for name, each in named[model].items()}, labels[model])
        for model in labels
    }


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


def with_other_tune(score, rng):
    """Another piece on the same chords and bass, with one in three of those changed too."""
    notes, other = score.notes.copy(), recomposed(score, rng).notes
    changed = (rng.random(int(score.duration) + 1) < 0.5)[(notes["start"] / 1.5).astype(int)]
    changed |= notes["pitch"] > np.quantile(notes["pitch"], 0.7)
    notes["pitch"] = np.where(changed, other["pitch"], notes["pitch"])
    return replace(score, notes=notes)


def noise(rng):
    """Some seconds of hiss or rumble, steady or in bursts."""
    size = int(rng.uniform(5, 40) * RATE)
    slope = np.arange(10, size // 2 + 11) ** -rng.uniform(0, 1)
    levels = np.exp(rng.normal(0, rng.choice([0, 0.5, 2]), size // rng.integers(500, 8000)))
    levels = np.interp(np.linspace(0, len(levels), size), np.arange(len(levels)), levels)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * slope, size) * levels


def spliced(heard, other, keep):
    frames = np.arange(len(keep)) % other.tones.shape[1]
    onset_frames = (OVERSAMPLING * frames[:, None] + np.arange(OVERSAMPLING)).ravel()
    onsets = np.where(np.repeat(keep, OVERSAMPLING), heard.onsets, other.onsets[:, onset_frames])
    return replace(heard, tones=np.where(keep, heard.tones, other.tones[:, frames]), onsets=onsets)


def variants(case, sound, heard, score, other, rivals, rng):
    """The arguments of `example` for one case. `other` is another case's sound and activations."""
    count, alike = heard.tones.shape[1], max(rivals, key=lambda rival: profile(rival) @ profile(score))
    right, has_pitch = {"right": np.ones(count, bool), "case": case}, score.notes["drum"].mean() < 0.8
    yield "right", heard, score, right
    yield "wrong", heard, alike if rng.random() < 0.5 else rivals[0], {}
    if has_pitch:
        yield "wrong, same style", heard, rng.choice([recomposed, with_other_tune])(score, rng), {}

    length = min(count, int(rng.uniform(9, 32) / FRAME_SECONDS))
    first = rng.integers(count - length + 1)
    clip = heard.between(first, first + length)
    yield "right, clip", clip, score, {"right": np.ones(length, bool)}
    yield "wrong, clip", clip, rivals[-1], {}

    if rng.random() < 0.2:
        yield "wrong, noise", analyse(from_array(noise(rng), RATE, RATE)), score, {}

    turns = np.cumsum(rng.uniform(6, 25, 500)) / FRAME_SECONDS
    keep = (rng.random(501) < 0.7)[np.searchsorted(turns, np.arange(count))]
    if keep.mean() > 0.4:
        yield "spliced", spliced(heard, other[1], keep), score, {**right, "right": keep}

    if rng.random() < 0.4:
        song = np.resize(other[0], len(sound)) * sound.std() / other[0].std() * rng.uniform(0.5, 1.2)
        yield "right, muddy", analyse(from_array(sound + song, RATE, RATE)), score, right
    elif rng.random() < 0.5:
        part = int(rng.choice(score.notes["part"]))
        if part not in midialign.align(heard, score).absent_parts:
            yield "right, one part", heard, score, {**right, "parts": (part,)}
        yield "wrong, one part", heard, alike, {"parts": (int(rng.choice(alike.notes["part"])),)}


def piece_of(case):
    return json.loads((case / "meta.json").read_text()).get("piece", re.sub(r"__\d$", "", case.name))


@one_thread()
def examples(cases, rounds, seed):
    """(case, kind, example) for right pairs and wrong ones."""

    def hear(case):
        recording = decode(next(case.glob("audio.*")), RATE)
        return recording.samples, analyse(recording)

    rng, found = np.random.default_rng(seed), []
    scores, pieces = [midialign.read_midi(case / "score.mid") for case in cases], list(map(piece_of, cases))
    for case, score, piece in zip(cases, scores, pieces, strict=True):
        strangers = [index for index, each in enumerate(pieces) if each != piece]
        (sound, heard), other = hear(case), hear(cases[rng.choice(strangers)])
        for _ in range(rounds):
            rivals = [scores[at] for at in rng.permutation(strangers)[:RIVALS]]
            for kind, activations, paired, options in variants(case, sound, heard, score, other, rivals, rng):
                if each := example(activations, paired, rng, **options):
                    found.append((case, kind, each))
    return found


def fit(pairs):
    """Logistic regression. Each pair gives the same number of onsets, however long it is."""
    names = list(pairs[0][0])
    features = np.vstack([np.stack([named[name] for name in names], axis=1) for named, _ in pairs])
    labels = np.concatenate([each for _, each in pairs])
    features, labels = features[~np.isnan(labels)].astype(float), labels[~np.isnan(labels)]
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-9
    features = np.c_[(features - centre) / scale, np.ones(len(labels))]
    ridge = np.r_[np.full(len(names), RIDGE), 0]

    def loss(weights):
        logits = features @ weights
        value = np.mean(np.logaddexp(0, logits) - labels * logits) + ridge @ weights**2
        return value, (expit(logits) - labels) @ features / len(labels) + 2 * ridge * weights

    *weights, bias = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x
    values = np.r_[weights / scale, bias - weights @ (centre / scale)].round(5).tolist()
    return dict(zip([*names, "bias"], values, strict=True))


def cases_in(folders, half):
    """Folders joined with + are one group, whose scores are each other's wrong ones."""
    cases = []
    for folder in folders.split("+"):
        found = [path.parent for path in sorted(Path(folder).rglob("score.mid"))]
        pieces = list(dict.fromkeys(map(piece_of, found)))[:: 1 + half]
        cases += [case for case in found if piece_of(case) in pieces]
    return cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rendered", nargs="*")
    parser.add_argument("--real", nargs="*", default=[])
    parser.add_argument("--examples", type=Path, help="keep the examples in this file, or take them from it")
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    if args.examples and args.examples.exists():
        found = pickle.loads(args.examples.read_bytes())
    else:
        groups = [(cases_in(each, True), REAL_ROUNDS) for each in args.real]
        groups += [(cases_in(each, False), 1) for each in args.rendered]
        with ProcessPoolExecutor() as pool:
            found = [
                row
                for rows in pool.map(examples, *zip(*groups, strict=True), range(len(groups)))
                for row in rows
            ]
        if args.examples:
            args.examples.write_bytes(pickle.dumps(found))
    calibration = {model: fit([each[model] for _, _, each in found]) for model in found[0][2]}
    manifest = json.loads(args.out.read_text()) | {"calibration": calibration}
    args.out.write_text(json.dumps(manifest, indent=1) + "\n")
