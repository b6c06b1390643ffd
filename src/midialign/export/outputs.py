"""The kinds of file that a result can be written as. This module is light enough for `--help`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from midialign._storage.formats import SOUND_SUFFIXES
from midialign.errors import MidialignError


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
    "performance": Output(
        "write_performance",
        (".csv", ".tsv", ".mid", ".midi", ".match", ".jams"),
        ".performance.csv",
        "each note as played, and the missing and extra ones: .csv, .mid, .match or .jams",
        ("min_confidence",),
        needs_match=True,
    ),
    "beats": Output(
        "write_beats",
        (".txt", ".csv", ".tsv"),
        ".beats.txt",
        "the beats as labels: .txt for Audacity, .csv for Sonic Visualiser; .tsv for a table with tempi",
        needs_match=True,
    ),
    "bars": Output(
        "write_bars",
        (".txt", ".csv", ".tsv", ".json"),
        ".bars.txt",
        "the bars as labels, likewise; .json for Soundslice",
        needs_match=True,
    ),
    "lyrics": Output(
        "write_lyrics",
        (".lrc", ".srt", ".vtt", ".ass"),
        ".lrc",
        "the words in time: .lrc, .srt, .vtt or .ass",
        needs_match=True,
    ),
    "click": Output(
        "write_click", SOUND_SUFFIXES, ".click.wav", "a click track", ("count_in",), needs_match=True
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
        ("keep_key", "grid", "soundfont"),
    ),
    "output": Output(
        "write_midi",
        (".mid", ".midi", ".kar", ".smf"),
        ".aligned.mid",
        "the retimed MIDI file",
        ("keep_key", "grid"),
        needs_match=True,
    ),
}

# The options that change what is written, with their defaults.
CHOICES = {"keep_key": False, "grid": None, "clicks": False, "count_in": 0, "min_confidence": 0.0}


def check_choices(choices: dict[str, Any], kinds: Collection[str]) -> None:
    """Refuse an option that would change none of the `kinds` of output that are asked for."""
    for name, default in CHOICES.items():
        users = [kind for kind, each in OUTPUTS.items() if name in each.keywords]
        if choices[name] != default and not set(users) & {*kinds, "output"}:
            flag = f"--{name.replace('_', '-')}"
            raise MidialignError(f"{flag} changes what --{users[0]} writes, so give --{users[0]} too")
