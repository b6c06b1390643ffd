"""Time every feature through the command line and through Python, on small and large inputs.

    python benchmarks/speed.py [--peers PEERS.py] [--work FOLDER] [--only PATTERN]

The music is made here, so nothing was tuned to it. PEERS.py may define `recipe(audio, midi)` and
`synctoolbox(audio, midi)`; they are then timed on the same pair. Run it on a quiet Linux machine.
"""

import argparse
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import midialign
from midialign import lab
from midialign.audio.encode import write_audio
from midialign.audio.synth import synthesize

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import music
import scores

MINUTES = {"30s.mp3": 0.5, "4min.mp3": 4, "6min.flac": 6, "40min.flac": 40, "60min.flac": 60}
FOLDERS = {"few": 10, "many": 300}
PAIRS = 8
# A child's peak memory starts from its parent's, so commands are started by a parent that holds nothing.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def make_inputs():
    for seed, (name, minutes) in enumerate(MINUTES.items(), 1000):
        notes, rate = music.song(seed, bars=int(30 * minutes)), 44100 if name.endswith("mp3") else 22050
        music.write_midi(Path(name).with_suffix(".mid"), notes)
        played, _ = music.perform(notes, music.passage(0, 60 * minutes, 1, sway=0.05))
        sound = synthesize(midialign.read_midi(music.write_midi("played.mid", played)), rate)
        sound *= 0.8 / np.abs(sound).max()
        write_audio(name, np.stack([sound, 0.7 * sound]) if name.endswith("mp3") else sound, rate)
        if name.endswith("mp3") or minutes == 60:  # another take
            played, _ = music.perform(notes, music.passage(0, 60 * minutes, 2, 1.1, sway=0.1))
            music.write_midi(f"take-{Path(name).stem}.mid", played)
            write_audio(
                f"take-{name}",
                0.3 * synthesize(midialign.read_midi(f"take-{Path(name).stem}.mid"), rate),
                rate,
            )
        if name.endswith("mp3"):  # a song in notation, with words
            Path(f"{name[:-4]}.musicxml").write_text(
                scores.musicxml(*scores.duet(seed, int(30 * minutes), "a"))
            )
            write_audio(
                f"sung-{name}", 0.5 * synthesize(midialign.read_midi(f"{name[:-4]}.musicxml"), rate), rate
            )
    for folder, count in FOLDERS.items():
        Path(folder).mkdir()
        for seed in range(count - 2):
            music.write_midi(f"{folder}/{seed}.mid", music.song(seed, bars=60))
        for name in ("30s.mid", "4min.mid"):
            shutil.copy(name, folder)
    for number in range(PAIRS):
        shutil.copy("4min.mp3", f"{number}.mp3")
    Path("pairs.csv").write_text(
        "audio,midi\n" + "".join(f"{number}.mp3,4min.mid\n" for number in range(PAIRS))
    )


def other_inputs(audio, midi, out):
    """As `features`, for notation, MIDI performances and pairs of recordings."""
    sung, sheet, take = f"sung-{audio}", Path(audio).with_suffix(".musicxml"), f"take-{audio}"
    command = f"align {sung} {sheet} -o {out}/a.mid"
    yield (
        f"notation {audio}",
        f"{command} --lyrics {out}/w.lrc",
        lambda: midialign.align(sung, sheet).write_lyrics(f"{out}/w.lrc"),
    )
    yield (
        f"notation --report {audio}",
        f"{command} --report {out}/r.html",
        lambda: midialign.align(sung, sheet).write_report(f"{out}/r.html"),
    )
    yield (
        f"MIDI take --performance {audio[:-4]}",
        f"align take-{midi} {midi} -o {out}/a.mid --performance {out}/p.match",
        lambda: midialign.align(f"take-{midi}", midi).write_performance(f"{out}/p.match"),
    )
    yield f"sync {audio}", f"sync {audio} {take}", lambda: midialign.sync(audio, take)
    yield (
        f"sync --report {audio}",
        f"sync {audio} {take} --report {out}/r.html",
        lambda: midialign.sync(audio, take).write_report(f"{out}/r.html"),
    )
    yield (
        f"warp {audio}",
        f"warp {audio} {midi} -o {out}/w.wav",
        lambda: midialign.warp(audio, midi, f"{out}/w.wav"),
    )
    yield (
        f"compare two {audio}",
        f"compare {midi} {audio} {take} -o {out}/c",
        lambda: midialign.compare(midi, [audio, take], f"{out}/c"),
    )


def features(out):
    """(label, command line, the same from Python). Outputs go into the folder `out`."""
    for audio in MINUTES:
        midi = str(Path(audio).with_suffix(".mid"))

        def aligned(audio=audio, midi=midi, **options):
            result = midialign.align(audio, midi, **options)
            result.write_midi(f"{out}/a.mid")
            return result

        command = f"align {audio} {midi} -o {out}/a.mid"
        yield f"align {audio}", command, aligned
        if audio.endswith("mp3"):
            yield (
                f"paper {audio}",
                f"{command} --method paper --force",
                lambda run=aligned: run(method="paper"),
            )
            for option, name in [
                ("report", "r.html"),
                ("listen", "l.wav"),
                ("notes", "n.csv"),
                ("performance", "p.csv"),
                ("click", "c.wav"),
            ]:

                def write(run=aligned, option=option, name=name):
                    getattr(run(), f"write_{option}")(f"{out}/{name}")

                yield f"--{option} {audio}", f"{command} --{option} {out}/{name}", write
            yield (
                f"--grid {audio}",
                f"{command} --grid",
                lambda a=audio, m=midi: midialign.align(a, m).write_midi(f"{out}/a.mid", grid=True),
            )
            yield from other_inputs(audio, midi, out)
    yield (
        "--report --listen 40min.flac",
        f"align 40min.flac 40min.mid -o {out}/a.mid --report {out}/r.html --listen {out}/l.wav",
        None,
    )
    yield "sync 60min.flac", "sync 60min.flac take-60min.flac", None
    yield (
        f"batch of {PAIRS}",
        f"batch pairs.csv -o {out}/b",
        lambda: midialign.align_batch("pairs.csv", f"{out}/b"),
    )
    for (folder, count), audio in zip(FOLDERS.items(), MINUTES, strict=False):
        catalog = f"{out}/{folder}"
        yield (
            f"index {count}",
            f"index {folder} -o {catalog}",
            lambda f=folder, c=catalog: midialign.build_catalog(f, c),
        )
        yield (
            f"match {audio} in {count}",
            f"match {catalog} {audio}",
            lambda a=audio, c=catalog: midialign.Catalog(c).match(a),
        )
    data = f"{out}/data"
    yield "lab corrupt", f"lab corrupt 4min.mid -o {out}/c.mid", lambda: lab.corrupt("4min.mid")
    yield (
        "lab dataset of 8",
        f"lab dataset few -o {data} --count 8",
        lambda: lab.build_dataset("few", data, count=8),
    )
    yield "lab evaluate 8", f"lab evaluate {data}", lambda: lab.evaluate(data)
    yield (
        "lab tune, 8 trials",
        f"lab tune {data} -o {out}/study --method paper --random 8 --guided 0",
        lambda: lab.tune(data, f"{out}/study", "paper", random=8, guided=0),
    )


def as_process(*arguments, **environment):
    """Wall seconds, CPU seconds and peak megabytes."""
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return [float(word) for word in done.stdout.split()]


def as_command(line, **environment):
    return as_process("-c", "from midialign.cli import main; main()", *shlex.split(line), **environment)


def in_python(function):
    """CPU seconds, with those of any workers."""
    before = time.process_time() + sum(os.times()[2:4])
    function()
    return time.process_time() + sum(os.times()[2:4]) - before


def show(label, process, python=None):
    cells = [
        f"{process[0]:.2f}",
        f"{process[1]:.2f}",
        f"{process[2]:.0f}",
        "" if python is None else f"{python:.2f}",
    ]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main(peers, only):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles what it installs
    sys.dont_write_bytecode = False
    if not Path("pairs.csv").exists():
        make_inputs()
    for out in ("command", "python"):
        shutil.rmtree(out, ignore_errors=True)
        Path(out).mkdir()
    for method in ("default", "paper"):  # compile, and import
        midialign.align("30s.mp3", "30s.mid", method=method).write_report("python/r.html")
    midialign.sync("30s.mp3", "take-30s.mp3")

    print("| job | command, wall s | command, CPU s | peak MB | Python, CPU s |\n|---|---|---|---|---|")
    show("import midialign", min(as_process("-c", "import midialign") for _ in range(5)))
    show("--help", min(as_command("--help") for _ in range(5)))
    if re.search(only, "first run"):
        with tempfile.TemporaryDirectory() as cache:
            show("first run", as_command("align 30s.mp3 30s.mid -o command/a.mid", NUMBA_CACHE_DIR=cache))
    for (label, line, _), (_, _, function) in zip(features("command"), features("python"), strict=True):
        if re.search(only, label):
            show(label, as_command(line), function and in_python(function))
    for name in ("recipe", "synctoolbox") if peers else ():
        peer = runpy.run_path(peers)[name]
        peer("30s.mp3", "30s.mid")
        script = f"import runpy; runpy.run_path({peers!r})[{name!r}]('4min.mp3', '4min.mid')"
        show(
            f"{name} 4min.mp3",
            as_process("-c", script),
            in_python(lambda peer=peer: peer("4min.mp3", "4min.mid")),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=os.path.abspath)
    parser.add_argument("--work", type=Path, help="a folder that keeps the inputs for the next run")
    parser.add_argument("--only", default="", help="time only the jobs whose label has this pattern")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (args.work or Path(scratch)).mkdir(exist_ok=True)
        os.chdir(args.work or scratch)
        main(args.peers, args.only)
