"""The training loop."""

import numpy as np
import torch

WEIGHT_DECAY, MATRIX_RATE, OTHER_RATE = 0.01, 0.008, 0.003
WARM_UP_STEPS, REPORTS, VALIDATION_STEPS = 100, 12, 60


class Muon(torch.optim.Optimizer):
    """Momentum with its singular values evened out by Newton-Schulz steps. PyTorch's own is slow on a CPU."""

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


def fit(network, losses, training, validation, steps, path):
    """Lower the sum of `losses(network, shards, rng)`. The weights are saved at each report, and returned."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    matrices = [value for name, value in network.named_parameters() if name.endswith("weight")]
    others = [value for name, value in network.named_parameters() if not name.endswith("weight")]
    optimizers = [Muon(matrices, lr=MATRIX_RATE), torch.optim.Adam(others, lr=OTHER_RATE)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
        )
        for each in optimizers
    ]
    rng, recent = np.random.default_rng(0), []
    for step in range(1, steps + 1):
        loss = losses(network, training, rng)
        network.zero_grad()
        loss.sum().backward()
        for stepper in optimizers + schedules:
            stepper.step()
        recent.append(loss.tolist())
        if step % (steps // REPORTS) == 0 or step == steps:
            with torch.no_grad():
                same = np.random.default_rng(1)
                unseen = np.mean([losses(network, validation, same) for _ in range(VALIDATION_STEPS)], axis=0)
            print(
                step, "training", np.mean(recent, axis=0).round(4), "validation", unseen.round(4), flush=True
            )
            weights, recent = {name: value.numpy() for name, value in network.state_dict().items()}, []
            np.savez(path, **weights)
    return weights
