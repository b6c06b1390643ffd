"""Wall-clock rates of `index`, and of `batch` with one worker and with two. It needs a quiet machine.

python benchmarks/throughput.py MIDI_DIR CASES...

A case is a folder with audio.* and score.mid. Each time is of the whole command, with its start.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(*arguments):
    """(wall seconds, CPU seconds, the last line printed)"""
    command = [sys.executable, "-c", "from midialign.cli import main; main()", *map(str, arguments)]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, sum(os.times()[2:4]) - before, printed.splitlines()[-1]


def write_pairs(path, cases):
    with path.open("w", newline="") as file:
        rows = [(next(case.glob("audio.*")), case / "score.mid") for case in cases]
        csv.writer(file).writerows([("audio", "midi"), *rows])
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("midi_dir")
    parser.add_argument("suites", nargs="+", type=Path, metavar="cases")
    options = parser.parse_args()
    cases = sorted(path.parent.resolve() for suite in options.suites for path in suite.glob("*/score.mid"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        timed("batch", write_pairs(scratch / "one.csv", cases[:1]), "-o", scratch / "warm")
        timed("index", cases[0], "-o", scratch / "warm-catalog")
        for what in ("index", "index, unchanged"):
            wall, cpu, said = timed("index", options.midi_dir, "-o", scratch / "catalog", "--workers", 2)
            songs = int(said.partition(" has ")[2].split()[0].replace(",", ""))
            print(f"{what}: {songs:,} files in {wall:.1f} s, {songs / wall:,.0f} a second; CPU {cpu:.1f} s")
        pairs, walls = write_pairs(scratch / "pairs.csv", cases), []
        for workers in (1, 2):
            wall, cpu, _ = timed("batch", pairs, "-o", scratch / str(workers), "--workers", workers)
            walls.append(wall)
            print(f"batch, {workers} worker(s): {len(cases)} pairs in {wall:.1f} s; CPU {cpu:.1f} s")
        print(f"two workers give {walls[0] / walls[1]:.2f} times the rate of one")


if __name__ == "__main__":
    main()
