"""Repeats and jumps that a MusicXML file shows to a reader, but does not state for playback."""

import re
from xml.etree.ElementTree import Element, SubElement

_WORDS = {  # the attribute of <sound> that some words stand for, and its value
    r"\bd\. ?c\b|\bda capo\b": ("dacapo", "yes"),
    r"\bd\. ?s\b|\bdal segno\b": ("dalsegno", "segno"),
    r"^fine\.?$": ("fine", "yes"),
    r"^to coda\b": ("tocoda", "coda"),
}


def state_jumps(root: Element) -> None:
    """Add what Verovio needs in order to follow them."""
    stated = [each for each in root.iter("sound") if {"dacapo", "dalsegno"} & each.attrib.keys()]
    for sound in stated:  # Verovio does not count the times round a repeat, and would never jump
        sound.attrib.pop("time-only", None)
    for part in root.iter("part"):
        measures = part.findall("measure")
        _open_repeats(measures)
        if not stated:
            _sound_words(measures)


def _open_repeats(measures: list[Element]) -> None:
    """A repeat that nothing opens goes back to the end of the repeat before it."""
    start = None
    for at, measure in enumerate(measures):
        signs = [each.get("direction") for each in measure.iterfind("barline/repeat")]
        if "forward" in signs or measure.find("barline/ending") is not None:
            start = None
        if "backward" in signs:
            if start is not None:
                SubElement(line := Element("barline", location="left"), "repeat", direction="forward")
                measures[start].insert(0, line)
            start = at + 1 if measure.find("barline/ending") is None else None


def _sound_words(measures: list[Element]) -> None:
    leaves = False  # for a coda, so that the next coda sign is where it goes on
    for measure in measures:
        found = {}
        for direction in measure.iterfind("direction"):
            text = " ".join(each.text or "" for each in direction.iter("words")).strip().lower()
            meant = next((each for words, each in _WORDS.items() if re.search(words, text)), None)
            if not meant and direction.find(".//segno") is not None:
                meant = ("segno", "segno")
            elif not meant and (direction.find(".//coda") is not None or (leaves and text == "coda")):
                meant = ("coda" if leaves else "tocoda", "coda")
            if meant:
                found[meant[0]], leaves = meant[1], leaves or meant[0] == "tocoda"
        for name, value in found.items():
            SubElement(measure, "sound", {name: value})
