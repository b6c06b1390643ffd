"""A belief over each onset's offset, given its own evidence and its neighbours'."""

import numpy as np

from midialign.compiled import kernel

_REACH = 8.0  # deviations beyond which a change of offset has only the floor's chance
_FLOOR = 1e-5


def beliefs(
    log_evidence: np.ndarray, gaps: np.ndarray, drifts: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """Forward-backward over (onsets, offsets), in ticks. Each row of the result sums to one.

    From the onset before, onset n's offset changes by about `drifts[n]`, give or take `spreads[n]`
    with heavy tails, but not by so much that it comes `gaps[n]` earlier and the two swap.
    """
    evidence = np.exp(
        np.maximum(log_evidence - log_evidence.max(axis=1, keepdims=True), -60), dtype=np.float64
    )
    forward = _sweep(evidence, gaps, drifts, spreads, 1)
    forward *= _sweep(evidence, gaps, drifts, spreads, -1)
    forward *= evidence
    forward /= forward.sum(axis=1, keepdims=True)
    return forward


@kernel
def _sweep(
    evidence: np.ndarray, gaps: np.ndarray, drifts: np.ndarray, spreads: np.ndarray, direction: int
) -> np.ndarray:
    """What the onsets before each one (or after it, for direction -1) say of its offset."""
    count, size = evidence.shape
    said, message = np.ones((count, size)), np.empty(size)
    for step in range(1, count):
        here = step if direction > 0 else count - 1 - step
        link, total = max(here, here - direction), 0.0
        for offset in range(size):
            message[offset] = said[here - direction, offset] * evidence[here - direction, offset]
            total += message[offset]
        out, reach = said[here], min(int(_REACH * spreads[link]) + 2, size - 1)
        out[:] = 1e-14
        for change in range(max(-reach, -int(gaps[link])), reach + 1):
            deviation = 1 + ((change - drifts[link]) / spreads[link]) ** 2 / 3
            chance, move = (1 / (deviation * deviation) + _FLOOR) / total, change * direction
            source, target = message[max(-move, 0) :], out[max(move, 0) :]
            for offset in range(size - abs(move)):
                target[offset] += chance * source[offset]
    return said
