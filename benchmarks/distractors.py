"""Grow a library of MIDI files with altered copies of its songs, to measure `match` at scale.

python benchmarks/distractors.py MIDI_DIR OUT_DIR COUNT [--except CASES...]

A copy has another tempo and key, its sections in another order, and each section moved along the scale.
So it is tonal music with its source's texture, but another song. No song that names a case is copied.
"""

import argparse
from pathlib import Path

import numpy as np

from midialign import MidialignError, read_midi

SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
DEGREES = np.searchsorted(SCALE, np.arange(12), "right") - 1
TICKS = 100  # a second, so that a gap of up to 163 s fits in two bytes
MOVES = np.arange(-3, 4)


def moved_pitches(notes):
    """(moves, notes): each note's pitch when moved along the song's scale."""
    counts = np.bincount(notes["pitch"][~notes["drum"]] % 12, minlength=12)
    tonic = np.argmax([counts[(SCALE + key) % 12].sum() for key in range(12)])
    octaves, classes = np.divmod(notes["pitch"] - tonic, 12)
    more, degrees = np.divmod(DEGREES[classes] + MOVES[:, None], 7)
    return tonic + 12 * (octaves + more) + SCALE[degrees] + classes - SCALE[DEGREES[classes]]


def altered(score, moved, rng):
    """The bytes of a MIDI file."""
    notes, edges = score.notes, score.beats.bar_times
    edges = np.r_[edges[:-1:2], edges[-1]]  # a section is two bars
    sections = np.searchsorted(edges, notes["start"] + 0.02, "right").clip(1, len(edges) - 1) - 1
    order, lengths = rng.permutation(len(edges) - 1), np.diff(edges)
    shifts = np.empty(len(order))
    shifts[order] = np.cumsum(lengths[order]) - lengths[order] - edges[order]
    pitches = moved[rng.integers(len(MOVES), size=len(order))[sections], np.arange(len(notes))]
    pitches = np.where(notes["drum"], notes["pitch"], pitches + rng.integers(-5, 7)).clip(0, 127)
    starts, ends = notes["start"] + shifts[sections], notes["release"] + shifts[sections]
    ticks = (np.r_[starts, ends + 0.01].clip(0) * TICKS * rng.uniform(0.8, 1.25)).astype(np.int64)
    messages = np.r_[notes["drum"] << 14 | pitches << 7 | 80, notes["drum"] << 14 | pitches << 7]
    events, tracks = np.sort(ticks << 16 | messages), []
    for drum, status in ((0, b"\x90"), (1, b"\x99")):
        mine = events[events >> 14 & 1 == drum]
        gaps = np.diff(mine >> 16, prepend=0).clip(max=0x3FFF)
        rows = np.stack([0x80 | gaps >> 7, gaps & 127, mine >> 7 & 127, mine & 127], axis=1).astype(np.uint8)
        data = rows[rows != [0x80, 255, 255, 255]].tobytes()  # a short gap needs one byte
        data = b"\0" + status + b"\0\0" + data + b"\0\xff\x2f\0"  # a silent note sets the running status
        tracks.append(b"MTrk" + len(data).to_bytes(4) + data)
    return b"MThd\0\0\0\6\0\1\0\2" + (TICKS // 2).to_bytes(2) + b"".join(tracks)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("midi_dir", type=Path)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--except", dest="cases", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    asked = {case.name for folder in options.cases for case in folder.iterdir()}
    sources = [path for path in sorted(options.midi_dir.rglob("*.mid")) if path.stem not in asked]
    rng, made = np.random.default_rng(0), 0
    for number, source in enumerate(sources, 1):
        try:
            score = read_midi(source)
        except MidialignError:
            continue
        folder, moved = options.out_dir / str(number), moved_pitches(score.notes)
        folder.mkdir(parents=True, exist_ok=True)
        while made < options.count * number // len(sources):
            made += 1
            (folder / f"{made}.mid").write_bytes(altered(score, moved, rng))
    print(f"{made:,} altered copies of {len(sources):,} songs")


if __name__ == "__main__":
    main()
