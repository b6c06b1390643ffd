"""Each note as it was played, as plain data. performance/ makes it for the exports and the report."""

import numpy as np

PERFORMED = np.dtype(
    [
        ("status", "U7"),  # "played", "missing" or "extra"
        ("start", "f8"),  # seconds in the recording; of a missing note, where it was due
        ("end", "f8"),  # when the key comes up
        ("pitch", "i2"),  # in the recording's key
        ("velocity", "i2"),  # 0 for a missing note
        ("confidence", "f8"),  # the probability that the status and pitch are right, and `start` within 50 ms
        ("midi_start", "f8"),  # seconds in the score, or NaN for an extra note
        ("midi_pitch", "i2"),  # as written, or -1
        ("bar", "i4"),  # the score's label; of an extra note, that of the bar in which it falls, or -1
        ("beat", "f8"),
        ("passage", "i4"),  # the index of its segment, or -1
        ("note", "i4"),  # its row in Score.notes, or -1
        ("ornament", "?"),  # whether an extra note belongs to a printed trill, mordent or turn
        ("drum", "?"),  # whether an extra note is a drum hit
    ]
)


def are_slips(rows: np.ndarray) -> np.ndarray:
    return (rows["status"] != "played") & ~rows["ornament"]


def counts_of(rows: np.ndarray) -> dict[str, int]:
    return {status: int(np.sum(rows["status"] == status)) for status in ("played", "missing", "extra")}
