"""Smoothing, and keeping times in order."""

import numpy as np

from midialign.compiled import kernel


def rising(times: np.ndarray, least_steps: np.ndarray | float) -> np.ndarray:
    """Times near these that each exceed the one before by `least_steps`."""
    ramp = np.r_[0, np.cumsum(np.broadcast_to(least_steps, len(times) - 1))]
    flat = times - ramp
    return (np.maximum.accumulate(flat) + np.minimum.accumulate(flat[::-1])[::-1]) / 2 + ramp


def smoothed(values: np.ndarray, width: float) -> np.ndarray:
    """Under a Gaussian with a deviation of `width` samples. The ends are mirrored."""
    reach = int(3 * width) + 1
    window = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.convolve(np.pad(values, reach, "symmetric"), window / window.sum(), "valid")


def moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    """Along the last axis, the mean of the values up to `reach` away."""
    rows = np.ascontiguousarray(np.atleast_2d(values), np.float32)
    out = np.empty_like(rows)
    _slide(rows, reach, out)
    return out.reshape(values.shape)


@kernel
def _slide(values: np.ndarray, reach: int, out: np.ndarray) -> None:
    size = values.shape[1]
    sums = np.zeros(size + 1)
    for row in range(len(values)):
        total = 0.0
        for at in range(size):
            total += values[row, at]
            sums[at + 1] = total
        for at in range(size):
            low, high = max(at - reach, 0), min(at + reach + 1, size)
            out[row, at] = (sums[high] - sums[low]) / (high - low)
