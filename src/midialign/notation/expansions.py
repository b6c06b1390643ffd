"""Mending MEI's lists of the sections in the order played, where Verovio would lose a written repeat."""

from xml.etree.ElementTree import Element

_ID = "{http://www.w3.org/XML/1998/namespace}id"


def mend(root: Element) -> None:
    """Keep the longest of several lists, and repeat a section whose first ending has no second."""
    for parent in list(root.iter("section")):
        # Kern's lists, with and without repeats, come in a choice, where Verovio cannot follow them.
        holders = [
            each
            for each in parent
            if each.tag == "expansion" or (each.find("*/expansion") is not None and each.tag == "choice")
        ]
        if lists := [each for holder in holders for each in holder.iter("expansion")]:
            longest = max(lists, key=lambda each: len(each.get("plist", "").split()))
            parent[:] = [longest, *(each for each in parent if each not in holders)]
            longest.set("plist", " ".join(_with_lone_endings(longest.get("plist", "").split(), parent)))


def _with_lone_endings(order: list[str], parent: Element) -> list[str]:
    closing = {
        f"#{each.get(_ID)}"
        for each in parent
        if each.tag == "ending" and any(bar.get("right") in ("rptend", "rptboth") for bar in each)
    }
    mended = []
    for at, name in enumerate(order):
        mended.append(name)
        if at and name in closing and not {*order[at + 1 : at + 2]} & {*order[:at]}:
            mended.append(order[at - 1])
    return mended
