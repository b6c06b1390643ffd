"""Music that the tests make: seeded songs, MIDI files of them, and sound played under a known time map."""

import av
import mido
import numpy as np

RATE = 22050
SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
BASS, CHORDS, MELODY, DRUMS = 0, 1, 2, 9


def song(seed=0, bars=16, drums=True):
    """Rows of (start, end, pitch, velocity, channel) in 4/4 at 120 BPM, so that a bar lasts 2 s."""
    rng, rows = np.random.default_rng(seed), []
    tonic = rng.integers(0, 7)

    def pitch(degree, base):
        return base + tonic + 12 * (degree // 7) + SCALE[degree % 7]

    for bar in 2.0 * np.arange(bars):
        root = rng.integers(0, 7)
        rows += [(bar + at, bar + at + 0.9, pitch(root, 36), 90, BASS) for at in (0, 1)]
        rows += [(bar, bar + 1.9, pitch(root + step, 48), 70, CHORDS) for step in (0, 2, 4)]
        starts = bar + 0.25 * np.flatnonzero(rng.random(8) < 0.7)
        rows += [(at, at + 0.22, pitch(rng.integers(0, 11), 64), 100, MELODY) for at in starts]
        if drums:
            rows += [(bar + 0.5 * k, bar + 0.5 * k + 0.1, 38 if k % 2 else 36, 100, DRUMS) for k in range(4)]
    return np.array(sorted(rows), float)


def write_midi(path, notes):
    """Save rows like those of `song`, a track a channel, at 120 BPM. Returns the path."""
    file = mido.MidiFile(ticks_per_beat=480)
    file.add_track().append(mido.MetaMessage("set_tempo", tempo=500_000))
    for channel in np.unique(notes[:, 4]).astype(int):
        track, rows, now = file.add_track(f"Part {channel}"), notes[notes[:, 4] == channel], 0
        events = [(round(960 * row[0]), int(row[3]), int(row[2])) for row in rows]
        events += [(round(960 * row[1]), 0, int(row[2])) for row in rows]
        for tick, velocity, pitch in sorted(events):
            track.append(
                mido.Message("note_on", channel=channel, note=pitch, velocity=velocity, time=tick - now)
            )
            now = tick
    file.save(path)
    return path


def passage(start, stop, at, pace=1.0, sway=0.0):
    """(MIDI times, audio times) for MIDI `start` to `stop` played from `at`, swaying in tempo by a share."""
    midi = np.linspace(start, stop, 400)
    return midi, at + pace * (midi - start + 1.5 * sway * np.sin((midi - start) / 1.5))


def perform(notes, *passages):
    """The rows as played along these passages, and the MIDI time of each."""
    played, written = [], []
    for midi, audio in passages:
        rows = notes[(notes[:, 0] >= midi[0]) & (notes[:, 0] < midi[-1])]
        played.append(np.c_[np.interp(rows[:, :2], midi, audio), rows[:, 2:]])
        written.append(rows[:, 0])
    return np.vstack(played), np.concatenate(written)


def sound(notes, transposition=0.0, rate=RATE, tail=1.0, swell=0.0):
    """Plucked tones and noisy drums, each starting exactly at its row's time.

    With `swell`, the tones are sustained with vibrato, and take that many seconds to rise.
    """
    rng = np.random.default_rng(0)
    out = np.zeros(int((notes[:, 1].max() + 0.2 + tail) * rate), np.float32)
    for start, end, pitch, velocity, channel in notes:
        t = np.arange(int((end - start + 0.15) * rate), dtype=np.float32) / rate
        if channel != DRUMS:
            hertz = float(440 * 2 ** ((pitch + transposition - 69) / 12))
            partials = [k for k in range(1, 7) if k * hertz < 0.45 * rate]
            phase = 2 * np.pi * hertz * (t + bool(swell) * 2e-4 * np.sin(35 * t + pitch))
            wave = sum(np.sin(k * phase) * np.exp(-(1 + k / 2) * t * (not swell)) / k for k in partials)
            wave *= np.minimum(t / (swell or 0.003), 1) * np.exp(-40 * np.maximum(t - (end - start), 0))
        elif pitch < 37:
            wave = 2 * np.sin(2 * np.pi * (50 * t + 2 * (1 - np.exp(-40 * t)))) * np.exp(-25 * t)
        else:
            wave = (0.7 * rng.standard_normal(len(t)) + np.sin(2 * np.pi * 190 * t)) * np.exp(-30 * t)
        first = round(start * rate)
        out[first : first + len(t)] += velocity / 127 * wave
    return 0.8 * out / np.abs(out).max()


def in_a_hall(samples, seconds=1.8, rate=RATE):
    """With as much reverberation as direct sound, which falls by 60 dB in `seconds`."""
    t, size = np.arange(int(seconds * rate)) / rate, 1 << (len(samples) + int(seconds * rate)).bit_length()
    tail = np.random.default_rng(0).standard_normal(len(t)) * 10 ** (-3 * t / seconds) * (t > 0.015)
    wet = np.fft.irfft(np.fft.rfft(samples, size) * (1 + np.fft.rfft(tail / np.linalg.norm(tail), size)))
    return (0.8 * wet[: len(samples)] / np.abs(wet).max()).astype(np.float32)


def write_audio(path, samples, rate=RATE, codec="pcm_s16le"):
    """Save samples, shaped (frames,) or (channels, frames). Returns the path."""
    channels = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(channels)]
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path
