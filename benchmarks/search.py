"""How often `match` finds the right song, how often it claims a wrong one, and how long it takes.

python benchmarks/search.py CATALOG CASES... [--whole] [--clips N] [--seconds 30,10] [--paper N]

A case is a folder with audio.* and meta.json. Its song is the file that meta.json names as its `score`, or
that is named like the folder, or any other with that title. A hit with another title is right too if the
whole recording plays it about as well, since some files are misnamed. Cases of one `piece` share a recording.
Times are of one core, from the name of a WAV file to three hits.
"""

import argparse
import json
import re
import resource
import tempfile
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from midialign import Catalog, align, analyse
from midialign.audio.decode import decode
from midialign.audio.encode import write_audio
from midialign.catalog.exhaustive import paper_scores, spectrum_of
from midialign.catalog.store import open_store

RATE = 22050
SAME_CONFIDENCE, SAME_COVERAGE, SAME_SECONDS = 0.8, 0.7, 60  # of a whole recording, against a misnamed file


def title_of(name):
    return re.sub(r"(\.\d+)?(\.mid)?$|[^a-z]", "", Path(name).name.lower())


def pieces_in(suite):
    """A case for each recording, and the titles of its song."""
    pieces = {}
    for path in sorted(suite.glob("*/meta.json")):
        meta, case = json.loads(path.read_text()), path.parent
        pieces.setdefault(meta.get("piece", case.name), (case, set()))[1].add(
            title_of(meta.get("score", case.name))
        )
    return list(pieces.values())


def is_same_song(whole, path):
    result = align(whole, path)
    is_whole = result.audio_coverage > SAME_COVERAGE and result.midi_coverage > SAME_COVERAGE
    return whole.duration > SAME_SECONDS and result.confidence > SAME_CONFIDENCE and is_whole


def queries(case, options, seconds, scratch):
    """The whole recording, or clips spread evenly through it. A single clip is from the middle."""
    audio = next(case.glob("audio.*"))
    if options.whole:
        return [audio]
    clips = [
        scratch / f"{case.parent.name}-{case.name}-{n}-{options.clips}-{seconds}.wav"
        for n in range(options.clips)
    ]
    if not all(clip.exists() for clip in clips):
        samples, size = decode(audio, RATE).samples, seconds * RATE
        for number, clip in enumerate(clips, 1):
            start = max(len(samples) * number // (len(clips) + 1) - size // 2, 0)
            write_audio(clip, samples[start : start + size], RATE)
    return clips


def measure(catalog, cases, options, length, scratch):
    """Rows of: right first, right among the hits, right and `match`, a wrong `match`, CPU seconds."""
    rows = []
    for case, titles in cases:
        whole = cache(lambda case=case: analyse(next(case.glob("audio.*"))))
        is_right = cache(
            lambda path, titles=titles, whole=whole: title_of(path) in titles or is_same_song(whole(), path)
        )
        for query in queries(case, options, length, scratch):
            if not rows:
                catalog.match(query)  # loads the kernels
            start = time.process_time()
            hits = catalog.match(query)
            seconds = time.process_time() - start
            right = [
                is_right(hit.midi) if at == 0 or hit.verdict == "match" else title_of(hit.midi) in titles
                for at, hit in enumerate(hits)
            ]
            claimed = [each for each, hit in zip(right, hits, strict=True) if hit.verdict == "match"]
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
    parser.add_argument("--seconds", default="30", help="the lengths of the clips, with commas between")
    parser.add_argument("--paper", type=int, metavar="N", help="also time the paper's method on N songs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the clips here for the next run")
    parser.add_argument("--verbose", action="store_true", help="print every query's hits")
    options = parser.parse_args()
    start = time.process_time()
    catalog = Catalog(options.catalog)
    print(f"opened in {time.process_time() - start:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for suite, length in product(options.suites, map(int, options.seconds.split(","))):
            rows, query = measure(catalog, pieces_in(suite), options, length, options.keep or Path(scratch))
            report(f"{suite}, {length} s", rows)
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
        if options.paper:
            compare_with_paper(catalog, query, options.paper, rows[:, 4].mean())


if __name__ == "__main__":
    main()
