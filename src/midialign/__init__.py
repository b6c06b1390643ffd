"""Put a MIDI file in time with a recording, or find the MIDI file for a recording."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from midialign.errors import MidialignError as MidialignError

if TYPE_CHECKING:
    from midialign.alignment.default import Settings as Settings
    from midialign.alignment.recordings.pair import Pair as Pair
    from midialign.api import align as align
    from midialign.api import sync as sync
    from midialign.api import warp as warp
    from midialign.batch.compare import compare as compare
    from midialign.batch.run import align_batch as align_batch
    from midialign.catalog.build import build_catalog as build_catalog
    from midialign.catalog.hits import Hit as Hit
    from midialign.catalog.many import match_many as match_many
    from midialign.catalog.search import Catalog as Catalog
    from midialign.features.activations import analyse as analyse
    from midialign.midi.score import Score as Score
    from midialign.notation.reading import read_midi as read_midi
    from midialign.result import Result as Result
    from midialign.result import load_result as load_result
    from midialign.timeline.segment import Segment as Segment

# Loaded on first use, so that importing the package costs no NumPy, numba or FFmpeg.
_MODULES = {
    "Result": "result",
    "Catalog": "catalog.search",
    "Hit": "catalog.hits",
    "Pair": "alignment.recordings.pair",
    "Score": "midi.score",
    "Segment": "timeline.segment",
    "Settings": "alignment.default.settings",
    "analyse": "features.activations",
    "align": "api",
    "align_batch": "batch.run",
    "build_catalog": "catalog.build",
    "compare": "batch.compare",
    "load_result": "result",
    "match_many": "catalog.many",
    "read_midi": "notation.reading",
    "sync": "api",
    "warp": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'midialign' has no attribute {name!r}")
    return getattr(import_module(f"midialign.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return ["MidialignError", *_MODULES]
