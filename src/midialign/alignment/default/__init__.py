"""The default aligner. docs/how-it-works.md explains the steps."""

from midialign.alignment.default.aligner import align
from midialign.alignment.default.settings import Settings

__all__ = ["Settings", "align"]
