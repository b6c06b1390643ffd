"""How notation reads and aligns, beside a MIDI file of the same score.

    python benchmarks/notation.py CASES SCORES

CASES holds folders with audio.*, score.mid and notes.csv (see docs/lab.md). SCORES holds folders of the same
names with score.musicxml. Times are wall seconds after a warm-up, since Verovio runs in another process.
"""

import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import midialign
from midialign.lab.note_metrics import note_figures, read_true_notes


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def wrong_bars(path, result):
    """Of the notes that have an id in the MusicXML, how many get another bar than their own."""
    printed, label = {}, 0
    for measure in ElementTree.parse(path).iter("measure"):
        label = int(number) if (number := measure.get("number")).isdigit() else label
        printed |= {note.get("id"): label for note in measure.iter("note")}
    ids = result.score.note_ids[result.notes["note"]]
    graces = {
        note.get("id") for note in ElementTree.parse(path).iter("note") if note.find("grace") is not None
    }
    bars = [
        (printed[key], bar)
        for key, bar in zip(ids, result.notes["bar"], strict=True)
        if key in printed and key not in graces
    ]
    return sum(one != other for one, other in bars), len(bars)


if __name__ == "__main__":
    rows = []
    for case in sorted(Path(sys.argv[1]).iterdir()):
        path, audio = Path(sys.argv[2], case.name, "score.musicxml"), next(case.glob("audio.*"))
        if not rows:
            midialign.align(audio, path).performance  # noqa: B018
        score, reading = timed(midialign.read_midi, path)
        result, true = midialign.align(audio, score), read_true_notes(case / "notes.csv")
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.html")
            writing, size = timed(result.write_report, report)[1], report.stat().st_size / 1e6
        found = [each.performance for each in (result, midialign.align(audio, case / "score.mid"))]
        onsets = [note_figures(each, true)["onset_f"] for each in found]
        rows.append([*onsets, result.audio_duration, reading, writing, size, *wrong_bars(path, result)])
        print(f"{case.name[:40]:40}", *(f"{each:7.2f}" for each in rows[-1]), flush=True)
    means, totals = np.mean(rows, axis=0), np.sum(rows, axis=0)
    print(f"F of onsets: {means[0]:.1f} from MusicXML, {means[1]:.1f} from MIDI")
    print(
        "For four minutes: {:.2f} s to read; a report in {:.1f} s, of {:.1f} MB".format(
            *totals[3:6] / totals[2] * 240
        )
    )
    print(f"{totals[6]:.0f} of {totals[7]:.0f} notes in another bar than the printed one")
