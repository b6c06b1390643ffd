"""The text of a score from its file, checked before Verovio sees it."""

import io
import re
import unicodedata
import zipfile
import zlib
from xml.etree import ElementTree

from midialign._storage.files import PathLike, encoding_of, open_input
from midialign.errors import MidialignError
from midialign.limits import MAX_NOTATION_BYTES, MAX_NOTATION_DEPTH
from midialign.notation.jumps import state_jumps

_FORMATS = {"score-partwise": "musicxml", "mei": "mei", "music": "mei"}  # Verovio's name, by root element


def source_of(path: PathLike) -> tuple[str, str]:
    """Verovio's name for the format, and the text."""
    with open_input(path) as file:
        data = _limited(file.read(MAX_NOTATION_BYTES + 1), path)
    if data.startswith(b"PK"):
        data = _unzipped(data, path)
    elif re.search(rb"^\*\*kern|\t\*\*kern", data.removeprefix(b"\xef\xbb\xbf"), re.MULTILINE):
        text = data.decode("utf-8-sig" if data.isascii() else encoding_of(data), "replace").lstrip("\ufeff")
        # Umlauts.
        text = re.sub(r"\\([aouAOU])3", lambda code: unicodedata.normalize("NFC", f"{code[1]}\u0308"), text)
        # A filter line would run one of Humdrum's tools.
        return "humdrum", "\n".join(
            line for line in text.splitlines() if not re.match(r"!+\s*X?filter", line)
        )
    root = _parsed(data, path)
    kind = root.tag.rpartition("}")[2]
    if kind not in _FORMATS:
        advice = "; export it again as ordinary, partwise MusicXML" * (kind == "score-timewise")
        raise MidialignError(f"{path} is not MusicXML or MEI that can be read: it holds <{kind:.40}>{advice}")
    level = [root]
    for _ in range(MAX_NOTATION_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise MidialignError(f"{path} is nested deeper than the limit of {MAX_NOTATION_DEPTH} elements")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if element.tag in ("svg", "graphic", "image", "credit-image"):  # it would be copied into the report
            element.clear()
        if element.tag == "type" and element.get("size") == "cue":  # only <cue> is silent, but not to Verovio
            del element.attrib["size"]
    if _FORMATS[kind] == "musicxml":
        state_jumps(root)
    return _FORMATS[kind], ElementTree.tostring(root, "unicode")


def _limited(data: bytes, path: PathLike) -> bytes:
    if len(data) > MAX_NOTATION_BYTES:
        raise MidialignError(f"{path} holds more than the limit of {MAX_NOTATION_BYTES >> 20} MB for a score")
    return data


def _parsed(data: bytes, path: PathLike) -> ElementTree.Element:
    """Expat fetches no DTD and no external entity, and refuses entities that multiply."""
    try:
        return ElementTree.fromstring(data.lstrip(b" \t\r\n"))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise MidialignError(f"{path} is damaged, or is not a score: {error}") from None


def _unzipped(data: bytes, path: PathLike) -> bytes:
    """The score that a compressed MusicXML file names first."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:

            def member(name: str) -> bytes:
                with archive.open(name) as file:
                    return _limited(file.read(MAX_NOTATION_BYTES + 1), path)

            names = _parsed(member("META-INF/container.xml"), path).iterfind(".//{*}rootfile")
            return member(next(each.attrib["full-path"] for each in names))
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        StopIteration,
        RuntimeError,
        EOFError,
        ValueError,
    ) as error:
        raise MidialignError(f"{path} is damaged, or is not compressed MusicXML: {error}") from None
