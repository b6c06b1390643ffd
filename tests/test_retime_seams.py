"""Where the recording jumps, the retimed file must sound as the original does at that place."""

import mido
import numpy as np
import pytest
from retimed import compose, control, line, meta, note, onsets, pretty, random_map, retimed, scale, timed

from midialign.timeline.segment import Segment
from midialign.timeline.time_map import joined

GS_RESET = mido.Message("sysex", data=[0x41, 0x10, 0x42, 0x12, 0x40, 0, 0x7F, 0, 0x41])
REVERB = mido.Message("sysex", data=[0x41, 0x10, 0x42, 0x12, 0x40, 1, 0x30, 4, 0x0B])
NO_PARAMETER = ("rpn", 127, 127)
AT_POWER_ON = {0: 0, 1: 0, 7: 100, 10: 64, 11: 127, 64: 0, "bend": 0, "sound": (0, 0), "chosen": NO_PARAMETER}
AT_POWER_ON |= {38: 0, ("rpn", 0, 0): 2, ("rpn", 0, 2): 64, ("nrpn", 1, 8): 64}


def program(tick, number, channel=0):
    return tick, mido.Message("program_change", program=number, channel=channel)


def master_volume(tick, value):
    return tick, mido.Message("sysex", data=[0x7F, 0x7F, 4, 1, 127, value])


def settings_at_notes(tracks):
    """Play tracks of (tick, message) on a plain synthesizer. Gives each note's port, pitch and settings."""
    ports = [next((each.port for _, each in track if each.type == "midi_port"), 0) for track in tracks]
    events = [(tick, port, each) for port, track in zip(ports, tracks, strict=True) for tick, each in track]
    channels, heard = {}, []
    for _, port, message in sorted(events, key=lambda event: event[0]):
        now = channels.setdefault((port, getattr(message, "channel", None)), dict(AT_POWER_ON))
        if message.type == "note_on":
            heard.append(((port, message.channel, message.note), dict(now)))
        elif message.type == "program_change":
            now["sound"] = now[0], message.program
        elif message.type == "pitchwheel":
            now["bend"] = message.pitch
        elif message.is_cc(121):
            now |= {1: 0, 11: 127, 64: 0, "bend": 0, "chosen": NO_PARAMETER}
        elif message.is_cc(101) or message.is_cc(99):
            now["chosen"] = ("rpn" if message.control == 101 else "nrpn", message.value, now["chosen"][2])
        elif message.is_cc(100) or message.is_cc(98):
            now["chosen"] = (*now["chosen"][:2], message.value)
        elif message.is_cc(6):
            now |= {now["chosen"]: message.value} if now["chosen"] != NO_PARAMETER else {}
        elif message.is_cc():
            now[message.control] = message.value
    return heard


def random_track(rng, port, channel):
    events = [meta(0, "midi_port", port=port)]
    for tick in (10 * rng.choice(2400, 50, replace=False) + 5).tolist():
        value, kind = int(rng.integers(128)), rng.integers(7)
        if kind == 0:
            events.append(program(tick, value, channel))
        elif kind == 1:
            events.append((tick, mido.Message("pitchwheel", pitch=value, channel=channel)))
        elif kind == 2:
            number, high, low = [(101, 0, 0), (101, 0, 2), (99, 1, 8), (101, 127, 127)][rng.integers(4)]
            events += [control(tick, number, high, channel), control(tick, number - 1, low, channel)]
        else:
            events.append(control(tick, int(rng.choice([0, 1, 6, 6, 6, 7, 10, 11, 64, 121])), value, channel))
    return sorted(events, key=lambda event: event[0])


@pytest.mark.parametrize("seed", range(40))
def test_every_note_meets_the_settings_that_it_had(seed):
    rng = np.random.default_rng(seed)
    # Settings come in a later track than their notes, and two ports use the same channel.
    tracks = [[meta(0, "midi_port", port=port), *scale(50, 2)] for port in (0, 1)]
    tracks += [random_track(rng, port, 2) for port in (0, 1)]
    score = compose(*tracks)
    passages = random_map(score, rng)
    file = retimed(score, passages)
    written = [
        list(zip(np.cumsum([each.time for each in track]), track, strict=True)) for track in file.tracks
    ]
    original = dict(settings_at_notes(tracks))
    for key, settings in settings_at_notes(written):
        assert settings == original[key], key


def test_a_repeat_is_written_twice_and_a_cut_is_left_out():
    file = retimed(compose(scale(16)), [line(0, 4, 0), line(2, 4, 4), line(6, 8, 6)])
    assert [pitch - 30 for _, pitch in onsets(file)] == [*range(8), *range(4, 8), *range(12, 16)]


@pytest.mark.parametrize(
    "passages",
    [[line(4, 8, 1)], [line(0, 4, 0), line(0, 8, 4)], [line(4, 8, 0), line(0, 4, 4)], [line(0.5, 8, 3)]],
)
def test_setup_and_names_are_kept_once(passages):
    setup = [meta(0, "track_name", name="Piano"), (0, GS_RESET), (100, REVERB), program(200, 7)]
    file = retimed(compose(setup + scale(16)[2:]), passages)
    assert [each.data for _, each in timed(file, "sysex")] == [GS_RESET.data, REVERB.data]
    assert [(time, each.name) for time, each in timed(file, "track_name")] == [(0, "Piano")]
    assert timed(file, "sysex")[-1][0] <= onsets(file)[0][0]
    assert [each.program for each in pretty(file).instruments] == [7]


@pytest.mark.parametrize("lead_in", [0, 1])
def test_a_reset_in_a_later_track_stays_before_the_programs(lead_in):
    score = compose([program(100, 7), *scale(16)[2:]], [(0, GS_RESET)])
    file = retimed(score, [line(4, 8, lead_in)])
    assert [each.type for _, each in timed(file, "sysex", "program_change")] == ["sysex", "program_change"]


def test_sysex_in_a_cut_bar_is_kept_once():
    score = compose([(2000, REVERB), *scale(16)])
    file = retimed(score, [line(0, 2, 0), line(4, 6, 2), line(0, 2, 4), line(4, 6, 6)])
    assert [time for time, _ in timed(file, "sysex")] == pytest.approx([2], abs=0.002)


def test_a_fade_out_is_undone_for_a_repeat():
    file = retimed(compose([master_volume(3000, 0), *scale(8)]), [line(0, 4, 0), line(0, 2, 4)])
    assert [each.data[-1] for _, each in timed(file, "sysex")] == [0, 127]


def test_metre_and_key_are_those_of_the_place_jumped_to():
    changes = [meta(1920, "time_signature", numerator=3, denominator=4), meta(1920, "key_signature", key="E")]
    read = pretty(retimed(compose(changes + scale(16)), [line(3.5, 6.5, 0), line(0, 2, 3), line(5, 8, 5)]))
    assert [each.numerator for each in read.time_signature_changes] == [3, 4, 3]
    assert [each.key_number for each in read.key_signature_changes] == [4, 0, 4]
    for changed in read.time_signature_changes, read.key_signature_changes:
        assert [each.time for each in changed] == pytest.approx([0, 3, 5], abs=0.002)


def held(file):
    return np.array(
        [(each.start, each.end) for each in pretty(file).instruments[0].notes if each.pitch == 120]
    )


def test_a_held_note_ends_at_a_seam_and_is_struck_by_a_jump_into_it():
    score = compose([*note(0, 7680, 120), *note(0, 7680, 40, channel=9), *scale(16)])
    file = retimed(score, [line(0, 2, 0), line(4, 8, 2)])
    assert held(file) == pytest.approx(np.array([(0, 2), (2, 6)]), abs=0.002)
    assert sum(each.channel == 9 for _, each in timed(file, "note_on")) == 1


def test_the_last_of_a_note_is_not_struck():
    assert not len(held(retimed(compose([*note(0, 3900, 120), *scale(16)]), [line(4, 8, 0)])))


@pytest.mark.parametrize(("gap", "end"), [(0.3, 8.3), (20, 2)])
def test_a_note_is_held_through_a_breath_but_not_through_a_stop(gap, end):
    segments = joined([Segment.through(*each) for each in (line(0, 2, 0), line(2, 8, 2 + gap))])
    file = retimed(
        compose([*note(0, 7680, 120), *scale(16)]),
        [(each.first_times, each.second_times) for each in segments],
    )
    assert held(file) == pytest.approx(np.array([(0, end)]), abs=0.002)


@pytest.mark.parametrize(("join", "time"), [(2, 2.3), (np.nextafter(2, 3), 2)])
def test_a_note_at_a_breath_goes_with_the_passage_that_plays_it(join, time):
    file = retimed(compose(scale(8)), [line(0, join, 0), line(join, 4, 2.3)])
    assert onsets(file)[4][0] == pytest.approx(time, abs=0.002)


def test_the_pedal_is_up_through_a_gap():
    file = retimed(compose([control(0, 64, 127), *scale(16)]), [line(0, 2, 0), line(4, 6, 10)])
    pedal = np.array([(time, each.value) for time, each in timed(file, "control_change")])
    assert pedal == pytest.approx(np.array([(0, 127), (2, 0), (10, 127), (12, 0)]), abs=0.002)


def test_words_of_a_cut_beginning_are_left_out_but_the_title_is_kept():
    words = [meta(0, "text", text="@TTitle"), meta(0, "marker", text="Intro"), meta(0, "lyrics", text="Oh")]
    file = retimed(compose(words + scale(16)), [line(4, 8, 0)])
    assert [each.text for _, each in timed(file, "text", "marker", "lyrics")] == ["@TTitle", "Original bar 3"]
