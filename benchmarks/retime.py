"""Retime MIDI files along random time maps, time that, and check each with mido and pretty_midi.

python benchmarks/retime.py FOLDER [COUNT] [SEED]
"""

import sys
import time
import traceback
from pathlib import Path

import numpy as np

import midialign
from midialign.midi.writer import encode

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import retimed


def main(folder, count=100, seed=0):
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in (".mid", ".kar"))
    seconds, errors, failed = [], [], 0
    for index in np.random.default_rng(int(seed)).permutation(len(paths))[: int(count)]:
        try:
            score = midialign.read_midi(paths[index])
        except midialign.MidialignError:
            continue
        passages = retimed.random_map(score, np.random.default_rng([int(seed), index]))
        started = time.process_time()
        encode(retimed.retime(score, passages, transposition=2))
        seconds.append(time.process_time() - started)
        try:
            errors.append(retimed.check(score, passages, retimed.retimed(score, passages)))
        except (AssertionError, OSError, ValueError, IndexError) as error:
            failed += 1
            line = traceback.extract_tb(error.__traceback__)[-1].line
            print(f"{paths[index].name} ({index}): {line} {error!r}")
    median, slowest = 1000 * np.median(seconds), 1000 * max(seconds[1:])
    note, beat = 1000 * np.max(errors, axis=0)
    print(
        f"{len(seconds)} files, {failed} failed; CPU time: median {median:.0f} ms, slowest {slowest:.0f} ms"
    )
    print(f"worst note {note:.2f} ms, worst beat {beat:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
