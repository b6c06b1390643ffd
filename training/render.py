"""Render the network's training clips: MIDI music, rearranged at random, through several SoundFonts.

    python training/render.py MIDI_DIR OUT --font A.sf2 --font B.sf2 --shards 150

Needs the fluidsynth program. Each shard is one file of spectra and the notes that were played.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
from effects import sing, studio

import midialign
from midialign.audio.decode import decode
from midialign.features.grid import HOP, RATE, bins_of
from midialign.features.spectra import spectra_of

CLIP_FRAMES, CLIPS_A_SHARD = 256, 20
CLIP_SECONDS = CLIP_FRAMES * HOP / RATE
LATENCY = 128 / 22050  # FluidSynth sounds a note two of its blocks late
SUSTAINED = [21, 22, 40, 40, 41, 42, 43, 48, 52, 53, 54, 56, 57, 60, 64, 65, 66, 68, 70, 71, 73]


def arrange(score, rng):
    """Parts for one clip, as (program or None for drums, rows of start, end, pitch, velocity)."""
    notes, pace, key = score.notes, np.exp(rng.uniform(-0.3, 0.35)), rng.integers(-6, 7)
    origin = rng.choice(notes["start"]) - rng.uniform(0.05, 1)
    starts, ends = (notes["start"] - origin) * pace, (notes["release"] - origin) * pace
    inside = (starts > 0.05) & (starts < CLIP_SECONDS - 1.2)
    style = rng.choice(["band", "piano", "chamber"], p=[0.66, 0.14, 0.2])
    keep, looseness = rng.choice([1, 0.85, 0.5, 0.3]), rng.choice([0.002, 0.006, 0.012, 0.025])
    parts = []
    for index in rng.permutation(np.unique(notes["part"][inside]))[:14]:
        rows, part = inside & (notes["part"] == index), score.parts[index]
        drums_twice = part.drum and any(program is None for program, _ in parts)
        if (parts and rng.random() > keep) or (part.drum and style != "band") or drums_twice:
            continue
        program = {
            "band": rng.choice([part.program + rng.integers(-3, 4), rng.integers(0, 112)], p=[0.85, 0.15]),
            "piano": rng.choice([0, 0, 0, 1, 3, 24, 25]),
            "chamber": rng.choice(SUSTAINED) if rng.random() < 0.8 else 0,
        }[style]
        start = np.maximum(starts[rows] + looseness * rng.standard_normal(rows.sum()), 0.02)
        end = np.clip(ends[rows], start + 0.04, CLIP_SECONDS - 0.8)
        loudness = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.15, rows.sum()))
        velocity = np.clip(notes["velocity"][rows] * (0.3 + notes["gain"][rows]) ** 0.7 * loudness, 25, 127)
        pitch = np.clip(notes["pitch"][rows] + (0 if part.drum else key), 12, 115)
        parts.append(
            (None if part.drum else int(np.clip(program, 0, 111)), np.c_[start, end, pitch, velocity])
        )
    return parts[:5] if style == "chamber" else parts


def messages(parts, rng):
    """(seconds, message) for one clip. Sustained parts waver in pitch, as players do."""
    channels = iter([channel for channel in range(16) if channel != 9])
    for program, rows in parts:
        channel = 9 if program is None else next(channels)
        kit = int(rng.choice([0, 0, 0, 8, 16, 24, 25, 32, 40]))
        yield 0, mido.Message("program_change", channel=channel, program=kit if program is None else program)
        yield 0, mido.Message("control_change", channel=channel, control=91, value=int(rng.integers(0, 70)))
        wavers = program in SUSTAINED and rng.random() < 0.6
        times = np.arange(0, CLIP_SECONDS - 0.5, 0.025 if wavers else CLIP_SECONDS)
        drift = np.interp(times, np.arange(0, CLIP_SECONDS, 0.5), rng.normal(0, 0.12 if wavers else 0.04, 24))
        bends = drift + wavers * rng.uniform(0, 0.3) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * times)
        for time, bend in zip(times, bends, strict=True):
            yield time, mido.Message("pitchwheel", channel=channel, pitch=int(bend * 4096))
        following = {}
        for start, end, pitch, velocity in rows[np.argsort(-rows[:, 0])]:
            end = max(start + 0.002, min(end, following.get(pitch, np.inf) - 0.002))
            following[pitch] = start
            yield start, mido.Message("note_on", channel=channel, note=int(pitch), velocity=int(velocity))
            yield end, mido.Message("note_off", channel=channel, note=int(pitch))
        yield CLIP_SECONDS - 0.1, mido.Message("control_change", channel=channel, control=120)


def play(timed, font, rng):
    file, now = mido.MidiFile(ticks_per_beat=5000), 0
    track = file.add_track()
    for time, message in sorted(timed, key=lambda pair: pair[0]):
        message.time, now = round(time * 10_000) - now, round(time * 10_000)
        track.append(message)
    with tempfile.TemporaryDirectory() as scratch:
        file.save(f"{scratch}/shard.mid")
        options = ["-niq", "-O", "float", "-r", "22050", "-C0", f"-R{int(rng.random() < 0.5)}"]
        options += ["-o", "synth.polyphony=96", "-F", f"{scratch}/shard.wav"]
        subprocess.run(
            ["fluidsynth", *options, font, f"{scratch}/shard.mid"], check=True, capture_output=True
        )
        return decode(f"{scratch}/shard.wav", RATE).samples


def shard(sources, font, rng):
    clips, timed = [], []
    while len(clips) < CLIPS_A_SHARD:
        if parts := arrange(midialign.read_midi(rng.choice(sources)), rng):
            timed += [(time + len(clips) * CLIP_SECONDS, message) for time, message in messages(parts, rng)]
            clips.append(parts)
    sound, size = play(timed, font, rng), CLIP_FRAMES * HOP
    sound = np.pad(sound, (0, size))
    longs, shorts, played = [], [], []
    for index, parts in enumerate(clips):
        samples = sound[index * size : (index + 1) * size].copy()
        samples /= samples.std() + 1e-9
        notes = [
            np.c_[
                rows[:, :2] + LATENCY,
                bins_of(rows[:, 2].astype(int), program is None),
                [program or 0] * len(rows),
            ]
            for program, rows in parts
        ]
        if rng.random() < 0.3:
            voice, sung = sing(size, parts[0][1][:, 2], rng)
            alone = rng.random() < 0.12
            samples = voice * np.exp(rng.normal(-0.2, 0.4)) + samples * (not alone)
            notes = [
                *notes * (not alone),
                np.c_[sung[:, :2], bins_of(sung[:, 2].astype(int), False), [53] * len(sung)],
            ]
        spectra = spectra_of(studio(samples, rng), rng.normal(0, 0.04))
        longs.append(spectra.long[:CLIP_FRAMES])
        shorts.append(spectra.short.reshape(len(spectra.long), -1)[:CLIP_FRAMES])
        played.append(np.vstack(notes) + np.array([1, 1, 0, 0]) * index * CLIP_SECONDS)
    return {
        "long": np.vstack(longs).astype("f2"),
        "short": np.vstack(shorts).astype("f2"),
        "notes": np.vstack(played),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("midi", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--font", action="append", required=True)
    parser.add_argument("--shards", type=int, default=150)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    files = sorted(args.midi.rglob("*.mid"))
    for seed in range(args.shards):
        if not (path := args.out / f"{seed:04}.npz").exists():
            np.savez(path, **shard(files, args.font[seed % len(args.font)], np.random.default_rng(seed)))
