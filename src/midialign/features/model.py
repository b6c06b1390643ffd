"""The trained model, as one bundle: the networks' weights, the grid that they fit, and the calibration.

training/ makes its files. This module imports no NumPy, so that a batch can stamp its journal quickly.
"""

import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import Any

WEIGHTS, NOTE_WEIGHTS, MANIFEST = (
    files("midialign.features") / "bundle" / name for name in ("weights.npz", "notes.npz", "model.json")
)


@cache
def model_id() -> str:
    """Text that changes with any part of the bundle. It stamps whatever is kept of the model's output."""
    return hashlib.sha256(
        WEIGHTS.read_bytes() + NOTE_WEIGHTS.read_bytes() + json.dumps(manifest()).encode()
    ).hexdigest()[:12]


@cache
def manifest() -> dict[str, Any]:
    """`grid`, the axes that the network was trained on; and `calibration`, logistic weights by feature."""
    return json.loads(MANIFEST.read_text("utf-8"))
