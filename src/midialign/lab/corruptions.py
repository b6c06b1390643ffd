"""A score played wrongly in known ways, so that an aligner can be scored without listening."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.documents import expecting, read_document, write_document
from midialign._storage.files import PathLike, write_bytes
from midialign.audio.decode import Recording
from midialign.audio.soundfont import read_soundfont
from midialign.errors import MidialignError
from midialign.features.cqt import RATE
from midialign.lab.performance import channels_of, perform
from midialign.lab.presets import PRESETS, Corruption
from midialign.lab.sound import Sound
from midialign.lab.timeline import plan_timeline
from midialign.lab.truth import Truth
from midialign.midi.score import Score
from midialign.midi.writer import encode
from midialign.notation.reading import ScoreLike, as_score
from midialign.timeline.segment import Segment

_KIND, _VERSION = "corruption", 1
_OTHER_KEYS = (-6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
_STRETCHES = {
    "crop_start": "Cropped",
    "crop_middle": "Cropped",
    "crop_end": "Cropped",
    "repeat": "Repeated",
    "cut": "Skipped",
}
_DRAWS = 20  # before a score is given up as too short to keep a note


@dataclass(frozen=True, eq=False)
class Corrupted:
    """A performance of a score, and the truth about it."""

    performance: Score  # the corrupted file
    segments: tuple[Segment, ...]  # the true time map
    truth: Truth
    sound: Sound
    record: dict[str, Any]  # what was done

    def render(self, rate: int = RATE) -> Recording:
        """The performance as a recording."""
        return self.sound.render(self.performance, rate)

    def describe(self) -> list[str]:
        """What was done, a line for each kind of change."""
        record, sound = self.record, self.sound
        offsets = np.concatenate([each.audio_times - each.midi_times for each in self.segments])
        lines = [f"Notes move by {offsets.min():+.2f} to {offsets.max():+.2f} s."]
        for name, verb in _STRETCHES.items():
            if record[name]:
                lines.append(f"{verb} {record[name][0]:.1f} to {record[name][1]:.1f} s.")
        if record["insert"]:
            lines.append(f"Other music plays from {record['insert'][0]:.1f} to {record['insert'][1]:.1f} s.")
        if record["key_change"]:
            lines.append(
                f"From {record['key_change'][0]:.1f} s it is {record['key_change'][1]} semitone(s) higher."
            )
        changes = {
            "It is swung.": record["swing"],
            f"Its tuning drifts by {sound.drift_cents:+.0f} cents.": sound.drift_cents,
            f"Its notes swell for {sound.attack_seconds:.2f} s.": sound.attack_seconds,
            f"Removed {len(record['removed_parts'])} part(s).": record["removed_parts"],
            f"Changed the programs of {len(record['program_steps'])} channel(s).": record["program_steps"],
            "Scaled the velocities.": record["settings"]["velocity_std"],
            f"Played at {record['tempo_ratio']:.0%} of the tempo.": record["tempo_ratio"] != 1,
            f"Transposed by {record['transposition']:+d} semitones.": record["transposition"],
            f"Its sound is detuned by {sound.cents:+.0f} cents.": sound.cents,
            f"Its sound is played by {sound.soundfont}.": sound.soundfont,
            f"Its sound has {sound.reverb_seconds:g} s of reverb.": sound.reverb_seconds,
            f"Its sound has noise at {sound.noise:.0%} of its level.": sound.noise,
        }
        return lines + [line for line, done in changes.items() if done]

    def save(self, midi_path: PathLike, record_path: PathLike) -> None:
        """Write the corrupted MIDI file, and then everything else as JSON."""
        write_bytes(midi_path, encode(self.performance.file))
        segments = [
            {
                "midi_times": each.midi_times.round(6).tolist(),
                "audio_times": each.audio_times.round(6).tolist(),
            }
            for each in self.segments
        ]
        fields = {"record": self.record, "sound": asdict(self.sound), "segments": segments}
        write_document(record_path, _KIND, _VERSION, fields | self.truth.as_dict(), indent=None)


def read_record(path: PathLike) -> tuple[Truth, Sound]:
    """What `Corrupted.save` wrote beside the MIDI file."""
    fields = read_document(path, _KIND, _VERSION)
    with expecting(path):
        return Truth.from_dict(fields), Sound(**fields["sound"])


def corrupt(
    midi: ScoreLike, corruption: Corruption | str = "easy", *, seed: int | Sequence[int] = 0
) -> Corrupted:
    """Corrupt a MIDI file, given as a path, Score or PrettyMIDI object. `corruption` may name a preset."""
    score, corruption, rng = as_score(midi), as_corruption(corruption), np.random.default_rng(seed)
    for _ in range(_DRAWS):
        time_rng, note_rng, program_rng, sound_rng = rng.spawn(4)
        timeline = plan_timeline(score, corruption, time_rng)
        notes, record = _played_notes(score, corruption, note_rng)
        if not any(passage.holds(notes["start"]).any() for passage in timeline.passages):
            continue
        steps = _program_steps(notes, corruption.change_programs, program_rng)
        file, onsets = perform(score, notes, steps, timeline)
        cents = corruption.detune_cents * sound_rng.uniform(-1, 1)
        sound_seed = int(sound_rng.integers(1 << 31))
        return Corrupted(
            performance=Score.of(file, f"the corruption of {score.name}"),
            segments=timeline.passages,
            truth=Truth(onsets, timeline.curves),
            sound=Sound(
                cents or 0.0,
                corruption.soundfont,
                corruption.reverb_seconds,
                corruption.noise,
                sound_seed,
                drift_cents=corruption.drift_cents * sound_rng.uniform(-1, 1) or 0.0,
                attack_seconds=corruption.attack_seconds * sound_rng.random(),
            ),
            record={"settings": asdict(corruption), **timeline.record, **record, "program_steps": steps},
        )
    raise MidialignError(
        f"{score.name} is too short for this corruption, which left no notes in {_DRAWS} draws"
    )


def as_corruption(corruption: Corruption | str) -> Corruption:
    """Look up a preset, or check the font of a Corruption and make its path absolute."""
    if isinstance(corruption, str):
        if corruption not in PRESETS:
            raise MidialignError(f"the preset must be one of {', '.join(PRESETS)}, not {corruption!r}")
        return PRESETS[corruption]
    if corruption.soundfont is None:
        return corruption
    read_soundfont(corruption.soundfont)
    return replace(corruption, soundfont=str(Path(corruption.soundfont).absolute()))


def _played_notes(
    score: Score, corruption: Corruption, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, Any]]:
    """The notes that are left, with their new velocities and pitches."""
    notes = score.notes.copy()
    removed = rng.random(len(score.parts)) < corruption.remove_instruments
    survivor = rng.integers(len(removed))
    if removed.all():
        removed[survivor] = False
    factors = 1 + corruption.velocity_std * rng.standard_normal(len(notes))
    notes["velocity"] = np.clip(np.round(notes["velocity"] * factors), 0, 127)
    semitones = int(rng.choice(_OTHER_KEYS)) if rng.random() < corruption.transpose else 0
    notes["pitch"][notes["pitched"]] += semitones
    key_change = None
    if rng.random() < corruption.key_change:
        bars = score.beats.bar_times
        key_change = [float(bars[int(rng.uniform(0.6, 0.8) * (len(bars) - 1))]), int(rng.integers(1, 3))]
        notes["pitch"][notes["pitched"] & (notes["start"] >= key_change[0])] += int(key_change[1])
    kept = ~removed[notes["part"]] & (notes["velocity"] > 0) & (notes["pitch"] >= 0) & (notes["pitch"] < 128)
    parts = [asdict(score.parts[index]) for index in np.flatnonzero(removed)]
    return notes[kept], {"removed_parts": parts, "transposition": semitones, "key_change": key_change}


def _program_steps(notes: np.ndarray, chance: float, rng: np.random.Generator) -> dict[int, int]:
    channels = np.setdiff1d(channels_of(notes), channels_of(notes[notes["drum"]]))
    steps, changed = rng.choice([-1, 1], len(channels)), rng.random(len(channels)) < chance
    return dict(zip(channels[changed].tolist(), steps[changed].tolist(), strict=True))
