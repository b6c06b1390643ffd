"""The synthesizer beside FluidSynth, without its reverb and chorus: onsets, spectra and CPU time.

    python benchmarks/synthesis.py [--soundfont FONT.sf2] MIDI...

Needs the fluidsynth program. First every program and drum plays one note alone; then each song plays.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import librosa
import mido
import numpy as np

from midialign import read_midi
from midialign.audio.soundfont import default_soundfont
from midialign.audio.synth import synthesize
from midialign.midi.writer import encode

RATE = 22050
SLOT = 3  # seconds for each lone note


def both(path, font, folder):
    """Our samples and FluidSynth's, cut to one length, and the CPU seconds of each."""
    score, start = read_midi(path), time.process_time()
    ours = synthesize(score, RATE, soundfont=font)
    seconds = time.process_time() - start
    (folder / "in.mid").write_bytes(encode(score.file))
    options = f"-ni -q -R 0 -C 0 -r {RATE} -T raw -O float -F".split()
    start = sum(os.times()[2:4])
    command = ["fluidsynth", *options, folder / "out.raw", font, folder / "in.mid"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    theirs = np.fromfile(folder / "out.raw", np.float32).reshape(-1, 2).mean(axis=1)
    size = min(len(ours), len(theirs))
    return ours[:size], theirs[:size], seconds, sum(os.times()[2:4]) - start


def lone_notes(path):
    sounds = [(0, program, 60) for program in range(128)] + [(9, 0, key) for key in range(35, 82)]
    file = mido.MidiFile(ticks_per_beat=500)  # a tick is a millisecond
    track = file.add_track()
    for channel, program, key in sounds:
        track.append(mido.Message("program_change", channel=channel, program=program))
        track.append(mido.Message("note_on", channel=channel, note=key, velocity=90, time=100))
        track.append(mido.Message("note_off", channel=channel, note=key, time=500))
        track.append(
            mido.Message("control_change", channel=channel, control=7, value=100, time=1000 * SLOT - 600)
        )
    file.save(path)
    return path


def compare_lone_notes(font, folder):
    ours, theirs, _, _ = both(lone_notes(folder / "notes.mid"), font, folder)
    count = len(ours) // (SLOT * RATE)
    rises, levels = [], []
    for sound in (ours, theirs):
        slots = np.abs(sound[: count * SLOT * RATE].reshape(count, -1)[:, RATE // 20 : RATE])
        rises.append((slots > 0.25 * slots.max(axis=1, keepdims=True)).argmax(axis=1) * 1000 / RATE)
        levels.append(10 * np.log10((slots**2).mean(axis=1) + 1e-20))
    lags, gaps = rises[1] - rises[0], levels[1] - levels[0]
    for name, values, unit in (
        ("FluidSynth's onsets are later by", lags, "ms"),
        ("levels differ by", gaps - np.median(gaps), "dB"),
    ):
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        print(f"{count} lone notes: {name} {middle:.1f} {unit} (5% to 95%: {low:.1f} to {high:.1f})")


def compare_song(path, font, folder):
    ours, theirs, fast, slow = both(path, font, folder)
    bands = []
    for sound in (ours, np.roll(theirs, -round(0.006 * RATE))):  # FluidSynth's file player is late
        power = librosa.feature.melspectrogram(y=sound / sound.std(), sr=RATE, hop_length=1024, fmax=8000)
        bands.append(10 * np.log10(np.maximum(power, 1e-6 * power.max())).ravel())
    floor = max(band.min() for band in bands)
    one, other = np.maximum(bands, floor)
    heard = (one > floor) | (other > floor)
    return np.corrcoef(one, other)[0, 1], np.median(np.abs(one - other)[heard]), fast, slow


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", nargs="+")
    parser.add_argument("--soundfont", default=default_soundfont())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_lone_notes(arguments.soundfont, Path(scratch))
        rows = np.array([compare_song(song, arguments.soundfont, Path(scratch)) for song in arguments.songs])
    correlation, gap, fast, slow = rows.mean(axis=0)
    print(f"{len(rows)} songs: log mel spectra correlate {correlation:.3f} (worst {rows[:, 0].min():.3f})")
    print(f"the median cell within 60 dB of the peak differs by {gap:.1f} dB")
    print(f"CPU time a song: {fast:.2f} s, against FluidSynth's {slow:.2f} s")
