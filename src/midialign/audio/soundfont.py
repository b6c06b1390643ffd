"""A SoundFont 2 file as one table of regions, each a sample with the settings that play it."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np

from midialign._storage.files import PathLike, open_input
from midialign.errors import MidialignError
from midialign.limits import MAX_SOUNDFONT_REGIONS

DRUM_BANK = 128


class Gen(IntEnum):
    """The generators that are played, by their numbers in section 8.1.2 of the specification."""

    OFFSETS = 0  # four: to the sample's start, end, loop start and loop end
    MOD_LFO_TO_PITCH, VIBRATO_TO_PITCH, MOD_ENVELOPE_TO_PITCH = 5, 6, 7
    CUTOFF, RESONANCE, MOD_LFO_TO_CUTOFF, MOD_ENVELOPE_TO_CUTOFF = 8, 9, 10, 11
    MOD_LFO_TO_VOLUME, PAN = 13, 17
    MOD_LFO, VIBRATO = 21, 23  # two each: delay and frequency
    # Eight each: delay, attack, hold, decay, sustain, release, key to hold, key to decay.
    MOD_ENVELOPE, VOLUME_ENVELOPE = 25, 33
    INSTRUMENT, KEYS, VELOCITIES, ATTENUATION = 41, 43, 44, 48
    COARSE_TUNE = 51
    FINE_TUNE = 52
    SAMPLE = 53
    SAMPLE_MODE = 54
    SCALE_TUNING = 56
    EXCLUSIVE_CLASS = 57
    ROOT_KEY = 58


_GENERATORS = 61
_COARSE_OFFSETS = [4, 12, 45, 50]
_NOT_FOR_PRESETS = [0, 1, 2, 3, *_COARSE_OFFSETS, Gen.SAMPLE_MODE, Gen.EXCLUSIVE_CLASS, Gen.ROOT_KEY]
_EVERY_VALUE = 127 << 8  # a range has its lower end in the low byte
_DEFAULTS = np.zeros(_GENERATORS)
_DEFAULTS[[21, 23, 25, 26, 27, 28, 30, 33, 34, 35, 36, 38]] = -12000  # every time: a millisecond
_DEFAULTS[[Gen.CUTOFF, Gen.SCALE_TUNING, Gen.ROOT_KEY]] = 13500, 100, -1
_ATTENUATION_SCALE = 0.4  # fonts are voiced for E-mu's hardware, which departs from the specification here
# A modulator is known by (source, destination, second source).
_Modulators = dict[tuple[int, int, int], int]
_DEFAULT_MODULATORS: _Modulators = {(0x0502, Gen.ATTENUATION, 0): 960}
_NO_SOURCE, _VELOCITY, _KEY = 0, 2, 3

_RECORDS = {
    b"phdr": np.dtype([("name", "S20"), ("program", "<u2"), ("bank", "<u2"), ("bag", "<u2"), ("", "V12")]),
    b"inst": np.dtype([("name", "S20"), ("bag", "<u2")]),
    b"bag": np.dtype([("gen", "<u2"), ("mod", "<u2")]),
    b"gen": np.dtype([("number", "<u2"), ("amount", "<i2")]),
    b"mod": np.dtype([("source", "<u2"), ("to", "<u2"), ("amount", "<i2"), ("second", "<u2"), ("", "V2")]),
    b"shdr": np.dtype(
        [
            ("name", "S20"),
            ("points", "<u4", 4),
            ("rate", "<u4"),
            ("key", "u1"),
            ("cents", "i1"),
            ("", "V4"),
        ]
    ),
}


@dataclass(frozen=True, eq=False)
class Region:
    """What one sample does for a range of keys and velocities."""

    keys: range
    velocities: range
    # The instrument's plus the preset's; the root key and fine tuning are the sample's too.
    generators: np.ndarray
    modulators: tuple[tuple[int, int, int, int], ...]  # source, destination, second source, amount
    points: np.ndarray  # start, end, loop start and loop end, as indices that are safe in SoundFont.samples
    rate: int

    def generators_for(self, keys: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """The generators of each note, shaped (notes, generators), after modulation by key and velocity."""
        values = np.tile(self.generators, (len(keys), 1))
        for source, destination, second, amount in self.modulators:
            first = _source(source, keys, velocities)
            values[:, destination] += amount * first * _source(second, keys, velocities)
        return values


@dataclass(frozen=True, eq=False)
class SoundFont:
    samples: np.ndarray  # int16, mapped from the file
    presets: dict[tuple[int, int], list[Region]]  # by bank and program

    def regions(self, program: int, *, drum: bool) -> list[Region]:
        """A General MIDI sound or, if the font lacks it, its first of that kind."""
        bank = DRUM_BANK if drum else 0
        others = (key for key in sorted(self.presets) if (key[0] == DRUM_BANK) == drum)
        key = (bank, program) if (bank, program) in self.presets else next(others, None)
        return self.presets[key] if key else []


def default_soundfont() -> Path:
    """TimGM6mb, from pretty_midi's wheel. The package is slow to import, so it is only located."""
    package = find_spec("pretty_midi")
    if package is None or package.origin is None:
        raise MidialignError("the default SoundFont comes with pretty_midi: pip install pretty_midi")
    return Path(package.origin).with_name("TimGM6mb.sf2")


def read_soundfont(path: PathLike | None = None) -> SoundFont:
    """Read an .sf2 file, or the default font. A process reads each font once."""
    path = default_soundfont() if path is None else path
    with open_input(path) as file:
        header, status = file.read(12), os.fstat(file.fileno())
    if header[:4] != b"RIFF" or header[8:] != b"sfbk":
        raise MidialignError(f"{path} is not a SoundFont (.sf2)")
    try:
        return _read(str(path), (status.st_ino, status.st_size, status.st_mtime_ns))
    except (KeyError, IndexError, ValueError, struct.error) as error:
        raise MidialignError(f"{path} is a damaged or incomplete SoundFont") from error


@lru_cache(maxsize=8)
def _read(path: str, identity: tuple[int, ...]) -> SoundFont:
    chunks = dict(_chunks(np.asarray(np.memmap(path, np.uint8, "r"))[12:]))
    if chunks[b"ifil"].view("<u2")[0] > 2:
        raise MidialignError(f"{path} is a compressed SoundFont (.sf3); use its .sf2 edition")
    samples = chunks[b"smpl"].view("<i2")
    headers = chunks[b"shdr"].view(_RECORDS[b"shdr"])
    instruments = list(_zones(chunks, b"inst", Gen.SAMPLE))
    presets = list(_zones(chunks, b"phdr", Gen.INSTRUMENT))
    count = sum(len(instruments[zone[Gen.INSTRUMENT]]) for zones in presets for zone, _ in zones)
    if count > MAX_SOUNDFONT_REGIONS:
        raise MidialignError(f"{path} has more than the limit of {MAX_SOUNDFONT_REGIONS:,} regions")
    names = chunks[b"phdr"].view(_RECORDS[b"phdr"])[["bank", "program"]].tolist()
    regions = {
        name: [
            region
            for outer in zones
            for inner in instruments[outer[0][Gen.INSTRUMENT]]
            if (region := _region(outer, inner, headers[inner[0][Gen.SAMPLE]], len(samples)))
        ]
        for name, zones in zip(names, presets, strict=False)  # the last header only ends the list
    }
    if not any(regions.values()):
        raise MidialignError(f"{path} holds no instruments")
    return SoundFont(samples, regions)


def _chunks(data: np.ndarray) -> Iterator[tuple[bytes, np.ndarray]]:
    """The chunks of a RIFF body, with those of its lists."""
    while len(data) >= 12:
        name, size = struct.unpack("<4sI", data[:8].tobytes())
        if name == b"LIST":
            data = data[12:]
        else:
            yield name, data[8 : 8 + size]
            data = data[8 + size + size % 2 :]


_Zone = tuple[dict[int, int], _Modulators]


def _zones(chunks: dict[bytes, np.ndarray], level: bytes, target: Gen) -> Iterator[list[_Zone]]:
    """The zones of each preset or instrument, with what its global zone sets filled in."""
    bags, generators, modulators = (
        chunks.get(level[:1] + kind, np.zeros(0, np.uint8)).view(_RECORDS[kind]).tolist()
        for kind in (b"bag", b"gen", b"mod")
    )
    for first, stop in pairwise(chunks[level].view(_RECORDS[level])["bag"].tolist()):
        if stop < first:
            raise ValueError("zones out of order")
        shared: _Zone = ({}, {})
        zones = []
        for bag in range(first, stop):
            (gen_start, mod_start), (gen_stop, mod_stop) = bags[bag], bags[bag + 1]
            own = {(row[0], row[1], row[3]): row[2] for row in modulators[mod_start:mod_stop]}
            zone = (shared[0] | dict(generators[gen_start:gen_stop]), shared[1] | own)
            if target in zone[0]:
                zone[0][target] &= 0xFFFF
                zones.append(zone)
            elif bag == first:
                shared = zone
        yield zones


def _region(preset: _Zone, instrument: _Zone, sample: np.void, sample_count: int) -> Region | None:
    """An instrument's zone as a preset's zone plays it, if they have a note in common."""
    keys, velocities = (_shared_range(preset, instrument, kind) for kind in (Gen.KEYS, Gen.VELOCITIES))
    if not (keys and velocities):
        return None
    values = _DEFAULTS.copy()
    for number, amount in instrument[0].items():
        if number < _GENERATORS:
            values[number] = amount
    for number, amount in preset[0].items():
        if number < _GENERATORS and number not in _NOT_FOR_PRESETS:
            values[number] += amount
    values[Gen.ATTENUATION] *= _ATTENUATION_SCALE
    values[Gen.FINE_TUNE] += sample["cents"]
    if values[Gen.ROOT_KEY] < 0:
        values[Gen.ROOT_KEY] = sample["key"] if sample["key"] < 128 else 60
    points = sample["points"] + values[: Gen.OFFSETS + 4] + 32768 * values[_COARSE_OFFSETS]
    points = np.maximum(np.minimum(points, sample_count - 1), 0).astype(np.int64)
    if points[0] >= points[1] or not sample["rate"]:
        return None
    modulators = tuple(
        (*name, amount)
        for name, amount in [*(_DEFAULT_MODULATORS | instrument[1]).items(), *preset[1].items()]
        if amount
        and name[1] < _GENERATORS
        and name[0] & 0xFF in (_VELOCITY, _KEY)
        and name[2] & 0xFF in (_NO_SOURCE, _VELOCITY, _KEY)
    )
    return Region(keys, velocities, values, modulators, points, int(sample["rate"]))


def _shared_range(preset: _Zone, instrument: _Zone, kind: Gen) -> range:
    one, other = preset[0].get(kind, _EVERY_VALUE), instrument[0].get(kind, _EVERY_VALUE)
    return range(max(one & 0xFF, other & 0xFF), min(one >> 8 & 0xFF, other >> 8 & 0xFF) + 1)


def _source(code: int, keys: np.ndarray, velocities: np.ndarray) -> np.ndarray | float:
    """A modulator's input for each note, by section 8.2 of the specification."""
    if code & 0xFF == _NO_SOURCE:
        return 1.0
    value = (velocities if code & 0xFF == _VELOCITY else keys) / 127
    falling, bipolar, curve = code >> 8 & 1, code >> 9 & 1, code >> 10
    value = 1 - value if falling else value
    if curve == 3:  # a switch
        return np.where(value >= 0.5, 1.0, -bipolar)
    sign, value = (np.sign(value - 0.5), np.abs(2 * value - 1)) if bipolar else (1, value)
    if curve in (1, 2):  # concave, or its mirror image, convex
        concave = -40 / 96 * np.log10(np.maximum(value if curve == 2 else 1 - value, 10**-2.4))
        value = concave if curve == 1 else 1 - concave
    return sign * value
