"""Train the network of features/network.py on the shards that render.py made.

    python training/train.py SHARDS VALIDATION_SHARDS src/midialign/features/bundle/weights.npz --steps 15000

It prints the losses of tones, onsets and drums on both sets, and fails if NumPy's inference differs from
PyTorch's. Needs PyTorch, which the product does not.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from optimizing import fit
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, relu

from midialign.features.grid import (
    ANY_ONSET,
    FRAME_SECONDS,
    ONSET_BINS,
    ONSET_FRAME_SECONDS,
    OVERSAMPLING,
    PITCHES,
)
from midialign.features.inputs import FRAME_INPUTS, PITCH_INPUTS, inputs_of
from midialign.features.network import CONTEXT, DRUM_OUTPUTS, TAPS, transcribe
from midialign.features.spectra import Spectra

SPAN, SPANS_A_STEP = 28, 12
FRAME_WIDTH, PITCH_WIDTHS = 96, {"pitch_in": 32, "pitch_near": 24, "pitch_far": 24}
ONSET_SPREAD_FRAMES = 0.7
LOSS_WEIGHTS = torch.tensor([1.0, 8.0, 1.2])  # of tones, onsets and drums


class Unfold(torch.autograd.Function):
    """`_unfolded` of features/network.py, on (spans, places, units). Autograd's own slices are slow."""

    @staticmethod
    def forward(context, hidden, taps):
        margin, size = int(taps[:, 0].max()) * PITCHES, hidden.shape[1]
        context.shape, context.slices = (
            hidden.shape,
            [
                (slice(None), slice(margin + shift, size - margin + shift), slice(first, first + units))
                for frames, semitones, first, units in taps.tolist()
                for shift in [frames * PITCHES + semitones]
            ],
        )
        return torch.cat([hidden[each] for each in context.slices], dim=-1)

    @staticmethod
    def backward(context, gradient):
        total = gradient.new_zeros(context.shape)
        parts = gradient.split([each[2].stop - each[2].start for each in context.slices], dim=-1)
        for each, part in zip(context.slices, parts, strict=True):
            total[each] += part
        return total, None


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        width = PITCH_WIDTHS["pitch_in"]
        self.frame_in = nn.Linear(FRAME_INPUTS, FRAME_WIDTH)
        self.frame_time = nn.Linear(FRAME_WIDTH, 3 * FRAME_WIDTH)
        self.frame_out = nn.Linear(FRAME_WIDTH, DRUM_OUTPUTS + 1 + OVERSAMPLING + width)
        self.pitch_in = nn.Linear(PITCH_INPUTS, width, bias=False)
        self.register = nn.Parameter(torch.zeros(width, PITCHES))
        for name, taps in TAPS.items():
            self.add_module(name, nn.Linear(int(taps[:, 3].sum()), PITCH_WIDTHS[name], bias=False))
            self.register_parameter(
                f"{name}_register", nn.Parameter(torch.zeros(PITCH_WIDTHS[name], PITCHES))
            )
        self.out = nn.ModuleDict(
            {name: nn.Linear(n, 1 + OVERSAMPLING, False) for name, n in PITCH_WIDTHS.items()}
        )
        with torch.no_grad():
            priors = [-4.0] * DRUM_OUTPUTS + [-2.5] + [-5.5] * OVERSAMPLING
            self.frame_out.bias[: len(priors)] = torch.tensor(priors)

    def forward(self, by_pitch, by_frame):
        """(spans, frames, PITCHES, 1 + OVERSAMPLING), and (spans, frames, DRUM_OUTPUTS)."""
        before, now, after = self.frame_time(relu(self.frame_in(by_frame))).chunk(3, dim=-1)
        frame = self.frame_out(relu(before[:, :-2] + now[:, 1:-1] + after[:, 2:]))
        drums, shared, context = frame.tensor_split([DRUM_OUTPUTS, DRUM_OUTPUTS + 1 + OVERSAMPLING], dim=-1)
        hidden, margin = relu(self.pitch_in(by_pitch) + self.register.T + context[:, :, None]), CONTEXT - 1
        out = (self.out["pitch_in"](hidden) + shared[:, :, None])[:, margin:-margin]
        for name, taps in TAPS.items():
            hidden = getattr(self, name)(Unfold.apply(hidden.flatten(1, 2), taps)).unflatten(1, (-1, PITCHES))
            hidden, margin = relu(hidden + getattr(self, f"{name}_register").T), margin - taps[:, 0].max()
            out = out + self.out[name](hidden)[:, margin : hidden.shape[1] - margin]
        return out, drums[:, CONTEXT - 1 : 1 - CONTEXT]


def load(path):
    """Spectra, and targets: tones (frames, PITCHES) and onsets (frames, OVERSAMPLING, ONSET_BINS)."""
    shard = np.load(path)
    frames, (start, end, bins) = len(shard["long"]), shard["notes"].T[:3]
    tones, onsets = np.zeros((frames, PITCHES), bool), np.zeros((frames * OVERSAMPLING, ONSET_BINS), "f2")
    bins = bins.astype(int)
    for first, last, at in np.c_[np.ceil(np.c_[start, end] / FRAME_SECONDS), bins][bins < PITCHES].astype(
        int
    ):
        tones[first:last, at] = 1
    near = np.rint(start / ONSET_FRAME_SECONDS).astype(int)[:, None] + np.arange(-2, 3)
    bumps = np.exp(-0.5 * ((near - start[:, None] / ONSET_FRAME_SECONDS) / ONSET_SPREAD_FRAMES) ** 2).astype(
        "f2"
    )
    for each in (bins[:, None], ANY_ONSET):
        np.maximum.at(onsets, (near, each), bumps)
    return shard["long"], shard["short"], tones, onsets.reshape(frames, OVERSAMPLING, -1)


def inputs(long, short, first):
    by_pitch, by_frame = inputs_of(long, short, first - CONTEXT, SPAN + 2 * CONTEXT)
    return by_pitch[:, 1:-1].transpose(1, 2, 0), by_frame


def losses(network, shards, rng):
    rows = []
    for _ in range(SPANS_A_STEP):
        long, short, tones, onsets = shards[rng.integers(len(shards))]
        first = rng.integers(len(long) - SPAN)
        tones, onsets = tones[first:][:SPAN].astype("f4"), onsets[first:][:SPAN].astype("f4")
        targets = np.concatenate([tones[:, None], onsets[..., :PITCHES]], axis=1).transpose(0, 2, 1)
        rows.append((*inputs(long, short, first), targets, onsets[..., PITCHES:].reshape(SPAN, -1)))
    by_pitch, by_frame, targets, drum_targets = (
        torch.from_numpy(np.array(each)) for each in zip(*rows, strict=True)
    )
    out, drums = network(by_pitch, by_frame)
    each = binary_cross_entropy_with_logits(out, targets, reduction="none").mean(dim=(0, 1, 2))
    return LOSS_WEIGHTS * torch.stack(
        [each[0], each[1:].mean(), binary_cross_entropy_with_logits(drums, drum_targets)]
    )


def check_inference(network, weights, shard):
    long, short, first = shard[0][:200].astype("f4"), shard[1][:200].astype("f4"), 60
    tones, onsets = transcribe(Spectra(long, short.reshape(200 * OVERSAMPLING, -1), np.zeros(200)), weights)
    with torch.no_grad():
        out, drums = (
            each[0].numpy() for each in network(*(torch.tensor(x[None]) for x in inputs(long, short, first)))
        )
    expected = np.concatenate(
        [out[..., 1:].transpose(0, 2, 1), drums.reshape(SPAN, OVERSAMPLING, -1)], axis=2
    )
    np.testing.assert_allclose(tones.T[first:][:SPAN], out[..., 0], atol=1e-3)
    np.testing.assert_allclose(
        onsets.T.reshape(-1, OVERSAMPLING, ONSET_BINS)[first:][:SPAN], expected, atol=1e-3
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shards", "validation", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=15000)
    args = parser.parse_args()
    torch.manual_seed(0)
    training, validation = (
        [load(path) for path in sorted(each.glob("*.npz"))] for each in (args.shards, args.validation)
    )
    network = Network()
    weights = fit(network, losses, training, validation, args.steps, args.out)
    check_inference(network, weights, validation[0])
