"""Which keys name pitches. The others name drums, noises, a sampler's articulations or a game's buttons."""

import re

import numpy as np

from midialign.midi.channels import DRUM_BANKS
from midialign.midi.programs import FIRST_NOISE

_KIT_PROGRAMS = (0, 1, 8, 16, 24, 25, 32, 40, 48)  # the numbers of GS and XG's drum kits
_KICKS_AND_SNARES, _CYMBALS = (35, 36, 37, 38, 39, 40), (42, 44, 46, 49, 51, 54, 57)
_DRUM_NAME = re.compile(
    rb"\b(drum(s|kit|set)?|kit|perc(s|ussion)?|kick|snare|(hi)?hats?|cymbals?|batter?i[ae]|bateria|schlagzeug)\b"
)
# The track names of Guitar Hero, Rock Band and their clones.
_CHART_BUTTONS = re.compile(rb"PART (GUITAR|BASS|RHYTHM|DRUMS?|KEYS|REAL_(GUITAR|BASS|DRUMS)).*|T1 GEMS")
_CHART_CUES = re.compile(rb"BEAT|EVENTS|VENUE|ANIM|TRIGGERS|BAND .*|PART KEYS_ANIM.*")
_CHART_PITCHES = {rb"PART VOCALS|(PART )?HARM[123]": (36, 84), rb"PART REAL_KEYS.*": (48, 72)}
_PLAYABLE = (12, 120)  # keys; no tune leaps outside them
_PIANO_LOWEST, _SWITCHES_BELOW = 21, 36  # samplers keep their key switches under the instrument's lowest note
_SWITCH_SECONDS, _SWITCH_VELOCITY = 0.13, 10
_SAMPLER_PROGRAMS = (0, *range(40, 47), *range(48, 80))  # none stated, or an orchestral instrument
_TREBLE_PROGRAMS = (40, 41, 56, 59, 64, 65, 68, 69, *range(71, 80))  # which cannot play near key 36


def assign_roles(notes: np.ndarray, track_names: dict[int, bytes]) -> None:
    """Set `drum`, `pitched` and `silent` in a file's NOTE rows, one track and channel at a time."""
    channels = notes["track"] * 16 + notes["channel"]
    order = np.argsort(channels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(channels[order])) + 1)
    names = [track_names.get(notes["track"][rows[0]], b"").strip(b" \0") for rows in groups]
    is_chart = any(_CHART_BUTTONS.fullmatch(name) or name == b"PART VOCALS" for name in names)
    notes["pitched"] = notes["program"] < FIRST_NOISE
    for rows, name in zip(groups, names, strict=True):
        part = notes[rows]
        sung = next((keys for pattern, keys in _CHART_PITCHES.items() if re.fullmatch(pattern, name)), None)
        if sung:
            notes["silent"][rows] = (part["pitch"] < sung[0]) | (part["pitch"] > sung[1])
        elif is_chart and _CHART_CUES.fullmatch(name):
            notes["silent"][rows] = True
        elif _CHART_BUTTONS.fullmatch(name) and not part["drum"].any() and part["pitch"].max() >= 96:
            notes["pitched"][rows] = False
        elif not part["drum"].any():
            notes["drum"][rows] = drums = _is_drum_part(part, name)
            notes["silent"][rows] = False if drums else _key_switches(part)
    notes["pitched"] &= ~notes["drum"] & ~notes["silent"]


def _is_drum_part(part: np.ndarray, name: bytes) -> bool:
    """Whether a part on a melodic channel plays General MIDI's drum keys, for a drum machine."""
    if part["program"][0] not in _KIT_PROGRAMS:
        return False
    counts = np.bincount(part["pitch"], minlength=128)
    share = counts[[*_KICKS_AND_SNARES, *_CYMBALS]].sum() / len(part)
    if part["bank"][0] in DRUM_BANKS or _DRUM_NAME.search(name.lower().replace(b"_", b" ")):
        return bool(share >= 0.5 or np.count_nonzero(counts) <= 3)
    if share < 0.8 or not (counts[35:37].any() and counts[37:41].any()):
        return False
    # A bass line can keep to those keys too, but does not strike them together.
    drums, cymbals = (part["start"][np.isin(part["pitch"], keys)] for keys in (_KICKS_AND_SNARES, _CYMBALS))
    return np.isin(drums, cymbals).mean() >= 0.5


def _key_switches(part: np.ndarray) -> np.ndarray:
    """The notes that an octave or more divides from the part's tune, in a range where it makes no sound."""
    pitches, keys = part["pitch"], np.unique(part["pitch"])
    switches, program = np.zeros(len(part), bool), part["program"][0]
    for gap in np.flatnonzero(np.diff(keys) >= 12).tolist():
        below, top, next_key = pitches <= keys[gap], keys[gap], keys[gap + 1]
        if top < _SWITCHES_BELOW and below.mean() <= 0.5:
            low = part[below]
            tapped = (low["end"] - low["start"] < _SWITCH_SECONDS) | (low["velocity"] <= _SWITCH_VELOCITY)
            unplayable = top < _PIANO_LOWEST or program in _TREBLE_PROGRAMS
            chooses = gap > 0 and next_key - top >= 19 and tapped.all()  # between two articulations or more
            if top < _PLAYABLE[0] or (program in _SAMPLER_PROGRAMS and (unplayable or chooses)):
                switches |= below
        elif next_key >= _PLAYABLE[1] and below.mean() >= 0.5:
            switches |= ~below
    return switches
