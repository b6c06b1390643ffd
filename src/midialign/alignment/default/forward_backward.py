"""The fine pass's hidden Markov model, whose state is each onset's offset from a given time map.

With d[n] the offset of onset n in onset frames, the transition is a Student t with three degrees of freedom:

    p(d[n] | d[n-1]) ∝ (1 + z² / 3)⁻² + floor,    z = (d[n] - d[n-1] - mean[n]) / scale[n]

It is zero where the change would put the onset before the one that precedes it.
"""

import numpy as np

from midialign.compiled import kernel

_REACH = 8.0  # scales, beyond which a change of offset is not considered
_FLOOR = 1e-5
_LEAST_LOG_EMISSION = -60  # below an onset's best, so that no offset's probability underflows to zero


def forward_backward(
    log_emissions: np.ndarray,
    onset_gaps: np.ndarray,
    transition_means: np.ndarray,
    transition_scales: np.ndarray,
) -> np.ndarray:
    """Posteriors shaped (onsets, offsets) like `log_emissions`. The other arrays are in onset frames."""
    relative = log_emissions - log_emissions.max(axis=1, keepdims=True)
    emissions = np.exp(np.maximum(relative, _LEAST_LOG_EMISSION), dtype=np.float64)
    posteriors = _messages(emissions, onset_gaps, transition_means, transition_scales, 1)
    posteriors *= _messages(emissions, onset_gaps, transition_means, transition_scales, -1)
    posteriors *= emissions
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors


@kernel
def _messages(
    emissions: np.ndarray, gaps: np.ndarray, means: np.ndarray, scales: np.ndarray, direction: int
) -> np.ndarray:
    """The forward messages, or for direction -1 the backward ones, without each onset's own emission."""
    count, size = emissions.shape
    messages, incoming = np.ones((count, size)), np.empty(size)
    for step in range(1, count):
        here = step if direction > 0 else count - 1 - step
        link, total = max(here, here - direction), 0.0
        for offset in range(size):
            incoming[offset] = messages[here - direction, offset] * emissions[here - direction, offset]
            total += incoming[offset]
        out, reach = messages[here], min(int(_REACH * scales[link]) + 2, size - 1)
        out[:] = 1e-14
        for change in range(max(-reach, -int(gaps[link])), reach + 1):
            base = 1 + ((change - means[link]) / scales[link]) ** 2 / 3
            probability, move = (1 / (base * base) + _FLOOR) / total, change * direction
            source, target = incoming[max(-move, 0) :], out[max(move, 0) :]
            for offset in range(size - abs(move)):
                target[offset] += probability * source[offset]
    return messages
