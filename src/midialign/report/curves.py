"""Curves over a score's bars, for the picture and the page that compare performances."""

import numpy as np

from midialign.midi.score import Score

COLOURS = ("#3f6fe0", "#d9600f", "#1a9a6c", "#c93d8a", "#8a63d2", "#a88a00", "#1795b5", "#c5322f", "#7a8190")
_MOST_POINTS = 240  # across the whole score; a longer one has several beats to a point


def curve(rows: np.ndarray, name: str, score: Score) -> tuple[np.ndarray, np.ndarray]:
    """Places and values of one column of EXPRESSION rows, with NaN between the passages."""
    size = -(-len(score.printed_labels) * int(np.median(score.beats.numerators)) // _MOST_POINTS)
    steps, points = np.diff(rows["place"]), []
    for passage in np.split(rows, np.flatnonzero((steps <= 0) | (steps > 1.5)) + 1):
        passage = passage[~np.isnan(passage[name])]
        for group in np.array_split(passage, max(len(passage) // size, 1)) if len(passage) else ():
            values = group[name]  # beats of unequal tempi are averaged by their lengths
            points.append(
                (group["place"].mean(), 1 / np.mean(1 / values) if name == "tempo" else values.mean())
            )
        points.append((np.nan, np.nan))
    places, values = np.array(points).T
    return places, values
