"""How often `match` finds the right song, how often it claims a wrong one, and how long it takes.

python benchmarks/search.py CATALOG CASES... [--whole] [--clips N] [--paper N]

A case is a folder with audio.*, named as its song's MIDI file is. Against a catalog that lacks the cases'
songs, every `match` is a false one. Times are of one core, from the name of a WAV file to three hits.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from midialign import Catalog
from midialign.audio.decode import decode
from midialign.audio.encode import write_audio
from midialign.catalog.exhaustive import paper_scores, spectrum_of
from midialign.catalog.store import open_store

RATE, CLIP_SECONDS = 22050, 30


def queries(case, options, scratch):
    """The whole recording, or clips spread evenly through it. A single clip is from the middle."""
    audio = next(case.glob("audio.*"))
    if options.whole:
        return [audio]
    clips = [
        scratch / f"{case.parent.name}-{case.name}-{n}-{options.clips}.wav" for n in range(options.clips)
    ]
    if not all(clip.exists() for clip in clips):
        samples, size = decode(audio, RATE).samples, CLIP_SECONDS * RATE
        for number, clip in enumerate(clips, 1):
            start = max(len(samples) * number // (len(clips) + 1) - size // 2, 0)
            write_audio(clip, samples[start : start + size], RATE)
    return clips


def measure(catalog, cases, options, scratch):
    """Rows of: right first, right among the hits, right and `match`, a wrong `match`, CPU seconds."""
    rows = []
    for case in cases:
        for query in queries(case, options, scratch):
            if not rows:
                catalog.match(query)  # loads the kernels
            start = time.process_time()
            hits = catalog.match(query)
            seconds, right = time.process_time() - start, [hit.midi.stem == case.name for hit in hits]
            claimed = [is_right for is_right, hit in zip(right, hits, strict=True) if hit.verdict == "match"]
            rows.append((right[:1] == [True], any(right), claimed[:1] == [True], not all(claimed), seconds))
            if options.verbose:
                found = (f"{h.midi.stem[:24]} {h.verdict} {h.confidence:.2f} {h.score:.2f}" for h in hits)
                print(f"  {int(rows[-1][0])}{int(rows[-1][3])} {case.name[:24]}", *found, sep=" | ")
    return np.array(rows), query


def report(name, rows):
    first, among, claimed, wrong = rows[:, :4].sum(axis=0).astype(int)
    print(
        f"{name}: {len(rows)} queries; first {first} ({first / len(rows):.1%}), in three {among},"
        f" first and match {claimed}, a wrong song called match {wrong};"
        f" CPU {rows[:, 4].mean():.2f} s, at most {rows[:, 4].max():.2f} s"
    )


def compare_with_paper(catalog, query, count, seconds):
    """The paper's search costs the same for each song, so an even sample of the catalog measures it."""
    with open_store(catalog.path) as store:
        songs = store.paths()
    sample, spectrum = songs[:: max(len(songs) // count, 1)], spectrum_of(query)
    paper_scores([spectrum], sample[:1])
    start = time.process_time()
    paper_scores([spectrum], sample)
    each = (time.process_time() - start) / len(sample)
    print(
        f"--method paper: {1000 * each:.0f} ms a song over {len(sample)} songs, so {each * len(songs):,.0f} s"
        f" for {len(songs):,}: {each * len(songs) / seconds:,.0f} times the default"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("catalog")
    parser.add_argument("suites", nargs="+", type=Path, metavar="cases")
    parser.add_argument("--whole", action="store_true", help="search with whole recordings")
    parser.add_argument("--clips", type=int, default=1, help="clips from each recording")
    parser.add_argument("--paper", type=int, metavar="N", help="also time the paper's method on N songs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the clips here for the next run")
    parser.add_argument("--verbose", action="store_true", help="print every query's hits")
    options = parser.parse_args()
    start = time.process_time()
    catalog = Catalog(options.catalog)
    print(f"opened in {time.process_time() - start:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for suite in options.suites:
            cases = sorted(path.parent for path in suite.glob("*/meta.json"))
            rows, query = measure(catalog, cases, options, options.keep or Path(scratch))
            report(suite, rows)
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
        if options.paper:
            compare_with_paper(catalog, query, options.paper, rows[:, 4].mean())


if __name__ == "__main__":
    main()
