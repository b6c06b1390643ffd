"""The layout of a batch's folder."""

from pathlib import Path

from midialign.folders import BATCH_JOURNAL, BATCH_PAIRS
from midialign.journal import Journal

RESULTS, SUMMARY, PAIRS = "results.csv", "summary.html", BATCH_PAIRS
SUFFIXES = {  # of a pair's files in PAIRS, in the order written
    "result": ".json",
    "notes": ".notes.csv",
    "beats": ".beats.txt",
    "bars": ".bars.txt",
    "wav": ".wav",
    "listen": ".listen.wav",
    "report": ".html",
    "output": ".aligned.mid",
}


def batch_journal(folder: Path) -> Journal:
    """A record of each pair: its inputs' stamp, its figures or its error, and the kinds of file it has."""
    return Journal(folder / BATCH_JOURNAL, "batch", 1, key="pair")


def file_of(folder: Path, pair: str, kind: str) -> Path:
    return folder / PAIRS / f"{pair}{SUFFIXES[kind]}"
