"""Make cases for calibrate.py that share tempo, rhythm, scale and sound, and so are hard to tell apart.

python -m training.lookalikes OUT
"""

import sys
from pathlib import Path

import numpy as np

from tests import music

if __name__ == "__main__":
    for seed in range(100, 124):
        rng, folder = np.random.default_rng(seed), Path(sys.argv[1]) / str(seed)
        folder.mkdir(parents=True, exist_ok=True)
        notes = music.song(seed, bars=rng.integers(8, 32), drums=seed % 2)
        notes = notes[notes[:, 4] != rng.choice([-1, -1, music.CHORDS, music.MELODY])]
        played, written = music.perform(
            notes, music.passage(0, 64, 1, rng.uniform(0.8, 1.2), rng.uniform(0, 0.1))
        )
        music.write_midi(folder / "score.mid", notes)
        music.write_audio(folder / "audio.wav", music.sound(played))
        np.savetxt(
            folder / "truth.csv",
            np.c_[written, played[:, 0]],
            "%.4f",
            ",",
            header="midi_s,audio_s",
            comments="",
        )
