"""Train the network of features/network.py on the shards that render.py made.

    python training/train.py SHARDS src/midialign/features/weights.npz --steps 30000

Needs PyTorch, which the product does not.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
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
from midialign.features.network import CONTEXT, DRUM_OUTPUTS

SPAN, SPANS_A_STEP, SILENT_SHARE = 16, 32, 0.2
WEIGHT_DECAY = 0.02
FRAME_WIDTH, PITCH_WIDTH, PITCH_NARROW = 96, 32, 16
ONSET_SPREAD_FRAMES = 0.7
STRUCK_SECONDS = 1.5  # after this, a piano or guitar note is too faint to ask for
ONSET_WEIGHT, DRUM_WEIGHT = 8.0, 1.2


def across_time(hidden, layer):
    """A convolution over three frames, on axis 1."""
    before, now, after = layer(hidden).chunk(3, dim=-1)
    return relu(before[:, :-2] + now[:, 1:-1] + after[:, 2:])


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.frame_in = nn.Linear(FRAME_INPUTS, FRAME_WIDTH)
        self.frame_time = nn.Linear(FRAME_WIDTH, 3 * FRAME_WIDTH)
        self.frame_out = nn.Linear(FRAME_WIDTH, DRUM_OUTPUTS + 1 + OVERSAMPLING + PITCH_WIDTH)
        self.pitch_in = nn.Linear(PITCH_INPUTS, PITCH_WIDTH, bias=False)
        self.register = nn.Parameter(torch.zeros(PITCHES, PITCH_WIDTH))
        self.pitch_time = nn.Linear(PITCH_WIDTH, 3 * PITCH_NARROW, bias=False)
        self.pitch_out = nn.Linear(PITCH_NARROW, 1 + OVERSAMPLING, bias=False)
        self.pitch_skip = nn.Linear(PITCH_WIDTH, 1 + OVERSAMPLING, bias=False)
        with torch.no_grad():
            self.frame_out.bias[: DRUM_OUTPUTS + 1 + OVERSAMPLING] = torch.tensor(
                [-4.0] * DRUM_OUTPUTS + [-2.5] + [-5.5] * OVERSAMPLING
            )

    def forward(self, by_pitch, by_frame, spans, pitches):
        """`by_pitch` has one row for each pair of `spans` and `pitches`."""
        frame = self.frame_out(across_time(relu(self.frame_in(by_frame)), self.frame_time))
        drums, shared, context = frame.split([DRUM_OUTPUTS, 1 + OVERSAMPLING, PITCH_WIDTH], dim=-1)
        hidden = relu(self.pitch_in(by_pitch) + self.register[pitches, None] + context.index_select(0, spans))
        out = self.pitch_out(across_time(hidden, self.pitch_time)) + self.pitch_skip(hidden)[:, 1:-1]
        return out + shared.index_select(0, spans)[:, 1:-1], drums[:, 1:-1]


class Orthogonal(torch.optim.Optimizer):
    """Momentum with its singular values evened out (Muon). PyTorch's own is slow on a CPU."""

    def __init__(self, matrices, lr):
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self):
        rate = self.param_groups[0]["lr"]
        for matrix in self.param_groups[0]["params"]:
            momentum = (
                self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.05)
            )
            tall, update = len(matrix) > matrix.shape[1], matrix.grad.lerp(momentum, 0.95)
            update = (update.T if tall else update) / (update.norm() + 1e-12)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(update.T if tall else update, alpha=rate)


def load(path):
    """Spectra, and targets: tones (frames, PITCHES) and onsets (frames, OVERSAMPLING, ONSET_BINS)."""
    shard = np.load(path)
    frames = len(shard["long"])
    tones, onsets = np.zeros((frames, PITCHES), "f2"), np.zeros((frames * OVERSAMPLING, ONSET_BINS), "f2")
    start, end, column, program = shard["notes"].T
    column = column.astype(int)
    struck = (
        (program < 16)
        | ((program >= 24) & (program < 29))
        | np.isin(program, [45, 46, 47])
        | (program >= 104)
    )
    end = np.maximum(np.where(struck, np.minimum(end, start + STRUCK_SECONDS), end), start + 0.08)
    for first, last, at in np.c_[np.ceil(np.c_[start, end] / FRAME_SECONDS), column][column < PITCHES].astype(
        int
    ):
        tones[first:last, at] = 1
    ticks = np.rint(start / ONSET_FRAME_SECONDS).astype(int)[:, None] + np.arange(-2, 3)
    bumps = np.exp(-0.5 * ((ticks - start[:, None] / ONSET_FRAME_SECONDS) / ONSET_SPREAD_FRAMES) ** 2).astype(
        "f2"
    )
    for columns in (column[:, None], ANY_ONSET):
        np.maximum.at(onsets, (ticks, columns), bumps)
    return shard["long"], shard["short"], tones, onsets.reshape(frames, OVERSAMPLING, -1)


def batch(shards, rng):
    """Spans of frames. Pitches that are silent throughout one are sampled thinly, and weighted up."""
    rows = []
    for span in range(SPANS_A_STEP):
        long, short, tones, onsets = shards[rng.integers(len(shards))]
        first = rng.integers(len(long) - SPAN)
        by_pitch, by_frame = inputs_of(long, short, first - CONTEXT, SPAN + 2 * CONTEXT)
        tones, onsets = tones[first:][:SPAN].astype("f4"), onsets[first:][:SPAN].astype("f4")
        targets = np.concatenate([tones[:, None], onsets[..., :PITCHES]], axis=1).transpose(2, 0, 1)
        chances = np.where(targets.any(axis=(1, 2)), 1, SILENT_SHARE).astype("f4")
        pitches = np.flatnonzero(rng.random(PITCHES) < chances)
        inputs = by_pitch[:, 1:-1, pitches].T, by_frame[None], np.full(len(pitches), span), pitches
        rows.append((*inputs, targets[pitches], 1 / chances[pitches], onsets[None, ..., PITCHES:]))
    return [torch.from_numpy(np.concatenate(column)).contiguous() for column in zip(*rows, strict=True)]


def losses(network, by_pitch, by_frame, spans, pitches, targets, weights, drum_targets):
    out, drums = network(by_pitch, by_frame, spans, pitches)
    each = weights @ binary_cross_entropy_with_logits(out, targets, reduction="none").mean(dim=1)
    each = each / (SPANS_A_STEP * PITCHES)
    drum_loss = binary_cross_entropy_with_logits(drums, drum_targets.flatten(2))
    return torch.stack([each[0], each[1:].mean() * ONSET_WEIGHT, drum_loss * DRUM_WEIGHT])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=30000)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    shards, rng, network = (
        [load(path) for path in sorted(args.shards.glob("*.npz"))],
        np.random.default_rng(0),
        Network(),
    )
    matrices = [value for name, value in network.named_parameters() if name.endswith("weight")]
    others = [value for name, value in network.named_parameters() if not name.endswith("weight")]
    optimizers = [Orthogonal(matrices, lr=0.012), torch.optim.Adam(others, lr=0.004)]
    rate = lambda step: min((step + 1) / 100, 1.0, 1.4 * (1 - step / args.steps))  # noqa: E731
    schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, rate) for optimizer in optimizers]
    recent = []
    for step in range(1, args.steps + 1):
        loss = losses(network, *batch(shards, rng))
        network.zero_grad()
        loss.sum().backward()
        for stepper in optimizers + schedules:
            stepper.step()
        recent.append(loss.detach().numpy())
        if step % (args.steps // 10) == 0:
            print(step, np.mean(recent, axis=0), flush=True)
            recent = []
    np.savez(args.out, **{name: value.numpy() for name, value in network.state_dict().items()})
