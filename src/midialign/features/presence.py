"""Whether a written note is played at its pitch, given how much likelier its sound is if it is.

    P(played) = p * (d + (1 - d) * LR) / (p * (d + (1 - d) * LR) + 1 - p)

where p is the prior, LR the likelihood ratio, and d the chance that a played note is not heard. Each part has
its own d, from how clearly its other notes are heard. So silence counts against a note of a solo piano, and
hardly against one in a dense mix.
"""

import numpy as np

MISSING_PRIOR = 0.04
_TYPICAL = 0.6  # the quantile of a part's log ratios that says how clearly it is heard
_DOUBT_SLOPE = 1.2
_PRIOR_NOTES = 8  # a part with few notes is taken to be like the others


def doubts_of(log_ratios: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """For each note, the d of its part."""
    typical = np.full(len(parts), np.quantile(log_ratios, _TYPICAL) if len(parts) else 0.0)
    for part in np.unique(parts):
        own = log_ratios[rows := parts == part]
        typical[rows] += (np.quantile(own, _TYPICAL) - typical[rows]) * len(own) / (len(own) + _PRIOR_NOTES)
    return 1 / (1 + np.exp(_DOUBT_SLOPE * typical))


def played_chances(log_ratios: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    odds = (doubts + (1 - doubts) * np.exp(log_ratios)) * (1 - MISSING_PRIOR) / MISSING_PRIOR
    return odds / (1 + odds)
