"""Measuring and tuning aligners on pairs whose true timing is known. docs/lab.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from midialign.lab.presets import PRESETS as PRESETS
from midialign.lab.presets import Corruption as Corruption

if TYPE_CHECKING:
    from midialign.lab.confidence import study_confidence as study_confidence
    from midialign.lab.corruptions import corrupt as corrupt
    from midialign.lab.dataset import build_dataset as build_dataset
    from midialign.lab.dataset import open_dataset as open_dataset
    from midialign.lab.evaluation import evaluate as evaluate
    from midialign.lab.search import tune as tune
    from midialign.lab.study import open_study as open_study

# Loaded on first use, so that the command's help costs no NumPy.
_MODULES = {
    "build_dataset": "dataset",
    "corrupt": "corruptions",
    "evaluate": "evaluation",
    "open_dataset": "dataset",
    "open_study": "study",
    "study_confidence": "confidence",
    "tune": "search",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'midialign.lab' has no attribute {name!r}")
    return getattr(import_module(f"midialign.lab.{_MODULES[name]}"), name)
