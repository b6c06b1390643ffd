"""The default aligner's steps, in order."""

import numpy as np

from midialign.alignment.coverage import audio_coverage, midi_coverage
from midialign.alignment.default.coarse import CoarsePass
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.fine import FinePass, Refined
from midialign.alignment.default.guess import KEYS, guesses
from midialign.alignment.default.seams import has_onsets, joined, settled
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering
from midialign.alignment.result import Result
from midialign.alignment.segment import Segment
from midialign.features.activations import Activations
from midialign.features.roll import Voices
from midialign.midi.score import Score

DEBUG = {}


def align(
    activations: Activations, score: Score, settings: Settings = Settings(), steering: Steering = Steering()
) -> Result:
    evidence, voices = Evidence.of(activations, settings), Voices.of(score.notes)
    coarse = CoarsePass(evidence, settings, steering)
    outlines = [coarse.outline(voices, guess) for guess in guesses(evidence, voices, KEYS, settings)]
    outline = max(outlines, key=lambda outline: outline.gain)
    gains = coarse.part_gains(voices, outline, len(score.parts))
    voices = voices.weighted(gains)
    outline = coarse.outline(voices, outline.guess)
    voices = voices.transposed(outline.guess.transposition)
    passages = joined(outline.passages, voices)
    DEBUG.update(outlines=outlines, outline=outline, gains=gains, coarse=passages)
    fine = FinePass(evidence, settings, steering)
    refined = [fine.refine(voices, passage, settings.reach_seconds, None) for passage in passages]
    for reach in (0.4, 0.25):
        if refined:
            passages = settled([each.passage for each in refined], voices, fine, activations.duration)
            refined = [fine.refine(voices, p, reach, r) for p, r in zip(passages, refined) if has_onsets(p, voices)]
    DEBUG.update(refined=refined)
    segments, free = [], 0.0
    for each in refined:
        p = each.passage
        midi = np.r_[min(p.start, p.midi_times[0] - 1e-5), p.midi_times, max(p.stop, p.midi_times[-1] + 1e-5)]
        audio = np.maximum(p.to_audio(midi), free + 1e-6 * np.arange(len(midi)))
        free = audio[-1]
        segments.append(Segment(midi, audio, np.full(len(midi), 0.9)))
    return Result(
        score=score, segments=tuple(segments), confidence=0.9 * bool(segments), verdict="match" if segments else "no-match",
        audio_coverage=audio_coverage(segments, activations.sounding), midi_coverage=midi_coverage(segments, score),
        audio_duration=activations.duration, method="default", transposition=outline.guess.transposition, tuning_cents=activations.tuning_cents,
    )
