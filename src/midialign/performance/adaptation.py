"""Fitting the onset network's last layer to one recording, with the score as the teacher.

Most candidates that play a written note are real, and most others are overtones, beats between strings or
knocks, each of a kind that this instrument makes again and again. A logistic regression on the network's last
hidden layer and on the key learns those kinds. It allows for wrong labels by expectation-maximization.
"""

import numpy as np

from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.performance.candidates import Candidates
from midialign.performance.networks import hidden_layer
from midialign.performance.patches import Planes

_WRITTEN_IF_REAL, _WRITTEN_IF_FALSE = 0.93, 0.02
_HIDDEN_SCALE, _KEY_SCALE, _BIAS_SCALE = 0.12, 0.5, 1.8  # the prior deviations of the weights
_LEAST_LOGIT = -3.0  # fainter candidates could never become notes
_STEPS = 4


def adapted_logits(planes: Planes, found: Candidates, partners: np.ndarray) -> np.ndarray:
    """`partners` are the candidates that play written notes."""
    rows, adapted = np.flatnonzero(found.logits > _LEAST_LOGIT), found.logits.copy()
    if not len(rows):
        return adapted
    keys, logits, is_written = found.keys[rows], found.logits[rows], np.isin(rows, partners)
    hidden = hidden_layer(
        "onset", planes.onset_inputs, keys, np.rint(found.starts[rows] / ONSET_FRAME_SECONDS).astype(int)
    )
    hidden = (hidden - hidden.mean(axis=0)) / (hidden.std() + 1e-6)
    terms = np.c_[
        _HIDDEN_SCALE * hidden,
        _KEY_SCALE * (keys[:, None] == np.unique(keys)),
        np.full(len(rows), _BIAS_SCALE),
        logits,
    ]
    terms, weights = terms.astype(np.float32), np.zeros(terms.shape[1])
    if_real, if_false = (
        np.where(is_written, each, 1 - each) for each in (_WRITTEN_IF_REAL, _WRITTEN_IF_FALSE)
    )
    for _ in range(_STEPS):
        chances = 0.5 + 0.5 * np.tanh((logits + terms @ weights) / 2)
        labels = chances * if_real / (chances * if_real + (1 - chances) * if_false)
        curvature = (terms.T * (chances * (1 - chances) + 0.01).astype(np.float32)) @ terms + np.eye(
            len(weights)
        )
        weights += np.linalg.solve(curvature, (labels - chances) @ terms - weights)
    adapted[rows] += terms @ weights
    return adapted
