"""Scores in the formats of other programs, which must be exported first."""

from pathlib import Path

from midialign._storage.files import PathLike
from midialign.errors import MidialignError

_EXPORTS = {  # how each program writes MusicXML
    (".mscz", ".mscx"): "a MuseScore file; in MuseScore, choose File, Export, MusicXML",
    (
        ".gp",
        ".gpx",
        ".gp3",
        ".gp4",
        ".gp5",
    ): "a Guitar Pro file; in Guitar Pro, choose File, Export, MusicXML",
    (".sib",): "a Sibelius file; in Sibelius, choose File, Export, MusicXML",
    (".mus", ".musx"): "a Finale file; in Finale, choose File, Export, MusicXML",
    (".dorico",): "a Dorico file; in Dorico, choose File, Export, MusicXML",
    (".abc",): "ABC notation; open it in MuseScore or EasyABC, and export MusicXML",
    (
        ".pdf",
    ): "a PDF, which holds only a picture of the score; export MusicXML from the program that made it,"
    " or scan it to MusicXML with a program such as Audiveris",
}


def refuse_other_programs(path: PathLike) -> None:
    for suffixes, advice in _EXPORTS.items():
        if Path(path).suffix.lower() in suffixes:
            raise MidialignError(f"{path} is {advice}")
