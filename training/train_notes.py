"""Train the networks of performance/networks.py on shards that render.py made, most of them of pianos.

    python training/train_notes.py SHARDS VALIDATION_SHARDS src/midialign/features/bundle/notes.npz

They read the first network's output, so train them again when that changes. Needs PyTorch.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from optimizing import fit
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, relu

from midialign.features.grid import ONSET_FRAME_SECONDS, OVERSAMPLING, PITCHES
from midialign.features.network import shipped_weights, transcribe
from midialign.features.spectra import BANDS, Spectra
from midialign.performance.networks import ONSET_REACH, RESIDUAL_LAYERS, outputs
from midialign.performance.patches import ONSET_INPUTS, RELEASE_INPUTS, Planes
from midialign.performance.peaks import peaks_of

SHARDS_A_STEP, NOTES_A_SHARD = 12, 160
OFFSET_REACH, RELEASE_SPREAD = 5.0, 1.5  # onset frames
SPACING = 1e6  # puts each pitch on a time line of its own
STRANGERS = [-24, -19, -12, -12, -7, -2, -1, 1, 2, 7, 12, 12, 19, 24]  # semitones from a note to a false one


class Shard(NamedTuple):
    planes: Planes
    pitches: np.ndarray
    starts: np.ndarray  # in onset frames
    ends: np.ndarray
    damped: np.ndarray  # whether it ends before its key is struck again
    loudness: np.ndarray
    peaks: np.ndarray  # rows of pitch and onset frame


class Perceptron(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, 4)
        self.middle = nn.ModuleList(nn.Linear(width, width) for _ in range(RESIDUAL_LAYERS))

    def forward(self, inputs):
        hidden = relu(self.first(inputs))
        for layer in self.middle:
            hidden = hidden + relu(layer(hidden))
        with torch.autocast("cpu", enabled=False):
            return self.last(hidden.float())


def miswritten(starts, ends, pitches, rng):
    """The notes as a score and a time map would give them: a little off, with some lacking and some wrong."""
    luck = rng.random(len(starts))
    shifts = 0.015 * rng.standard_t(2, len(starts))
    lengths = (ends - starts) * np.exp(rng.normal(-0.3, 0.5, len(starts)))
    pitches = np.where(luck < 0.03, pitches + rng.choice([-2, -1, 1, 2], len(starts)), pitches)
    rows = np.c_[starts + shifts, starts + lengths, pitches]
    invented = rows[luck > 0.96]
    invented[:, 2] += rng.choice(STRANGERS, len(invented))
    rows = np.vstack([rows[(luck < 0.03) | (luck > 0.11)], invented])
    return rows[(rows[:, 2] >= 0) & (rows[:, 2] < 128)]


def load(path):
    shard, rng = np.load(path), np.random.default_rng(int(path.stem))
    spectra = Spectra(
        shard["long"].astype("f4"), shard["short"].astype("f4").reshape(-1, BANDS), shard["level"]
    )
    tones, onsets = transcribe(spectra, shipped_weights())
    notes = shard["notes"][shard["notes"][:, 2] < PITCHES]
    starts, _, _, ends, pitches, velocities, stems = notes[np.lexsort((notes[:, 0], notes[:, 4]))].T
    again = np.r_[np.where(np.diff(pitches) == 0, starts[1:], np.inf), np.inf]
    stems = np.unique(stems, return_inverse=True)[1]
    loudness = np.log(velocities) - (np.bincount(stems, np.log(velocities)) / np.bincount(stems))[stems]
    return Shard(
        Planes.of(spectra, tones, onsets, miswritten(starts, ends, pitches, rng)),
        pitches.astype(int),
        starts / ONSET_FRAME_SECONDS,
        np.minimum(ends, again) / ONSET_FRAME_SECONDS,
        ends < again - 0.03,
        loudness,
        np.c_[peaks_of(onsets)],
    )


def onset_examples(shard, rng):
    """At the first network's peaks, near played notes, and at pitches that a score might wrongly have."""
    rows = rng.integers(len(shard.starts), size=NOTES_A_SHARD)
    luck, pitches = rng.random(len(rows)), shard.pitches[rows]
    nearby = shard.pitches[np.abs(shard.starts - shard.starts[rows[0]]) < 2000]
    pitches = np.where(luck < 0.2, pitches + rng.choice(STRANGERS, len(rows)), pitches)
    pitches = np.where(luck < 0.07, rng.choice(nearby, len(rows)), pitches).clip(21, 108)
    frames = np.rint(shard.starts[rows] + rng.normal(0, np.where(luck > 0.88, 4, 1.2))).astype(int)
    is_peak = (luck > 0.2) & (luck < 0.6)
    pitches[is_peak], frames[is_peak] = shard.peaks[rng.integers(len(shard.peaks), size=is_peak.sum())].T
    true, asked = shard.starts + SPACING * shard.pitches, frames + SPACING * pitches
    nearest = np.searchsorted((true[1:] + true[:-1]) / 2, asked)
    return shard.planes.onset_inputs(pitches, frames), np.c_[true[nearest] - asked, shard.loudness[nearest]]


def release_examples(shard, rng):
    """From a note's start to a little after its end. Half are near the end."""
    rows = rng.integers(len(shard.starts), size=NOTES_A_SHARD)
    starts, ends = shard.starts[rows], shard.ends[rows]
    frames = np.where(rng.random(len(rows)) < 0.5, rng.uniform(starts, ends + 40), rng.normal(ends, 8))
    frames, starts = np.rint(np.maximum(frames, starts + 1)).astype(int), np.rint(starts).astype(int)
    distances = frames[:, None] + np.arange(OVERSAMPLING) - ends[:, None]
    bumps = np.exp(-0.5 * (distances / RELEASE_SPREAD) ** 2) * shard.damped[rows, None]
    return shard.planes.release_inputs(shard.pitches[rows], frames, starts), bumps


def forward(network, examples, shards, rng):
    chosen = [examples(shards[index], rng) for index in rng.integers(len(shards), size=SHARDS_A_STEP)]
    inputs, targets = (torch.from_numpy(np.vstack(each)).float() for each in zip(*chosen, strict=True))
    with torch.autocast("cpu"):
        return network(inputs), targets


def onset_losses(network, shards, rng):
    out, targets = forward(network, onset_examples, shards, rng)
    (logits, offsets, log_errors, loudness), (distances, true_loudness) = out.T, targets.T
    is_near, is_there = distances.abs() < OFFSET_REACH, distances.abs() < ONSET_REACH
    log_errors = log_errors.clamp(-2.5, 2)
    timing = (offsets - distances).abs() / log_errors.exp() + log_errors
    return torch.stack(
        [
            binary_cross_entropy_with_logits(logits, is_there.float()),
            0.1 * timing[is_near].mean(),
            0.7 * (loudness - true_loudness).abs()[is_there].mean(),
        ]
    )


def release_losses(network, shards, rng):
    return binary_cross_entropy_with_logits(*forward(network, release_examples, shards, rng))[None]


def rounded(values):
    """To eight significant bits, as many as training computed with, which makes the file smaller."""
    return ((values.astype("f2").view("u2") + 4) & 0xFFF8).view("f2")


NETWORKS = {
    "onset": (ONSET_INPUTS, 208, onset_losses, onset_examples),
    "release": (RELEASE_INPUTS, 80, release_losses, release_examples),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shards", "validation", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, nargs=2, default=(48000, 16000), help="of each network")
    args, kept = parser.parse_args(), {}
    torch.manual_seed(0)
    training, validation = (
        [load(path) for path in sorted(each.glob("*.npz"))] for each in (args.shards, args.validation)
    )
    for (name, (size, width, losses, examples)), steps in zip(NETWORKS.items(), args.steps, strict=True):
        network = Perceptron(size, width)
        weights = fit(network, losses, training, validation, steps, args.out)
        weights = {f"{name}.{part}": values for part, values in weights.items()}
        inputs = examples(validation[0], np.random.default_rng(0))[0]
        expected = network(torch.from_numpy(inputs)).detach().numpy().T
        np.testing.assert_allclose(outputs(name, np.asarray, inputs, weights=weights), expected, atol=1e-2)
        kept |= {part: rounded(values) for part, values in weights.items()}
    np.savez_compressed(args.out, **kept)
