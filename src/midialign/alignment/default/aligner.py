"""The default aligner's steps, in order."""

from dataclasses import replace

import numpy as np

from midialign.alignment.coverage import audio_coverage, midi_coverage
from midialign.alignment.default.assembly import segments_of
from midialign.alignment.default.clues import clues_of
from midialign.alignment.default.coarse import CoarsePass, Outline
from midialign.alignment.default.confidence import trust_of, verdict_of
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.fine import FinePass, Refined
from midialign.alignment.default.locate import locate
from midialign.alignment.default.parts import part_fits, reweighted
from midialign.alignment.default.passage import Passage
from midialign.alignment.default.seams import bridged, has_onsets, settled
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering, anchor_name
from midialign.alignment.result import Result
from midialign.errors import MidialignError
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS
from midialign.features.roll import Voices
from midialign.midi.score import Score

_DEFAULTS, _UNSTEERED = Settings(), Steering()
_ROUGH_SLACK, _FINE_SLACK = 8, 2  # ticks that a note may be off, when parts are judged
_LATER_REACHES = (0.55, 0.25)  # seconds


def align(
    activations: Activations, score: Score, settings: Settings = _DEFAULTS, steering: Steering = _UNSTEERED
) -> Result:
    """Align a score with an analysed recording."""
    if steering.anchors and steering.anchors[-1][1] > activations.duration:
        name = anchor_name(steering.anchors[-1], score)
        raise MidialignError(f"{name} cannot be met: the recording ends at {activations.duration:.2f} s")
    first, stop = locate(activations, score, settings, steering)
    piece = activations.between(first, stop)
    evidence = Evidence.of(piece, settings)
    outline, refined = follow(evidence, score, settings, steering)
    key = outline.guess.transposition
    nothing = Result(
        score=score,
        segments=(),
        confidence=0.0,
        verdict="no-match",
        audio_coverage=0.0,
        midi_coverage=0.0,
        audio_duration=activations.duration,
        method="default",
        tuning_cents=activations.tuning_cents,
    )
    if not refined or not len(activations.sounding):
        return nothing

    trust = trust_of(clues_of(refined, evidence, outline))
    if (scraps := trust.scraps()) and not steering.anchors:
        refined = [each for index, each in enumerate(refined) if index not in scraps]
        trust = trust_of(clues_of(refined, evidence, outline))
    passages = [each.passage for each in refined]
    segments = segments_of(list(zip(passages, trust.onsets, strict=True)), score, piece.duration, steering)
    segments = tuple(replace(each, audio_times=each.audio_times + first * FRAME_SECONDS) for each in segments)
    coverages = audio_coverage(segments, activations.sounding), midi_coverage(segments, score)
    verdict = verdict_of(trust, segments, *coverages)
    absent: list[int] = []
    if verdict == "match":
        voices = Voices.of(score.notes).transposed(key)
        fits = part_fits(evidence, voices, passages, len(score.parts), _FINE_SLACK)
        absent = np.flatnonzero(fits < settings.absent_threshold).tolist()
    return replace(
        nothing,
        segments=segments,
        confidence=trust.confidence,
        verdict=verdict,
        audio_coverage=coverages[0],
        midi_coverage=coverages[1],
        transposition=key,
        absent_parts=tuple(absent),
    )


def follow(
    evidence: Evidence, score: Score, settings: Settings, steering: Steering
) -> tuple[Outline, list[Refined]]:
    """Find the key, the passages played, and the time of each of their onsets."""
    written, coarse = steering.voices(score), CoarsePass(evidence, settings, steering)

    # Follow each likely key and tempo roughly, and learn from the best which parts are heard.
    rough = max(coarse.rough_outlines(written), key=lambda outline: outline.gain)
    key = rough.guess.transposition
    fits = part_fits(evidence, written.transposed(key), rough.passages, len(score.parts), _ROUGH_SLACK)
    heard = reweighted(written, fits, settings)

    # Follow those parts closely enough to see their rhythm.
    outline = coarse.outline(heard, rough.guess, settings.coarse_frames, rough)
    voices = heard.transposed(key)
    passages = bridged(outline.passages, voices)
    if steering.max_shift is not None:
        passages = [each for each in [_whole(passages, score)] if has_onsets(each, voices)]

    # Move each onset onto its attack, the tempo curve through the onsets, and the seams onto notes.
    fine = FinePass(evidence, settings, steering)
    refined = [fine.refine(voices, passage, settings.reach_seconds, None) for passage in passages]
    passages = [fine.straightened(each) for each in refined]
    for reach in _LATER_REACHES:
        if steering.max_shift is None:
            passages = settled(passages, voices, fine, score.beats.bar_times)
        refined = [
            fine.refine(voices, passage, reach, before)
            for passage, before in zip(passages, refined, strict=True)
            if has_onsets(passage, voices)
        ]
        passages = [each.passage for each in refined]
    return outline, refined


def _whole(passages: list[Passage], score: Score) -> Passage:
    """All of the score, along the longest of these passages or else as it stands."""
    unmoved = Passage(np.array([0.0, 1.0]), np.array([0.0, 1.0]), 0, 0)
    longest = max(passages, key=lambda passage: len(passage.midi_times), default=unmoved)
    knots = np.linspace(0, score.duration, int(score.duration * 5) + 2)
    shifts = np.interp(knots, longest.midi_times, longest.audio_times - longest.midi_times)
    return Passage(knots, knots + shifts, 0.0, score.duration + 1)
