"""How well each note was found: its own start, its end, its loudness, and whether it was played at all.

Notes count as found as in mir_eval: one to one, at one pitch, with starts within 50 ms, and for the figure
with ends, with ends within that or a fifth of the length.
"""

import numpy as np

from midialign._storage.files import PathLike
from midialign._storage.tables import read_table
from midialign.lab.metrics import CLIP_SECONDS
from midialign.timeline.performed import PERFORMED

FIGURES = ("own_onset_ms", "onset_f", "offset_f", "missing_f", "extra_f", "velocity_error")
_NEAR_SECONDS, _END_SHARE = 0.05, 0.2
_SAME_SECONDS = 0.005  # two copies of a score's time differ by less
_PITCH_SPACING = 1e5  # seconds; puts each pitch on a time line of its own


def read_true_notes(path: PathLike) -> np.ndarray:
    """PERFORMED rows from a table. A missing note has no `audio_s`, and an extra one no `score_s`."""
    table = read_table(path, ("score_s", "midi_s"), "pitch", "audio_s", optional=["audio_end_s", "velocity"])
    notes, written = (
        np.zeros(len(table.rows), PERFORMED),
        "score_s" if "score_s" in table.columns else "midi_s",
    )
    for note, row in zip(notes, table.rows, strict=True):
        for field, column in (("midi_start", written), ("start", "audio_s"), ("end", "audio_end_s")):
            note[field] = row.seconds(column) if row.text(column) else np.nan
        if not 0 <= (pitch := row.number("pitch")) < 128 or not (row.text(written) or row.text("audio_s")):
            raise row.error("a note needs a pitch from 0 to 127, and a time")
        note["pitch"] = note["midi_pitch"] = pitch
        note["velocity"] = np.clip(row.number("velocity"), 0, 127) if row.text("velocity") else 0
        note["status"] = "missing" if not row.text("audio_s") else "played" if row.text(written) else "extra"
    return notes


def note_figures(found: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Those of FIGURES that the truth allows, from two sets of PERFORMED rows. An F is a percentage."""
    sounded = [each[each["status"] != "missing"] for each in (found, true)]
    played, missing, extra = (
        [each[each["status"] == status] for each in (found, true)]
        for status in ("played", "missing", "extra")
    )
    figures = {"onset_f": _f_measure(*sounded), "extra_f": _f_measure(*extra)}
    figures["missing_f"] = _f_measure(missing[0], missing[1], "midi_start", "midi_pitch", _SAME_SECONDS)
    if not np.isnan(sounded[1]["end"]).any():
        figures["offset_f"] = _f_measure(*sounded, with_ends=True)

    ours, theirs = _near_pairs(played[0], played[1], "midi_start", "midi_pitch", _SAME_SECONDS)
    misses = np.minimum(np.abs(played[0]["start"][ours] - played[1]["start"][theirs]), CLIP_SECONDS)
    errors = np.full(len(played[1]), CLIP_SECONDS)
    np.minimum.at(errors, theirs, misses)
    figures["own_onset_ms"] = 1000 * float(errors.mean()) if len(errors) else np.nan
    best = (misses == errors[theirs]) & (played[1]["velocity"][theirs] > 0)
    if best.any():  # after one linear fit, since a recording has no absolute level
        terms, wanted = (
            np.c_[played[0]["velocity"][ours[best]], np.ones(best.sum())],
            played[1]["velocity"][theirs[best]],
        )
        figures["velocity_error"] = float(np.abs(terms @ np.linalg.lstsq(terms, wanted)[0] - wanted).mean())
    return {name: figures[name] for name in FIGURES if not np.isnan(figures.get(name, np.nan))}


def _near_pairs(
    one: np.ndarray, other: np.ndarray, time: str, pitch: str, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all pairs that have one pitch, and times within `reach`."""
    places, targets = (each[time] + _PITCH_SPACING * each[pitch] for each in (one, other))
    order = np.argsort(targets)
    first, stop = np.searchsorted(targets[order], [places - reach, places + reach])
    rows = np.repeat(np.arange(len(one)), stop - first)
    return rows, order[np.arange(len(rows)) + (stop - np.cumsum(stop - first))[rows]]


def _f_measure(
    found: np.ndarray,
    true: np.ndarray,
    time: str = "start",
    pitch: str = "pitch",
    reach: float = _NEAR_SECONDS,
    *,
    with_ends: bool = False,
) -> float:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    if not (len(found) and len(true)):
        return 0.0 if len(found) + len(true) else np.nan
    ours, theirs = _near_pairs(found, true, time, pitch, reach)
    if with_ends:
        allowed = np.maximum(_END_SHARE * (true["end"] - true["start"]), _NEAR_SECONDS)
        kept = np.abs(found["end"][ours] - true["end"][theirs]) <= allowed[theirs]
        ours, theirs = ours[kept], theirs[kept]
    graph = csr_array(
        (np.ones(len(ours)), (ours.astype(np.int32), theirs.astype(np.int32))), shape=(len(found), len(true))
    )
    return 200 * np.count_nonzero(maximum_bipartite_matching(graph) >= 0) / (len(found) + len(true))
