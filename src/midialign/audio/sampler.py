"""The SoundFont voice: a looped sample through a low-pass filter, under two envelopes and two LFOs."""

from typing import Any

import numpy as np
from llvmlite.ir import FunctionType
from numba import float64
from numba.extending import intrinsic

from midialign.compiled import kernel

# Samples; decay and release are the times of a fall from 1 to 0, and sustain is a level.
ENVELOPE = np.dtype([(stage, "f8") for stage in ("delay", "attack", "hold", "decay", "sustain", "release")])
LFO = np.dtype([("delay", "f8"), ("frequency", "f8")])  # samples, and cycles a sample

VOICE = np.dtype(
    [
        ("start", "i8"),  # in output samples
        ("held", "i8"),  # samples until the release
        ("points", "i8", 4),  # the sample's start, end, loop start and loop end
        ("mode", "i8"),  # 1 loops; 3 loops until the release
        ("control", "i8"),  # the row of CONTROL in force at the start
        ("step", "f8"),  # font samples for each output sample
        ("amplitude", "f8"),
        ("pan", "f8"),  # -1 to 1
        ("cutoff", "f8"),  # cycles a sample
        ("resonance", "f8"),  # the filter's Q, or 0 if the filter stays open
        ("volume", ENVELOPE),
        ("modulation", ENVELOPE),
        ("lfo", LFO),
        ("vibrato", LFO),
        ("envelope_to_pitch", "f8"),  # octaves, like those below
        ("envelope_to_cutoff", "f8"),
        ("lfo_to_pitch", "f8"),
        ("lfo_to_cutoff", "f8"),
        ("lfo_to_volume", "f8"),
        ("vibrato_to_pitch", "f8"),
    ],
    align=True,
)

# One state of one channel, which lasts until the sample `until`. The next row is its next state.
CONTROL = np.dtype([("until", "i8"), ("gain", "f8"), ("pan", "f8"), ("bend", "f8"), ("vibrato", "f8")])

BLOCK = 128  # samples between updates of the envelopes
_RANGE_OCTAVES = 96 / 20 * np.log2(10)  # the volume envelope spans 96 dB
_INAUDIBLE = 1 / 6  # the level at which a voice ends: 80 dB down
_ONE = 2.0**32  # positions in the font are fixed-point numbers


@kernel
def _level(envelope: np.void, time: float) -> float:
    """An envelope's level, from 0 to 1, while the key is down."""
    time -= envelope["delay"]
    if time < envelope["attack"]:
        return max(time, 0.0) / envelope["attack"]
    fallen = max(time - envelope["attack"] - envelope["hold"], 0.0) / envelope["decay"]
    return max(1 - fallen, envelope["sustain"])


@kernel
def _volume(envelope: np.void, time: float, held: float) -> float:
    """The volume envelope's amplitude, or -1 once it has died. It rises linearly and falls in decibels."""
    level = _level(envelope, min(time, held))
    if min(time, held) < envelope["delay"] + envelope["attack"]:
        if time <= held:
            return level
        level = 1 + np.log2(level + 1e-9) / _RANGE_OCTAVES
    level -= max(time - held, 0.0) / envelope["release"]
    return np.exp2(_RANGE_OCTAVES * (level - 1)) if level > _INAUDIBLE else -1.0


@kernel
def _triangle(lfo: np.void, time: float) -> float:
    phase = max(time - lfo["delay"], 0.0) * lfo["frequency"] + 0.75
    return 4 * abs(phase - np.floor(phase) - 0.5) - 1


@kernel
def _low_pass(cutoff: float, resonance: float) -> tuple[float, float, float]:
    """The biquad y = gain * (x0 + 2 x1 + x2) + first * y1 + second * y2."""
    angle = 2 * np.pi * min(max(cutoff, 2e-4), 0.45)
    cosine, alpha = np.cos(angle), np.sin(angle) / (2 * resonance)
    return (1 - cosine) / (2 + 2 * alpha), 2 * cosine / (1 + alpha), (alpha - 1) / (1 + alpha)


def _define_multiply_add(context: Any, one: Any, other: Any, addend: Any) -> Any:
    """one * other + addend, as one step that the compiler will not reorder into a longer chain."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        function = builder.module.declare_intrinsic("llvm.fmuladd", [kind], FunctionType(kind, [kind] * 3))
        return builder.call(function, values)

    return float64(float64, float64, float64), build


_multiply_add: Any = intrinsic(_define_multiply_add)


@kernel
def _interpolate(samples: np.ndarray, position: int) -> np.int64:
    whole = np.uint64(position >> 32)  # an unsigned index is not tested for wrapping
    here, following = np.int64(samples[whole]), np.int64(samples[whole + np.uint64(1)])
    return (here << 32) + (following - here) * (position & 0xFFFFFFFF)


@kernel
def play(voices: np.ndarray, controls: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    """Add each VOICE to `out`, following its channel through `controls`."""
    block = np.zeros(BLOCK, np.float32)
    for voice in voices:
        start, held, row = voice["start"], voice["held"], voice["control"]
        position, end = voice["points"][0] << 32, voice["points"][1] << 32
        loop_end = voice["points"][3] << 32
        loop = max(loop_end - (voice["points"][2] << 32), 0) if voice["mode"] & 1 else 0
        envelope, first_bend = voice["volume"], controls[row]["bend"]
        time, peak = int(envelope["delay"]), int(envelope["delay"] + envelope["attack"]) + 1
        amplitude = y1 = y2 = gain = first = second = channel_gain = 0.0
        last_row, last_pitch, last_sweep, step = -1, np.inf, np.inf, 1
        while start + time < len(out):
            size = min(BLOCK, len(out) - start - time)
            for corner in (peak, held):
                size = min(size, corner - time) if time < corner else size
            while controls[row]["until"] <= start + time:
                row += 1
            control = controls[row]
            if row != last_row:  # the mean of the two sides of a constant-power pan
                pan = min(max(voice["pan"] + control["pan"], -1.0), 1.0)
                last_row, channel_gain = row, voice["amplitude"] * control["gain"] * np.cos(np.pi / 4 * pan)

            lfo = _triangle(voice["lfo"], time)
            sweep = _level(voice["modulation"], min(time, held))
            sweep = max(sweep - max(time - held, 0) / voice["modulation"]["release"], 0.0)
            pitch = (
                control["bend"]
                - first_bend
                + sweep * voice["envelope_to_pitch"]
                + lfo * voice["lfo_to_pitch"]
            )
            pitch += _triangle(voice["vibrato"], time) * (voice["vibrato_to_pitch"] + control["vibrato"])
            if pitch != last_pitch:
                last_pitch, step = pitch, int(min(voice["step"] * np.exp2(pitch), 4096.0) * _ONE) + 1
            if voice["mode"] == 3 and time >= held:
                loop = 0
            sweep = sweep * voice["envelope_to_cutoff"] + lfo * voice["lfo_to_cutoff"]
            if voice["resonance"] and abs(sweep - last_sweep) > 0.01:
                last_sweep = sweep
                gain, first, second = _low_pass(voice["cutoff"] * np.exp2(sweep), voice["resonance"])

            done, stop = 0, loop_end if loop else end
            while done < size and (loop or position < end):
                if position >= stop:
                    position = stop - loop + (position - stop) % loop
                count = size - done
                if position + count * step > stop:
                    count = (stop - position + step - 1) // step
                if voice["resonance"]:
                    for index in range(np.uint64(done), np.uint64(done + count)):
                        fed = _multiply_add(second, y2, gain * _interpolate(samples, position))
                        y0 = _multiply_add(first, y1, fed)
                        block[index] = y0 + 2 * y1 + y2
                        y1, y2, position = y0, y1, position + step
                else:
                    for index in range(np.uint64(done), np.uint64(done + count)):
                        block[index] = _interpolate(samples, position)
                        position += step
                done += count
            if abs(y1) + abs(y2) < 1:  # far below one step of a sample; denormal numbers are slow
                y1 = y2 = 0.0

            volume = _volume(envelope, time + size, held)
            target = max(volume, 0.0) * channel_gain / (32768 * _ONE)
            if voice["lfo_to_volume"]:
                target *= np.exp2(lfo * voice["lfo_to_volume"])
            level, slope, at = np.float32(amplitude), np.float32((target - amplitude) / size), start + time
            for index in range(np.uint64(done)):
                out[np.uint64(at) + index] += block[index] * (level + slope * np.float32(np.int32(index)))
            amplitude, time = target, time + size
            if volume < 0 or (position >= end and not loop):
                break
