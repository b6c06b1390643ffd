"""The process that runs Verovio. It imports little, so that it starts quickly."""

import json
import sys
import zlib
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import verovio

from midialign.notation import expansions, mei

_MOST_MEMORY = 6 << 30
_ENGRAVING = {
    "systemMaxPerPage": 1,
    "pageHeight": 60000,
    "adjustPageHeight": True,
    "header": "none",
    "footer": "none",
    "svgViewBox": True,
    "svgFormatRaw": True,
    "svgHtml5": True,
    "svgRemoveXlink": True,
    "pageMarginTop": 30,
    "pageMarginBottom": 20,
    "pageMarginLeft": 50,
    "pageMarginRight": 20,
}


def _loaded(text: str, kind: str, **options: Any) -> Any:
    """The seed makes the same ids for the same text, and other ids than those that the text has already."""
    toolkit = verovio.toolkit()
    toolkit.setOptions({"xmlIdSeed": zlib.crc32(text.encode()) >> 2, "mdivAll": True, **options})
    toolkit.setInputFrom(kind)
    if not toolkit.loadData(text):
        raise ValueError("is damaged: Verovio cannot read it")
    return toolkit


def read(text: str, kind: str) -> dict[str, Any]:
    """The score as MEI, what mei.py finds in that, and its MIDI and time map with all repeats taken."""
    written = _loaded(text, kind, breaks="none").getMEI()
    root = ElementTree.fromstring(written)
    found = mei.contents(root)
    if not found["notes"]:
        raise ValueError("has no notes")
    expansions.mend(root)
    playing = _loaded(
        ElementTree.tostring(root, "unicode"),
        "mei",
        breaks="none",
        expandAlways=True,
        midiNoCue=kind == "musicxml",
    )
    moments = playing.renderToTimemap({"includeMeasures": True, "includeRests": True})
    return found | {"mei": written, "midi": playing.renderToMIDI(), "moments": moments}


def engrave(text: str, widths: list[int]) -> dict[str, Any]:
    """For each width, in tenths of a millimetre, an SVG for each system."""
    layouts = []
    for width in widths:
        toolkit = _loaded(text, "mei", **_ENGRAVING, pageWidth=width)
        layouts.append([toolkit.renderToSVG(page + 1) for page in range(toolkit.getPageCount())])
    return {"layouts": layouts}


if __name__ == "__main__":
    with suppress(ImportError, ValueError):  # not every system can limit it
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    verovio.enableLog(verovio.LOG_OFF)
    request = json.load(sys.stdin.buffer)
    try:
        answer = {"read": read, "engrave": engrave}[request.pop("job")](**request)  # type: ignore[operator]
    except ValueError as error:
        answer = {"error": str(error)}
    print(f"\n{json.dumps(answer)}")
