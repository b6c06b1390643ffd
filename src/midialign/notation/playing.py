"""From what Verovio read to a MIDI file with the score's bars, and the Sheet that ties the two together.

Verovio's own MIDI file gives the pitches and lengths. Its ticks are too coarse for tuplets, and it has
neither pickups nor changes of key, so all else comes from its time map and from the MEI.
"""

import base64
import re
from bisect import bisect_left, insort
from collections import defaultdict
from typing import Any

import numpy as np

from midialign.arrays import nearest_indices
from midialign.errors import MidialignError
from midialign.midi import events as midi
from midialign.midi.channels import PEDAL
from midialign.midi.reader import parse
from midialign.midi.sheet import Sheet
from midialign.midi.writer import file_of
from midialign.notation.mei import TAGS
from midialign.notation.metres import TICKS_A_QUARTER, lead_in_ticks, time_signatures

_VELOCITY = 80
_USUAL_ONSETS_A_SECOND, _GUESSED_TEMPI = 4.0, (40, 200)  # for a score that states no tempo
_MELODIC_CHANNELS = [channel for channel in range(16) if channel != 9]
_PROGRAMS = {  # for a staff that has only a name; the first that fits counts
    r"clar|bassoon|fag|flu|fl[aö]|\bob|horn|\bcor(n|\b)|tr[ou]m|sax|tuba|record": 71,
    r"pian|klav|clav|cemb|harps|keyb": 0,
    r"org": 19,
    r"electric bass|bass guit|acoustic bass": 33,
    r"guit|git|lute|harp|arpa": 24,
    r"viol|vio|cell|contrab|double bass|string": 48,
    r"sopr|alt|ten|bari?ton|bass|voi|voc|voce|stimme|chor|coro|choir": 52,
}
Found = dict[str, Any]  # what `read` of worker.py returns


def played(found: Found, name: str) -> tuple[midi.MidiFile, Sheet]:
    """The score with every written repeat taken. A pickup is filled up to a whole bar with rests."""
    moments, printed = found["moments"], found["measures"]
    places = {each["id"]: at for at, each in enumerate(printed)}
    entries = [(places.get(_printed(each.get("measureOn", ""))), each["qstamp"]) for each in moments]
    entries = [each for each in entries if each[0] is not None]
    if not entries or not any("on" in each for each in moments):
        raise MidialignError(f"{name} has no notes in bars")
    order, quarters = map(list, zip(*entries, strict=True))
    measures = [printed[at] for at in order]
    bounds = np.rint(
        np.r_[quarters, max(moments[-1]["qstamp"], quarters[-1] + 1 / 8)] * TICKS_A_QUARTER
    ).astype(int)
    lead = lead_in_ticks(bounds, measures)
    bounds += lead

    source = parse(base64.b64decode(found["midi"]), name)
    tracks = {number: track for track, number in enumerate(found["staves"], 1)}
    notes, ids = _notes(source, found, lead)
    _space_graces(notes, np.isin(ids, found["graces"]), bounds)
    syllables = _syllables(notes, ids, found, tracks)
    rows = [
        (tick, 0, midi.META, midi.TIME_SIGNATURE, 0, data) for tick, data in time_signatures(bounds, measures)
    ]
    rows += _keys(bounds, measures) + _tempi(found, notes, lead)
    statuses, heads = _instruments(found)
    pedals = source.events[
        (source.events["status"] & 0xF0 == midi.CONTROL) & (source.events["data1"] == PEDAL)
    ]
    for tick, staff, value in pedals[["tick", "track", "data2"]].tolist():
        track = tracks.get(str(staff), 1)
        rows.append(
            (
                lead + tick * TICKS_A_QUARTER // source.division,
                track,
                midi.CONTROL | statuses[track],
                PEDAL,
                value,
                b"",
            )
        )
    notes[:, 0] = [tracks[found["notes"][each][0]] for each in ids]
    # As the file will hold them. Where two voices of a staff share a note, its key is struck once.
    ranked = np.lexsort((-notes[:, 3], notes[:, 1], notes[:, 2], notes[:, 0]))
    ranked = ranked[np.diff(notes[ranked, :3], axis=0, prepend=-1).any(axis=1)]
    ornamented = set(found["ornamented"])
    sheet = Sheet(
        mei=found["mei"],
        bar_ticks=bounds.tolist(),
        bar_places=order,
        labels=_labels(printed),
        bar_ids=[each["id"] for each in printed],
        closes_repeat=[each["closes_repeat"] for each in printed],
        note_ids=[ids[row] for row in ranked],
        ornamented=sorted({key for key, each in found["notes"].items() if {key, each[2]} & ornamented}),
        syllables=syllables,
    )
    rows += [
        (tick, track, midi.META, midi.LYRIC, 0, text.encode())
        for tick, track, text in sheet.sung_as_written()
    ]
    track, pitch, start, end = notes[ranked].T
    keys = np.c_[track, np.array(statuses)[track], pitch, start, end, np.full(len(track), _VELOCITY)]
    return file_of([*heads, *rows], keys, TICKS_A_QUARTER), sheet


def _printed(copy: str) -> str:
    """Verovio gives a repeated element the id of the printed one, and a suffix."""
    return re.sub(r"(-rend\d+)+$", "", copy)


def _notes(source: midi.MidiFile, found: Found, lead: int) -> tuple[np.ndarray, list[str]]:
    """Rows of staff, pitch, first tick and last; and each one's id."""
    events = source.events[source.events["status"] < midi.KEY_PRESSURE]
    events = events[np.lexsort((events["tick"], events["data1"], events["track"]))]
    is_on = (events["status"] >= midi.NOTE_ON) & (events["data2"] > 0)
    ons, offs = events[is_on], events[~is_on]
    on_keys, off_keys = (each["track"].astype(int) * 128 + each["data1"] for each in (ons, offs))
    paired = off_keys.searchsorted(on_keys) + np.arange(len(ons)) - on_keys.searchsorted(on_keys)
    has_off = paired < off_keys.searchsorted(on_keys, "right")
    ends = ons["tick"] + source.division
    ends[has_off] = offs["tick"][paired[has_off]] + 1
    exact = np.array([each["qstamp"] for each in found["moments"]], float)
    quarters = np.c_[ons["tick"], ends] / source.division
    nearest = exact[nearest_indices(exact, quarters + 0.5 / source.division)]
    quarters = np.where(np.abs(nearest - quarters) < 1.5 / source.division, nearest, quarters)

    tagged: dict[tuple[str, int], list[tuple[float, str]]] = defaultdict(list)
    for moment in found["moments"]:
        for key in map(_printed, moment.get("on", ())):
            if note := found["notes"].get(key):
                insort(tagged[note[0], note[1] % TAGS], (moment["qstamp"], key))
    ids = []
    for staff, tag, start in zip(
        ons["track"].tolist(), ons["data2"].tolist(), quarters[:, 0].tolist(), strict=True
    ):
        earlier = tagged[str(staff), tag % TAGS]
        count = bisect_left(earlier, (start + 0.02, ""))
        ids.append(earlier[count - 1][1] if count else "")
    ticks = np.rint(quarters * TICKS_A_QUARTER).astype(int) + lead
    return np.c_[ons["track"], ons["data1"], ticks][np.array(ids) != ""], list(filter(None, ids))


def _space_graces(notes: np.ndarray, is_grace: np.ndarray, bounds: np.ndarray) -> None:
    """Make grace notes thirty-seconds before their main note, or sixty-fourths if they are many.

    Verovio gives them odd lengths, which a notation program would take for tuplets, and at the start of a bar
    it delays the main note.
    """
    staves, starts, ends = notes[:, 0], notes[:, 2].copy(), notes[:, 3].copy()
    for staff in np.unique(staves[is_grace]):
        rows = np.flatnonzero(is_grace & (staves == staff))
        rows = rows[np.argsort(starts[rows], kind="stable")]
        for group in np.split(rows, np.flatnonzero(starts[rows][1:] > ends[rows][:-1] + 1) + 1):
            moments, places = np.unique(starts[group], return_inverse=True)
            main = ends[group].max()
            if moments[0] in bounds:
                notes[~is_grace & (staves == staff) & (np.abs(starts - main) <= 1), 2] = main = moments[0]
            step = TICKS_A_QUARTER // (8 if len(moments) <= 2 else 16)
            notes[group, 2] = np.maximum(main - step * (len(moments) - places), 0)
            notes[group, 3] = notes[group, 2] + step


def _syllables(notes: np.ndarray, ids: list[str], found: Found, tracks: dict[str, int]) -> list[list[Any]]:
    rows = {
        (start, tracks[found["notes"][key][0]], verse): text
        for key, start in zip(ids, notes[:, 2].tolist(), strict=True)
        for verse, text in found["notes"][key][3]
    }
    return [[*place, text] for place, text in sorted(rows.items())]


def _labels(printed: list[dict[str, Any]]) -> list[int]:
    """A bar that has no number, such as the rest of one that a repeat sign divides, has the number before."""
    stated = [each["label"] for each in printed]
    if len({each for each in stated if each is not None}) < min(2, len(stated)):
        return list(range(1, len(stated) + 1))
    labels = [next(each for each in stated if each is not None) - 1]
    for each in stated:
        labels.append(labels[-1] if each is None else each)
    return labels[1:]


def _keys(bounds: np.ndarray, measures: list[dict[str, Any]]) -> list[tuple]:
    keys = [bytes([each["sharps"] % 256, each["minor"]]) for each in measures]
    changes = [at for at, key in enumerate(keys) if not at or key != keys[at - 1]]
    return [(bounds[at] * bool(at), 0, midi.META, midi.KEY_SIGNATURE, 0, keys[at]) for at in changes]


def _tempi(found: Found, notes: np.ndarray, lead: int) -> list[tuple]:
    stated = [(each["qstamp"], each["tempo"]) for each in found["moments"] if each.get("tempo", 0) >= 4]
    if not (found["has_tempo"] and stated):
        onsets = np.unique(notes[:, 2] // (TICKS_A_QUARTER // 8))
        stated = [
            (
                0,
                np.clip(
                    60 * _USUAL_ONSETS_A_SECOND * (np.ptp(onsets) + 8) / 8 / len(onsets), *_GUESSED_TEMPI
                ).round(),
            )
        ]
    return [
        (
            round(at * TICKS_A_QUARTER + lead) * bool(at),
            0,
            midi.META,
            midi.TEMPO,
            0,
            round(60e6 / tempo).to_bytes(3),
        )
        for at, tempo in stated
    ]


def _instruments(found: Found) -> tuple[list[int], list[tuple]]:
    """Each track's channel, and the events that name it and choose its sound. Track 0 has the conductor."""
    groups = list(dict.fromkeys(each["group"] for each in found["staves"].values() if not each["drum"]))
    sings = {staff for staff, _, _, words in found["notes"].values() if words}
    channels, rows = [0], []
    for track, (number, staff) in enumerate(found["staves"].items(), 1):
        port, place = (
            (0, 0) if staff["drum"] else divmod(groups.index(staff["group"]), len(_MELODIC_CHANNELS))
        )
        channels.append(9 if staff["drum"] else _MELODIC_CHANNELS[place])
        named = (
            each
            for name, each in _PROGRAMS.items()
            if re.search(name, f"{staff['name']} {staff['sound']}".lower())
        )
        program = next(named, 52 * (number in sings)) if not staff["program"] else staff["program"] % 128
        rows += [(0, track, midi.META, midi.PORT, 0, bytes([port % 128]))] * (
            len(groups) > len(_MELODIC_CHANNELS)
        )
        rows += [(0, track, midi.META, midi.TRACK_NAME, 0, staff["name"].encode())] * bool(staff["name"])
        rows.append((0, track, midi.PROGRAM | channels[-1], program * (not staff["drum"]), 0, b""))
    return channels, rows
