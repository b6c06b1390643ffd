"""General MIDI played with a SoundFont, in mono and without reverb or chorus."""

import numpy as np
from numpy.typing import ArrayLike

from midialign._storage.files import PathLike
from midialign.audio.sampler import CONTROL as STATE
from midialign.audio.sampler import VOICE, play
from midialign.audio.soundfont import Gen, SoundFont, read_soundfont
from midialign.midi.channels import channel_states, event_ports
from midialign.midi.events import BEND, CONTROL
from midialign.midi.score import Score

TAIL_SECONDS = 1.0  # of sound after the last note is let go
_PEAK = 0.9
_SHORTEST_NOTE_SECONDS = 0.01
_SHORTEST_RELEASE = -7200  # in timecents: 16 ms, since a quicker one clicks
_CHOKE_SECONDS = 0.1  # the release of an open hi-hat that is closed
_OPEN_CUTOFF = 13500  # in cents
_ZERO_CENTS_HERTZ = 8.176
_VIBRATO_OCTAVES = 50 / 1200 / 127  # for each step of the modulation wheel
_NEVER = np.iinfo(np.int64).max


def synthesize(
    score: Score, rate: int, *, soundfont: PathLike | None = None, cents: ArrayLike = 0.0, attack: float = 0.0
) -> np.ndarray:
    """The score's notes as float32 mono samples that peak at 0.9, each starting at its own sample.

    `soundfont` is an .sf2 file, by default TimGM6mb. `cents` detunes all notes but the drums, or each note by
    its own amount. `attack` is the fewest seconds in which those notes reach their level.
    """
    font, notes = read_soundfont(soundfont), score.notes
    out = np.zeros(round((notes["release"].max() + TAIL_SECONDS) * rate), np.float32)
    controls, rows = _controls(score, rate)
    voices, owners = _voices(notes, font, rate, np.broadcast_to(cents, len(notes)))
    attacks = voices["volume"]["attack"]
    attacks[:] = np.maximum(attacks, attack * rate * ~notes["drum"][owners])
    voices["control"] = rows[owners]
    play(voices, controls, font.samples, out)
    if peak := max(out.max(), -out.min()):
        out *= _PEAK / peak
    return out


def _controls(score: Score, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's states in turn, and the row in force as each note starts."""
    events, notes = score.file.events, score.notes
    kinds = events["status"] & 0xF0
    chosen = np.r_[notes["on"], np.flatnonzero((kinds == CONTROL) | (kinds == BEND))]
    channels = event_ports(score.file)[chosen] * 16 + (events["status"][chosen] & 15)
    order = np.lexsort((chosen, score.times[chosen], channels))
    samples = np.round(score.times[chosen[order]] * rate).astype(np.int64)
    controls, rows = np.zeros(len(order), STATE), np.zeros(len(order), np.int64)
    states = channel_states(score.file, score.times)[chosen[order]]
    controls["gain"], controls["pan"] = states["gain"] ** 2, states["pan"] / 64 - 1
    controls["bend"], controls["vibrato"] = states["wheel"] / 12, states["modulation"] * _VIBRATO_OCTAVES
    controls["until"] = np.r_[np.where(np.diff(channels[order]), _NEVER, samples[1:]), _NEVER]
    rows[order] = np.arange(len(order))
    return controls, rows[: len(notes)]


def _voices(
    notes: np.ndarray, font: SoundFont, rate: int, cents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A VOICE for each region that each note falls in, and the index of its note."""
    sounds, found = notes["program"] * 2 + notes["drum"], []
    for sound in np.unique(sounds).tolist():
        members = np.flatnonzero((sounds == sound) & ~notes["silent"])
        keys, velocities = notes["pitch"][members], notes["velocity"][members]
        for region in font.regions(sound // 2, drum=bool(sound % 2)):
            inside = (keys >= region.keys.start) & (keys < region.keys.stop)
            inside &= (velocities >= region.velocities.start) & (velocities < region.velocities.stop)
            if inside.any():
                found.append(
                    (region, members[inside], region.generators_for(keys[inside], velocities[inside]))
                )
    if not found:
        return np.zeros(0, VOICE), np.zeros(0, int)
    regions, members_of, generators_of = zip(*found, strict=True)
    counts, owners = [len(each) for each in members_of], np.concatenate(members_of)
    generators, played = np.concatenate(generators_of).T, notes[owners]

    voices = np.zeros(len(owners), VOICE)
    voices["start"] = np.round(played["start"] * rate)
    voices["points"] = np.repeat([region.points for region in regions], counts, axis=0)
    voices["mode"] = generators[Gen.SAMPLE_MODE].astype(int) & 3
    tuning = (played["pitch"] - generators[Gen.ROOT_KEY]) * generators[Gen.SCALE_TUNING]
    tuning += 100 * (generators[Gen.COARSE_TUNE] + played["bend"]) + generators[Gen.FINE_TUNE]
    tuning += np.where(played["drum"], 0, cents[owners])
    rates = np.repeat([region.rate for region in regions], counts)
    voices["step"] = rates / rate * np.exp2(np.clip(tuning / 1200, -20, 20))
    _set_tone(voices, generators, rate)
    _set_motion(voices, generators, played["pitch"], rate)

    channels = played["port"].astype(int) * 16 + played["channel"]
    classes = generators[Gen.EXCLUSIVE_CLASS].astype(int) & 127
    struck_again = _next_start(channels * 128 + played["pitch"], played["start"])
    choked = np.where(classes, _next_start(channels * 128 + classes, played["start"]), np.inf)
    held = np.minimum(played["release"], np.minimum(struck_again, choked)) - played["start"]
    voices["held"] = np.maximum(held, _SHORTEST_NOTE_SECONDS) * rate
    # A choked voice must have died soon after the note that chokes it.
    room = (choked - played["start"] - held + _CHOKE_SECONDS) * rate
    voices["volume"]["release"] = np.minimum(voices["volume"]["release"], 2 * room)
    return voices, owners


def _next_start(groups: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each voice, the next later start in its group, or infinity."""
    places = groups + 1j * starts  # complex numbers sort by their real part first
    ordered = np.r_[np.sort(places), -1]
    following = ordered[np.searchsorted(ordered[:-1], places, "right")]
    return np.where(following.real == groups, following.imag, np.inf)


def _hertz(cents: np.ndarray) -> np.ndarray:
    return _ZERO_CENTS_HERTZ * np.exp2(cents / 1200)


def _set_tone(voices: np.ndarray, generators: np.ndarray, rate: int) -> None:
    """Level, pan and filter."""
    peak_centibels = np.clip(generators[Gen.RESONANCE], 0, 960)
    swept = (generators[Gen.MOD_ENVELOPE_TO_CUTOFF] != 0) | (generators[Gen.MOD_LFO_TO_CUTOFF] != 0)
    voices["cutoff"] = _hertz(np.clip(generators[Gen.CUTOFF], 1500, _OPEN_CUTOFF)) / rate
    filtered = swept | (voices["cutoff"] < 0.45)
    voices["resonance"] = np.where(filtered, 10 ** (peak_centibels / 200) / np.sqrt(2), 0)
    # Resonance lowers the rest of the spectrum by half the height of its peak.
    centibels = np.clip(generators[Gen.ATTENUATION], 0, 1440) + peak_centibels / 2
    voices["amplitude"] = 10 ** (-centibels / 200)
    voices["pan"] = generators[Gen.PAN] / 500


def _set_motion(voices: np.ndarray, generators: np.ndarray, keys: np.ndarray, rate: int) -> None:
    """Envelopes and LFOs, and how far each moves what."""

    def duration(timecents: np.ndarray) -> np.ndarray:
        return rate * np.exp2(np.clip(timecents, -12000, 8000) / 1200)

    for name, first in (("volume", Gen.VOLUME_ENVELOPE), ("modulation", Gen.MOD_ENVELOPE)):
        delay, attack, hold, decay, sustain, release, key_to_hold, key_to_decay = generators[
            first : first + 8
        ]
        envelope = voices[name]
        envelope["delay"] = np.where(delay > -12000, duration(delay), 0)
        envelope["attack"] = duration(attack)
        envelope["hold"] = duration(hold + key_to_hold * (60 - keys))
        envelope["decay"] = duration(decay + key_to_decay * (60 - keys))
        envelope["sustain"] = np.clip(1 - sustain / 1000, 0, 1)
        envelope["release"] = duration(np.maximum(release, _SHORTEST_RELEASE))
    for name, first in (("lfo", Gen.MOD_LFO), ("vibrato", Gen.VIBRATO)):
        voices[name]["delay"] = duration(generators[first])
        voices[name]["frequency"] = _hertz(np.clip(generators[first + 1], -16000, 4500)) / rate
    for name, number in {
        "envelope_to_pitch": Gen.MOD_ENVELOPE_TO_PITCH,
        "envelope_to_cutoff": Gen.MOD_ENVELOPE_TO_CUTOFF,
        "lfo_to_pitch": Gen.MOD_LFO_TO_PITCH,
        "lfo_to_cutoff": Gen.MOD_LFO_TO_CUTOFF,
        "vibrato_to_pitch": Gen.VIBRATO_TO_PITCH,
    }.items():
        voices[name] = np.clip(generators[number], -12000, 12000) / 1200
    voices["lfo_to_volume"] = np.clip(generators[Gen.MOD_LFO_TO_VOLUME], -960, 960) / 200 * np.log2(10)
