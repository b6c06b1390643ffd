import struct

import mido
import music
import numpy as np
import pytest
from scipy.signal import lfilter

from midialign import MidialignError, read_midi
from midialign.audio import sampler
from midialign.audio.soundfont import Gen, default_soundfont
from midialign.audio.synth import synthesize

RATE = 22050
LOOPED = {Gen.SAMPLE_MODE: 1}


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def sine_font(path, *zones, version=2):
    """One preset of one instrument with these zones, whose sample is 441 Hz at key 69."""
    wave = (20000 * np.sin(2 * np.pi * np.arange(2046) / 50)).astype("<i2")
    zones = [{**zone, Gen.SAMPLE: 0} for zone in zones or [LOOPED]]
    firsts = np.cumsum([0, *map(len, zones)])
    tables = {
        b"phdr": struct.pack("<20s3H12x20s3H12x", b"sine", 0, 0, 0, b"EOP", 0, 0, 1),
        b"pbag": struct.pack("<4H", 0, 0, 1, 0),
        b"pmod": bytes(10),
        b"pgen": struct.pack("<4H", Gen.INSTRUMENT, 0, 0, 0),
        b"inst": struct.pack("<20sH20sH", b"sine", 0, b"EOI", len(zones)),
        b"ibag": b"".join(struct.pack("<2H", first, 0) for first in firsts),
        b"imod": bytes(10),
        b"igen": b"".join(struct.pack("<Hh", *item) for zone in zones for item in zone.items()) + bytes(4),
        b"shdr": struct.pack("<20s5IBb2H", b"sine", 0, 2000, 100, 1100, RATE, 69, 0, 0, 1) + bytes(46),
    }
    lists = [
        b"INFO" + chunk(b"ifil", struct.pack("<2H", version, 1)),
        b"sdta" + chunk(b"smpl", wave.tobytes()),
        b"pdta" + b"".join(chunk(*table) for table in tables.items()),
    ]
    path.write_bytes(chunk(b"RIFF", b"sfbk" + b"".join(chunk(b"LIST", body) for body in lists)))
    return path


def note(start, end, pitch=69, velocity=100, channel=0):
    return [
        (start, mido.Message("note_on", note=pitch, velocity=velocity, channel=channel)),
        (end, mido.Message("note_off", note=pitch, channel=channel)),
    ]


def control(time, number, value, channel=0):
    return [(time, mido.Message("control_change", control=number, value=value, channel=channel))]


@pytest.fixture
def play(tmp_path):
    def play(timed, *zones, font=True, **options):
        file, now = mido.MidiFile(ticks_per_beat=500), 0
        track = file.add_track()
        for time, message in sorted(timed, key=lambda each: each[0]):
            track.append(message.copy(time=round(1000 * time) - now))
            now = round(1000 * time)
        file.save(tmp_path / "in.mid")
        soundfont = sine_font(tmp_path / f"{len(list(tmp_path.iterdir()))}.sf2", *zones) if font else None
        return synthesize(read_midi(tmp_path / "in.mid"), RATE, soundfont=soundfont, **options)

    return play


def level(sound, start, stop):
    return sound[round(start * RATE) : round(stop * RATE)].std()


def hertz(sound, start, stop):
    part = sound[round(start * RATE) : round(stop * RATE)]
    return np.abs(np.fft.rfft(part * np.hanning(len(part)), 10 * RATE)).argmax() / 10


def test_a_note_starts_on_its_sample_and_sounds_its_pitch_until_released(play):
    sound = play(note(0.5, 1.5, pitch=81))
    assert 0 <= np.flatnonzero(sound)[0] - RATE // 2 <= 2
    assert hertz(sound, 0.6, 1.4) == pytest.approx(882, abs=0.3)
    assert level(sound, 1.4, 1.5) > 0.5 and not sound[round(1.53 * RATE) :].any()
    assert sound.dtype == np.float32 and len(sound) == 2.5 * RATE


@pytest.mark.parametrize("number", [7, 11])
def test_volume_and_expression_act_on_a_held_note_of_their_channel(play, number):
    changes = control(0, number, 120) + control(0.5, number, 60) + control(0.2, number, 0, channel=1)
    sound = play(changes + note(0, 1))
    assert level(sound, 0.6, 0.9) / level(sound, 0.1, 0.4) == pytest.approx(0.25, rel=0.01)


def test_velocity_sets_the_level_and_picks_the_zone(play):
    soft, loud = (
        LOOPED | {Gen.VELOCITIES: 63 << 8},
        LOOPED | {Gen.VELOCITIES: 127 << 8 | 64, Gen.COARSE_TUNE: 12},
    )
    sound = play(note(0, 1, velocity=50) + note(1.5, 2.5, velocity=100), soft, loud)
    assert level(sound, 0.1, 0.9) / level(sound, 1.6, 2.4) == pytest.approx(0.25, rel=0.02)
    assert (hertz(sound, 0.1, 0.9), hertz(sound, 1.6, 2.4)) == pytest.approx((441, 882), abs=0.3)


def test_the_pedal_holds_a_note(play):
    sound = play(control(0, 64, 127) + note(0.1, 0.2) + control(1, 64, 0))
    assert level(sound, 0.8, 0.99) > 0.5 and level(sound, 1.05, 1.5) == 0


def test_bends_follow_their_range_and_a_reset_ends_them(play):
    octave = control(0, 101, 0) + control(0, 100, 0) + control(0, 6, 12)
    bend = [(0.5, mido.Message("pitchwheel", pitch=-8192))]
    sound = play(octave + note(0, 1) + bend + note(1.1, 2) + control(1.5, 121, 0))
    heard = [hertz(sound, start, start + 0.3) for start in (0.1, 0.6, 1.15, 1.6)]
    assert heard == pytest.approx([441, 220.5, 220.5, 441], abs=0.5)


def test_cents_detune(play):
    assert hertz(play(note(0, 1), cents=50), 0.1, 0.9) == pytest.approx(441 * 2 ** (1 / 24), abs=0.3)


def test_a_sample_without_a_loop_ends(play):
    sound = play(note(0, 1), {})
    assert level(sound, 0, 0.08) > 0.5 and not sound[2001:].any()


def test_an_exclusive_class_chokes_the_note_before(play):
    ringing = LOOPED | {Gen.VOLUME_ENVELOPE + 5: 4000}
    notes = note(0, 0.1, velocity=127) + note(0.5, 0.6, pitch=81, velocity=40)
    assert hertz(play(notes, ringing), 0.8, 1.2) == pytest.approx(441, abs=1)
    assert hertz(play(notes, ringing | {Gen.EXCLUSIVE_CLASS: 1}), 0.8, 1.2) == pytest.approx(882, abs=1)


def test_the_default_font_has_programs_and_drums(play):
    organ = [(0, mido.Message("program_change", program=19))]
    piano, organ, drum = (
        play(each, font=False) for each in (note(0, 3), organ + note(0, 3), note(0, 3, 38, channel=9))
    )
    lasting = [level(sound, 2.5, 3) / level(sound, 0, 0.5) for sound in (drum, piano, organ)]
    assert lasting[0] < 0.001 < lasting[1] < 0.3 < lasting[2]
    assert hertz(piano, 0.1, 1) == pytest.approx(440, abs=2)


def plain_voice(voice, samples, size):
    """One voice of steady pitch and cutoff, a sample at a time, with its envelope at every sample."""
    start, _, loop_start, loop_end = voice["points"]
    times, envelope = np.arange(size), voice["volume"]
    places = start + times * voice["step"]
    places = np.where(places < loop_end, places, loop_start + (places - loop_end) % (loop_end - loop_start))
    wave = np.interp(places, np.arange(len(samples)), samples / 32768)
    if voice["resonance"]:
        angle = 2 * np.pi * voice["cutoff"]
        alpha = np.sin(angle) / (2 * voice["resonance"])
        wave = lfilter(
            np.array([1, 2, 1]) * (1 - np.cos(angle)) / 2, [1 + alpha, -2 * np.cos(angle), 1 - alpha], wave
        )
    decayed = (
        np.maximum(np.minimum(times, voice["held"]) - envelope["attack"] - envelope["hold"], 0)
        / envelope["decay"]
    )
    levels = (
        np.maximum(1 - decayed, envelope["sustain"])
        - np.maximum(times - voice["held"], 0) / envelope["release"]
    )
    amplitudes = np.minimum(times / envelope["attack"], 1) * 10 ** (96 * (levels - 1) / 20)
    return voice["amplitude"] * np.cos(np.pi / 4 * voice["pan"]) * wave * amplitudes


@pytest.mark.parametrize("seed", range(8))
def test_the_sampler_equals_its_plain_twin(seed):
    rng = np.random.default_rng(seed)
    samples = rng.integers(-30000, 30000, 3000).astype(np.int16)
    voices, controls = np.zeros(1, sampler.VOICE), np.array([(1 << 62, 1, 0, 0, 0)], sampler.CONTROL)
    voices["points"], voices["mode"], voices["held"] = (10, 2900, 500, rng.integers(510, 2800)), 1, 9000
    voices["step"], voices["amplitude"], voices["pan"] = rng.uniform(0.2, 5), rng.random(), rng.uniform(-1, 1)
    voices["cutoff"], voices["resonance"] = rng.uniform(0.01, 0.4), seed % 2 * rng.uniform(0.7, 4)
    voices["volume"] = 0, rng.uniform(200, 2000), 500, 40000, rng.uniform(0.8, 1), 20000
    voices["modulation"] = 0, 1, 1, 1, 1, 1
    out = np.zeros(30000, np.float32)
    sampler.play(voices, controls, np.frombuffer(samples.tobytes(), np.int16), out)
    expected = plain_voice(voices[0], samples, len(out))
    assert np.abs(out - expected).max() < 0.015 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"just text", "not a SoundFont"),
        (lambda data: data[: len(data) // 2], "damaged or incomplete"),
        (lambda data: data.replace(b"ifil\4\0\0\0\2", b"ifil\4\0\0\0\3"), "compressed"),
    ],
)
def test_a_bad_font_is_named(tmp_path, damage, cause):
    (tmp_path / "bad.sf2").write_bytes(damage(default_soundfont().read_bytes()))
    score = read_midi(music.write_midi(tmp_path / "song.mid", music.song(bars=1)))
    with pytest.raises(MidialignError, match=f"bad.sf2 is .*{cause}"):
        synthesize(score, RATE, soundfont=tmp_path / "bad.sf2")


def test_a_font_with_scrambled_tables_plays_or_is_refused(tmp_path):
    score = read_midi(music.write_midi(tmp_path / "song.mid", music.song(bars=1)))
    moving = LOOPED | {
        Gen.MOD_ENVELOPE_TO_CUTOFF: 99,
        Gen.MOD_LFO_TO_PITCH: 9,
        Gen.RESONANCE: 9,
        0: 0,
        2: 0,
        3: 0,
    }
    data = np.frombuffer(sine_font(tmp_path / "sound.sf2", moving, moving).read_bytes(), np.uint8)
    played = 0
    for seed in range(150):
        rng, scrambled = np.random.default_rng(seed), data.copy()
        scrambled[rng.integers(len(data) - 400, len(data), 4)] = rng.integers(0, 256, 4)
        scrambled.tofile(tmp_path / f"{seed}.sf2")
        try:
            assert np.isfinite(synthesize(score, 8000, soundfont=tmp_path / f"{seed}.sf2")).all()
            played += 1
        except MidialignError:
            pass
    assert 20 < played < 150
