"""The default aligner. docs/how-it-works.md explains the steps."""

from midialign.alignment.default.aligner import align
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering

__all__ = ["Settings", "Steering", "align"]
