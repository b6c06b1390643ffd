"""From an alignment and its recording to each note as it was played. docs/how-it-works.md has the steps."""

from dataclasses import replace

import numpy as np

from midialign.audio.decode import as_recording, performed_score
from midialign.compiled import one_thread
from midialign.features.activations import spectra_and_activations
from midialign.features.grid import RATE
from midialign.features.presence import doubts_of, played_chances
from midialign.performance import candidates
from midialign.performance.adaptation import adapted_logits
from midialign.performance.candidates import KEY_SPACING, UNPITCHED, Candidates
from midialign.performance.loudness import USUAL_VELOCITY, velocities_of
from midialign.performance.matching import Matching, match
from midialign.performance.patches import Planes
from midialign.performance.peaks import peaks_of
from midialign.performance.releases import lengths_of
from midialign.timeline.alignment import Alignment
from midialign.timeline.performed import PERFORMED
from midialign.timeline.time_map import to_first

_UNISON_SECONDS = 0.012  # written notes on one key that start within this are played as one
_EXTRA_LOGIT, _EXTRA_SLOPE = 2.0, 1.0  # at which a free candidate is as likely a note as not
_CLEAR_DOUBT = 0.1  # extra notes are named only in music whose written notes are missed less often than this
_OUTSIDE_SECONDS = 1.0  # before the first written note and after the last, in which extra notes are heard
_LAST_PIANO = 3  # of the General MIDI programs
_EXTRA_SECONDS = 0.12  # the length that an extra note is expected to have
_ORNAMENT_SECONDS = 0.15  # by which an ornament may reach beyond its note
_MEASURED_LOGIT = 0.0  # a fainter note keeps its written length and loudness
_ERROR_FACTOR = 1.5  # real sound is harder than that in which the network learned its own error
_FIRST_SUSTAINED = 40  # strings, voices and winds follow
_SLOW_ERROR_SECONDS, _LAG_NOTES = 0.012, 5
_NEAR_SECONDS = 0.05


@one_thread()
def performance_of(result: Alignment) -> np.ndarray:
    """PERFORMED rows, by start."""
    placed, take = result.placement.notes, performed_score(result.audio)
    if not len(placed):
        return np.zeros(0, PERFORMED)
    notes = result.score.notes[placed["note"]]
    keys = candidates.keys_of(notes, placed["pitch"])
    if take:
        found, struck = candidates.from_notes(take.notes[~take.notes["silent"]])
    else:
        planes, found = _listen(result, keys)

    leaders, of_note = _unisons(keys, placed["start"])
    matching = match(keys[leaders], placed["start"][leaders], notes["part"][leaders], found)
    matching = Matching(*(values[of_note] for values in vars(matching).values()))
    found_or_none = _with_blank(found).only(matching.partners)
    doubts = np.zeros(len(keys)) if take else doubts_of(found_or_none.logits, notes["part"])
    doubts[notes["silent"] | ((keys >= UNPITCHED) & (take is None))] = 1
    rows, is_own = _written_rows(result, matching, found_or_none, doubts, is_exact=bool(take))

    free = np.setdiff1d(np.arange(len(found.keys)), matching.partners)
    if take:
        free = free[~_are_unisons(found, free, matching.partners)]
        chances = np.full(len(free), result.confidence)
    else:
        adapted = replace(found, logits=adapted_logits(planes, found, matching.partners))
        chances = _extra_chances(adapted.only(free), placed, doubts[keys < UNPITCHED])
        free, chances = free[chances > 0.5], chances[chances > 0.5]
    rows = np.concatenate([rows, _extra_rows(result, found.only(free), chances)])
    partners = np.r_[np.where(is_own, matching.partners, -1), free]

    own = np.flatnonzero(partners >= 0)
    if take:
        rows["end"][own], rows["velocity"][own] = (
            struck["end"][partners[own]],
            struck["velocity"][partners[own]],
        )
    else:
        own = own[found.logits[partners[own]] > _MEASURED_LOGIT]
        own = own[np.argsort(rows["start"][own], kind="stable")]
        _measure(rows, own, found.only(partners[own]), planes, result)
    return rows[np.lexsort((rows["pitch"], rows["start"]))]


def _listen(result: Alignment, keys: np.ndarray) -> tuple[Planes, Candidates]:
    """The network's bins follow the recording's tuning, which may lie whole semitones from the result's."""
    spectra, heard = spectra_and_activations(as_recording(result.audio, RATE), result.cents_at)
    placed, pitched = result.placement.notes, keys < UNPITCHED
    written = np.c_[placed["start"], placed["end"], keys][pitched]
    planes = Planes.of(spectra, heard.tones, heard.onsets, written)
    return planes, candidates.from_sound(planes, peaks_of(heard.onsets), keys[pitched], written[:, 0])


def _unisons(keys: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first note of each unison, in order, and for each note the place of its own among them."""
    order = np.lexsort((starts, keys))
    leads = np.diff((starts + KEY_SPACING * keys)[order], prepend=-np.inf) > _UNISON_SECONDS
    firsts = np.empty(len(keys), int)
    firsts[order] = order[leads][np.cumsum(leads) - 1]
    leaders, of_note = np.unique(firsts, return_inverse=True)
    return leaders, of_note


def _are_unisons(found: Candidates, free: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Whether each free note of a MIDI performance only doubles one that has a partner."""
    taken, places = found.places[np.unique(partners[partners >= 0])], found.places[free]
    return np.searchsorted(taken, places + _UNISON_SECONDS) > np.searchsorted(taken, places - _UNISON_SECONDS)


def _with_blank(found: Candidates) -> Candidates:
    """With a last row that stands for no candidate."""
    return Candidates(
        *(np.r_[values, blank] for values, blank in zip(vars(found).values(), (0, 0, -8, 1, 0), strict=True))
    )


def _written_rows(
    result: Alignment, matching: Matching, partners: Candidates, doubts: np.ndarray, *, is_exact: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each placed note, and whether its start is its partner's and not the map's."""
    placed = result.placement.notes
    rows = np.zeros(len(placed), PERFORMED)
    for name in {*PERFORMED.names} & {*placed.dtype.names}:  # type: ignore[misc]
        rows[name] = placed[name]
    notes = result.score.notes[placed["note"]]
    rows["midi_pitch"] = notes["pitch"]

    played = played_chances(matching.log_ratios, doubts)
    evidence = (1 - doubts) * np.exp(matching.log_ratios) * (matching.partners >= 0)
    # The probability that the partner is this note, if it is played.
    owned = evidence / (evidence + doubts + 1e-12)
    is_own, offsets, errors = owned > 0.5, partners.starts - placed["start"], _ERROR_FACTOR * partners.errors
    variances = (2 * matching.scales**2 + offsets**2) / 3
    shifts = is_own * offsets * variances / (variances + 2 * errors**2)
    shifts = shifts if is_exact else _steadied(shifts, errors, notes)
    rows["start"], rows["end"] = np.maximum(rows["start"] + shifts, 0), np.maximum(rows["end"] + shifts, 0)

    on_time = 1 - np.exp(-_NEAR_SECONDS / (errors + 1e-6))
    on_time = np.where(is_own, owned * on_time + (1 - owned) * placed["confidence"], placed["confidence"])
    is_missing = ((played < 0.5) & ~is_own) | (np.isin(notes["part"], result.absent_parts) & ~is_own)
    in_place = np.maximum(placed["confidence"], result.confidence)
    rows["confidence"] = np.where(
        is_missing, np.maximum(1 - played, 0.5) * placed["confidence"], played * on_time * in_place**is_own
    )
    rows["status"], rows["velocity"][is_missing] = np.where(is_missing, "missing", "played"), 0
    return rows, is_own


def _steadied(shifts: np.ndarray, errors: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """The map places one slow attack better than its own onset does, so it takes its part's local lag."""
    steadied = shifts.copy()
    for part in np.unique(notes["part"]):
        rows = np.flatnonzero(notes["part"] == part)
        near = rows.take(np.arange(len(rows))[:, None] + np.arange(-_LAG_NOTES, _LAG_NOTES + 1), mode="clip")
        lags, usual_errors = np.median(shifts[near], axis=1), np.median(errors[near].clip(max=0.1), axis=1)
        is_sustained = notes["program"][rows] >= _FIRST_SUSTAINED
        shares = ~is_sustained / (1 + (usual_errors / _SLOW_ERROR_SECONDS) ** 6)
        steadied[rows] = lags + shares * (shifts[rows] - lags)
    return steadied


def _extra_chances(free: Candidates, placed: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    clarity = np.clip(2 - (doubts.mean() if len(doubts) else 1) / (_CLEAR_DOUBT / 2), 0, 1)
    inside = (free.starts > placed["start"][0] - _OUTSIDE_SECONDS) & (
        free.starts < placed["start"][-1] + _OUTSIDE_SECONDS
    )
    return clarity * inside / (1 + np.exp(_EXTRA_SLOPE * (_EXTRA_LOGIT - free.logits)))


def _extra_rows(result: Alignment, extras: Candidates, chances: np.ndarray) -> np.ndarray:
    rows = np.zeros(len(chances), PERFORMED)
    rows["status"], rows["pitch"], rows["confidence"] = "extra", extras.keys % UNPITCHED, chances
    rows["start"], rows["drum"] = extras.starts.clip(0), extras.keys >= UNPITCHED
    rows["end"], rows["midi_start"] = rows["start"] + _EXTRA_SECONDS, np.nan
    rows["midi_pitch"] = rows["note"] = -1
    written = to_first(result.segments, rows["start"])
    is_placed, entries = ~np.isnan(written), [each.second_times[0] for each in result.segments]
    bars, beats = result.score.beats.locate(np.nan_to_num(written))
    rows["bar"], rows["beat"] = np.where(is_placed, bars, -1), np.where(is_placed, beats, np.nan)
    rows["passage"] = np.where(is_placed, np.searchsorted(entries, rows["start"], "right") - 1, -1)
    if sheet := result.score.sheet:
        placed = result.placement.notes
        for note in placed[np.isin(result.score.note_ids[placed["note"]], sheet.ornamented)]:
            during = (rows["start"] > note["start"] - _ORNAMENT_SECONDS) & (
                rows["start"] < note["end"] + _ORNAMENT_SECONDS
            )
            rows["ornament"] |= during & (np.abs(rows["pitch"] - note["pitch"]) <= 3)
    return rows


def _measure(rows: np.ndarray, own: np.ndarray, heard: Candidates, planes: Planes, result: Alignment) -> None:
    """Set the ends and velocities of the rows `own`, which are in the order played."""
    notes = result.score.notes
    scale = USUAL_VELOCITY / np.exp(np.log(notes["velocity"]).mean())
    rows["velocity"] = np.ceil(scale * rows["velocity"]).clip(max=127)  # the written ones, on the same scale
    if not len(own):
        return
    # The two hands of a pianist are one instrument, so parts are told apart by their programs.
    programs, sounds = np.unique(notes["program"], return_inverse=True)
    levels = (
        np.bincount(sounds, np.log(notes["velocity"])) / np.bincount(sounds)
        - np.log(notes["velocity"]).mean()
    )
    usual = np.bincount(sounds, notes["pitched"]).argmax()
    parts = np.where(rows["note"][own] < 0, usual, sounds[rows["note"][own]])
    rows["velocity"][own] = velocities_of(planes, heard, parts, levels, programs <= _LAST_PIANO)
    places, starts = np.r_[np.unique(heard.places), np.inf], rows["start"][own]
    room = places[np.searchsorted(places, heard.places, "right")] - heard.places
    rows["end"][own] = starts + lengths_of(planes, heard.keys, starts, rows["end"][own] - starts, room)
