"""The kinds of file that a result can be written as. This module is light enough for `--help`."""

from dataclasses import dataclass

from midialign._storage.formats import SOUND_SUFFIXES


@dataclass(frozen=True)
class Output:
    """One option of `align` and `batch`."""

    method: str  # of Result
    suffixes: tuple[str, ...]  # of the formats that it writes
    batch_suffix: str
    what: str  # for the help
    keywords: tuple[str, ...] = ()  # the options that its method takes
    needs_match: bool = False  # other programs would take it for the truth


OUTPUTS = {  # in the order written
    "save": Output("save", (".json",), ".json", "the whole result, for `midialign retime` and for Python"),
    "notes": Output(
        "write_notes",
        (".csv", ".tsv"),
        ".notes.csv",
        "every note with its old and new times",
        needs_match=True,
    ),
    "beats": Output(
        "write_beats",
        (".txt", ".csv", ".tsv"),
        ".beats.txt",
        "the beats as labels: .txt for Audacity, .csv for Sonic Visualiser",
        needs_match=True,
    ),
    "bars": Output(
        "write_bars", (".txt", ".csv", ".tsv"), ".bars.txt", "the bars as labels, likewise", needs_match=True
    ),
    "wav": Output(
        "write_recording",
        SOUND_SUFFIXES,
        ".wav",
        "the decoded recording, which starts at the same time zero in every program",
    ),
    "listen": Output(
        "write_listen",
        SOUND_SUFFIXES,
        ".listen.wav",
        "a stereo check: the retimed MIDI left, the recording right",
        ("clicks", "soundfont"),
    ),
    "report": Output(
        "write_report",
        (".html", ".htm"),
        ".html",
        "a page on which to hear, see and mend the alignment",
        ("keep_key", "soundfont"),
    ),
    "output": Output(
        "write_midi",
        (".mid", ".midi", ".kar", ".smf"),
        ".aligned.mid",
        "the retimed MIDI file",
        ("keep_key",),
        needs_match=True,
    ),
}
