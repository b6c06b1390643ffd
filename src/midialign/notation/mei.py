"""What MEI says that Verovio's MIDI leaves out: ids, bar numbers, instruments, keys and verses."""

import re
from typing import Any
from xml.etree.ElementTree import Element

TAGS = 127  # a note's velocity in Verovio's MIDI is set to a tag, which leads back to its id
_ID = "{http://www.w3.org/XML/1998/namespace}id"
_ORNAMENTS = ("trill", "mordent", "turn", "ornam")
# General MIDI's key for a drum-set note, by its place on the staff from the bottom line. Others are toms.
_DRUM_KEYS, _TOM = {-1: 44, 0: 35, 1: 36, 4: 38, 5: 38, 8: 51, 9: 42, 10: 49, 11: 57}, 45


def contents(root: Element) -> dict[str, Any]:
    """The staves, measures and notes.

    The tree is changed so that it plays every note at its written place.
    """
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    music = next(root.iter("body"), root)
    staves = _staves(music)
    found = {
        "staves": staves,
        "measures": _measures(music),
        "notes": _notes(music, staves),
        "ornamented": [each.get("startid", "").lstrip("#") for tag in _ORNAMENTS for each in music.iter(tag)],
        "graces": [
            note.get(_ID) for each in music.iter() if "grace" in each.attrib for note in each.iter("note")
        ],
        "has_tempo": any("midi.bpm" in each.attrib or "mm" in each.attrib for each in music.iter()),
    }
    for parent in music.iter():
        if parent.tag in ("measure", "staffGrp", "staffDef"):
            parent[:] = [child for child in parent if child.tag not in ("arpeg", "instrDef")]
        if parent.tag == "clef":  # one that refers to nothing crashes Verovio
            parent.attrib.pop("sameas", None)
        if "grace" in parent.attrib:
            parent.set("grace", "unacc")
    return found


def _staves(music: Element) -> dict[str, dict[str, Any]]:
    """By number. The staves of one instrument have one `group`."""
    staves: dict[str, dict[str, Any]] = {}
    for parent in music.iter("staffGrp"):
        for staff in parent.iterfind("staffDef"):
            is_own = (
                staff.find("label") is not None
                or staff.find("instrDef") is not None
                or "label" in staff.attrib
            )
            owner = staff if is_own else parent
            label, sound = owner.find("label"), next(iter(owner.findall("instrDef")), Element(""))
            clef = next(iter(staff.findall("clef")), Element("")).get("shape", staff.get("clef.shape"))
            is_shared = not is_own and len(parent.findall("staffDef")) <= 3
            staves.setdefault(
                staff.get("n", ""),
                {
                    "name": owner.get("label", "")
                    if label is None
                    else " ".join(" ".join(label.itertext()).split()),
                    "program": _integer(sound.get("midi.instrnum")),
                    "sound": sound.get("midi.instrname", ""),
                    "drum": clef == "perc",
                    "group": (parent if is_shared else staff).get(_ID),
                },
            )
    return staves


def _measures(music: Element) -> list[dict[str, Any]]:
    """In printed order, each with the metre and the sounding key signature that hold there."""
    state: dict[str, Any] = {"metre": None, "sharps": 0, "minor": False}
    measures: list[dict[str, Any]] = []
    staff, first, semitones = None, None, 0
    for element in music.iter():
        values = element.attrib
        if element.tag in ("scoreDef", "staffDef", "staff"):
            staff = values.get("n") if element.tag != "scoreDef" else None
            first = first or staff
            if staff == first and "trans.semi" in values:
                semitones = _integer(values["trans.semi"]) or 0
        if element.tag == "measure":
            if measures and values.get("left") in ("rptend", "rptboth"):
                measures[-1]["closes_repeat"] = True
            state = state | {"id": values.get(_ID), "label": _integer(values.get("n"))}
            measures.append(state | {"closes_repeat": values.get("right") in ("rptend", "rptboth")})
        elif element.tag in ("scoreDef", "staffDef", "meterSig", "keySig") and staff in (None, first):
            prefix = "" if element.tag == "meterSig" else "meter."
            count = sum(map(int, re.findall(r"\d{1,3}", values.get(f"{prefix}count", ""))))
            symbol = {"common": [4, 4], "cut": [2, 2]}.get(values.get(f"{prefix}sym", ""))
            state["metre"] = (
                [count, _integer(values.get(f"{prefix}unit")) or 4] if count else symbol or state["metre"]
            )
            if key := re.fullmatch(r"(\d)([sf]?)", values.get("sig") or values.get("keysig", "")):
                sharps = int(key[1]) * (-1 if key[2] == "f" else 1)
                state["sharps"] = (sharps + 7 * semitones + 5) % 12 - 5 if semitones % 12 else sharps
                state["minor"] = values.get("mode", values.get("key.mode")) == "minor"
    return measures


def _notes(music: Element, staves: dict[str, dict[str, Any]]) -> dict[str, list[Any]]:
    """By id: the staff, the tag, the id of its chord or its own, and its syllable for each verse."""
    notes: dict[str, list[Any]] = {}
    counts = dict.fromkeys(staves, 0)
    for staff in music.iter("staff"):
        if (number := staff.get("n", "")) not in staves:
            continue
        chords = {note: chord for chord in staff.iter("chord") for note in chord.iter("note")}
        for note in staff.iter("note"):
            counts[number] += 1
            chord = chords.get(note, note)
            note.set("vel", str(tag := counts[number] % TAGS + 1))
            if staves[number]["drum"] or ("loc" in note.attrib and "pname" not in note.attrib):
                _as_drum(note, staves[number])
            is_first = chord is not note and next(chord.iter("note")) is note
            verses = [*note.findall("verse"), *(chord.findall("verse") if is_first else [])]
            words: list[list[Any]] = [
                [_integer(each.get("n")) or at, _syllable(each)] for at, each in enumerate(verses, 1)
            ]
            words += [[1, f"{note.get('syl')} "]] * ("syl" in note.attrib)
            notes[note.get(_ID, "")] = [
                number,
                tag,
                chord.get(_ID),
                [each for each in words if each[1].strip()],
            ]
    return notes


def _as_drum(note: Element, staff: dict[str, Any]) -> None:
    staff["drum"], name = True, note.attrib.pop("pname", "e")
    place = 7 * ((_integer(note.attrib.pop("oct", None)) or 4) - 4) + "cdefgab".find(name) - 2
    place = _integer(note.attrib.setdefault("loc", str(place))) or 0
    note.attrib.setdefault("pnum", str(_DRUM_KEYS.get(place, _TOM)))


def _syllable(verse: Element) -> str:
    """With a space after it if it ends a word. A verse's printed number is not sung."""
    text = "".join(
        " ".join("".join(each.itertext()).split()) + ("" if each.get("wordpos") in ("i", "m") else " ")
        for each in verse.iter("syl")
    )
    return re.sub(r"^\d+\.\s*", "", text)


def _integer(text: str | None) -> int | None:
    found = re.match(r"\s*-?\d{1,6}", text or "")
    return int(found[0]) if found else None
