"""Render the network's training clips: MIDI music, rearranged at random, in many sounds and rooms.

    python training/render.py MIDI_DIR OUT --font A.sf2 --kit B.sf2 --samples DIR --speech DIR --shards 0 600

Each shard is one file with the spectra of some clips and the notes that were played. docs/how-it-works.md
lists the sounds. For a validation set, give other MIDI files and a font that training has not had. Needs
pyworld.
"""

import argparse
from pathlib import Path

import numpy as np
from effects import in_studio
from ensembles import Player, Sounds

import midialign
from midialign.features.grid import HOP, RATE, bins_of
from midialign.features.spectra import spectra_of
from midialign.midi.programs import audible_seconds

CLIP_FRAMES, CLIPS_A_SHARD = 256, 20
ENSEMBLES = {"band": 0.44, "piano": 0.18, "orchestra": 0.19, "choir": 0.08, "song": 0.08, "organ": 0.03}
HALL_CHANCES = {"band": 0, "piano": 0.35, "orchestra": 0.75, "choir": 0.75, "song": 0.3, "organ": 0.8}
ATTACK_SECONDS = 0.001  # from a note-on to where an annotator's tools put a sharp onset


def clip(sources, sounds, ensemble, rng):
    """Samples, and rows of each note's start, audible end, bin, release, pitch, velocity and stem."""
    size, stems = CLIP_FRAMES * HOP, []
    while not stems:
        score, player = midialign.read_midi(rng.choice(sources)), Player(sounds, size, rng)
        try:
            stems = [stem for stem in getattr(player, ensemble)(score) if stem.samples.any()]
        except (IndexError, ValueError):  # the excerpt lacks the parts for this ensemble
            continue
    mix, rows = np.zeros(size), []
    for stem, (samples, notes, program, level) in enumerate(stems):
        power = np.square(samples.reshape(-1, 2 * HOP), dtype=float).mean(axis=1)
        mix += samples * level * np.exp(rng.normal(0, 0.45)) / np.sqrt(power @ power / power.sum())
        starts, pitches = notes[:, 0] + ATTACK_SECONDS, notes[:, 2].astype(int)
        lengths = audible_seconds(np.full(len(notes), program or 0), notes[:, 1] - notes[:, 0])
        ends, bins = np.minimum(starts + lengths, size / RATE), bins_of(pitches, program is None)
        rows.append(np.c_[starts, ends, bins, notes[:, 1:], np.full(len(notes), stem)])
    return in_studio(mix, rng, hall=rng.random() < HALL_CHANCES[ensemble]), np.vstack(rows)


def shard(sources, sounds, only, rng):
    longs, shorts, levels, played = [], [], [], []
    for index in range(CLIPS_A_SHARD):
        ensemble = only or rng.choice(list(ENSEMBLES), p=list(ENSEMBLES.values()))
        samples, notes = clip(sources, sounds, ensemble, rng)
        spectra = spectra_of(samples, rng.normal(0, 0.07))  # the tuning is never estimated exactly
        longs.append(spectra.long[:CLIP_FRAMES])
        shorts.append(spectra.short.reshape(len(spectra.long), -1)[:CLIP_FRAMES])
        levels.append(spectra.level[:CLIP_FRAMES])
        start = index * len(samples) / RATE
        played.append(notes + np.array([start, start, 0, start, 0, 0, 100 * index]))
    return {
        "long": np.vstack(longs).astype("f2"),
        "short": np.vstack(shorts).astype("f2"),
        "level": np.concatenate(levels),
        "notes": np.vstack(played),
    }


def sound_options(parser):
    parser.add_argument("--font", action="append", required=True)
    parser.add_argument("--kit", action="append", default=[], help="a font with only drums")
    parser.add_argument("--samples", type=Path, help="a node_modules folder with the recorded instruments")
    parser.add_argument("--speech", type=Path, help="what speech.py wrote")


def sounds_of(args):
    speakers = [dict(np.load(path)) for path in sorted(args.speech.glob("*.npz"))] if args.speech else []
    return Sounds(args.font, args.kit, args.samples, speakers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("midi", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--shards", type=int, nargs=2, default=(0, 600), help="the first seed, and the one to stop at"
    )
    parser.add_argument("--only", choices=ENSEMBLES, help="one ensemble, in place of the mixture")
    sound_options(parser)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    files, sounds = sorted(args.midi.rglob("*.mid")), sounds_of(args)
    for seed in range(*args.shards):
        if not (path := args.out / f"{seed:04}.npz").exists():
            np.savez(path, **shard(files, sounds, args.only, np.random.default_rng(seed)))
