"""The aligners of Raffel and Ellis, "Optimizing DTW-Based Audio-to-MIDI Alignment and Matching" (2016)."""

from midialign.alignment.paper.dtw import WarpingPath, dtw
from midialign.alignment.paper.frames import Spectra
from midialign.alignment.paper.settings import PaperSettings
from midialign.alignment.paper.system import Warping, align, warp, warp_each
from midialign.features.cqt import RATE

__all__ = ["RATE", "PaperSettings", "Spectra", "Warping", "WarpingPath", "align", "dtw", "warp", "warp_each"]
