"""The engraved score of the report, and which of its notes and bars belong to each moment."""

import base64
import gzip
import json
import re
from typing import Any

import numpy as np

from midialign.arrays import nearest_indices
from midialign.midi.score import Score
from midialign.notation.process import ask_verovio
from midialign.timeline.alignment import Alignment

_WIDTHS = [2600, 1150]  # of a page in tenths of a millimetre: for a wide screen, and for a phone


def engraved(score: Score) -> str:
    """Each layout's systems as SVG, and the font of their symbols in text: gzipped JSON in base64, or ""."""
    if not score.sheet:
        return ""
    layouts = ask_verovio("engrave", score.sheet.mei, score.name, widths=_WIDTHS)["layouts"]
    fonts = (re.search(r"base64,([\w+/=]+)", system) for system in layouts[0])
    font = next((each[1] for each in fonts if each), None)
    layouts = [
        [re.sub(r"<style.*?</style>", "", system, flags=re.DOTALL) for system in each] for each in layouts
    ]
    return base64.b64encode(
        gzip.compress(json.dumps({"layouts": layouts, "font": font}).encode(), 4, mtime=0)
    ).decode()


def sheet_data(result: Alignment, rows: np.ndarray) -> dict[str, Any] | None:
    """The printed ids of the placed notes and bars, and of the PERFORMED `rows` or the notes beside them."""
    score, notes = result.score, result.notes
    if not (score.sheet and len(notes)):
        return None
    beside = notes["note"][nearest_indices(notes["start"], rows["start"])]
    return {
        "notes": score.note_ids[notes["note"]].tolist(),
        "bars": [score.sheet.bar_ids[place] for place in result.placement.bar_places],
        "slips": score.note_ids[np.where(rows["note"] < 0, beside, rows["note"])].tolist(),
    }
