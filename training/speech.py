"""Make the syllables that singer.py sings: synthetic speech, analysed by the WORLD vocoder.

    python training/speech.py WORDS.txt OUT VOICE.onnx...

The voices are Piper's. Needs piper-tts and pyworld.
"""

import argparse
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyworld
from piper import PiperVoice, SynthesisConfig
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from singer import BIN_HERTZ, STEP_SECONDS

SENTENCES, WORDS_A_SENTENCE = 50, 12
VOWEL_DECIBELS = 6  # a vowel is the stretch within this much of its syllable's peak


def analysed(samples, rate):
    """Spectral envelopes and aperiodicities on BIN_HERTZ, and each syllable's start, vowel and end frames."""
    pitch, times = pyworld.harvest(samples, rate, frame_period=1000 * STEP_SECONDS)
    envelopes, noise = (measure(samples, pitch, times, rate) for measure in (pyworld.cheaptrick, pyworld.d4c))
    bins = np.rint(BIN_HERTZ / (rate / 2) * (envelopes.shape[1] - 1)).astype(int)
    envelopes, noise = envelopes[:, bins], noise[:, bins]
    level = 10 * np.log10(envelopes[:, (BIN_HERTZ > 350) & (BIN_HERTZ < 3000)].sum(axis=1) + 1e-12)
    level = gaussian_filter1d(level, 2)
    peaks = [
        at for at in find_peaks(level, level.max() - 20, distance=20, prominence=4)[0] if noise[at, 20] < 0.3
    ]
    dips = [0, *(a + level[a:b].argmin() for a, b in pairwise(peaks)), len(level) - 1]
    syllables = []
    for start, peak, end in zip(dips, peaks, dips[1:], strict=False):
        weak = start + np.flatnonzero(
            (level[start:end] < level[peak] - VOWEL_DECIBELS) | (noise[start:end, 20] > 0.5)
        )
        vowel = weak[weak < peak].max(initial=start - 1) + 1, weak[weak > peak].min(initial=end)
        if vowel[1] - vowel[0] >= 10:
            envelopes[start:end] /= 10 ** (level[peak] / 10)
            syllables.append((start, *vowel, end))
    return envelopes, noise, np.array(syllables).reshape(-1, 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", type=Path, help="any English text")
    parser.add_argument("out", type=Path)
    parser.add_argument("voices", nargs="+", type=Path)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    args.out.mkdir(parents=True, exist_ok=True)
    words = sorted(set(re.findall(r"\b[a-z]{3,7}\b", args.words.read_text())))
    for path in args.voices:
        voice, frames, found = PiperVoice.load(path), 0, []
        for _ in range(SENTENCES):
            text = " ".join(rng.choice(words, WORDS_A_SENTENCE))
            chunk = next(iter(voice.synthesize(text, SynthesisConfig(length_scale=1.5))))
            envelopes, noise, syllables = analysed(chunk.audio_float_array.astype(float), chunk.sample_rate)
            found.append((np.log(envelopes).astype("f2"), noise.astype("f2"), syllables + frames))
            frames += len(noise)
        envelopes, noise, syllables = map(np.concatenate, zip(*found, strict=True))
        np.savez(args.out / path.stem, envelopes=envelopes, noise=noise, syllables=syllables)
