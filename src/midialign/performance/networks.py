"""The two note networks, run in NumPy. training/train_notes.py makes their weights.

Each is a perceptron with residual layers. `onset` gives the logit that a pitch starts within ONSET_REACH
onset frames, the frames from there to its start, the log of that offset's mean error, and the log of its
velocity against its part's usual one. `release` gives, for each of the next OVERSAMPLING onset frames, the
logit that the note is damped there.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from midialign.features.model import NOTE_WEIGHTS
from midialign.features.network import Weights

ONSET_REACH = 2.5
RESIDUAL_LAYERS = 2
_BLOCK_ROWS = 512


@cache
def shipped_weights() -> Weights:
    with NOTE_WEIGHTS.open("rb") as file:
        return {name: values.astype(np.float32) for name, values in np.load(file).items()}


def outputs(
    name: str, inputs_of: Callable[..., np.ndarray], *columns: np.ndarray, weights: Weights | None = None
) -> np.ndarray:
    """(outputs, rows) of the network `name`, for the inputs that `inputs_of` makes of blocks of `columns`."""
    known = weights or shipped_weights()
    return np.vstack(
        [_layer(f"{name}.last", each, known) for each in _blocks(name, inputs_of, columns, known)]
    ).T.astype(float)


def hidden_layer(name: str, inputs_of: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """(rows, units): likewise, what the last layer reads."""
    return np.vstack(list(_blocks(name, inputs_of, columns, shipped_weights())))


def _blocks(
    name: str, inputs_of: Callable[..., np.ndarray], columns: tuple[np.ndarray, ...], weights: Weights
) -> Iterator[np.ndarray]:
    for first in range(0, max(len(columns[0]), 1), _BLOCK_ROWS):
        inputs = inputs_of(*(each[first : first + _BLOCK_ROWS] for each in columns))
        hidden = np.maximum(_layer(f"{name}.first", inputs, weights), 0)
        for index in range(RESIDUAL_LAYERS):
            hidden += np.maximum(_layer(f"{name}.middle.{index}", hidden, weights), 0)
        yield hidden


def _layer(name: str, values: np.ndarray, weights: Weights) -> np.ndarray:
    return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]
